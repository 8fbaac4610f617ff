"""A normal prior on the scores, whose spread is learned from the data.

The posterior is approximated by a normal distribution, as in variational Bayes: each result's log-likelihood is
averaged over the doubt about its items' scores. The posterior's mode would be simpler, but where items have few or
lopsided results it lies too near 0, and its intervals miss.

The spread is the most probable one, on a log scale, under an exponential prior of mean 1. That keeps it above 0
where the results look like coin tosses, and finite where no result contradicts another.

The prior takes an item's score to be unrelated to its opponents'. In a ladder or under matchmaking that is false, and
shrinking would flatten the long range from top to bottom, on which the games say least. So the spread is also kept
wide enough for the scores to be plausible along the directions that the schedule leaves open.
"""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from preflearn._utils.types import Floats
from preflearn.consensus._worths import ScoreDerivatives, minimise, solve

MAX_EXACT_TRACE = 100
_MAX_PROBES = 32
_PROBED_ITEMS = 200_000
_MAX_ROUNDS = 50
_MAX_STEP = 1.5
_FIRST_ALPHA = 0.25  # From a narrow prior, a ladder's long range would go unnoticed.
_ALPHA_RANGE = (1e-3, 1e5)  # Spreads of about 30 to 0.003. A long chain of certain wins would stretch without end.
_MIN_RATE = 0.02
_ATTENUATION_TOL = 3e-3
_LOG_ALPHA_TOL = 0.01
# Averaging by attenuation overstates wide spreads, and with a few games an item it lets them run away. This share of
# (1 − attenuation)² offsets that. It was set on simulations with 4 to 20 games an item and spreads of 1 to 3.
_AVERAGING_BIAS = 0.4

Expander = Callable[[Floats | None], Callable[[Floats], ScoreDerivatives]]
"""Takes the scores' own variances, or None, to the negative log-likelihood that is averaged over them."""


class ScorePrior(NamedTuple):
    alpha: float
    """The penalty is alpha/2 · ‖scores‖²."""
    spread: float | None = None
    """The deviation of the true scores, if it was learned."""
    spread_error: float = 0.0
    """The standard error of the spread's logarithm."""

    @property
    def pull_variance(self) -> float:
        """The variance of the penalty's gradient at the true scores."""
        return self.alpha if self.spread is None else (self.alpha * self.spread) ** 2

    def doubt(self, scores: Floats) -> Floats:
        """Return the change in the penalty's gradient that one standard error of the spread makes.

        The inverse Hessian takes it to a change in the scores, whose square adds to their variance.
        """
        return 2 * self.spread_error * self.alpha * scores


class ScoreFit(NamedTuple):
    theta: Floats
    prior: ScorePrior
    own_variances: Floats | None
    """Each score's variance if all others were known. None for a fixed alpha, whose fit is the posterior's mode."""


def attenuation(variance: Floats) -> Floats:
    """Return k such that expit(k · lead) is about the mean of expit(lead + error), for a normal error."""
    return 1 / np.sqrt(1 + np.pi / 8 * variance)


def fit_scores(
    expander: Expander,
    start: Floats,
    n_items: int,
    alpha: float | str,
    scales: Floats | float = 1.0,
    dispersion: Callable[[Floats], float] = lambda diagonal: 1.0,
) -> ScoreFit:
    """Fit parameters of which the first `n_items` are scores. The others have no prior.

    `dispersion` takes the Hessian's diagonal to the results' variance, as a share of what the likelihood assumes.
    """
    is_score = np.arange(len(start)) < n_items
    if not isinstance(alpha, str):
        theta, _ = minimise(expander(None), start, np.where(is_score, alpha, 0.0), scales=scales)
        return ScoreFit(theta, ScorePrior(float(alpha)), None)
    start, prior, variances = _learn_prior(expander, start, n_items, scales, dispersion)
    theta, _ = minimise(expander(variances), start, np.where(is_score, prior.alpha, 0.0), tol=1e-6, scales=scales)
    return ScoreFit(theta, prior, variances)


def _learn_prior(
    expander: Expander, theta: Floats, n_items: int, scales: Floats | float, dispersion: Callable[[Floats], float]
) -> ScoreFit:
    """Find, by the secant method, the log alpha at which the scores vary as much as the prior expects."""
    is_score = np.arange(len(theta)) < n_items
    information = expander(None)(theta).diagonal
    schedule = expander(None)(np.zeros(len(theta)))
    log_alpha = np.log(_FIRST_ALPHA)
    step = 0.0
    last_misfit = 0.0
    rate = 1.0
    lowest, highest = np.log(_ALPHA_RANGE)
    probes = None
    for _ in range(_MAX_ROUNDS):
        alpha = np.exp(log_alpha)
        ridge = alpha * is_score
        for _ in range(_MAX_ROUNDS):  # The variances and the fit depend on each other.
            noise = dispersion(information)
            variances = noise / (information[:n_items] + alpha)
            theta, here = minimise(expander(variances), theta, ridge, tol=0.02 / max(alpha, 1), scales=scales)
            information = here.diagonal
            change = attenuation(noise / (information[:n_items] + alpha)) / attenuation(variances) - 1
            if np.sqrt(np.mean(change**2)) < _ATTENUATION_TOL * np.mean(1 - alpha * variances / noise) ** 2:
                break
        if probes is None:
            probes = _probes(theta, n_items, float(np.mean(alpha * variances / noise)))
        n_determined = _count_determined(here, ridge, probes)
        # The log posterior's slope is half of `expected` less `found`. Their last terms are the exponential prior's.
        expected = n_determined + np.sqrt(noise / alpha)
        found = alpha * np.sum(theta[:n_items] ** 2) / noise + 1
        bias = np.average((1 - attenuation(2 * variances)) ** 2, weights=information[:n_items] * variances)
        misfit = np.log(expected / found) + _AVERAGING_BIAS * bias
        misfit = min(misfit, _room_to_shrink(schedule, theta / np.sqrt(noise), ridge))
        determined_share = n_determined / (n_items - 1)
        if not step:  # If all scores were known equally well, the misfit would fall at this rate.
            rate = max(determined_share, _MIN_RATE)
        elif abs(step) > 0.1 or misfit * last_misfit < 0:  # Otherwise the fits' own errors may swamp the difference.
            rate = np.clip((last_misfit - misfit) / step, _MIN_RATE, 2)
        step = np.clip(misfit / rate, -_MAX_STEP, _MAX_STEP)
        lowest, highest = (log_alpha, highest) if misfit > 0 else (lowest, log_alpha)
        if not lowest <= log_alpha + step <= highest:
            step = (lowest + highest) / 2 - log_alpha
        last_misfit = misfit
        log_alpha += step
        # A step is nearly exact if the scores are many, and hardly depend on the prior.
        error = abs(step) * min(20 * (1 - determined_share) ** 2 + 5 / n_items, 1)
        if abs(step) < _MAX_STEP and error < _LOG_ALPHA_TOL:
            break
    else:
        message = f"The spread of the scores had not settled after {_MAX_ROUNDS} rounds. Set alpha to a number."
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
    alpha = np.exp(log_alpha)
    spread_error = min(1 / np.sqrt(2 * expected * rate), 1.0)
    prior = ScorePrior(float(alpha), float(np.sqrt(noise / alpha)), float(spread_error))
    return ScoreFit(theta, prior, noise / (information[:n_items] + alpha))


def _room_to_shrink(schedule: ScoreDerivatives, theta: Floats, ridge: Floats) -> float:
    """Return the log of the most that chance would explain, over the scores' size in the poorly known directions.

    `schedule` is the expansion at equal scores, whose Hessian shows only who met whom. If it has the share s of the
    precision in a direction, alpha · score² is about s there. Each direction counts 1 − s.
    """
    size = ridge * theta @ solve(schedule, ridge, ridge * theta, 0.05)
    shares = schedule.diagonal / np.maximum(schedule.diagonal + ridge, 1e-300)
    mean = shares @ (1 - shares)
    # The size's variance is at most half its mean, so this allows over four deviations.
    return float(np.log((mean + 3 * np.sqrt(mean)) / size)) if size > 0 and mean > 0 else np.inf


def _probes(theta: Floats, n_items: int, prior_share: float) -> Floats:
    """Return rows z such that Σ zᵀMz is the trace of M over centred scores: exactly for few items, else on average."""
    if n_items <= MAX_EXACT_TRACE:
        probes = np.eye(n_items, len(theta))
    else:
        # The trace varies more between probes where the items are few, and lean on the prior.
        count = int(np.clip(_PROBED_ITEMS * prior_share / n_items, 1, _MAX_PROBES))
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (count, n_items))
        probes = np.zeros((count, len(theta)))
        # Dealt in the order of the scores, so that the items' names do not matter.
        probes[:, np.argsort(theta[:n_items].round(8), kind="stable")] = signs / np.sqrt(count)
    probes[:, :n_items] -= probes[:, :n_items].mean(axis=1, keepdims=True)
    return probes


def _count_determined(here: ScoreDerivatives, ridge: Floats, probes: Floats) -> float:
    """Return how many scores the data determines, and not the prior: the trace of (Hessian + ridge)⁻¹ · Hessian."""
    if np.count_nonzero(ridge) <= MAX_EXACT_TRACE:
        hessian = np.array([here.hessian_times(unit) for unit in np.eye(len(ridge))])
        solved = np.linalg.solve(hessian + np.diag(ridge + 1e-12 * here.diagonal), probes.T).T
    else:
        solved = np.array([solve(here, ridge, probe, 1e-2) for probe in probes])
    return float(np.sum(probes * (probes - ridge * solved)))
