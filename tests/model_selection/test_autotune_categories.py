"""`autotune` tries every kind of model on a frame with categories and missing values, as the command does."""

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone

import preflearn
from preflearn import InstanceRanker, PreferenceRegressor, Trees
from preflearn.model_selection import autotune
from preflearn.scorers import Average, Kernelized, Linear, OneHot, OneHotEncoding


def shops(rng, n_rows=120):
    size = rng.normal(size=n_rows)
    town = rng.integers(3, size=n_rows)
    is_missing = rng.random(n_rows) < 0.1
    sales = np.where(is_missing, 2, size) + np.array([0, 3, -1])[town] + 0.1 * rng.normal(size=n_rows)
    area = pl.Series(np.where(is_missing, np.nan, 5000 + 900 * size), nan_to_null=True)
    return pl.DataFrame({"town": np.array(["Ayr", "Bath", "Cork"])[town], "area": area}), sales


def test_the_encoding_is_the_one_written_out_by_hand():
    known = pl.DataFrame({"town": ["b", "a", "b", "a", "b", "rare"], "area": [1.0, 3, None, 1, 3, None]})
    new = pl.DataFrame({"town": ["a", "rare", None], "area": [4.0, None, 2]})
    encoding = OneHotEncoding.fit(known)
    assert encoding.transform(new).toarray().tolist() == [[2, 0, 0, 1], [0, 1, 0, 0], [0, 0, 0, 0]]
    assert encoding.sources.tolist() == [1, 1, 0, 0]


def test_python_tries_the_kinds_that_the_command_tries(rng, cli):
    X, sales = shops(rng)
    X.with_columns(target=sales).write_csv("shops.csv")
    told = cli("train regress shops.csv --model auto --cv 2 -o m.plm").err
    model = autotune(PreferenceRegressor(), X, sales, cv=2)
    tried = set(model.search_.drop_nulls("score")["model"]) - {"average"}
    assert tried == {"linear", "kernel", "trees"}
    assert "skipped" not in told

    new, truth = shops(rng)
    preflearn.save(model, "python.plm")
    assert model.search_.filter("chosen")["model"].item() == "linear"
    assert preflearn.load("python.plm").score(new, truth) > 0.99
    assert clone(model).fit(X, sales).predict(new) == pytest.approx(model.predict(new), abs=0.02)
    reasons = dict(preflearn.explain(model, new[:1])[0])
    assert reasons.keys() == {"town", "area"}
    assert sum(reasons.values()) + model.intercept_ == pytest.approx(model.predict(new[:1])[0])


def test_a_group_column_is_no_category(rng):
    X, sales = shops(rng)
    X = X.with_columns(query=pl.Series(np.arange(120) // 10).cast(pl.String)).to_pandas()
    model = autotune(InstanceRanker(group_column="query"), X, sales > 1, cv=2)
    assert model.n_features_in_ == 2
    assert model.score(X, sales > 1) > 0.97


def test_an_average_takes_a_frame_if_all_its_members_do(rng, tmp_path):
    members = [OneHot(Linear(fit_intercept=True)), OneHot(Kernelized(fit_intercept=True)), Trees(20)]
    model = PreferenceRegressor(scorer=Average([(member, "squared_hinge") for member in members]))
    preflearn.save(model.fit(*shops(rng)), tmp_path / "m.plm")
    assert preflearn.load(tmp_path / "m.plm").score(*shops(rng)) > 0.98
