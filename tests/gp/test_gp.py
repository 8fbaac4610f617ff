import numpy as np
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, DotProduct, Matern, WhiteKernel

from preflearn import GPClassifier, GPLabelRanker, GPObjectRanker, Preferences, load, save
from preflearn.gp import _process, _questions, relative_deviations
from preflearn.gp._evidence import Evidence
from preflearn.gp._likelihood import Likelihood, hazard, probit_curvature

from naive import textbook_posterior

FAR_APART = [[0.0], [100.0]]


def comparisons(n_items=30, n_pairs=60, seed=0, noise=0.3):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_items, 2))
    utility = np.sin(2 * X[:, 0])
    first = rng.integers(n_items, size=n_pairs)
    pairs = np.column_stack([first, (first + rng.integers(1, n_items, n_pairs)) % n_items])
    is_upset = np.diff(utility[pairs]).ravel() + noise * rng.normal(size=n_pairs) > 0
    return X, np.where(is_upset[:, None], pairs[:, ::-1], pairs)


def test_one_comparison_of_independent_items():
    model = GPObjectRanker(RBF(), optimizer=None).fit(FAR_APART, [(0, 1)])
    mean, deviation = model.predict(FAR_APART, return_std=True)
    assert (*mean, *deviation**2, model.log_evidence_) == pytest.approx(
        (0.3578, -0.3578, 0.8306, 0.8306, -0.7007), abs=5e-5
    )


def test_a_badly_contradicted_comparison_stays_finite():
    z = np.array([-1e8, -100.001, -99.999, -40, 0, 40, 1e8])
    assert hazard(z)[3] == pytest.approx(40.0250, abs=5e-5)
    second, third = probit_curvature(z)
    assert second == pytest.approx([1, 0.9999, 0.9999, 0.9994, 2 / np.pi, 0, 0], abs=5e-5)
    assert third[1] == pytest.approx(third[2], rel=1e-2)
    likelihood = Likelihood.of(Preferences.from_pairs([(0, 1)])._blocks, 2, 1.0)
    assert likelihood.log_value(np.array([-40.0])) == pytest.approx(-804.6084, abs=5e-5)


def test_predictions_match_the_textbook_formulas():
    (X, pairs), new, kernel = comparisons(), comparisons(7, seed=1)[0], ConstantKernel(3.0) * RBF([0.8, 2.0])
    beta, shrink, evidence = textbook_posterior(kernel(X), np.eye(30)[pairs[:, 0]] - np.eye(30)[pairs[:, 1]], 0.7)
    mean, covariance = kernel(new, X) @ beta, kernel(new) - kernel(new, X) @ shrink @ kernel(X, new)
    model = GPObjectRanker(kernel, noise=0.7, optimizer=None).fit(X, pairs)
    assert model.log_evidence_ == pytest.approx(evidence)
    np.testing.assert_allclose(model.predict(new, return_cov=True)[1], covariance, atol=1e-6)
    np.testing.assert_allclose(model.predict(new, return_std=True), [mean, covariance.diagonal() ** 0.5], atol=1e-6)
    spread = np.sqrt(2 * 0.49 + covariance[2, 2] + covariance[5, 5] - 2 * covariance[2, 5])
    chance = stats.norm.cdf((mean[2] - mean[5]) / spread)
    assert model.predict_pair_proba(new, [(2, 5), (5, 2), (1, 1)]) == pytest.approx([chance, 1 - chance, 0.5])


def test_labels_match_the_textbook_formulas_on_a_block_diagonal_kernel(rng):
    X, ranks, kernel = rng.normal(size=(8, 2)), rng.integers(1, 4, (8, 3)), ConstantKernel(2.0) * Matern()
    nodes = np.eye(24).reshape(8, 3, 24)
    A = np.array([nodes[i, a] - nodes[i, b] for i, a, b in np.argwhere(ranks[:, :, None] < ranks[:, None, :])])
    K = np.kron(kernel(X), np.eye(3))
    beta, shrink, evidence = textbook_posterior(K, A, 1)
    model = GPLabelRanker(kernel, optimizer=None).fit(X, ranks)
    mean, covariance = K @ beta, K - K @ shrink @ K
    assert model.log_evidence_ == pytest.approx(evidence)
    found = np.reshape(model.decision_function(X, return_std=True), (2, 24))
    np.testing.assert_allclose(found, [mean, covariance.diagonal() ** 0.5], atol=1e-6)
    spread = np.sqrt(2 + covariance[0, 0] + covariance[2, 2] - 2 * covariance[0, 2])
    assert model.predict_pair_proba(X)[0, 0, 2] == pytest.approx(stats.norm.cdf((mean[0] - mean[2]) / spread))


def test_the_posterior_is_close_to_importance_sampling(rng):
    X, pairs = comparisons(4, 6)
    draws = rng.multivariate_normal(np.zeros(4), RBF()(X), 400_000)
    weight = stats.norm.cdf(-np.diff(draws[:, pairs])[..., 0] / np.sqrt(2)).prod(axis=1)
    model = GPObjectRanker(RBF(), optimizer=None).fit(X, pairs)
    mean, covariance = model.predict(X, return_cov=True)
    np.testing.assert_allclose(mean, np.average(draws, axis=0, weights=weight), atol=0.06)
    np.testing.assert_allclose(covariance, np.cov(draws.T, aweights=weight), atol=0.03)
    assert model.log_evidence_ == pytest.approx(np.log(weight.mean()), abs=0.04)


@pytest.mark.parametrize("n_inducing", [None, 8])
@pytest.mark.parametrize("n_labels", [1, 3])
@pytest.mark.parametrize(
    "kernel",
    [
        ConstantKernel(3.0) * RBF(0.8),
        ConstantKernel(3.0, "fixed") * RBF([0.8, 2.0]),
        ConstantKernel(2.0) * Matern([1.0, 0.5]) + DotProduct() + WhiteKernel(0.1),
    ],
    ids=repr,
)
def test_the_evidence_gradient_matches_finite_differences(rng, kernel, n_labels, n_inducing):
    X, pairs = comparisons()
    preferences = Preferences.from_pairs(pairs, cost=rng.uniform(0.5, 2, 60))
    if n_labels > 1:
        arcs = [((a, k % 3), (b, k // 3 % 3)) for k, (a, b) in enumerate(pairs)]
        preferences = Preferences.from_label_ranks(rng.integers(1, 4, (30, 3))) + Preferences.from_arcs(arcs)
    evidence = Evidence(kernel, X, n_inducing and X[:n_inducing], Likelihood.of(preferences._blocks, 30, 0.6))
    steps = 1e-4 * np.eye(kernel.n_dims)
    numeric = [(evidence(kernel.theta + step)[0] - evidence(kernel.theta - step)[0]) / 2e-4 for step in steps]
    np.testing.assert_allclose(evidence(kernel.theta)[1], numeric, atol=2e-3, rtol=1e-4)


@pytest.mark.parametrize("gap", [0, 1e-12])
@pytest.mark.parametrize("optimizer", [None, "fmin_l_bfgs_b"])
def test_repeated_rows_are_one_item(gap, optimizer):
    four = GPObjectRanker(optimizer=optimizer).fit([[1, 2], [3, 4], [1 + gap, 2], [5, 6]], [(0, 1), (2, 3)])
    three = GPObjectRanker(optimizer=optimizer).fit([[1, 2], [3, 4], [5, 6]], [(0, 1), (0, 2)])
    new = [[1, 2], [2, 5], [9, 0]]
    np.testing.assert_allclose(four.predict(new, return_std=True), three.predict(new, return_std=True), rtol=1e-4)


def test_ties_weights_and_contradictions():
    X, model = [[0.0], [1.0], [3.0]], GPObjectRanker(optimizer=None)
    weighted = clone(model).fit(X, [(0, 1), (1, 2), (0, 2)], [1, 0.5, 0], pair_weight=[2, 2, 1])
    listed = model.fit(X, [(0, 1), (0, 1), (1, 2), (2, 1), (2, 0)])
    np.testing.assert_allclose(weighted.predict(X, return_std=True), listed.predict(X, return_std=True))
    assert GPObjectRanker().fit(X, [(0, 1), (1, 2), (2, 0)]).predict(X) == pytest.approx([0, 0, 0])


@pytest.mark.parametrize("noise", [1e-2, 1e-5, 1e-9])
@pytest.mark.parametrize("optimizer", [None, "fmin_l_bfgs_b"])
def test_small_noise_approaches_the_noise_free_likelihood(noise, optimizer):
    X, pairs = comparisons(noise=0)
    model = GPObjectRanker(noise=noise, optimizer=optimizer).fit(X, pairs)
    assert model.score(X, pairs) >= (1 if optimizer is None else 0.95)
    model.fit(X, [*pairs, pairs[0][::-1]])
    assert np.isfinite([*model.predict_pair_proba(X, pairs), *model.predict(X, return_std=True)[1]]).all()


def test_a_numerical_failure_names_its_cause():
    with pytest.raises(FloatingPointError, match="noise is too small"):
        GPObjectRanker(noise=1e-30, optimizer=None).fit(*comparisons())
    with pytest.raises(FloatingPointError, match="NaN or infinity"), np.errstate(over="ignore", invalid="ignore"):
        GPObjectRanker(DotProduct() ** 9).fit([[1e100], [0]], [(0, 1)])


def test_learning_raises_the_evidence_finds_the_idle_feature_and_ignores_scale():
    X, pairs = comparisons(80, 300)
    fixed, shared, each = (
        GPObjectRanker(**options).fit(X, pairs) for options in ({"optimizer": None}, {}, {"ard": True})
    )
    assert fixed.log_evidence_ + 5 < shared.log_evidence_ < each.log_evidence_ - 5
    assert each.kernel_.k2.length_scale[1] > 5 * each.kernel_.k2.length_scale[0]
    wild = X * [1e6, 1e-6] + [0, 1]
    np.testing.assert_allclose(GPObjectRanker().fit(wild, pairs).predict(wild), shared.predict(X), atol=1e-3)
    assert np.isfinite(GPObjectRanker(ConstantKernel() * RBF(1e-5)).fit(X, pairs).log_evidence_)


def test_nothing_survives_a_refit(tmp_path):
    X, pairs = comparisons()
    model = GPObjectRanker(n_inducing=5).fit(*comparisons(seed=3)).set_params(kernel=Matern(), n_inducing="auto")
    save(model.fit(X, pairs), tmp_path / "gp.plm")
    expected = GPObjectRanker(Matern()).fit(X, pairs).predict(X, return_std=True)
    np.testing.assert_array_equal(model.predict(X, return_std=True), expected)
    np.testing.assert_allclose(load(tmp_path / "gp.plm").predict(X, return_std=True), expected, rtol=1e-12)


def test_many_items_switch_to_inducing_points(monkeypatch):
    X, pairs = comparisons(300, 900)
    exact = GPObjectRanker().fit(X, pairs)
    for name, value in (("EXACT_SCORES", 100), ("_INDUCING", 60), ("_ROWS_FOR_KERNEL", 280)):
        monkeypatch.setattr(_process, name, value)
    sparse = GPObjectRanker().fit(X, pairs)
    assert len(sparse.support_vectors_) == 60
    assert np.mean(np.abs(sparse.predict_pair_proba(X, pairs) - exact.predict_pair_proba(X, pairs))) < 0.02


def test_class_probabilities_match_sampling(rng):
    X, y = load_iris(return_X_y=True)
    model = GPClassifier().fit(X[::3], np.array(list("abc"))[y[::3]])
    assert np.mean(model.predict(X) == np.array(list("abc"))[y]) > 0.93
    for row in (X[70], X[0] + 3):
        mean, covariance = (part[0] for part in model._marginals(model._inputs([row])))
        winners = rng.multivariate_normal(mean, covariance + np.eye(3), 100_000).argmax(axis=1)
        assert model.predict_proba([row])[0] == pytest.approx(np.bincount(winners, minlength=3) / 1e5, abs=0.02)


def test_expected_information_matches_its_integral(rng):
    for lead, variance in ((0, 1), (1, 0.2), (-2, 9)):
        chance = stats.norm.cdf(lead + np.sqrt(variance) * rng.normal(size=200_000))
        bits = (stats.bernoulli.entropy(chance.mean()) - stats.bernoulli.entropy(chance).mean()) / np.log(2)
        assert _questions.information(np.array(lead), np.array(variance)) == pytest.approx(bits, abs=0.01)


@pytest.mark.parametrize("max_candidates", [1500, 4])
def test_suggestions_go_where_their_goal_lies(monkeypatch, max_candidates):
    for module in ("_questions", "_object_ranker"):
        monkeypatch.setattr(f"preflearn.gp.{module}.MAX_CANDIDATES", max_candidates)
    X = 100.0 * np.arange(6)[:, None]
    model = GPObjectRanker(ConstantKernel(4.0) * RBF(), optimizer=None).fit(X, [(0, 1), (0, 2), (1, 2), (2, 3)] * 20)
    assert sorted(model.suggest_pairs(X, 1)[0]) == [4, 5]
    assert model.suggest_pairs(X, 1, goal="best")[0, 0] == 0
    batch = model.suggest_pairs(X, 99)
    assert len({frozenset(pair) for pair in batch.tolist()}) == len(batch) == (15 if max_candidates > 6 else 6)


def test_relative_deviations_are_those_of_the_lead_over_the_average(rng):
    X = rng.normal(size=(12, 2))
    model = GPObjectRanker(optimizer=None).fit(X[:8], np.arange(8).reshape(4, 2))
    lead = np.eye(12) - (np.arange(12) < 8) / 8
    expected = np.diag(lead @ model.predict(X, return_cov=True)[1] @ lead.T)
    np.testing.assert_allclose(relative_deviations(model, X) ** 2, expected, atol=1e-9)
