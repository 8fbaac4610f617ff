"""The gap is a proof: the lower bound never exceeds cvxpy's optimum, and a fit either meets tol or warns."""

import warnings
from functools import partial
from itertools import product

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

import preflearn
from preflearn import OrdinalRegressor, Threshold
from preflearn.solvers import _dual, _problem, _survey
from preflearn.solvers._centering import center_of, centered, column_totals

import naive
from naive import Arc

N_ROWS, N_LABELS = 24, 3
CELLS = list(product(range(N_ROWS), range(N_LABELS)))


def grades(latent, weight):
    y = np.searchsorted(np.quantile(latent[:, 0], [0.3, 0.5, 0.8]), latent[:, 0])
    ends = [((i, Threshold(t)) if y[i] > t else (Threshold(t), i), i) for i in range(N_ROWS) for t in range(3)]
    return OrdinalRegressor, (y,), [Arc(*pair, i, weight[i]) for pair, i in ends], {"n_thresholds": 3}


def label_arcs(merit, weight):
    arcs = [Arc((i, a), (i, b), i, weight[i]) for i, a in CELLS for b in range(N_LABELS) if merit[i, a] > merit[i, b]]
    return arcs, {"n_labels": N_LABELS, "intercepts": True}


def label_ranks(latent, weight):
    return preflearn.LabelRanker, (1 + (-latent).argsort().argsort(),), *label_arcs(latent, weight)


def classes(latent, weight):
    y = np.append(np.arange(N_LABELS), latent.argmax(axis=1)[N_LABELS:])
    return preflearn.PreferenceClassifier, (y,), *label_arcs(np.eye(N_LABELS)[y], weight)


def around_a_threshold(above, below):
    """A threshold that the task fixes at 0 may as well be learned, since the intercepts make up for it."""
    arcs = [Arc(cell, Threshold(), cell[0], *terms) for cell, *terms in above]
    arcs += [Arc(Threshold(), cell, cell[0], *terms) for cell, *terms in below]
    return arcs, {"n_labels": N_LABELS, "intercepts": True, "n_thresholds": 1}


def label_sets(latent, weight):
    Y = latent > np.median(latent, axis=0)
    sides = ([(cell, weight[cell[0]]) for cell in CELLS if Y[cell] == side] for side in (True, False))
    return preflearn.MultiLabelClassifier, (Y,), *around_a_threshold(*sides)


def values(latent, weight):
    sides = ([(cell, weight[cell[0]], sign * latent[cell] - 0.1) for cell in CELLS] for sign in (1, -1))
    return partial(preflearn.PreferenceRegressor, epsilon=0.1), (latent,), *around_a_threshold(*sides)


def layers(latent, weight):
    Y = (latent > 0).astype(int)
    Y[np.arange(N_ROWS), latent.argmax(axis=1)] = 2
    last_layer = [cell for cell in CELLS if Y[cell] == (1 if 1 in Y[cell[0]] else 2)]
    others = [cell for cell in CELLS if Y[cell] == 0]
    arcs, shape = around_a_threshold(*([(cell, weight[cell[0]]) for cell in side] for side in (last_layer, others)))
    arcs += [Arc((i, Y[i].argmax()), (i, j), i, weight[i]) for i, j in CELLS if Y[i, j] == 1]
    return preflearn.LayeredClassifier, (Y,), arcs, shape


def queries(latent, weight):
    y, groups = latent[:, 0].round(), np.arange(N_ROWS) // 6
    weight[:] = 1  # Those of rows are tested against repeated rows.
    return preflearn.InstanceRanker, (y, groups), naive.grade_arcs(y, groups), {}


def fit_and_check(model, X, arguments, best, **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.fit(X, *arguments, **options)
    assert model.objective_ * (1 - model.duality_gap_) <= best * (1 + 2e-6)
    assert model.objective_ >= best * (1 - 2e-6)
    assert (model.duality_gap_ > model.tol) == any(one.category is ConvergenceWarning for one in caught)
    return model.duality_gap_ <= model.tol


@pytest.mark.parametrize("mapping", naive.MAPPINGS)
@pytest.mark.parametrize("loss", [*naive.CONVEX_LOSSES, "softmax"])
@pytest.mark.parametrize("task", [grades, label_ranks, classes, label_sets, values, layers, queries])
def test_the_bound_holds_however_the_features_are_shifted_and_scaled(task, loss, mapping, monkeypatch):
    monkeypatch.setattr(_dual, "_MAX_SWEEPS", 20)  # Wild scales would take them all, and any dual point must do.
    rng = np.random.default_rng(list(f"{task.__name__} {loss} {mapping}".encode()))
    plain = rng.normal(size=(N_ROWS, 4)) * (rng.random((N_ROWS, 4)) < [1, 1, 0.4, 0.4])
    latent = plain @ rng.normal(size=(4, N_LABELS)) / 2 + rng.normal(size=(N_ROWS, N_LABELS))
    weight, C = rng.uniform(0.2, 3, N_ROWS), 10 ** rng.uniform(-2, 1)
    estimator, arguments, arcs, shape = task(latent, weight)
    graphs = naive.graphs_of(arcs, "domination" if (loss, mapping) == ("softmax", "disagreement") else mapping)
    solvers = ["newton"] if loss == "softmax" else ["newton", "dual"]
    for scale in (np.ones(4), 10 ** rng.uniform(-6, 6, 4)):
        # The offsets absorb a shift, so the oracle gets the same problem in well-scaled variables.
        X = plain * scale + [1e6, 10 ** rng.uniform(0, 4), 0, 0]
        unshifted = (X - X[0]) / scale
        best, _ = naive.optimum(unshifted, graphs, loss, C, units=scale, **shape)
        for as_matrix, solver in product([np.asarray, sparse.csr_array], solvers):
            model = estimator(loss=loss, mapping=mapping, C=C, solver=solver, max_iter=int(rng.integers(1, 5)))
            fit_and_check(model, as_matrix(X), arguments, best, sample_weight=weight)
        model.set_params(solver="auto", max_iter=100)
        assert fit_and_check(model, sparse.csr_array(X), arguments, best, sample_weight=weight)


@pytest.mark.parametrize("as_matrix", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("mapping", naive.MAPPINGS)
def test_a_ranker_closes_the_gap_on_a_column_far_from_zero(mapping, as_matrix, rng):
    plain = rng.normal(size=(N_ROWS, 3))
    estimator, arguments, arcs, _ = queries(2 * plain + rng.normal(size=plain.shape) / 3, np.ones(N_ROWS))
    scale = np.array([1, 1e4, 1])
    X = plain * scale + [1e12, 0, 0]
    best, _ = naive.optimum((X - X[0]) / scale, naive.graphs_of(arcs, mapping), "squared_hinge", 4.0, units=scale)
    assert fit_and_check(estimator(loss="squared_hinge", mapping=mapping, C=4.0), as_matrix(X), arguments, best)


@pytest.mark.parametrize("mapping", ["disagreement", "domination"])
@pytest.mark.parametrize("task", [label_ranks, classes, label_sets, values, layers])
def test_the_dual_solver_goes_through_many_scores_in_shards(task, mapping, rng, monkeypatch):
    monkeypatch.setattr(_survey, "_SHARD_SCORES", 10)
    X = rng.normal(size=(N_ROWS, 4)) * (rng.random((N_ROWS, 4)) < 0.6)
    weight = rng.uniform(0.2, 3, N_ROWS) * (np.arange(N_ROWS) % 3 != 1)  # Leaves gaps among a shard's rows.
    estimator, arguments, arcs, shape = task(X[:, :N_LABELS] + rng.normal(size=(N_ROWS, N_LABELS)), weight)
    best, _ = naive.optimum(X, naive.graphs_of(arcs, mapping), "hinge", 0.5, **shape)
    for tol in (1e-3, 1e-6):  # In float32, and in float64.
        model = estimator(loss="hinge", mapping=mapping, C=0.5, solver="dual", tol=tol)
        assert fit_and_check(model, sparse.csr_array(X), arguments, best, sample_weight=weight)
        assert model.coef_.dtype == np.float64


def test_many_rare_labels_reach_the_optimum_of_an_svm_each(rng):
    X, Y = sparse.random_array((80, 30), density=0.2, rng=rng, format="csr"), rng.random((80, 60)) < 0.04
    Y[0], Y[1] = True, False
    model = preflearn.MultiLabelClassifier(loss="squared_hinge", fit_intercept=False, solver="dual").fit(X, Y)
    weights = np.array([LinearSVC(fit_intercept=False, tol=1e-9, dual=False).fit(X, y).coef_[0] for y in Y.T])
    best = np.sum(weights**2) / 2 + np.sum(np.maximum(1 - (2 * Y - 1) * (X @ weights.T), 0) ** 2)
    naive.assert_certified(model, best)


@pytest.mark.parametrize("solver", ["newton", "dual"])
@pytest.mark.parametrize("loss", ["hinge", "logistic"])
def test_offsets_with_no_finite_optimum_and_tied_thresholds(rng, solver, loss):
    X = rng.normal(size=(40, 2))
    y = np.where(X[:, 0] + rng.normal(size=40) > 0, 3, 1)
    arcs = [Arc(i, Threshold()) if y[i] == 3 else Arc(Threshold(), i) for i in range(40)]
    best, _ = naive.optimum(X, naive.graphs_of(2 * arcs, "disagreement"), loss, 1.0, n_thresholds=1)
    assert fit_and_check(OrdinalRegressor(range(5), loss=loss, solver=solver), X, (y,), best)


def test_a_rare_label_is_balanced_though_few_supervisions_are_listed(rng, monkeypatch):
    monkeypatch.setattr(_problem, "_FEW_ARCS", 1)
    X, y = rng.normal(size=(70, 2)), rng.integers(2, size=70)
    y[5] = 2
    arcs = [Arc((i, y[i]), (i, other)) for i in range(70) for other in range(3) if other != y[i]]
    best, _ = naive.optimum(X, naive.graphs_of(arcs, "disagreement"), "logistic", 1.0, n_labels=3, intercepts=True)
    assert fit_and_check(preflearn.PreferenceClassifier(loss="logistic"), X, (y,), best)


def test_centring_keeps_sparse_columns_sparse(rng):
    X = sparse.hstack([sparse.random_array((200, 50), density=0.05, rng=rng), 2020 + rng.normal(size=(200, 1))]).tocsr()
    shifted = centered(X, center_of(column_totals(X, np.ones(200))))
    assert shifted.nnz == X.nnz
    np.testing.assert_allclose(shifted.toarray(), X.toarray() - np.eye(51)[-1] * X[:, [-1]].mean(), atol=1e-9)
