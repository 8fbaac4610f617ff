import warnings

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from preflearn import InstanceRanker, LabelRanker, PreferenceMachine, Preferences, Threshold
from preflearn.datasets import make_pools, make_queries
from preflearn.io import read_svmlight
from preflearn.losses import Hinge, Loss, Sigmoid, resolve_loss
from preflearn.preferences import training_blocks
from preflearn.solvers import (
    FeatureMatrix,
    LabelModel,
    LinearMap,
    LinearProblem,
    ShardExpansion,
    _direction,
    _newton,
    _solve,
    _thinning,
)

import naive
from naive import assert_certified

SOLVERS = ["newton", "dual"]


@pytest.fixture(scope="module")
def queries():
    return make_queries(6, 8, 4, shares=(1, 1, 1), noise=0.1)


@pytest.mark.parametrize("mapping", naive.MAPPINGS)
@pytest.mark.parametrize("loss", naive.CONVEX_LOSSES)
def test_grades_reach_the_optimum_of_cvxpy(queries, loss, mapping):
    X, y, groups = queries
    best, weights = naive.optimum(X, naive.graphs_of(naive.grade_arcs(y, groups), mapping), loss, 0.7)
    assert np.abs(weights).max() > 0.1
    for solver in SOLVERS:
        for tol in (1e-1, 1e-3, 1e-6):
            model = InstanceRanker(loss=loss, mapping=mapping, solver=solver, C=0.7, tol=tol).fit(X, y, groups)
            assert_certified(model, best)
        np.testing.assert_allclose(model.coef_, weights, atol=1e-2)


@pytest.mark.parametrize("mapping", naive.MAPPINGS)
@pytest.mark.parametrize("loss", naive.CONVEX_LOSSES)
@pytest.mark.parametrize("as_matrix", [np.asarray, sparse.csr_array])
def test_labels_thresholds_costs_and_margins_reach_the_optimum_of_cvxpy(rng, as_matrix, loss, mapping):
    X, arcs = rng.normal(size=(5, 4)) + 1, naive.random_arcs(rng, 5, 40, n_labels=2, n_thresholds=3)
    graphs = naive.graphs_of(arcs, mapping)
    best, _ = naive.optimum(X, graphs, loss, 2.0, n_labels=2, n_thresholds=3, intercepts=True)
    for solver in SOLVERS:
        for tol in (1e-2, 1e-5):
            model = PreferenceMachine(loss=loss, solver=solver, C=2.0, tol=tol, fit_intercept=True)
            model.fit(as_matrix(X), naive.as_preferences(arcs, mapping))
            assert_certified(model, best)
        assert (np.diff(model.thresholds_) >= 0).all()
        risk = naive.risk(graphs, resolve_loss(loss), model.decision_function(X), model.thresholds_)
        assert model.objective_ == pytest.approx(np.sum(model.coef_**2) / 2 + 2.0 * risk)


@pytest.mark.parametrize("solver", SOLVERS)
def test_mixed_supervision_with_mixed_mappings(queries, solver):
    X, y, groups = queries
    pairs = [naive.Arc(0, 20), naive.Arc(20, 31), naive.Arc(31, 0)]
    graphs = naive.graphs_of(naive.grade_arcs(y, groups), "domination") + naive.graphs_of(pairs, "disagreement")
    preferences = Preferences.from_grades(y, groups).mapped("domination") + Preferences.from_pairs(
        [p[:2] for p in pairs]
    )
    assert_certified(PreferenceMachine(solver=solver).fit(X, preferences), naive.optimum(X, graphs, "hinge", 1)[0])


@pytest.mark.parametrize("mapping", naive.MAPPINGS)
@pytest.mark.parametrize("loss", naive.CONVEX_LOSSES)
@pytest.mark.parametrize("solver", SOLVERS)
def test_row_weights_equal_repeated_rows(queries, rng, solver, loss, mapping):
    X, y, groups = queries
    counts = rng.integers(0, 4, len(y))
    model = InstanceRanker(loss=loss, mapping=mapping, solver=solver, tol=1e-5, C=0.3)
    expected = model.fit(X.repeat(counts, axis=0), y.repeat(counts), groups.repeat(counts)).objective_
    assert model.fit(X, y, groups, sample_weight=counts).objective_ == pytest.approx(expected, rel=2e-5)


class TwoKinks(Loss):
    def value(self, margin):
        return np.maximum(1 - margin, 0) + np.maximum(-margin, 0)

    def derivative(self, margin):
        return -1.0 * (margin < 1) - (margin < 0)


@pytest.mark.parametrize("mapping", ["disagreement", "domination"])
@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    ("loss", "formula"),
    [(TwoKinks(), lambda m: cp.pos(1 - m) + cp.pos(-m)), (Hinge(beta=3.0), lambda m: cp.pos(3 - m))],
    ids=["own", "beta"],
)
def test_loss_objects_get_a_true_gap(queries, loss, formula, solver, mapping):
    X, y, groups = queries
    best, _ = naive.optimum(X, naive.graphs_of(naive.grade_arcs(y, groups), mapping), formula, 1.0)
    assert_certified(InstanceRanker(loss=loss, mapping=mapping, solver=solver).fit(X, y, groups), best)


@pytest.mark.parametrize("mapping", naive.MAPPINGS)
def test_the_sigmoid_ends_at_a_local_minimum_below_its_start(queries, rng, mapping):
    X, y, groups = queries
    graphs = naive.graphs_of(naive.grade_arcs(y, groups), mapping)

    def objective(weights):
        return weights @ weights / 2 + 5 * naive.risk(graphs, Sigmoid(), X @ weights)

    model = InstanceRanker(loss="sigmoid", mapping=mapping, C=5, tol=1e-5).fit(X, y, groups)
    assert model.duality_gap_ is None
    assert model.objective_ == pytest.approx(objective(model.coef_))
    assert model.objective_ < objective(InstanceRanker(mapping=mapping, C=5).fit(X, y, groups).coef_)
    assert all(objective(model.coef_ + 0.02 * rng.normal(size=4)) > model.objective_ * (1 - 1e-4) for _ in range(20))


@pytest.mark.parametrize("solver", SOLVERS)
def test_every_kind_of_matrix_matches_an_svm_on_listed_differences(solver):
    X, y, groups = make_queries(10, 25, 6)
    X = (X * (X > -0.3)).astype(np.float32).astype(np.float64)
    winner, loser = np.array([arc[:2] for arc in naive.grade_arcs(y, groups)]).T
    sign = np.resize([1, -1], len(winner))
    peer = LinearSVC(C=0.01, loss="hinge", fit_intercept=False, tol=1e-8, max_iter=10**6)
    peer.fit((X[winner] - X[loser]) * sign[:, None], sign)
    for matrix in (X, X.astype(np.float32), np.asfortranarray(X), sparse.csr_matrix(X), sparse.csc_array(X, dtype="f")):
        model = InstanceRanker(C=0.01, solver=solver, tol=1e-8).fit(matrix, y, groups)
        np.testing.assert_allclose(model.coef_, peer.coef_[0], atol=5e-4)


@pytest.mark.parametrize("mapping", ["disagreement", "domination"])
def test_conjugate_gradients_alone_reach_the_same_optimum(queries, monkeypatch, mapping):
    expected = InstanceRanker(tol=1e-6, mapping=mapping).fit(*queries).objective_
    monkeypatch.setattr(_direction, "MAX_FORMED_PARAMETERS", 0)
    assert_certified(InstanceRanker(solver="newton", mapping=mapping).fit(*queries), expected)


@pytest.fixture(scope="module")
def long_list():
    return make_queries(1, 16_000, 3, shares=(0.7, 0.29, 0.01))


def problem_of(X, preferences):
    blocks = training_blocks(preferences, X.shape[0])
    return LinearProblem(LinearMap(FeatureMatrix(X), 1, blocks.follows, LabelModel()), blocks, Hinge())


def test_a_thinned_list_has_about_the_same_risk(long_list, rng):
    X, y, _ = long_list
    problem = problem_of(X, Preferences.from_grades(y, sample_weight=rng.integers(1, 4, len(y))))
    sample = _thinning.thinned(problem)
    assert sample.linear.features.n_rows < len(y) / 10
    for theta in (np.zeros(3), rng.normal(size=3)):
        estimate, true = (one.risk.evaluate(one.linear.values(theta), 0.1).exact for one in (sample, problem))
        assert estimate == pytest.approx(true, rel=0.1)
    assert _thinning.thinned(problem_of(X, Preferences.from_grades(y).mapped("domination"))) is None
    assert _thinning.thinned(problem_of(X, Preferences.from_grades(y, np.arange(len(y)) // 100))) is None


@pytest.mark.parametrize("as_matrix", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("options", [{}, {"costs": "gain"}, {"loss": "logistic"}, {"loss": "exponential"}])
def test_starting_from_a_sample_reaches_the_same_optimum(long_list, monkeypatch, options, as_matrix):
    X, y, groups = long_list
    model = InstanceRanker(C=1e-4, **options).fit(as_matrix(X), y, groups)
    monkeypatch.setattr(_newton, "thinned", lambda problem: None)
    assert_certified(model, InstanceRanker(C=1e-4, tol=1e-7, **options).fit(X, y, groups).objective_)


def test_a_sample_that_misses_an_outlier_costs_no_steps(long_list, monkeypatch):
    X, y, groups = long_list
    X = X.copy()
    worst = np.flatnonzero(y == 0)[1]
    X[worst] = 100 * InstanceRanker().fit(X, y, groups).coef_
    ranker = InstanceRanker(loss="exponential", C=1e-4)
    n_iter = ranker.fit(X, y, groups).n_iter_
    monkeypatch.setattr(_newton, "thinned", lambda problem: None)
    assert n_iter == ranker.fit(X, y, groups).n_iter_


def test_a_kept_hessian_leaves_the_duality_gap_true(monkeypatch):
    X, y, groups = make_queries(30, 20, 3)
    best, _ = naive.optimum(X, naive.graphs_of(naive.grade_arcs(y, groups), "disagreement"), "logistic", 0.1)
    formed = []
    cholesky_solver = _direction._cholesky_solver
    monkeypatch.setattr(_direction, "_cholesky_solver", lambda *system: formed.append(1) or cholesky_solver(*system))
    model = InstanceRanker(loss="logistic", C=0.1, tol=1e-7).fit(X, y, groups)
    assert len(formed) < model.n_iter_
    assert_certified(model, best)


@pytest.mark.parametrize("solver", SOLVERS)
def test_shifting_a_feature_moves_only_the_thresholds(rng, solver):
    X = rng.normal(size=(30, 2))
    arcs = [(row, Threshold()) if x + rng.normal() > 0 else (Threshold(), row) for row, x in enumerate(X[:, 0])]
    near, far = (
        PreferenceMachine(solver=solver, tol=1e-8).fit(X + shift, Preferences.from_arcs(arcs)) for shift in (0, 1e5)
    )
    np.testing.assert_allclose(
        far.decision_function(X + 1e5) - far.thresholds_, near.decision_function(X) - near.thresholds_, atol=1e-3
    )


@pytest.mark.parametrize("solver", ["auto", "dual"])
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_separable_data_with_a_large_c_converges(solver, loss):
    data = make_queries(60, 10, 200, noise=0.1)
    model = InstanceRanker(C=100, solver=solver, loss=loss).fit(*data)
    assert (model.duality_gap_ <= 1e-3, model.score(*data)) == (True, 1)


def test_wildly_scaled_features_converge():
    X, y, groups = make_queries(20, 20, 6)
    assert InstanceRanker().fit(X * 10.0 ** np.arange(-4, 8, 2) + 1e6, y, groups).duality_gap_ <= 1e-3


@pytest.mark.parametrize("solver", SOLVERS)
def test_stopping_early_warns_once_with_the_gap_and_the_remedy(queries, solver):
    with pytest.warns(ConvergenceWarning, match=r"duality gap of \d.*Scale the features") as caught:
        InstanceRanker(solver=solver, max_iter=1, tol=1e-9).fit(*queries)
    assert len(caught) == 1


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_mapping_whose_optimum_is_zero_says_so(solver):
    with pytest.warns(UserWarning, match='w = 0.*mapping="disagreement"'):
        InstanceRanker(mapping="identity", solver=solver).fit(*make_pools(10, 200, 3, n_selected=50))


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_tiny_c_still_ranks(queries, solver):
    assert InstanceRanker(C=1e-12, solver=solver).fit(*queries).score(*queries) > 0.8


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("loss", ["hinge", "logistic"])
def test_a_warm_start_from_other_settings_or_data_reaches_the_same_optimum(queries, solver, loss):
    X, y, groups = queries
    warm = InstanceRanker(solver=solver, loss=loss, warm_start=True, C=10).fit(X, y, groups)
    for features, grades, C in ((X, y, 0.1), (-2 * X, y, 1), (X, -y, 1), (X[:, :2], y, 1)):
        cold = InstanceRanker(loss=loss, C=C, tol=1e-7).fit(features, grades, groups)
        assert_certified(warm.set_params(C=C).fit(features, grades, groups), cold.objective_)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("loss", [*naive.CONVEX_LOSSES, "sigmoid"])
def test_cycles_and_equal_rows_are_ordinary(solver, loss):
    cycle = Preferences.from_pairs([(0, 1), (1, 2), (2, 0), (0, 3), (3, 0)])
    with warnings.catch_warnings(action="error"):
        model = PreferenceMachine(solver=solver, loss=loss, tol=1e-6).fit([[1.0], [2.0], [4.0], [1.0]], cycle)
    assert model.coef_ == pytest.approx([0], abs=5e-3)


def test_mq2008_has_its_known_optimum(data):
    fold = read_svmlight([data / "ltr" / "mq2008" / f"S{part}.txt.gz" for part in (1, 2, 3)])
    assert Preferences.from_grades(fold.y, fold.groups).n_arcs == 52_325
    model = InstanceRanker(loss="squared_hinge", tol=1e-10).fit(fold.X, fold.y, fold.groups)
    assert model.objective_ == pytest.approx(29566.5228, abs=1e-4)


@pytest.mark.parametrize("loss", ["hinge", "logistic"])
def test_the_exact_hessian_of_grades_is_the_one_that_products_give(rng, loss):
    X, y = rng.normal(size=(20, 3)), np.arange(20) % 4
    blocks = training_blocks(Preferences.from_ordinal(y, sample_weight=rng.random(20)), 20)
    problem = LinearProblem(LinearMap(FeatureMatrix(X), 1, blocks.follows, LabelModel()), blocks, resolve_loss(loss))
    expansion = ShardExpansion.at(problem, rng.random(6), 1.0, 100)
    assert problem.has_scores_apart
    np.testing.assert_allclose(expansion.exact_gram(), list(map(expansion.hessian_times, np.eye(6))), atol=1e-12)


def test_a_solver_that_is_nearly_done_keeps_its_turn(rng, monkeypatch):
    X = rng.normal(size=(100, 120)) / 10
    ranks = 1 + (X[:, :4] + rng.normal(size=(100, 4)) / 10).argsort().argsort()
    alone = LabelRanker(solver="dual").fit(X, ranks)
    monkeypatch.setattr(_solve, "_DUAL_TURN", alone.n_iter_ - 1)
    monkeypatch.setattr(_solve, "solve_newton", lambda *_: pytest.fail("Newton got a turn."))
    model = LabelRanker().fit(X, ranks)
    assert model.n_iter_ >= alone.n_iter_ > 1
    assert model.objective_ == pytest.approx(alone.objective_, rel=model.tol)
