"""`make_scorer` passes no group ids, and a list metric must not take that for one long list."""

import inspect

import numpy as np
import polars as pl
import pytest
import sklearn
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline

from preflearn import Committee, InstanceRanker, OrdinalRegressor, metrics
from preflearn.datasets import make_queries
from preflearn.model_selection import get_scorer

X, GRADES, QUERIES = make_queries(12, 8, 3, noise=1.0)
Y = (GRADES > 0).astype(int)
FRAME = pl.DataFrame(X).with_columns(query=QUERIES)
RANKER = InstanceRanker(group_column="query")
FOLDS = {"cv": GroupKFold(2), "error_score": "raise"}
LIST_METRICS = [name for name in metrics.__all__ if "groups" in inspect.signature(getattr(metrics, name)).parameters]
REQUIRED = {"precision_at_k": {"k": 3}, "recall_at_k": {"k": 3}, "precision_at_recall": {"recall": 0.5}}
LIST_METRICS.remove("click_dcg")  # It needs positions too, which make_scorer cannot give.


@pytest.mark.parametrize("name", LIST_METRICS)
def test_every_list_metric_refuses(name):
    scoring = make_scorer(getattr(metrics, name), **REQUIRED.get(name, {}))
    with pytest.raises(ValueError, match="get_scorer"):
        cross_val_score(RANKER, FRAME, Y, groups=QUERIES, scoring=scoring, **FOLDS)


def test_it_refuses_through_pipelines_searches_committees_and_wrappers():
    scoring = make_scorer(lambda y, scores: metrics.ndcg(y, scores))
    search = GridSearchCV(RANKER, {"C": [1]}, cv=2).fit(FRAME, Y)
    committee = Committee(chunk_size=4).fit(X, Y, QUERIES)
    for model, rows in [(make_pipeline(RANKER).fit(FRAME, Y), FRAME), (search, FRAME), (committee, X)]:
        with pytest.raises(ValueError, match="one list"):
            scoring(model, rows, Y)


def test_routed_ids_give_the_score_of_get_scorer():
    expected = cross_val_score(RANKER, FRAME, Y, groups=QUERIES, scoring=get_scorer("ndcg"), **FOLDS)
    with sklearn.config_context(enable_metadata_routing=True):
        scoring = make_scorer(metrics.ndcg).set_score_request(groups=True)
        found = cross_val_score(RANKER, FRAME, Y, params={"groups": QUERIES}, scoring=scoring, **FOLDS)
    np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize("model", [InstanceRanker(single_group=True), OrdinalRegressor()])
def test_a_model_of_one_list_is_scored_as_one(model):
    model.fit(X, GRADES)
    assert make_scorer(metrics.c_index)(model, X, GRADES) == metrics.c_index(GRADES, model.predict(X))
