"""The manual's examples run, each page from top to bottom. To write in what they print: test_docs.py [PAGE...]"""

import io
import re
import shlex
import sys
import tempfile
from contextlib import chdir, redirect_stderr, redirect_stdout
from itertools import zip_longest
from pathlib import Path
from unittest import mock

import polars as pl
import pytest

import preflearn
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


def transcript(line, shown):
    """Dots stand for the table of what `train` tried. How a table was read is left out, unless the page shows it."""
    printed = printed_by(line)
    if not re.search("^Read the ", shown, re.MULTILINE):
        printed = re.sub(r"^Read the \w+ as.*\n(?:  .*\n)*", "", printed, flags=re.MULTILINE)
    if "...\n" in shown.splitlines(keepends=True):
        printed = re.sub(r"^Held-out .*?(?=^Trained for)", "...\n", printed, flags=re.DOTALL | re.MULTILINE)
    return f"{line}\n{printed}"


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
        output = "".join(
            transcript(*command) for command in re.findall(r"^(\$ .*)\n((?:(?!\$ ).*\n)*)", code, re.MULTILINE)
        )
        return "```console\n" + re.sub(r" +\n", "\n", output) + "```\n"

    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        if page.name == "README.md":  # Its Python reads the tables of the demo.
            printed_by("$ preflearn demo .")
        return EXAMPLE.sub(filled, page.read_text("utf-8"))


def words_and_figures(line):
    """Whole numbers that stand alone are counts, ranks or ids, and so count as words."""
    parts = re.split(r"(-?\d+\.\d+(?:e[-+]\d+)?|\d+(?=\*\*)|(?<==)\d+(?![.\d]))", line)
    return [part.replace("+", "").split() for part in parts[::2]], [float(part) for part in parts[1::2]]


def agree(printed, shown):
    """Another processor rounds differently, so a solver may stop anywhere within its duality gap of 0.001."""
    (words, figures), (shown_words, shown_figures) = words_and_figures(printed), words_and_figures(shown)
    margin = 0.001 if "duality gap" in shown else 0.01
    return words == shown_words and figures == pytest.approx(shown_figures, rel=0.02, abs=margin)


@pytest.mark.parametrize(
    ("printed", "shown", "expected"),
    [
        ("accuracy  0.5588", "accuracy 0.5591", True),
        ("accuracy 0.5588", "accuracy 0.6588", False),
        ("d7 -0.4 1", "d7 0.4 1", False),
        ("d7 0.4 1984", "d7 0.4 1985", False),
        ("slow 0.4", "fast 0.4", False),
        ("118**2 * RBF(length_scale=131)", "119**2 * RBF(length_scale=132)", True),
        ("C=0.01, duality gap 4.0e-05", "C=0.01, duality gap 9.3e-04", True),
        ("C=0.01, duality gap 4.0e-03", "C=0.01, duality gap 9.3e-04", False),
        ("C=0.01, duality gap 4.0e-05", "C=0.00316, duality gap 4.0e-05", False),
    ],
)
def test_figures_agree_within_a_tolerance_and_words_exactly(printed, shown, expected):
    assert agree(printed, shown) == expected


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_the_examples_run_and_print_what_the_page_shows(page, request):
    if page.name == "text.md":
        request.getfixturevalue("default_encoder")
    lines = zip_longest(with_real_output(page).splitlines(), page.read_text("utf-8").splitlines(), fillvalue="")
    assert [(printed, shown) for printed, shown in lines if not agree(printed, shown)] == []


def test_the_api_page_lists_exactly_the_public_names():
    listed = set(re.findall(r"^::: preflearn\.(\S+)$", (ROOT / "docs/api.md").read_text("utf-8"), re.MULTILINE))
    on_their_own = set(preflearn.__all__) - {"tables", *preflearn.consensus.__all__, *preflearn.tables.__all__}
    assert listed == {*on_their_own, "torch", *(f"tables.{name}" for name in preflearn.tables.__all__)}


def test_the_menu_lists_every_page():
    listed = re.findall(r"\S+\.md$", (ROOT / "mkdocs.yml").read_text("utf-8"), re.MULTILINE)
    assert {ROOT / "docs" / name for name in listed} == set(ROOT.glob("docs/**/*.md"))


if __name__ == "__main__":
    for page in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        page.write_text(with_real_output(page), "utf-8")
