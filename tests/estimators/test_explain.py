"""Every kind of model has a part per feature."""

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.metrics.pairwise import laplacian_kernel

from preflearn import InstanceRanker, ObjectRanker, PreferenceClassifier, Trees, explain
from preflearn.estimators import importances, is_explainable, label_scores
from preflearn.scorers import Average, Kernelized, Linear, OnColumns, OneHot

RNG = np.random.default_rng(0)
X = RNG.normal(size=(80, 4)) + np.array([0, 0, 0, 3])
MERIT = X[:, 0] ** 2 + X[:, 1]
QUERIES = np.arange(80) // 8
MIXED = Average([(Linear(), "logistic"), (Kernelized(), "logistic"), (Trees(5, random_state=0), "logistic")])


def sums(explanations):
    return np.array([sum(part for _, part in row) for row in explanations])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_a_kernels_parts_are_its_integrated_gradients(kernel, form):
    model = PreferenceClassifier(kernel=kernel).fit(form(X), np.digitize(MERIT, [0, 1.5]))
    reference = model.support_vectors_.mean(axis=0) if form is np.asarray else np.zeros(4)
    points = reference + (np.arange(2000)[:, None] + 0.5) / 2000 * (X[0] - reference)
    slopes = [label_scores(model, points + step) - label_scores(model, points - step) for step in 1e-5 * np.eye(4)]
    expected = np.mean(slopes, axis=1)[:, 1] / 2e-5 * (X[0] - reference)
    parts = dict(explain(model, form(X[:1]), label=1)[0])
    np.testing.assert_allclose([parts[f"x{column}"] for column in range(4)], expected, atol=1e-5)
    assert explain(model, form(reference[None])) == [[]]


@pytest.mark.parametrize(
    "settings",
    [
        {"kernel": "rbf", "gamma": 50.0},
        {"kernel": laplacian_kernel},
        {"kernel": "precomputed"},
        {"scorer": MIXED},
        {"scorer": OnColumns(Kernelized(), np.array([0, 1]))},
    ],
)
def test_the_parts_sum_to_a_difference_in_score(settings):
    rows = laplacian_kernel(X) if settings.get("kernel") == "precomputed" else X
    model = InstanceRanker(**settings).fit(rows, MERIT, QUERIES)
    scores = model.predict(rows)
    assert is_explainable(model)
    assert np.ptp(scores - sums(explain(model, rows, k=80))) < 1e-8
    np.testing.assert_allclose(sums(explain(model, rows, against=rows[::-1], k=80)), scores - scores[::-1], atol=1e-8)


def test_importances_find_a_feature_that_no_line_follows():
    shares = importances(InstanceRanker(kernel="rbf").fit(X, MERIT, QUERIES), X)
    assert shares[:2].min() > 2 * shares[2:].max()


@pytest.mark.parametrize("member", [Linear(), Kernelized()])
def test_items_with_ids_and_categories(member):
    items = pl.DataFrame({"id": np.arange(80), "size": X[:, 1], "kind": np.where(X[:, 0] ** 2 > 1, "odd", "usual")})
    pairs = [pair for pair in RNG.integers(80, size=(400, 2)) if MERIT[pair[0]] > MERIT[pair[1]]]
    model = ObjectRanker(id_column="id", scorer=OneHot(member)).fit(items, pairs)
    scores = model.predict(items)
    reasons = explain(model, items, against=items.reverse(), feature_names=items.columns)
    np.testing.assert_allclose(sums(reasons), scores - scores[::-1], atol=1e-8)
    assert {name for row in reasons for name, _ in row} == {"size", "kind", "own term"}
    assert importances(model, items).shape == (2,)
