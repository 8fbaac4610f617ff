import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from preflearn import InstanceRanker, ObjectRanker
from preflearn.datasets import make_queries

TIGHT = {"tol": 1e-9, "C": 0.1}


@pytest.fixture
def queries():
    return make_queries(12, 10, 3, noise=0.5)


def as_frame(X, groups, library=pd):
    return library.DataFrame({"a": X[:, 0], "query": [f"q{group}" for group in groups], "b": X[:, 1], "c": X[:, 2]})


@pytest.mark.parametrize("solver", ["newton", "dual"])
def test_one_pair_is_counted_once(solver):
    assert ObjectRanker(C=0.1, solver=solver).fit([[1], [0]], [(0, 1)]).coef_ == pytest.approx([0.1])
    assert InstanceRanker(C=0.1, solver=solver).fit([[1], [0]], [1, 0], ["q", "q"]).coef_ == pytest.approx([0.1])


@pytest.mark.parametrize(
    "rename", [lambda g: g, lambda g: f"q{g}", lambda g: (g, "x"), lambda g: [g, str(g - 1)][g % 2]]
)
def test_ids_may_be_of_any_type_and_in_any_order(queries, rng, rename):
    X, y, groups = queries
    order = rng.permutation(len(y))
    expected = InstanceRanker(**TIGHT).fit(X, y, groups)
    ids = [rename(group) for group in groups[order].tolist()]
    model = InstanceRanker(**TIGHT).fit(X[order], y[order], ids)
    np.testing.assert_allclose(model.predict(X[order]), expected.predict(X)[order], atol=1e-3)
    np.testing.assert_array_equal(model.rank(X[order], ids), expected.rank(X, groups)[order])


@pytest.mark.parametrize("grades", [[40, 31, 0], [0.7, 0.2, 0.1], [-1, -2, -3]])
def test_only_the_order_of_grades_matters(grades):
    X, model = [[1, 0], [0.5, 2], [0, 1]], InstanceRanker(single_group=True)
    np.testing.assert_array_equal(clone(model).fit(X, grades).coef_, model.fit(X, [2, 1, 0]).coef_)


def test_a_query_weight_of_two_repeats_the_query(queries):
    X, y, groups = queries
    again = groups == 3
    expected = InstanceRanker(**TIGHT).fit(np.vstack([X, X[again]]), [*y, *y[again]], [*groups, *[99] * again.sum()])
    for weight in (1 + again, {group: 1 + (group == 3) for group in range(12)}):
        model = InstanceRanker(**TIGHT).fit(X, y, groups, group_weight=weight)
        assert model.objective_ == pytest.approx(expected.objective_)
    with pytest.raises(ValueError, match="must map each group id"):
        InstanceRanker().fit(X, y, groups, group_weight=np.ones(12))
    with pytest.raises(ValueError, match="one value per row"):
        InstanceRanker().fit(X, y, groups, sample_weight=np.ones(12))


def test_pair_weights_outcomes_and_ties(rng):
    X, pairs = rng.normal(size=(6, 3)), [(0, 1), (2, 3), (4, 5)]
    model = ObjectRanker(**TIGHT).fit(X, pairs, [1, 0, 0.5], pair_weight=[2, 1, 2])
    expected = ObjectRanker(**TIGHT).fit(X, [(0, 1), (0, 1), (3, 2), (4, 5), (5, 4)])
    np.testing.assert_allclose(model.coef_, expected.coef_, atol=1e-4)


def test_queries_without_pairs_add_nothing(queries):
    X, y, groups = queries
    padded = InstanceRanker().fit(np.vstack([X, X[:3]]), [*y, 1, 2, 2], [*groups, 50, 51, 51])
    np.testing.assert_allclose(padded.coef_, InstanceRanker().fit(X, y, groups).coef_)
    with pytest.raises(ValueError, match="no preference"):
        InstanceRanker().fit(X[:3], [1, 2, 2], [50, 51, 51])


def test_select_takes_k_from_each_pool():
    model = InstanceRanker(single_group=True).fit([[1], [0]], [1, 0])
    X, pools = [[1], [5], [3], [3], [2]], list("abaab")
    assert model.select(X, 1, pools).tolist() == [False, True, True, False, False]
    assert model.select(X, {"a": 2, "b": 0}, pools).tolist() == [False, False, True, True, False]
    assert model.select(X, 9, pools).all()
    with pytest.raises(ValueError, match="whole numbers"):
        model.select(X, -1, pools)


def test_missing_ids_are_loud(queries):
    X, y, groups = queries
    with pytest.warns(UserWarning, match="one list") as caught:
        InstanceRanker().fit(X, y)
    assert caught[0].filename == __file__
    with pytest.raises(ValueError, match="score got none"):
        InstanceRanker().fit(X, y, groups).score(X, y)
    with pytest.warns(UserWarning, match="one list"):
        GridSearchCV(InstanceRanker(), {"C": [1]}, cv=GroupKFold(2)).fit(X, y, groups=groups)


def scores_by_hand(X, y, groups):
    folds = GroupKFold(3).split(X, y, groups)
    return [InstanceRanker().fit(X[a], y[a], groups[a]).score(X[b], y[b], groups[b]) for a, b in folds]


def test_routing_brings_ids_to_the_splitter_fit_and_score(queries):
    X, y, groups = queries
    with sklearn.config_context(enable_metadata_routing=True):
        scores = cross_val_score(InstanceRanker(), X, y, cv=GroupKFold(3), params={"groups": groups})
        pipeline = make_pipeline(StandardScaler(with_std=False), InstanceRanker())
        search = GridSearchCV(pipeline, {"instanceranker__C": [1]}, cv=GroupKFold(3)).fit(X, y, groups=groups)
    assert scores.tolist() == scores_by_hand(X, y, groups)
    assert search.best_score_ == pytest.approx(scores.mean())


@pytest.mark.parametrize("library", [pd, pl])
def test_a_group_column_needs_no_routing(queries, library):
    X, y, groups = queries
    frame = as_frame(X, groups, library)
    search = GridSearchCV(InstanceRanker(group_column="query"), {"C": [1]}, cv=GroupKFold(3))
    search.fit(frame, y, groups=groups)
    assert search.best_score_ == pytest.approx(np.mean(scores_by_hand(X, y, groups)))
    model = pickle.loads(pickle.dumps(search.best_estimator_))
    assert model.feature_names_in_.tolist() == ["a", "b", "c"]
    np.testing.assert_array_equal(model.rank(frame), InstanceRanker().fit(X, y, groups).rank(X, groups))
    np.testing.assert_array_equal(model.predict(frame[["a", "b", "c"]]), model.predict(frame))


def test_a_group_column_passes_through_a_pipeline(queries):
    X, y, groups = queries
    scaling = make_column_transformer(
        (StandardScaler(), list("abc")), remainder="passthrough", verbose_feature_names_out=False
    )
    pipeline = make_pipeline(scaling.set_output(transform="pandas"), InstanceRanker(group_column="query"))
    assert pipeline.fit(as_frame(X, groups), y).score(as_frame(X, groups), y) > 0.85
    with pytest.raises(ValueError, match="set_output"):
        InstanceRanker(group_column="query").fit(X, y)


def test_a_refused_fit_leaves_the_model_as_it_was(queries):
    X, y, groups = queries
    model = InstanceRanker().fit(X, y, groups)
    expected = model.predict(X)
    for arguments, message in (
        ((X[:, :2], y[1:], groups), "one value per row"),
        ((X * np.nan, y, groups), "NaN"),
        ((X, y, np.full(12, 10)), "group sizes"),
    ):
        with pytest.raises(ValueError, match=message):
            model.fit(*arguments)
    np.testing.assert_array_equal(model.predict(X), expected)
    with pytest.raises(ValueError, match="Row 120 is out of range"):
        ObjectRanker().fit(X, [(0, 120)])


def test_verbose_prints_each_step_to_standard_error(queries, capsys):
    model = InstanceRanker(verbose=True).fit(*queries)
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("gap")) == ("", model.n_iter_)
