"""The one way to fit a model and learn how good it is."""

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import preflearn
from preflearn import InstanceRanker, ObjectRanker, OrdinalRegressor, PreferenceClassifier, Recommender, Trees
from preflearn._utils.sample import Sample
from preflearn.datasets import make_queries
from preflearn.model_selection import HeldOutScore, fit_and_test, forward_splits, tune
from preflearn.model_selection._judge import Marks
from preflearn.model_selection._optimism import resampled_optimism

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 3))
MERIT = X[:, 0] + 0.3 * RNG.normal(size=120)
GRADES = np.digitize(MERIT, [-0.5, 0.5])
QUERIES = np.arange(120) // 6
PAIRS = np.array([pair for pair in RNG.integers(120, size=(400, 2)) if MERIT[pair[0]] > MERIT[pair[1]]])
FRAME = pl.DataFrame(X, schema=["a", "b", "c"])
WORDS = sparse.hstack([X[:, :1], sparse.random_array((120, 1500), density=0.004, rng=RNG)]).tocsr()

# The estimator, its sample, and a score well above that of a guess.
INPUTS = {
    "one list": (InstanceRanker(single_group=True), Sample(X, MERIT, {}), 0.8),
    "clicks": (
        InstanceRanker(),
        Sample(X, GRADES // 2, {"groups": QUERIES, "positions": 1 + np.arange(120) % 6}),
        0.75,
    ),
    "ids": (ObjectRanker(id_column="id"), Sample(FRAME.with_row_index("id"), PAIRS, {}), 0.8),
    "targets": (OrdinalRegressor(shared_thresholds=False), Sample(X, np.column_stack([GRADES, 2 - GRADES]), {}), -0.45),
    "words": (PreferenceClassifier(), Sample(WORDS, MERIT > 0, {}), 0.75),
    "precomputed": (OrdinalRegressor(kernel="precomputed"), Sample(X @ X.T, GRADES, {}), -0.45),
    "weights": (preflearn.PreferenceRegressor(), Sample(FRAME, MERIT, {"sample_weight": np.arange(120) % 3}), 0.7),
}


def mean_score(tested, scoring=None):
    score = HeldOutScore(tested.estimator, scoring)
    return np.mean([score(fold.machine, fold.held_out) for fold in tested.folds])


@pytest.mark.parametrize("search", ["auto", "C"])
@pytest.mark.parametrize("name", INPUTS)
def test_every_input_gets_a_model_and_folds(name, search):
    estimator, sample, least = INPUTS[name]
    tested = fit_and_test(estimator, sample, 3, search=search)
    assert sorted(np.concatenate([fold.rows for fold in tested.folds])) == list(range(len(sample.y)))
    assert mean_score(tested) - tested.optimism > least
    assert tested.optimism >= 0
    if name != "ids":  # A search goes by the features' part alone.
        assert mean_score(tested) == pytest.approx(tested.estimator.search_.filter("chosen")["score"].item())


@pytest.mark.parametrize("search", ["auto", "C", None])
@pytest.mark.parametrize("n_folds", [1, 2])
def test_folds_may_go_forward_in_time(search, n_folds):
    splits = forward_splits(np.arange(120.0), None, n_folds)
    model = OrdinalRegressor(scorer=None if search else "trees")
    tested = fit_and_test(model, Sample(X, GRADES, {}), splits, search=search, reported="accuracy")
    assert [fold.rows.tolist() for fold in tested.folds] == [test.tolist() for _, test in splits]
    assert 0.5 < mean_score(tested, "accuracy") - tested.optimism <= mean_score(tested, "accuracy")


@pytest.mark.parametrize("search", ["auto", "C", None])
def test_groups_stay_together_though_fit_takes_none(search):
    tested = fit_and_test(OrdinalRegressor(), Sample(X[:36], GRADES[:36], {"groups": QUERIES[:36]}), 3, search=search)
    assert {count for fold in tested.folds for count in np.unique(QUERIES[fold.rows], return_counts=True)[1]} == {6}


@pytest.mark.parametrize("search", ["auto", "C"])
def test_too_little_data_gets_a_plain_linear_fit(search):
    sample = Sample([[1.0], [0.0], [2.0], [3.0]], [1, 0, 0, 0], {"groups": [1, 1, 2, 2]})
    with pytest.warns(UserWarning, match="too little data"):
        tested = fit_and_test(InstanceRanker(), sample, None, search=search)
    assert tested.estimator.coef_[0] > 0
    assert tested[1:] == ([], 0)
    with pytest.raises(ValueError, match="too few"):
        fit_and_test(InstanceRanker(), sample, 3, search=search)
    with pytest.raises(ValueError, match="2 or more folds"):
        fit_and_test(InstanceRanker(), sample, 0, search=search)


def test_so_do_a_few_rows_with_categories():
    rows = pl.DataFrame({"size": [1.0, None, 3.0, 4.0], "shop": ["a", "a", "b", "b"]})
    with pytest.warns(UserWarning, match="too little data"):
        model = fit_and_test(OrdinalRegressor(), Sample(rows, [0, 0, 1, 1], {}), [], search="auto").estimator
    assert model.predict(rows).tolist() == [0, 0, 1, 1]


def test_kinds_restrict_the_search():
    def tried(kinds, rows=slice(None)):
        tested = fit_and_test(OrdinalRegressor(), Sample(X[rows], GRADES[rows], {}), 2, search="auto", kinds=kinds)
        return set(tested.estimator.search_["model"])

    assert tried({"linear"}) == {"linear"}
    assert tried({"linear", "trees"}) == {"linear", "trees"}
    with pytest.raises(ValueError, match="trees: too few rows"):
        tried({"trees"}, slice(30))


def test_the_best_of_many_guesses_is_corrected_to_chance_and_a_clear_winner_is_not(rng):
    def corrected(lead):
        scores = rng.normal(size=(30, 5))
        scores[0] += lead
        best = scores[scores.mean(axis=1).argmax()]
        optimism = resampled_optimism(best, [Marks(own.mean(), own, own) for own in scores])
        return best.mean(), best.mean() - optimism

    stated, fair = np.mean([corrected(0) for _ in range(100)], axis=0)
    assert stated > 0.8
    assert abs(fair) < 0.1
    assert np.ptp(corrected(20)) == 0


def test_a_fold_of_trees_stops_where_the_others_would_have_it():
    splits = [(np.arange(60), rows) for rows in np.split(np.arange(60, 120), 2)]
    second_is_reversed = np.append(GRADES[:90], 2 - GRADES[90:])
    tested = fit_and_test(OrdinalRegressor(scorer=Trees()), Sample(X, second_is_reversed, {}), splits, search=None)
    first, second = (len(fold.machine.scorer_.forest.root) for fold in tested.folds)
    assert first == 10 < second


def test_every_search_leaves_the_same_columns():
    recommender = Recommender(model="auto", n_epochs=1).fit(QUERIES, np.arange(120) % 17)
    tuned = tune(InstanceRanker(), *make_queries(6, 5, 2))
    auto = fit_and_test(OrdinalRegressor(), Sample(X[:30], GRADES[:30], {}), 2, search="auto").estimator
    assert recommender.search_.schema == tuned.search_.schema == auto.search_.schema


def test_thousands_of_classes_are_fitted_in_closed_form(rng):
    y = np.arange(6000) % 2000
    rows = rng.normal(size=(2000, 20))[y] + 0.1 * rng.normal(size=(6000, 20))
    tested = fit_and_test(PreferenceClassifier(), Sample(rows, y, {}), None, search="auto")
    assert tested.estimator.search_.filter("chosen")["detail"].item() == "least squares"
    assert mean_score(tested) > 0.8
