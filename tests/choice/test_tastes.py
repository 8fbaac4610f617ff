"""Individual tastes, against naive likelihoods and simulated people."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import log_softmax, logsumexp, softmax
from sklearn.exceptions import ConvergenceWarning

from preflearn import ChoiceModel
from preflearn.choice import Logit
from preflearn.choice._people_likelihood import PeopleLikelihood, with_signs

MEANS = np.array([1.0, -1.0, 0.3])
SPREADS = np.array([1.0, 0.5, 0.8])
CORRELATION = np.array([[1, 0, 0.6], [0, 1, 0], [0.6, 0, 1]])


def simulated(rng, n_people=200, n_sets=10, answers="chosen", n_random=0, spreads=SPREADS):
    tastes = MEANS + spreads * rng.multivariate_normal(np.zeros(3), CORRELATION, n_people)
    tastes[:n_random] = 0
    X = rng.normal(size=(n_people, n_sets, 4, 3))
    utility = np.einsum("psot,pt->pso", X, tastes)
    ranks = (-utility - rng.gumbel(size=utility.shape)).argsort().argsort() + 1
    worst = np.where(ranks == 1, -np.inf, rng.gumbel(size=utility.shape) - utility).argmax(axis=2)
    y = {"chosen": ranks == 1, "ranks": ranks, "best-worst": (ranks == 1) - np.eye(4)[worst]}[answers]
    rows = np.arange(y.size)
    return tastes, {"X": X.reshape(-1, 3), "chosen": y.ravel(), "groups": rows // 4, "people": rows // (4 * n_sets)}


def test_the_compiled_likelihood_and_its_gradient_are_the_naive_ones(rng):
    sizes = rng.integers(2, 6, 30)
    offsets = np.append(0, sizes.cumsum())
    differences = rng.normal(size=(offsets[-1], 3))
    differences[offsets[:-1]] = 0
    repeats = rng.integers(1, 3, 30).astype(float)
    person = rng.permutation(30) % 4
    signs = np.array([0, -1, 1])
    latent = rng.normal(size=(4, 3, 4))
    values, gradients = PeopleLikelihood(Logit(differences, offsets, repeats, 0), person, np.ones(3), signs)(latent)

    def naive(own, who):
        steps = np.split(differences @ with_signs(own, signs), offsets[1:-1])
        return sum(repeats[at] * log_softmax(steps[at])[0] for at in np.flatnonzero(person == who))

    for chain, who in np.ndindex(4, 4):
        own = latent[chain, :, who]
        assert values[chain, who] == pytest.approx(naive(own, who), rel=1e-4)
        assert gradients[chain, :, who] == pytest.approx(approx_fprime(own, naive, 1e-7, who), abs=1e-3)


def test_the_posterior_is_that_of_quadrature(rng):
    """With one term and few people, the priors matter, and the posterior fits on a grid."""
    x = rng.choice([-1.0, 1.0], (12, 6))
    is_first = x * rng.normal(0.5, 1, (12, 1)) + rng.logistic(size=x.shape) > 0
    means = np.linspace(-4, 5, 181)[:, None]
    spreads = np.linspace(0.0125, 8, 320)
    nodes, weights = np.polynomial.hermite_e.hermegauss(80)
    tastes = means[..., None] + spreads[:, None] * nodes
    density = -(means**2) / 1800 - 1.5 * np.log1p(spreads**2 / 18)
    for wins in ((x > 0) == is_first).sum(axis=1):
        density += logsumexp(wins * tastes - 6 * np.logaddexp(0, tastes), axis=2, b=weights)
    density = softmax(density)
    rows = np.arange(144)
    X = np.column_stack([x.ravel(), np.zeros(72)]).reshape(-1, 1)
    chosen = np.column_stack([is_first.ravel(), ~is_first.ravel()]).ravel()
    found = ChoiceModel(tastes="individual").fit(X, chosen, rows // 2, people=rows // 12).summary()
    assert found["mean"][0] == pytest.approx(np.sum(density * means), abs=0.08)
    assert found["spread"][0] == pytest.approx(np.sum(density * spreads), abs=0.12)


@pytest.mark.parametrize("answers", ["chosen", "ranks", "best-worst"])
def test_simulated_tastes_are_recovered_with_intervals_that_cover(rng, answers):
    tastes, survey = simulated(rng, answers=answers)
    model = ChoiceModel(tastes="individual", answers=answers).fit(**survey)
    found = model.summary(level=0.995)
    assert model.tastes_.r_hat < 1.05
    assert ((found["lower"].to_numpy() < MEANS) & (found["upper"].to_numpy() > MEANS)).all()
    assert ((found["spread_lower"].to_numpy() < SPREADS) & (found["spread_upper"].to_numpy() > SPREADS)).all()
    lower, upper = np.quantile(model.tastes_.of_people, [0.025, 0.975], axis=0)
    assert np.mean((lower < tastes) & (tastes < upper)) == pytest.approx(0.95, abs=0.03)
    covariance = np.mean(model.tastes_.roots @ model.tastes_.roots.mT, axis=0)
    assert covariance[0, 2] / np.sqrt(covariance[0, 0] * covariance[2, 2]) == pytest.approx(0.6, abs=0.2)


def test_signs_hold_for_everybody_and_units_and_seeds_change_nothing(rng):
    _, survey = simulated(rng, 40)
    model = ChoiceModel(tastes="individual", independent=True, signs={"x1": -1})
    first = model.fit(**survey).tastes_
    assert (first.of_people[..., 1] <= 0).all()
    assert not first.roots[:, 0, 2].any()
    in_other_units = model.fit(**survey | {"X": survey["X"] * 1024}).tastes_
    assert in_other_units.of_people.mean(axis=0) * 1024 == pytest.approx(first.of_people.mean(axis=0), abs=0.2)
    assert np.array_equal(model.fit(**survey).tastes_.of_people, first.of_people)


def test_those_who_guess_are_marked(rng):
    _, survey = simulated(rng, 100, 20, n_random=10, spreads=SPREADS / 3)
    is_marked = ChoiceModel(tastes="individual").fit(**survey).chance_of_random_ > 0.5
    assert (is_marked[:10].sum() >= 7, is_marked[10:].sum() <= 2) == (True, True)


def test_one_logit_says_that_people_differ_only_if_they_do(rng):
    alike = [ChoiceModel().fit(**simulated(rng, 50, spreads=0)[1]).p_of_shared_tastes_ for _ in range(40)]
    assert np.mean(np.array(alike) < 0.05) <= 0.1
    assert ChoiceModel().fit(**simulated(rng, 50)[1]).p_of_shared_tastes_ < 0.001


def test_chains_that_differ_say_so_and_too_few_answers_are_refused(rng):
    with pytest.warns(ConvergenceWarning, match="still differ after 20 rounds"):
        ChoiceModel(tastes="individual", max_rounds=20).fit(**simulated(rng, 30)[1])
    with pytest.raises(ValueError, match="3 or more sets each"):
        ChoiceModel(tastes="individual").fit(**simulated(rng, 30, 2)[1])
