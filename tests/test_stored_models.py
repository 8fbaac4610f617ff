"""Files of format version 1 must open in every later release. Never rewrite one."""

import hashlib
import io
import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest

import preflearn

from estimators import CASES
from models import command_cases, library_cases

FOLDER = Path(__file__).parent / "models" / "v1"


def test_every_model_class_has_a_file():
    assert {name for name in preflearn.__all__ if hasattr(getattr(preflearn, name), "fit")} - {"Trees"} <= set(CASES)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")  # For wrapped classifiers.
@pytest.mark.parametrize("name", [name for name in CASES if (FOLDER / f"{name}.plm").exists()])
def test_a_stored_model_still_predicts_the_same(name):
    expected = json.loads((FOLDER / f"{name}.json").read_text())
    np.testing.assert_allclose(CASES[name][1](preflearn.load(FOLDER / f"{name}.plm")), expected, rtol=1e-5, atol=1e-7)


def test_no_stored_file_has_changed():
    listed = dict(reversed(line.split()) for line in (FOLDER.parent / "SHA256SUMS").read_text().splitlines())
    for name, digest in listed.items():
        assert hashlib.sha256((FOLDER.parent / name).read_bytes()).hexdigest() == digest, name
    assert {f"{path.parent.name}/{path.name}" for path in FOLDER.parent.glob("v*/*")} == set(listed)


def unpacked(kind, folder):
    with zipfile.ZipFile(FOLDER / f"{kind}.zip") as archive:
        archive.extractall(folder)
    return json.loads((folder / "expected.json").read_text())


def assert_same(found, expected, where=""):
    """Numbers may differ by rounding, and a dictionary may have gained keys."""
    if isinstance(expected, dict):
        assert expected.keys() <= found.keys(), where
        for key, item in expected.items():
            assert_same(found[key], item, f"{where}/{key}")
    elif isinstance(expected, list):
        assert isinstance(found, list), where
        assert len(found) == len(expected), where
        for index, (one, item) in enumerate(zip(found, expected, strict=True)):
            assert_same(one, item, f"{where}/{index}")
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=1e-5, abs=2e-6, nan_ok=True), where
    else:
        assert (type(found), found) == (type(expected), expected), where


def parsed(output):
    """Split output into lines of words and numbers, so that a column's name and place count too."""
    if output.startswith("{"):
        return json.loads(output)
    lines = (re.split(r"(-?\d+\.\d+(?:e[-+]?\d+)?)", line) for line in output.splitlines())
    return [[float(part) if index % 2 else part for index, part in enumerate(parts)] for parts in lines]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("is_saved_again", [False, True])
@pytest.mark.parametrize("name", library_cases.CASES)
def test_a_program_reads_and_goes_on_training_a_stored_model(name, is_saved_again, tmp_path):
    expected, path = unpacked("library", tmp_path)[name], tmp_path / f"{name}.plm"
    if is_saved_again:
        preflearn.save(preflearn.load(path), path)
    model = preflearn.load(path)
    assert_same(library_cases.attributes(model), expected["attributes"])
    # A linear model has no dual_coef_ and a kernel model no coef_, and programs tell them apart by that.
    for attribute in ("coef_", "dual_coef_", "support_"):
        assert (attribute in library_cases.attributes(model)) == (attribute in expected["attributes"])
    assert_same(library_cases.plain(library_cases.CASES[name][1](model)), expected["results"])


def test_every_task_has_a_stored_model():
    assert len({task_and_data.split()[0] for task_and_data, _, _ in command_cases.CASES.values()}) == 10


@pytest.mark.parametrize("name", command_cases.CASES)
def test_the_commands_print_the_same_for_a_stored_model(name, cli, tmp_path):
    expected = unpacked("commands", tmp_path)[name]
    assert_same(library_cases.attributes(preflearn.load(f"{name}.plm")), expected["attributes"])
    for command, output in expected["outputs"].items():
        assert_same(parsed(cli(command).out), parsed(output), command)


def test_a_stored_answer_file_resumes(cli, tmp_path, monkeypatch):
    expected, answers = unpacked("commands", tmp_path)["ask"], tmp_path / "answers.csv"
    before = answers.read_text().splitlines()
    monkeypatch.setattr("sys.stdin", io.StringIO("q\n"))
    resumed = cli(command_cases.ASK)
    assert "Question 6" in resumed.err
    assert_same(parsed(resumed.out), parsed(expected))
    monkeypatch.setattr("sys.stdin", io.StringIO("t\nq\n"))
    cli(command_cases.ASK)
    *kept, added = answers.read_text().splitlines()
    assert (kept, added.split(",")[-1]) == (before, "tie")
