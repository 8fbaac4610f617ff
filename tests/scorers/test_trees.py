import sys
from unittest.mock import Mock

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import preflearn
from preflearn import Committee, InstanceRanker, ObjectRanker, OrdinalRegressor, Preferences, Trees, explain, load, save
from preflearn.datasets import make_queries
from preflearn.persistence._migrations import migrate
from preflearn.persistence._stored import Stored
from preflearn.preferences import _subsets
from preflearn.scorers._folds import make_folds
from preflearn.scorers._lightgbm import import_lightgbm, read_forest

import naive

FEW = Trees(25, learning_rate=0.3, n_leaves=6)


def curved(n_rows, seed):
    """Three merits that no linear model can tell."""
    X = np.random.default_rng(seed).uniform(-1, 1, (n_rows, 3))
    return X, 3 * np.abs(X) + 0.1 * np.random.default_rng(seed + 1).normal(size=X.shape)


def layers(merit):
    return np.where(merit == merit.max(axis=1, keepdims=True), 2, merit > 1.5)


def neighbours(merit):
    pairs = np.column_stack([np.arange(len(merit)), np.roll(np.arange(len(merit)), 1)])
    return pairs, 1.0 * (merit[pairs[:, 0], 0] > merit[pairs[:, 1], 0])


# The arguments after X, and a score that the trees must pass.
TASKS = {
    "InstanceRanker": (lambda merit: (merit[:, 0].round(), np.arange(len(merit)) // 10), 0.93),
    "ObjectRanker": (neighbours, 0.88),
    "LabelRanker": (lambda merit: (1 + (-merit).argsort().argsort(),), 0.75),
    "PreferenceClassifier": (lambda merit: (merit.argmax(axis=1),), 0.8),
    "MultiLabelClassifier": (lambda merit: (merit > 1.5,), 0.9),
    "OrdinalRegressor": (lambda merit: (merit[:, 0].round(),), -0.2),
    "PreferenceRegressor": (lambda merit: (1000 + 100 * merit[:, :2],), 0.9),
    "LayeredClassifier": (lambda merit: (layers(merit),), 0.9),
}


@pytest.mark.parametrize("name", TASKS)
def test_every_task_stops_early_learns_curves_and_is_stored(name, tmp_path):
    (targets, least), (X, merit), (new, truth) = TASKS[name], curved(300, 0), curved(300, 2)
    model = getattr(preflearn, name)(scorer=Trees(learning_rate=0.4, n_leaves=4)).fit(X, *targets(merit))
    assert model.score(new, *targets(truth)) > least
    assert (model.duality_gap_, hasattr(model, "coef_")) == (None, False)
    save(model, tmp_path / "trees.plm")
    np.testing.assert_array_equal(load(tmp_path / "trees.plm").predict(new), model.predict(new))


@pytest.mark.parametrize("mapping", naive.MAPPINGS[1:])
@pytest.mark.parametrize("name", ["InstanceRanker", "LabelRanker", "OrdinalRegressor"])
def test_every_mapping_learns(name, mapping):
    (targets, least), (X, merit), (new, truth) = TASKS[name], curved(300, 0), curved(300, 2)
    model = getattr(preflearn, name)(scorer=Trees(60, learning_rate=0.3), mapping=mapping).fit(X, *targets(merit))
    assert model.score(new, *targets(truth)) > least - 0.1


@pytest.mark.parametrize("settings", [{"costs": "gain"}, {"costs": "ndcg"}, {"loss": "softmax"}, {"loss": "sigmoid"}])
def test_costs_and_losses_stop_early_and_learn(settings):
    (targets, least), (X, merit), (new, truth) = TASKS["InstanceRanker"], curved(300, 0), curved(300, 2)
    model = InstanceRanker(scorer=Trees(learning_rate=0.4, n_leaves=4), **settings)
    assert model.fit(X, *targets(merit.clip(0))).score(new, *targets(truth)) > least - 0.05


def test_clicks_one_list_and_a_committee_with_gaps():
    X, merit = curved(400, 0)
    groups, is_good = np.arange(400) // 10, merit[:, 0] > 2
    by_clicks = InstanceRanker(scorer=FEW).fit(X, is_good, groups, positions=1 + np.arange(400) % 10)
    assert by_clicks.score(X, is_good, groups) > 0.95
    assert InstanceRanker(scorer="trees", single_group=True).fit(X, is_good).score(X, is_good) > 0.95
    X[::7, 1] = np.nan
    assert Committee(InstanceRanker(scorer=FEW), 10).fit(X, is_good, groups).score(X, is_good, groups) > 0.95


@pytest.mark.parametrize("n_labels", [1, 3])
def test_the_forest_predicts_as_lightgbm_does(rng, n_labels):
    X = np.column_stack([rng.normal(size=(600, 2)), rng.integers(70, size=600), rng.integers(3, size=600)])
    y = (X[:, 0] > 0) + (X[:, 2] % 3 == 0) * 1
    X[rng.random(X.shape) < 0.1] = np.nan
    settings = {"objective": "multiclass", "num_class": 3} if n_labels > 1 else {}
    settings |= {"min_data_per_group": 2, "cat_smooth": 1, "min_gain_to_split": 1, "verbosity": -1}
    booster = lightgbm.train(settings, lightgbm.Dataset(X, y, categorical_feature=[2, 3]), 40)
    forest, expected = read_forest(booster.model_to_string(), n_labels), booster.predict(X, raw_score=True)
    assert len(forest.masks) > 3
    for rows in (X, sparse.csr_array(X)):
        np.testing.assert_allclose(forest.scores(rows, n_labels) + forest.baseline(n_labels), expected.reshape(600, -1))


@pytest.mark.parametrize("name", ["InstanceRanker", "OrdinalRegressor", "LabelRanker"])
def test_contributions_sum_to_the_score(name):
    X, merit = curved(100, 0)
    model = getattr(preflearn, name)(scorer=FEW).fit(X, *TASKS[name][0](merit))
    reasons = explain(model, X, label=0, k=3)
    intercept = model.intercept_[0] if name == "LabelRanker" else 0
    np.testing.assert_allclose(
        [sum(dict(row).values()) + intercept for row in reasons], model._scores(X)[:, 0], atol=1e-9
    )
    assert np.mean([row[0][0] == "x0" for row in reasons]) > 0.6


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_gaps_and_categories_are_taken_as_they_are(rng, frame, tmp_path):
    kind, x = rng.choice(list("abcdef"), 300), np.where(rng.random(300) < 0.3, np.nan, rng.normal(size=300))
    y, table = np.isin(kind, list("bde")) * 1 + np.isnan(x), frame({"kind": kind, "x": x})
    save(OrdinalRegressor(scorer=FEW).fit(table, y), tmp_path / "trees.plm")
    model = load(tmp_path / "trees.plm")
    np.testing.assert_array_equal(model.predict(table), y)
    assert model.predict(frame({"kind": ["e", "a"], "x": [np.nan, 0.5]})).tolist() == [2, 0]
    unknown, missing = model.predict_score(frame({"kind": ["new", None], "x": [0.0, 0.0]}))
    assert unknown == missing
    with pytest.raises(ValueError, match="Pass a data frame"), pytest.warns(UserWarning, match="feature names"):
        model.predict([[0, 1]])


def test_a_monotone_feature_never_lowers_the_score():
    X, merit = curved(300, 0)
    table, grid = pl.DataFrame(X, schema=list("abc")), pl.DataFrame({"a": np.linspace(-1, 1, 50), "b": 0.0, "c": 0.0})
    for monotone, is_rising in ((None, False), ({"a": 1}, True), ([1, 0, 0], True)):
        model = OrdinalRegressor(scorer=Trees(20, monotone=monotone)).fit(table, merit[:, 0].round())
        assert (np.diff(model.predict_score(grid)) >= 0).all() == is_rising


def test_seeds_threads_and_weights():
    X, y, groups = make_queries(20, 10, 4)

    def scores(rows=slice(None), weight=None, **settings):
        model = InstanceRanker(scorer=Trees(10, min_leaf_rows=3), **settings)
        return model.fit(X[rows], y[rows], groups[rows], group_weight=weight).predict(X)

    np.testing.assert_allclose(scores(n_jobs=2), scores(), atol=1e-12)
    assert not np.allclose(scores(random_state=1), scores())
    np.testing.assert_allclose(scores(weight=5.0 * (groups < 10)), scores(slice(100)), atol=1e-6)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"scorer": "trees", "kernel": "rbf"}, "kernel applies to linear"),
        ({"scorer": "trees", "C": 3}, "C applies to linear"),
        ({"scorer": "trees", "loss": "perceptron"}, "perceptron"),
        ({"scorer": Trees(n_leaves=1)}, "n_leaves"),
        ({"scorer": Trees(monotone={"age": 1})}, "no column 'age'"),
        ({"scorer": Trees(monotone=[1])}, "each of the 4 features"),
        ({"scorer": Trees(monotone={0: 1}, categories=[0])}, "no order"),
    ],
)
def test_what_cannot_work_is_refused_by_name(settings, message):
    with pytest.raises(ValueError, match=message):
        InstanceRanker(**settings).fit(*make_queries(6, 10, 4))


def test_too_little_data_streams_and_a_missing_library(monkeypatch):
    with pytest.raises(ValueError, match=r"too little data.*n_trees=50"):
        ObjectRanker(scorer="trees").fit([[0], [1]], [(0, 1)])
    for X in ([[0], [1]], [[1], [1]]):
        with pytest.warns(UserWarning, match="No tree found a split"):
            ObjectRanker(scorer=Trees(50)).fit(X, [(0, 1)])
    with pytest.raises(ValueError, match="No feature varies"):
        ObjectRanker(scorer=Trees(50)).fit([[0], [0]], [(0, 1)])
    with pytest.raises(ValueError, match="chunk by chunk"):
        ObjectRanker(scorer="trees").partial_fit([[0], [1]], [(0, 1)])

    monkeypatch.setattr("importlib.import_module", Mock(side_effect=OSError("libomp.dylib not found")))
    with pytest.raises(ValueError, match="brew install libomp"):
        import_lightgbm()


@pytest.mark.parametrize("field", ["left", "feature", "label", "mask_stop", "root"])
def test_a_forest_that_would_be_walked_out_of_bounds_is_not_stored(field, tmp_path):
    model = InstanceRanker(scorer=FEW).fit(*make_queries(10, 10, 3))
    getattr(model.scorer_.forest, field)[1] = 1 if field == "left" else 10_000
    with pytest.raises(ValueError, match=field):
        save(model, tmp_path / "trees.plm")


def test_a_part_of_some_preferences_is_those_of_its_rows(rng):
    y, groups, weight, is_kept = rng.integers(4, size=60), np.arange(60) // 12, rng.random(60), rng.random(60) < 0.6
    Y = np.where(np.arange(4) == y[:, None], 2, rng.random((60, 4)) < 0.3)
    for build, targets, n_labels, thresholds in (
        (Preferences.from_grades, (y, groups), 1, []),
        (Preferences.from_ordinal, (y,), 1, [-1, 0, 1]),
        (Preferences.from_layers, (Y,), 4, [0]),
    ):
        part, scores = (
            _subsets.among_rows(build(*targets, sample_weight=weight), is_kept),
            rng.normal(size=(60, n_labels)),
        )
        expected = build(*targets, sample_weight=weight * is_kept)
        assert (part.n_arcs, part.cost(scores, thresholds)) == pytest.approx(
            (expected.n_arcs, expected.cost(scores, thresholds))
        )


def test_folds_keep_groups_and_repeated_comparisons_whole(rng):
    _, y, groups = make_queries(10, 8, 2)
    pairs = [(i, j) for i in range(6) for j in range(6) if i != j]
    for preferences in (Preferences.from_grades(y, groups), Preferences.from_pairs(pairs)):
        folds = make_folds(preferences, preferences.n_rows, 3, np.random.RandomState(0))
        assert sum(fold.held_out.n_arcs for fold in folds) == preferences.n_arcs
        assert all(fold.train.n_arcs + fold.held_out.n_arcs == preferences.n_arcs for fold in folds)
    assert all(fold.held_out.cost(np.arange(6)) == fold.held_out.n_arcs / 2 for fold in folds)


def test_the_hinge_is_refused_and_a_search_that_must_keep_it_tries_no_trees():
    data = make_queries(12, 5, 2)
    with pytest.raises(ValueError, match="need a smooth loss"):
        InstanceRanker(scorer="trees", loss="hinge").fit(*data)
    search = preflearn.model_selection.autotune(InstanceRanker(loss="hinge"), *data, cv=2).search_
    assert search.filter(model="trees")["detail"].to_list() == ["skipped: they need a smooth loss"]
    assert search.filter(model="kernel")["loss"].to_list() == ["hinge"]


def test_a_few_rows_are_scored_alike_without_numba(rng, monkeypatch):
    X = pl.DataFrame(
        {
            "size": np.where(rng.random(600) < 0.1, np.nan, rng.normal(size=600)),
            "shop": rng.integers(40, size=600).astype(str),
        }
    )
    y = (X["shop"].cast(int) % 3).to_numpy() * ~(X["size"].to_numpy() < 0)
    model = preflearn.PreferenceClassifier(scorer=FEW).fit(X, y)
    assert len(model.scorer_.forest.masks)
    compiled = model.decision_function(X)
    monkeypatch.delitem(sys.modules, "numba")
    monkeypatch.delattr("preflearn.scorers._forest._add_leaves")
    np.testing.assert_array_equal(model.decision_function(X), compiled)


def test_trees_that_were_stored_with_the_hinge_open_with_the_loss_that_it_stood_for():
    def loss_after_opening(scorer):
        return migrate(Stored("InstanceRanker", {"loss": "hinge", "scorer": scorer}, {}), None, 2).parameters["loss"]

    assert [loss_after_opening(scorer) for scorer in ("trees", Stored("Trees", {}, {}), None)] == [
        "auto",
        "auto",
        "hinge",
    ]
