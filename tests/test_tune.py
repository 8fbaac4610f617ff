from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from preflearn import InstanceRanker, ObjectRanker
from preflearn.datasets import make_queries
from preflearn.metrics import ndcg, pairwise_accuracy
from preflearn.model_selection import tune


def test_the_result_is_a_refitted_copy():
    data, original = make_queries(30, 10, 5), InstanceRanker()
    best = tune(original, *data, scoring=partial(ndcg, k=3))
    assert not hasattr(original, "coef_")
    np.testing.assert_array_equal(best.coef_, InstanceRanker(C=best.C).fit(*data).coef_)


def test_the_search_follows_the_scale_of_the_features():
    X, y, groups = make_queries(30, 10, 20)
    small, large = (tune(InstanceRanker(), X * scale, y, groups).C for scale in (1, 1000))
    assert small / large == pytest.approx(1e6)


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
