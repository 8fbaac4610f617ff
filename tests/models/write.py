"""Store the cases with the installed release, in a new folder: `cd tests; python -m models.write models/v2`.

Each archive holds the models, their inputs, and `expected.json`. Add the printed lines to `SHA256SUMS`.
"""

import contextlib
import hashlib
import io
import json
import sys
import tempfile
import zipfile
from pathlib import Path
from unittest.mock import patch

import preflearn
from preflearn.cli._app import run

from models import command_cases, library_cases


def write_library(folder):
    expected = {}
    for name, (make, read) in library_cases.CASES.items():
        preflearn.save(make(), folder / f"{name}.plm")
        model = preflearn.load(folder / f"{name}.plm")
        expected[name] = {"attributes": library_cases.attributes(model), "results": library_cases.plain(read(model))}
    return expected


def write_commands(folder):
    def output(command, replies=""):
        printed = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True)
        with contextlib.chdir(folder), contextlib.redirect_stdout(printed), patch("sys.stdin", io.StringIO(replies)):
            assert run(command.split()) == 0, command
        return printed.buffer.getvalue().decode()

    for name, text in command_cases.data_files().items():
        (folder / name).write_text(text, encoding="utf-8")
    expected = {}
    for name, (task_and_data, options, _) in command_cases.CASES.items():
        output(f"train {task_and_data} {options} -o {name}.plm")
        expected[name] = {
            "attributes": library_cases.attributes(preflearn.load(folder / f"{name}.plm")),
            "outputs": {command: output(command) for command in command_cases.commands(name)},
        }
    output(command_cases.ASK, "l\nr\nt\nr\nu\nl\nr\nq\n")
    return expected | {"ask": output(command_cases.ASK, "q\n")}


if __name__ == "__main__":
    for kind, write in (("library", write_library), ("commands", write_commands)):
        path = Path(sys.argv[1], f"{kind}.zip")
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "expected.json").write_text(json.dumps(write(Path(scratch))))
            with zipfile.ZipFile(path, "x", zipfile.ZIP_DEFLATED) as archive:
                for member in sorted(Path(scratch).iterdir()):
                    archive.write(member, member.name)
        print(f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.parent.name}/{path.name}")
