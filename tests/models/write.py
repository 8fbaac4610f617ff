"""Store the cases that the current format lacks, in new archives: `cd tests; python -m models.write`.

It never overwrites a file, and lists those that it adds in `SHA256SUMS`. It needs the extra embed, and onnx.
"""

import contextlib
import hashlib
import io
import json
import tempfile
import zipfile
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import preflearn
from preflearn.asking._answer_sheet import Answer, AnswerSheet
from preflearn.cli._app import run

from models import command_cases, library_cases
from models.archives import CHECKSUMS, CURRENT, ROOT, stored_cases
from tiny_encoder import write_encoder


def write_library(names):
    write_encoder(Path(library_cases.ENCODER))
    expected = {}
    for name in names:
        make, read = library_cases.CASES[name]
        preflearn.save(make(), f"{name}.plm")
        model = preflearn.load(f"{name}.plm")
        expected[name] = {"attributes": library_cases.attributes(model), "results": library_cases.plain(read(model))}
    return expected


def write_commands(names):
    for name, text in command_cases.data_files().items():
        Path(name).write_text(text, encoding="utf-8")
    answer_files = {"ask": write_answers, "ask-judges": write_judged_answers}
    return {name: answer_files[name]() if name in answer_files else write_command(name) for name in names}


def write_command(name):
    output(command_cases.training(name))
    model = preflearn.load(f"{name}.plm")
    found = {
        "attributes": library_cases.attributes(model),
        "outputs": {command: output(command) for command in command_cases.commands(name)},
    }
    if "-as-" in name:
        found["in_python"] = library_cases.plain(library_cases.answers(model, command_cases.frame(name)))
    return found


def write_answers():
    output(command_cases.ASK, "l\nr\nt\nr\nu\nl\nr\nq\n")
    return output(command_cases.ASK, "q\n")


def write_judged_answers():
    sheet = AnswerSheet(Path("judged.csv"), SimpleNamespace(ids=["p0", "p1", "p2"], prompts=None))
    for answer in [(0, 1, 1.0, "first judge"), (1, 2, 0.5, "=second"), (2, 0, 0.0, "anonymous")]:
        sheet.add(Answer(*answer))
    return output(command_cases.ASK_JUDGES, "q\n")


def output(command, replies=""):
    printed = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True)
    with contextlib.redirect_stdout(printed), patch("sys.stdin", io.StringIO(replies)):
        assert run(command.split()) == 0, command
    return printed.buffer.getvalue().decode()


def add_archive(kind, write, names):
    stored = {name for _, name in stored_cases(kind, CURRENT.name)}
    if not (missing := [name for name in names if name not in stored]):
        return
    n_earlier = len(list(CURRENT.glob(f"{kind}*.zip")))
    path = CURRENT / (f"{kind}-{n_earlier + 1}.zip" if n_earlier else f"{kind}.zip")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        Path("expected.json").write_text(json.dumps(write(missing)))
        with zipfile.ZipFile(path, "x", zipfile.ZIP_DEFLATED) as archive:
            for member in sorted(Path().rglob("*.*")):
                archive.write(member)
    name = path.relative_to(ROOT).as_posix()
    others = [line for line in CHECKSUMS.read_text().splitlines(keepends=True) if line.split()[1] != name]
    CHECKSUMS.write_text("".join(others) + f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {name}\n")
    print(f"Added {name}, with {len(missing)} cases.")


if __name__ == "__main__":
    CURRENT.mkdir(exist_ok=True)
    add_archive("library", write_library, library_cases.CASES)
    add_archive("commands", write_commands, [*command_cases.CASES, "ask", "ask-judges"])
