"""A release's files must open in every later release. Never rewrite one."""

import hashlib
import inspect
import io
import json
import re
import zipfile

import numpy as np
import polars as pl
import pytest
from sklearn.base import BaseEstimator

import preflearn
from preflearn.persistence.schemas import CLASSES
from preflearn.scorers import FittedScorer, Scorer
from preflearn.tables import problems_by_task

from estimator_cases import CASES
from models import command_cases, library_cases
from models.archives import CHECKSUMS, NEWEST, ROOT, recorded, stored_cases

FOLDER = ROOT / "v1"
HOW_TO_ADD = "Add a case to tests/models, and run: cd tests; python -m models.write"


def test_every_model_class_has_a_case():
    assert {name for name in preflearn.__all__ if hasattr(getattr(preflearn, name), "fit")} - {"Trees"} <= set(CASES)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")  # For wrapped classifiers.
@pytest.mark.parametrize("name", [name for name in CASES if (FOLDER / f"{name}.plm").exists()])
def test_a_stored_model_still_predicts_the_same(name):
    expected = json.loads((FOLDER / f"{name}.json").read_text())
    np.testing.assert_allclose(CASES[name][1](preflearn.load(FOLDER / f"{name}.plm")), expected, rtol=1e-5, atol=1e-7)


def test_no_stored_file_has_changed():
    listed = dict(reversed(line.split()) for line in CHECKSUMS.read_text().splitlines())
    for name, digest in listed.items():
        assert hashlib.sha256((ROOT / name).read_bytes()).hexdigest() == digest, name
    assert {f"{path.parent.name}/{path.name}" for path in ROOT.glob("v*/*")} == set(listed)


def contents(archive):
    """Yield the name and bytes of each file in an archive, and of those in the model files there."""
    with zipfile.ZipFile(archive) as opened:
        for name in opened.namelist():
            content = opened.read(name)
            yield from contents(io.BytesIO(content)) if zipfile.is_zipfile(io.BytesIO(content)) else [(name, content)]


def newest_headers():
    return [text.decode() for path in NEWEST.glob("*.zip") for name, text in contents(path) if name == "header.json"]


def test_every_class_that_a_file_can_hold_is_stored():
    stored = {name for header in newest_headers() for name in re.findall(r'"class": "(\w+)"', header)}
    assert set(CLASSES) - stored == set(), HOW_TO_ADD


def test_every_model_and_scorer_can_be_stored():
    exported = [getattr(package, name) for package in (preflearn, preflearn.scorers) for name in package.__all__]
    classes = [kind for kind in exported if inspect.isclass(kind) and not inspect.isabstract(kind)]
    models = [kind for kind in classes if issubclass(kind, BaseEstimator | Scorer | FittedScorer)]
    assert {kind.__name__ for kind in models} - set(CLASSES) == set()


def test_every_task_and_every_case_is_stored():
    stored = {name for header in newest_headers() for name in re.findall(r'"class": "(\w+)"', header)}
    assert {problem.__name__ for problem in problems_by_task().values()} <= stored, HOW_TO_ADD
    for kind, cases in (("library", library_cases.CASES), ("commands", command_cases.CASES)):
        assert set(cases) <= {name for _, name in stored_cases(kind, NEWEST.name)}, HOW_TO_ADD


def test_no_stored_file_holds_an_absolute_path():
    for archive in ROOT.glob("v*/*.zip"):
        for name, content in contents(archive):
            if name.endswith(".npy"):
                content = str(np.load(io.BytesIO(content)).tolist()).encode()
            if not name.endswith(".onnx"):
                assert not re.findall(rb"""(?:^|[\s"'=])(?:/\w+/|[A-Z]:\\\\)""", content), (archive, name)


def over_stored(kind, keep=lambda name: True):
    cases = [(archive, name) for archive, name in stored_cases(kind) if keep(name)]
    return pytest.mark.parametrize(("archive", "name"), cases, ids=[f"{one.parent.name}-{name}" for one, name in cases])


def unpacked(archive, folder):
    with zipfile.ZipFile(archive) as opened:
        opened.extractall(folder)
    return recorded(archive)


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


def in_one_layout(command, found, recorded):
    """Allow for the changelog: the hit rate has one name, --top is best first, and results gain columns."""
    if recorded.partition("\n")[0].endswith(",rank") and found.partition("\n")[0].endswith(",rank,score"):
        found = re.sub(r",[^,\n]*$", "", found, flags=re.MULTILINE)
    if "--shares" in command:
        found = re.sub(r"(?m)^([^,]*,[^,\n]*),.*$", r"\1", found)
    if "--top" in command:
        return "\n".join(sorted(found.splitlines())), "\n".join(sorted(recorded.splitlines()))
    return found, recorded.replace("top_k_overlap", "hit_rate")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("is_saved_again", [False, True])
@over_stored("library")
def test_a_program_reads_and_goes_on_training_a_stored_model(archive, name, is_saved_again, tmp_path, monkeypatch):
    expected, path = unpacked(archive, tmp_path)[name], tmp_path / f"{name}.plm"
    monkeypatch.chdir(tmp_path)
    for module in ("onnxruntime", "tokenizers", "huggingface_hub") if name == "embeddings" else ():
        pytest.importorskip(module)
    if is_saved_again:
        preflearn.save(preflearn.load(path), path)
    model = preflearn.load(path)
    assert_same(library_cases.attributes(model), expected["attributes"])
    # A linear model has no dual_coef_ and a kernel model no coef_, and programs tell them apart by that.
    for attribute in ("coef_", "dual_coef_", "support_"):
        assert (attribute in library_cases.attributes(model)) == (attribute in expected["attributes"])
    assert_same(library_cases.plain(library_cases.CASES[name][1](model)), expected["results"])


@pytest.mark.filterwarnings("ignore::UserWarning")
@over_stored("commands", lambda name: not name.startswith("ask"))
def test_the_commands_print_the_same_for_a_stored_model(archive, name, cli, tmp_path):
    expected = unpacked(archive, tmp_path)[name]
    assert_same(library_cases.attributes(preflearn.load(f"{name}.plm")), expected["attributes"])
    if archive.parent.name in ("v1", "v2") and name == "pairs":  # These releases' evaluate took no weights.
        pl.read_csv("votes.csv").drop("w").write_csv("votes.csv")
    for command, output in expected["outputs"].items():
        found = cli(command).out
        if command.startswith("evaluate rank-clicks") and "click_dcg" not in output:  # It took clicks for grades.
            assert "click_dcg@10" in found
            continue
        if archive.parent.name in ("v1", "v2"):
            found, output = in_one_layout(command, found, output)
        assert_same(parsed(found), parsed(output), command)
    if "in_python" in expected:
        found = library_cases.answers(preflearn.load(f"{name}.plm"), command_cases.frame(name))
        assert_same(library_cases.plain(found), expected["in_python"])


@over_stored("commands", lambda name: name == "ask")
def test_a_stored_answer_file_resumes(archive, name, cli, tmp_path, monkeypatch):
    expected, answers = unpacked(archive, tmp_path)[name], tmp_path / "answers.csv"
    before = answers.read_text().splitlines()
    monkeypatch.setattr("sys.stdin", io.StringIO("q\n"))
    resumed = cli(command_cases.ASK)
    assert "Question 6" in resumed.err
    # The scores are fitted anew, by today's model. The leader is one that has won.
    assert resumed.out.splitlines()[0] == expected.splitlines()[0]
    assert resumed.rows[0]["item"] in ("p0", "p17", "p21", "p35")
    monkeypatch.setattr("sys.stdin", io.StringIO("t\nq\n"))
    cli(command_cases.ASK)
    *kept, added = answers.read_text().splitlines()
    assert (kept, added.split(",")[-1]) == (before, "tie")


@over_stored("commands", lambda name: name == "ask-judges")
def test_a_stored_answer_file_keeps_its_judges(archive, name, cli, tmp_path, monkeypatch):
    unpacked(archive, tmp_path)
    before = (tmp_path / "judged.csv").read_text().splitlines()
    monkeypatch.setattr("sys.stdin", io.StringIO("t\nq\n"))
    assert "Answers in judged.csv: 4" in cli(command_cases.ASK_JUDGES).err
    *kept, added = (tmp_path / "judged.csv").read_text().splitlines()
    assert kept == before
    assert added.endswith("tie,anonymous")
