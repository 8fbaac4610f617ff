"""Files of format version 1 must open in every later release. Never rewrite one; to add a class, run this file."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import preflearn
from preflearn.cli._app import run
from preflearn.text import TextVectorizer

FOLDER = Path(__file__).parent / "models" / "v1"
X = np.array([[0.0, 1], [1, 0], [2, 2], [3, 1], [4, 3], [5, 0]])
GRADES, POOLS, PAIRS = np.array([0, 0, 1, 1, 2, 2]), [0, 1, 0, 1, 0, 1], [(1, 0), (3, 2), (5, 0), (2, 4)]
RANKS = np.array([[1, 2, 3], [1, 3, 2], [2, 1, 3], [3, 1, 2], [2, 3, 1], [3, 2, 1]])
TEXTS, GAMES = ["red wine", "white wine", "red apples"], [("a", "b"), ("b", "c"), ("c", "a"), ("a", "c")]
TABLE = pl.DataFrame({"x": X[:, 0], "kind": list("uvuvuv"), "note": TEXTS * 2, "grade": GRADES})


def predict(model):
    return model.predict(X)


def scores(model):
    return model.decision_function(X)


# For each class: the arguments of fit, and what to compare.
CASES = {
    "BradleyTerry": ((GAMES,), lambda model: model.leaderboard()["upper"]),
    "Committee": ((X, GRADES, POOLS), predict),
    "GPClassifier": ((X, GRADES), lambda model: model.predict_proba(X)),
    "GPLabelRanker": ((X, RANKS), lambda model: model.predict_pair_proba(X)),
    "GPObjectRanker": ((X, PAIRS), lambda model: model.predict(X, return_std=True)),
    "InstanceRanker": ((X, GRADES, POOLS), predict),
    "LabelRanker": ((X, RANKS), scores),
    "LayeredClassifier": ((X, 3 - RANKS), predict),
    "Mallows": ((RANKS[:3],), lambda model: model.log_likelihood(RANKS)),
    "MultiLabelClassifier": ((X, RANKS < 3), scores),
    "NeighborsLabelRanker": ((X, RANKS), scores),
    "ObjectRanker": ((X, PAIRS), predict),
    "OrdinalRegressor": ((X, GRADES), lambda model: model.predict_proba(X)),
    "PairwiseLabelRanker": ((X, RANKS), scores),
    "PairwiseObjectRanker": ((X, PAIRS), predict),
    "PlackettLuce": ((RANKS[:5],), lambda model: model.log_likelihood(RANKS)),
    "PreferenceClassifier": ((X, GRADES), scores),
    "PreferenceMachine": ((X, preflearn.Preferences.from_pairs(PAIRS)), scores),
    "PreferenceRegressor": ((X, GRADES), predict),
    "Recommender": ((POOLS, GRADES[::-1] + np.arange(6) % 2), lambda model: model.predict([0, 1], [1, 2])),
    "TextVectorizer": ((TEXTS,), lambda model: model.transform(TEXTS).toarray()),
    "command_line": ((), lambda model: model.predict_proba(TABLE)),
}


def test_every_model_class_has_a_file():
    assert {name for name in preflearn.__all__ if hasattr(getattr(preflearn, name), "fit")} <= set(CASES)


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
