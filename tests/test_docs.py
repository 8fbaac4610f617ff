"""The manual's examples run, each page from top to bottom. To write in what they print now, run this file."""

import io
import re
import shlex
import tempfile
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

import polars as pl
import pytest

from preflearn.cli._app import run

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"```(python|console)\n(.*?)```\n|<!-- (\S+) -->\n(?:\|[^\n]*\n)*", re.DOTALL)
PAGES = [page for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")) if EXAMPLE.search(page.read_text("utf-8"))]


class Terminal(io.StringIO):
    def isatty(self):
        return True


def printed_by(line):
    replies, command = re.fullmatch(r"\$ (?:printf '(.*)' \| )?preflearn (.*)", line).groups("")
    with (
        redirect_stdout(Terminal()) as screen,
        redirect_stderr(screen),
        mock.patch("preflearn.cli._console._QUIET_SECONDS", float("inf")),
        mock.patch("sys.stdin", io.StringIO(replies.replace("\\n", "\n"))),
        mock.patch.dict("os.environ", COLUMNS="120"),
    ):
        assert run(shlex.split(command)) == 0, screen.getvalue()
    return re.sub(r"\x1b\[[\d;]*m", "", screen.getvalue().replace(f"{Path.cwd()}/", ""))


def first_rows(name):
    table = pl.read_csv(name, infer_schema=False).head(3).fill_null("")
    rows = (table.columns, ["---"] * table.width, *table.rows())
    return "".join("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |\n" for row in rows)


def with_real_output(page):
    """Run the Python, and fill in each command's output and the table under each `<!-- file -->`."""
    names = {"__name__": "__main__"}

    def filled(example):
        kind, code, name = example.groups()
        if kind == "python":
            exec(compile(code, str(page), "exec"), names)
            return example[0]
        if kind is None:
            return f"<!-- {name} -->\n{first_rows(name)}"
        output = "".join(f"{line}\n{printed_by(line)}" for line in code.splitlines() if line.startswith("$ "))
        return "```console\n" + re.sub(r" +\n", "\n", output) + "```\n"

    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        return EXAMPLE.sub(filled, page.read_text("utf-8"))


def outline(text):
    """Figures, and so the order of near ties, may differ between processors."""
    return [len(line.split()) if re.search(r"\d", line) else line.split() for line in text.splitlines()]


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_the_examples_run_and_print_what_the_page_shows(page):
    assert outline(with_real_output(page)) == outline(page.read_text("utf-8"))


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(with_real_output(page), "utf-8")
