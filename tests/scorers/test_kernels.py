import numpy as np
import pytest
from scipy import linalg, sparse
from sklearn.metrics.pairwise import euclidean_distances, laplacian_kernel, polynomial_kernel, rbf_kernel

from preflearn import InstanceRanker

import naive

KERNELS = {
    "rbf": ({"kernel": "rbf", "gamma": 0.3}, lambda A, B: rbf_kernel(A, B, 0.3)),
    "poly": ({"kernel": "poly", "gamma": 0.5, "degree": 2}, lambda A, B: polynomial_kernel(A, B, 2, 0.5, 1)),
    "callable": ({"kernel": laplacian_kernel}, laplacian_kernel),
}


def rings(size, seed=0):
    X = np.random.default_rng(seed).normal(size=(size, 2))
    return X, np.digitize(np.hypot(*X.T), [0.8, 1.5]), np.arange(size) // 10


@pytest.mark.parametrize("solver", ["newton", "dual"])
@pytest.mark.parametrize("name", KERNELS)
def test_small_data_is_solved_exactly(name, solver):
    (X, y, groups), (settings, kernel) = rings(40), KERNELS[name]
    X[7] = X[3]
    values, vectors = linalg.eigh(kernel(X, X))
    features = vectors * np.sqrt(values.clip(0))
    best, weights = naive.optimum(features, naive.graphs_of(naive.grade_arcs(y, groups), "disagreement"), "hinge", 1)
    model = InstanceRanker(solver=solver, tol=1e-7, **settings).fit(X, y, groups)
    assert model.objective_ == pytest.approx(best, rel=1e-6)
    np.testing.assert_allclose(model.predict(X), features @ weights, atol=1e-2)
    new = rings(20, seed=1)[0]
    np.testing.assert_allclose(model.predict(new), kernel(new, X[model.support_]) @ model.dual_coef_, atol=1e-7)
    assert not hasattr(model, "coef_")


@pytest.mark.parametrize("n_components", ["auto", 25])
def test_precomputed_sparse_and_shifted_input_give_the_same_scores(n_components):
    (X, y, groups), new = rings(100), rings(20, seed=1)[0]
    model = InstanceRanker(kernel="rbf", gamma=0.5, tol=1e-8, n_components=n_components)
    expected = model.fit(X, y, groups).predict(new)
    np.testing.assert_allclose(model.fit(sparse.csr_array(X), y, groups).predict(new), expected, atol=2e-3)
    np.testing.assert_allclose(model.fit(X + 1e7, y, groups).predict(new + 1e7), expected, atol=2e-3)
    model.set_params(kernel="precomputed")
    for dtype in (np.float64, np.float32):
        model.fit(rbf_kernel(X, gamma=0.5).astype(dtype), y, groups)
        np.testing.assert_allclose(model.predict(rbf_kernel(new, X, 0.5)), expected, atol=3e-2)


def test_a_low_rank_kernel_comes_close_to_the_exact_one():
    exact = InstanceRanker(kernel="rbf").fit(*rings(500))
    low = InstanceRanker(kernel="rbf", n_components=60).fit(*rings(500))
    assert len(low.support_) <= 60
    assert exact.objective_ * 0.999 <= low.objective_ <= exact.objective_ * 1.05
    assert low.score(*rings(500, seed=1)) > 0.98


def test_refitting_with_another_kernel_leaves_nothing_behind():
    model = InstanceRanker(kernel="rbf").fit(*rings(50)).set_params(kernel="linear").fit(*rings(50))
    np.testing.assert_array_equal(model.predict(rings(9)[0]), InstanceRanker().fit(*rings(50)).predict(rings(9)[0]))
    assert not hasattr(model, "support_")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda X: euclidean_distances(X) + np.eye(len(X)), "positive semidefinite"),
        (euclidean_distances, "not distances"),
        (lambda X: np.triu(rbf_kernel(X)), "symmetric"),
        (lambda X: X, "square"),
    ],
)
def test_a_matrix_that_is_no_kernel_is_refused(make, message):
    X, y, groups = rings(30)
    with pytest.raises(ValueError, match=message):
        InstanceRanker(kernel="precomputed").fit(make(X), y, groups)
