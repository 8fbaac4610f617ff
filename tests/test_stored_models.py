"""Files of format version 1 must open in every later release. Never rewrite one; to add a class, run this file."""

import json
from pathlib import Path

import numpy as np
import pytest

import preflearn
from preflearn.cli._app import run
from preflearn.text import TextVectorizer

from estimators import CASES, TABLE

FOLDER = Path(__file__).parent / "models" / "v1"


def test_every_model_class_has_a_file():
    assert {name for name in preflearn.__all__ if hasattr(getattr(preflearn, name), "fit")} <= set(CASES)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")  # For wrapped classifiers.
@pytest.mark.parametrize("name", CASES)
def test_a_stored_model_still_predicts_the_same(name):
    expected = json.loads((FOLDER / f"{name}.json").read_text())
    np.testing.assert_allclose(CASES[name][1](preflearn.load(FOLDER / f"{name}.plm")), expected, rtol=1e-5, atol=1e-7)


if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    for name, (arguments, read) in CASES.items():
        path = FOLDER / f"{name}.plm"
        if path.exists():
            continue
        if name == "command_line":
            TABLE.write_csv(FOLDER / "table.csv")
            run(["train", "ordinal", str(FOLDER / "table.csv"), "--text", "note", "--kernel", "rbf", "-o", str(path)])
            (FOLDER / "table.csv").unlink()
        else:
            preflearn.save(getattr(preflearn, name, TextVectorizer)().fit(*arguments), path)
        path.with_suffix(".json").write_text(json.dumps(np.asarray(read(preflearn.load(path))).tolist()) + "\n")
