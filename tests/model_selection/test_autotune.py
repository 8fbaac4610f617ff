import itertools

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import preflearn
from preflearn import InstanceRanker, ObjectRanker, OrdinalRegressor, Trees, explain, load, save
from preflearn.datasets import make_queries
from preflearn.model_selection import autotune, tune
from preflearn.scorers import Average, Linear

QUICK = Trees(learning_rate=0.5, n_leaves=4)


def chosen(model):
    return model.search_.filter("chosen")["model"].item()


def mixed(n_rows, seed):
    """A plane, which suits a linear model, plus steps, which suit trees."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 8))
    return X, X[:, 2:].sum(axis=1) + 4 * (X[:, 0] > 0) * (X[:, 1] > 0) + 0.3 * rng.normal(size=n_rows)


def test_a_plane_gets_a_linear_model_with_its_gap():
    data = make_queries(30, 10, 12, noise=0.1)
    model = autotune(InstanceRanker(), *data, scoring="ndcg@5", cv=3)
    assert (chosen(model), model.duality_gap_ <= 1e-3) == ("linear", True)
    assert {"linear", "kernel", "trees"} <= set(model.search_["model"])
    np.testing.assert_allclose(clone(model).fit(*data).coef_, model.coef_)


def test_an_average_wins_where_each_kind_sees_a_part_and_can_be_stored_and_refitted(tmp_path):
    (X, merit), (new, truth) = mixed(500, 0), mixed(2000, 1)
    y, expected = np.digitize(merit, [-2, 0, 2, 4]), np.digitize(truth, [-2, 0, 2, 4])
    pipeline = autotune(make_pipeline(StandardScaler(), OrdinalRegressor()), X, y, cv=3)
    assert chosen(pipeline) == "average"
    assert pipeline.score(new, expected) > OrdinalRegressor().fit(X, y).score(new, expected) + 0.1
    assert (np.diff(pipeline[-1].thresholds_) > 0).all()
    assert pipeline.predict_proba(new).max(axis=1).mean() == pytest.approx(
        np.mean(pipeline.predict(new) == expected), abs=0.07
    )
    save(pipeline, tmp_path / "auto.plm")
    loaded = load(tmp_path / "auto.plm")
    np.testing.assert_array_equal(loaded.predict(new), pipeline.predict(new))
    assert loaded[-1].search_.equals(pipeline.search_)
    assert clone(loaded).fit(X, y).score(new, expected) == pytest.approx(pipeline.score(new, expected), abs=0.04)


TARGETS = {
    "LabelRanker": lambda merit: 1 + np.column_stack([merit, -merit, 0 * merit]).argsort().argsort(),
    "MultiLabelClassifier": lambda merit: np.column_stack([merit > 1, merit < -1]),
    "PreferenceRegressor": lambda merit: 50 + 10 * merit,
    "PreferenceClassifier": lambda merit: np.where(merit > 0, "up", "down"),
    "LayeredClassifier": lambda merit: np.column_stack([1 + (merit > 0), 2 * (merit <= 0), merit > 2]),
}


@pytest.mark.parametrize("name", TARGETS)
def test_an_average_is_as_good_as_its_members_in_every_task(name):
    (X, merit), (new, truth), kind = mixed(300, 0), mixed(1000, 1), getattr(preflearn, name)
    members = [
        (Linear(fit_intercept=True), "squared_hinge"),
        (clone(QUICK).set_params(random_state=0), "squared_hinge"),
    ]
    both, *alone = (
        kind(**settings).fit(X + 100, TARGETS[name](merit)).score(new + 100, TARGETS[name](truth))
        for settings in ({"scorer": Average(members)}, {"loss": "squared_hinge"}, {"scorer": QUICK})
    )
    assert both > max(alone) - 0.02


def test_an_average_of_linear_models_and_trees_is_explained():
    X, merit = mixed(200, 0)
    scorer = Average([(Linear(), "logistic"), (Trees(10, random_state=0), "logistic")])
    model = InstanceRanker(scorer=scorer).fit(X, merit, np.arange(200) // 10)
    sums = [sum(dict(row).values()) for row in explain(model, X, k=8)]
    np.testing.assert_allclose(sums + model.intercept_ * np.ones(200), model.predict(X), atol=1e-9)


def skipped(model):
    return dict(model.search_.filter(pl.col("score").is_null()).select("model", "detail").rows())


def test_what_cannot_suit_is_skipped_with_its_reason(rng):
    X, y, groups = make_queries(12, 10, 3)
    words = sparse.random_array((120, 2000), density=0.01, rng=rng).tocsr()
    assert skipped(autotune(InstanceRanker(), words, y, groups, cv=2)) == dict.fromkeys(
        ("kernel", "trees"), "skipped: sparse features"
    )
    assert not skipped(autotune(InstanceRanker(), sparse.hstack([X, words]).tocsr(), y, groups, cv=2))
    X[0, 0] = np.nan
    model = autotune(InstanceRanker(tol=0.01), X, y, groups, cv=2)
    assert not skipped(model)
    assert np.isfinite(model.predict(X)).all()
    assert skipped(autotune(InstanceRanker(), sparse.csr_array(X), y, groups, cv=2)) == dict.fromkeys(
        ("linear", "kernel"), "skipped: sparse features with missing values"
    )


def test_given_trees_keep_their_constraints():
    X, merit = mixed(200, 0)
    model = autotune(OrdinalRegressor(scorer=clone(QUICK).set_params(monotone={2: -1})), X, merit > 0, cv=2)
    assert (np.diff(model.predict_score(np.outer(np.linspace(-2, 2, 30), np.eye(8)[2]))) <= 1e-12).all()


def test_pairs_are_held_out_by_matchup(rng):
    X, merit = mixed(60, 0)
    pairs = np.array([pair for pair in rng.integers(60, size=(300, 2)) if merit[pair[0]] > merit[pair[1]]])
    assert autotune(ObjectRanker(), X, pairs, cv=2).score(X, pairs) > 0.9


def test_a_time_limit_cuts_the_search_short(monkeypatch):
    data, ticks = make_queries(30, 10, 3), itertools.count()
    monkeypatch.setattr("time.monotonic", lambda: float(next(ticks)))  # Each look at the clock takes a second.
    model = autotune(InstanceRanker(), *data, time_limit=150, cv=2)
    assert next(ticks) < 180
    assert model.score(*data) > 0.6
    assert skipped(autotune(InstanceRanker(), *data, time_limit=1))["kernel"] == "skipped: out of time"


def test_too_little_data_and_bad_limits_are_refused():
    with pytest.raises(ValueError, match="too little data"):
        autotune(InstanceRanker(), [[0], [1], [2], [3]], [1, 0, 0, 0], [1, 1, 2, 2])
    with pytest.raises(ValueError, match="time_limit must"):
        autotune(InstanceRanker(), *make_queries(5, 5, 2), time_limit=0)


def test_tune_sends_trees_to_autotune():
    X, grades, queries = make_queries()
    with pytest.raises(ValueError, match="no C to tune"):
        tune(InstanceRanker(scorer="trees"), X, grades, queries)


def test_a_search_refuses_a_scorer_that_it_would_drop():
    model, data = InstanceRanker(scorer=Linear(C=5.0)), make_queries(10, 5, 2)
    with pytest.raises(ValueError, match="Leave scorer at None, which is linear"):
        tune(model, *data)
    with pytest.raises(ValueError, match="would drop this Linear"):
        autotune(model, *data)
