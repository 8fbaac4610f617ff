from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.metrics import make_scorer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GroupKFold, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from preflearn import InstanceRanker, MultiLabelClassifier, ObjectRanker, OrdinalRegressor
from preflearn._utils.sample import Sample
from preflearn.datasets import make_queries
from preflearn.metrics import ndcg, pairwise_accuracy
from preflearn.model_selection import _search, fit_and_test, get_scorer, tune


def test_the_result_is_a_refitted_copy():
    data, original = make_queries(30, 10, 5), InstanceRanker()
    best = tune(original, *data, scoring=partial(ndcg, k=3))
    assert not hasattr(original, "coef_")
    np.testing.assert_array_equal(best.coef_, InstanceRanker(C=best.C).fit(*data).coef_)


def test_the_default_loss_stays_the_default():
    best = tune(InstanceRanker(), *make_queries(6, 5, 2))
    assert (best.loss, set(best.search_["loss"])) == ("auto", {"hinge"})


def test_the_search_follows_the_scale_of_the_features():
    X, y, groups = make_queries(30, 10, 20)
    small, large = (tune(InstanceRanker(), X * scale, y, groups).C for scale in (1, 1000))
    assert small / large == pytest.approx(1e6)


def test_the_search_starts_alike_however_many_labels_meet_a_threshold(rng):
    X = rng.normal(size=(60, 4))
    few, many = (tune(MultiLabelClassifier(), X, X @ rng.normal(size=(4, n)) > 0).search_["detail"][0] for n in (2, 40))
    assert few == many


def test_held_out_groups_are_whole():
    X, y, groups = make_queries(10, 7, 3)
    sizes = set()

    def scoring(grades, scores, groups):
        sizes.update(np.unique(groups, return_counts=True)[1])
        return pairwise_accuracy(grades, scores, groups=groups)

    tune(InstanceRanker(), X, y, groups, scoring=scoring, group_weight=dict.fromkeys(range(10), 2))
    assert sizes == {7}


def test_gamma_is_searched_unless_it_is_given(rng):
    X = rng.uniform(-1, 1, (600, 1))
    y, groups = np.sin(12 * X[:, 0]), np.arange(600) // 10
    train, test = (X[:300], y[:300], groups[:300]), (X[300:], y[300:], groups[300:])
    assert (
        tune(InstanceRanker(kernel="rbf"), *train).score(*test)
        > 0.97
        > InstanceRanker(kernel="rbf").fit(*train).score(*test)
    )
    fixed = tune(InstanceRanker(kernel="rbf", gamma=30.0), *train)
    assert fixed.gamma == 30
    assert tune(InstanceRanker(kernel="precomputed"), rbf_kernel(train[0], gamma=30), *train[1:]).score(
        rbf_kernel(test[0], train[0], gamma=30), *test[1:]
    ) == pytest.approx(fixed.score(*test), abs=0.01)


@pytest.mark.parametrize(("n_rows", "skips_folds"), [(100, False), (600, True)])
def test_a_trial_is_given_up_only_on_enough_held_out_rows(n_rows, skips_folds, rng, monkeypatch):
    X = rng.normal(size=(n_rows, 3))
    y = np.digitize(X[:, 0] * X[:, 1] + rng.normal(0, 0.3, n_rows), [-0.5, 0, 0.5])

    def search():
        return tune(OrdinalRegressor(kernel="rbf"), X, y).search_

    quick = search()
    monkeypatch.setattr(_search, "_KERNEL_EFFORT", _search._KERNEL_EFFORT._replace(hopeless=np.inf))
    assert quick.equals(search()) != skips_folds


def test_pipelines_frames_and_pairs(rng):
    X, y, groups = make_queries(30, 10, 3, noise=0.2)
    pipeline = tune(make_pipeline(StandardScaler(), InstanceRanker()), X, y, groups, sample_weight=rng.random(300))
    assert pairwise_accuracy(y, pipeline.predict(X), groups=groups) > 0.9
    frame = pd.DataFrame(X, columns=list("abc")).assign(query=groups)
    assert tune(InstanceRanker(group_column="query"), frame, y).score(frame, y) > 0.9
    pairs = np.column_stack([np.arange(299), np.arange(1, 300)])
    outcome = (np.sign(y[:-1] - y[1:]) + 1) / 2
    assert tune(ObjectRanker(), X, pairs, outcome=outcome).score(X, pairs, outcome) > 0.9


def test_what_cannot_be_tuned_is_refused():
    with pytest.raises(TypeError, match="GridSearchCV"):
        tune(SVC(), [[0], [1]], [0, 1])
    with pytest.raises(ValueError, match="too few"):
        tune(InstanceRanker(), *make_queries(3, 5, 2), cv=5)


@pytest.mark.parametrize("scoring", ["ndcg@3", "NDCG@3", make_scorer(ndcg, k=3), get_scorer("ndcg@3")])
def test_names_and_scorers_get_the_groups(scoring):
    data = make_queries(30, 10, 5)
    expected = tune(InstanceRanker(), *data, scoring=partial(ndcg, k=3)).search_
    assert tune(InstanceRanker(), *data, scoring=scoring).search_.equals(expected)


def test_a_splitter_gets_the_groups_and_one_that_cuts_them_is_questioned():
    data = make_queries(30, 10, 5)
    splitter = GroupKFold(3, shuffle=True, random_state=0)
    assert tune(InstanceRanker(), *data, cv=splitter).search_.equals(tune(InstanceRanker(), *data, cv=3).search_)
    with pytest.warns(UserWarning, match="both sides"):
        tune(InstanceRanker(), *data, cv=KFold(3, shuffle=True, random_state=0))


@pytest.mark.parametrize("is_routed", [False, True])
def test_a_named_scorer_finds_the_ids_in_cross_validation_or_says_that_it_cannot(is_routed):
    X, y, groups = make_queries(12, 10, 3)
    folds, options = list(GroupKFold(3).split(X, y, groups)), {"scoring": get_scorer("ndcg@5"), "error_score": "raise"}
    expected = [
        ndcg(y[b], InstanceRanker().fit(X[a], y[a], groups[a]).predict(X[b]), groups=groups[b], k=5) for a, b in folds
    ]
    frame = pd.DataFrame(X, columns=list("abc")).assign(q=groups)
    with config_context(enable_metadata_routing=is_routed):
        found = cross_val_score(InstanceRanker(group_column="q"), frame, y, cv=folds, **options)
        assert found == pytest.approx(expected)
        without_column = partial(
            cross_val_score, InstanceRanker(), X, y, cv=folds, params={"groups": groups}, **options
        )
        if is_routed:
            assert without_column() == pytest.approx(expected)
        else:
            with pytest.raises(ValueError, match="scorer got none"):
                without_column()


@pytest.mark.parametrize(
    ("scoring", "message"),
    [("ndgc", "no metric"), ("auc@3", "no cut-off"), ("precision@0", "no metric"), ("mae", "does not apply")],
)
def test_a_metric_that_does_not_fit_is_refused(scoring, message):
    with pytest.raises(ValueError, match=message):
        tune(InstanceRanker(), *make_queries(6, 5, 2), scoring=scoring)


def test_losses_are_compared_and_grades_in_words_are_measured_in_steps():
    X, steps, _ = make_queries(1, 200, 3, shares=(1, 1, 1))
    order = ["low", "mid", "high"]
    losses = ["hinge", "logistic"]
    tuned = partial(fit_and_test, cv=None, search="C", losses=losses)
    best = tuned(OrdinalRegressor(order), Sample(X, np.array(order)[steps], {}), scoring="mae").estimator
    assert best.search_.equals(tuned(OrdinalRegressor(), Sample(X, steps, {})).estimator.search_)
    top = best.search_.sort("score", descending=True, maintain_order=True).row(0, named=True)
    assert (top["loss"], top["detail"], top["chosen"]) == (best.loss, f"C={best.C:g}", True)
    assert tune(OrdinalRegressor(), X, steps, scoring="neg_log_loss").search_["score"].max() > -np.log(3)


def test_one_huge_column_does_not_drag_the_search_down(rng):
    X, y, groups = make_queries(40, 10, 5, noise=0.3)
    X = np.column_stack([X, 1e6 * rng.random(len(X))])
    assert tune(InstanceRanker(), X[:300], y[:300], groups[:300]).score(X[300:], y[300:], groups[300:]) > 0.9
