"""The algorithms as Aiolli and Sperduti write them, on listed arcs, against the engine."""

import numpy as np
import pytest
from scipy.optimize import linprog
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from preflearn import ObjectRanker, PreferenceMachine, Preferences


@pytest.mark.parametrize("seed", range(6))
def test_a_large_c_finds_a_consistent_model_exactly_when_the_linear_programme_does(seed):
    rng = np.random.default_rng(seed)
    X, pairs = rng.normal(size=(16, 4)), np.arange(16).reshape(8, 2)
    embedded = X[pairs[:, 0]] - X[pairs[:, 1]]
    is_feasible = linprog(np.zeros(4), -embedded, -np.ones(8), bounds=(None, None)).success
    preferences = Preferences.from_pairs(pairs)
    scores = PreferenceMachine(C=1e5).fit(X, preferences).decision_function(X)
    assert (preferences.margin(scores) > 0) == (preferences.cost(scores) == 0) == is_feasible


@pytest.mark.parametrize("solver", ["newton", "dual"])
def test_the_four_term_kernel_gives_arc_duals_that_collapse_to_our_coefficients(rng, solver):
    X, pairs = rng.normal(size=(10, 3)), np.array([rng.choice(10, 2, replace=False) for _ in range(25)])
    kernel, arcs = rbf_kernel(X, gamma=0.5), np.eye(10)[pairs[:, 0]] - np.eye(10)[pairs[:, 1]]
    both_ways = np.vstack([arcs, -arcs])  # This makes the SVM's intercept 0, and counts each loss twice.
    svm = SVC(kernel="precomputed", C=1, tol=1e-9).fit(both_ways @ kernel @ both_ways.T, np.repeat([1, -1], 25))
    beta = svm.dual_coef_[0] @ both_ways[svm.support_]
    model = ObjectRanker(kernel="rbf", gamma=0.5, C=2, solver=solver, tol=1e-9).fit(X, pairs)
    np.testing.assert_allclose(model.dual_coef_, beta[model.support_], atol=2e-3)
