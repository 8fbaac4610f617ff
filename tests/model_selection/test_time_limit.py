"""However short the limit, `autotune` returns a model that has learned."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LinearRegression

import preflearn
from preflearn import Preferences
from preflearn.model_selection import autotune
from preflearn.scorers import Linear, fit_least_squares

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 4))
MERIT = X[:, :3] + 0.2 * RNG.normal(size=(400, 3))
GRADES = np.digitize(MERIT[:, 0], [-0.7, 0, 0.7])
PAIRS = np.array([pair for pair in RNG.integers(400, size=(900, 2)) if MERIT[pair[0], 0] > MERIT[pair[1], 0]])
LAYERS = np.where(MERIT.max(axis=1, keepdims=True) == MERIT, 2, MERIT > 0.5)
NO_TIME = 1e-9

# The estimator, the arguments after X, and a score well above that of a guess.
TASKS = {
    "rank": (preflearn.InstanceRanker(), (GRADES, np.arange(400) // 10), 0.9),
    "pairs": (preflearn.ObjectRanker(), (PAIRS,), 0.9),
    "classify": (preflearn.PreferenceClassifier(), (MERIT.argmax(axis=1),), 0.85),
    "label-rank": (preflearn.LabelRanker(), (1 + (-MERIT).argsort().argsort(),), 0.75),
    "multilabel": (preflearn.MultiLabelClassifier(), (MERIT > 0.3,), 0.7),
    "layered": (preflearn.LayeredClassifier(), (LAYERS,), 0.6),
    "ordinal": (preflearn.OrdinalRegressor(), (GRADES,), -0.35),
    "regress": (preflearn.PreferenceRegressor(), (1000 + 50 * MERIT,), 0.9),
}


@pytest.mark.parametrize(
    "rows", [X + 5, sparse.csr_array(X), X.astype(np.float32)], ids=["shifted", "sparse", "single"]
)
@pytest.mark.parametrize("task", TASKS)
def test_every_task_gets_a_model_in_no_time(task, rows, tmp_path):
    estimator, arguments, least = TASKS[task]
    model = autotune(estimator, rows, *arguments, time_limit=NO_TIME)
    assert model.search_["detail"].to_list() == ["least squares", "skipped: out of time", "skipped: out of time"]
    preflearn.save(model, tmp_path / "m.plm")
    assert preflearn.load(tmp_path / "m.plm").score(rows, *arguments) > least


@pytest.mark.parametrize(
    ("settings", "rows"),
    [
        ({"kernel": "precomputed"}, X @ X.T),
        ({"scorer": "trees"}, X),
        ({}, np.where(X > 2.5, np.nan, X)),
        ({}, sparse.hstack([X, sparse.random_array((400, 1500), density=0.002, rng=RNG)]).tocsr()),
    ],
    ids=["precomputed", "trees", "missing", "wide"],
)
def test_so_does_every_kind_of_input(settings, rows):
    model = autotune(preflearn.OrdinalRegressor(**settings), rows, GRADES, time_limit=NO_TIME)
    assert model.score(rows, GRADES) > -0.6


def test_the_rough_model_of_values_is_near_scikit_learns_least_squares():
    weight = np.random.default_rng(1).uniform(0.1, 3, 400)
    model = autotune(preflearn.PreferenceRegressor(epsilon=0), X, MERIT + 7, sample_weight=weight, time_limit=NO_TIME)
    np.testing.assert_allclose(model.predict(X), LinearRegression().fit(X, MERIT + 7, weight).predict(X), atol=0.06)


def test_the_rough_model_of_classes_tells_apart_centres_of_any_length_and_frequency(rng):
    centres = rng.normal(size=(200, 20)) * rng.uniform(0.5, 2, (200, 1))
    y = np.arange(200).repeat(rng.integers(2, 8, 200))
    rows = centres[y] + 0.1 * rng.normal(size=(len(y), 20))
    model = fit_least_squares(rows, Preferences.from_label_sets(np.eye(200)[y]), fit_intercept=True)
    assert np.mean(model.scores(centres).argmax(axis=1) == np.arange(200)) > 0.95


def test_a_search_that_cannot_finish_is_not_begun(rng, monkeypatch):
    monkeypatch.setattr("time.monotonic", lambda: 0.0)
    monkeypatch.setattr(Linear, "path", lambda *_: pytest.fail("A search began."))
    y = np.arange(3000) % 1000
    rows = rng.normal(size=(1000, 20))[y] + 0.1 * rng.normal(size=(3000, 20))
    assert autotune(preflearn.PreferenceClassifier(), rows, y, time_limit=2).score(rows, y) > 0.95


def test_a_generous_limit_changes_nothing():
    limited, free = (autotune(preflearn.OrdinalRegressor(), X[:35], GRADES[:35], time_limit=t) for t in (1e6, None))
    assert limited.search_.equals(free.search_)
