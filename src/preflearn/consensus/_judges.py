"""How far each judge agrees with the others, and leans to one side."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy.special import expit, log_expit, softmax

from preflearn._utils.arrays import sum_by, whole_if_possible
from preflearn._utils.checks import as_weights, check_outcomes
from preflearn._utils.newton import Expansion, newton
from preflearn._utils.sandwich import critical_value
from preflearn._utils.types import Floats, Ints
from preflearn.consensus._boards import as_covariates, number_items
from preflearn.consensus._games import GameCounts
from preflearn.consensus._worths import minimise
from preflearn.targets import Groups, ids_as_series

_FOLDS = 5
_ROUNDS = 4
_RELIABILITY_DEVIATION = 0.5
_LEAN_DEVIATION = 1.0  # Of the priors for an unusual judge.
_TYPICAL = np.array([[1.0], [0.0]])
_UNUSUAL_SHARES = np.linspace(0.005, 0.995, 100)
_MIN_TYPICAL_SLOPE = 0.5  # Where judges hardly agree, a ratio to their common slope would be noise.
_MIN_WEIGHT = 0.02  # An item that only careless judges saw keeps a place.
_UNRELIABLE = 0.5


class JudgeWeights(NamedTuple):
    """The result of `weigh_judges`.

    Attributes
    ----------
    table : Polars frame
        A row per judge, least reliable first: judge, votes, reliability, lower, upper, lean, lean_lower, lean_upper,
        weight, unreliable. A typical judge's reliability is 1, a coin's is 0 and a contrarian's is negative. The lean
        is the log-odds that the judge adds to the first side; it is null if the winner is always listed first.
        A judge is `unreliable` if the whole interval lies below 0.5.
    weight : array of shape (m,)
        Each vote's weight, for `BradleyTerry.fit`.
    """

    table: pl.DataFrame
    weight: Floats


def weigh_judges(
    pairs: ArrayLike,
    outcome: ArrayLike | None = None,
    weight: ArrayLike | None = None,
    covariates: ArrayLike | None = None,
    *,
    judges: ArrayLike,
    level: float = 0.95,
) -> JudgeWeights:
    """Regress each judge's votes on scores from other judges: log-odds = slope · lead + lean.

    The reliability is the slope times 4p(1 − p), where p is the judge's chance to pick the first of two equals.
    A vote then weighs its judge's reliability, kept between 0.02 and 1. Each judge is shrunk towards the
    typical one, by the chance of not being unusual. The share of unusual judges is learned from all of them.
    The other arguments are those of `BradleyTerry.fit`.
    """
    items, ends = number_items(pairs)
    size = len(ends)
    critical = critical_value(level)
    outcomes = check_outcomes(outcome, size)
    weights = as_weights(weight, "weight", size, "pair")
    panel = Groups.of(judges, size, "pair")
    if len(panel) == 1:  # The only judge is the typical one.
        unknown = dict.fromkeys(("lower", "upper", "lean", "lean_lower", "lean_upper"))
        facts = {"judge": ids_as_series(panel.ids), "votes": whole_if_possible(weights.sum(keepdims=True))}
        table = pl.DataFrame(facts | {"reliability": 1.0, **unknown, "weight": 1.0, "unreliable": False})
        return JudgeWeights(table, weights)
    counts = np.array([outcomes == 1, outcomes == 0.5, outcomes == 0]) * weights
    first, second = ends.T.copy()
    games = GameCounts(len(items), first, second, as_covariates(covariates, size), None, counts, models_ties=False)
    has_sides = bool((outcomes == 0).any())
    lean_deviation = _LEAN_DEVIATION if has_sides else 1e-9
    trust = np.ones(len(panel))
    for _ in range(_ROUNDS):
        leads = _held_out_leads(replace(games, counts=counts * trust[panel.codes]), panel.codes % _FOLDS)
        everyone = np.zeros(size, dtype=np.int64)
        pooled, _, _ = _regress(leads, outcomes, weights * trust[panel.codes], everyone, lean_deviation)
        leads *= max(pooled[0, 0], _MIN_TYPICAL_SLOPE)
        estimates, deviations, evidence = _regress(leads, outcomes, weights, panel.codes, lean_deviation)
        estimates = _TYPICAL + _chances_of_unusual(evidence) * (estimates - _TYPICAL)
        # A judge who nearly always takes one side tells little, however steep the slope.
        flattening = 4 * expit(estimates[1]) * expit(-estimates[1])
        estimates[0] *= flattening
        deviations[0] *= flattening
        trust = np.clip(estimates[0], _MIN_WEIGHT, 1)
        trust /= trust.max()
    lower = estimates - critical * deviations
    upper = estimates + critical * deviations
    is_unreliable = upper[0] < _UNRELIABLE
    votes = sum_by(panel.codes, weights, len(panel))
    if is_unreliable.all():  # They disagree, and nothing tells who is right.
        is_unreliable[:] = False
        trust[:] = 1
    leans = {"lean": estimates[1], "lean_lower": lower[1], "lean_upper": upper[1]}
    table = pl.DataFrame(
        {
            "judge": ids_as_series(panel.ids),
            "votes": whole_if_possible(votes),
            "reliability": estimates[0],
            "lower": lower[0],
            "upper": upper[0],
            **(leans if has_sides else dict.fromkeys(leans)),
            "weight": trust,
            "unreliable": is_unreliable,
        }
    )
    return JudgeWeights(table.sort("reliability", maintain_order=True), weights * trust[panel.codes])


def _held_out_leads(games: GameCounts, folds: Ints) -> Floats:
    """Return each vote's log-odds under a fit to the other folds. A fit to its own judge would flatter it."""
    leads = np.zeros(len(folds))
    theta = np.zeros(games.n_parameters)
    scales = np.where(games.scales > 0, games.scales, 1)
    for fold in np.unique(folds):
        is_held_out = folds == fold
        theta, _ = minimise(games.expander(games.counts * ~is_held_out), theta, scales**2, tol=1e-4, scales=scales)
        leads[is_held_out] = games.log_odds(theta)[is_held_out]
    return leads


def _chances_of_unusual(evidence: Floats) -> Floats:
    """Take each judge's log Bayes factor for being unusual. Beforehand, every share of such judges is as likely."""
    shares = _UNUSUAL_SHARES
    likelihoods = [np.logaddexp(np.log(share) + evidence, np.log1p(-share)).sum() for share in shares]
    share = softmax(likelihoods) @ shares
    return expit(evidence + np.log(share / (1 - share)))


def _regress(
    leads: Floats, outcomes: Floats, weights: Floats, judges: Ints, lean_deviation: float
) -> tuple[Floats, Floats, Floats]:
    """Return the most probable slope and intercept of each judge, and their deviations, both of shape (2, judges).

    Also return the log of each judge's Bayes factor against being exactly typical, by Laplace's approximation.
    """
    size = int(judges.max()) + 1
    prior_precision = np.array([[_RELIABILITY_DEVIATION], [lean_deviation]]) ** -2

    def losses_at(estimates: Floats) -> Floats:
        log_odds = estimates[0, judges] * leads + estimates[1, judges]
        losses = sum_by(judges, weights * ((1 - outcomes) * log_odds - log_expit(log_odds)), size)
        return losses + np.sum(prior_precision * (estimates - _TYPICAL) ** 2, axis=0) / 2

    def by_judge(for_slope: Floats, for_lean: Floats) -> Floats:
        return np.array([sum_by(judges, for_slope, size), sum_by(judges, for_lean, size)])

    def evaluate(theta: Floats) -> Expansion:
        estimates = theta.reshape(2, size)
        chance = expit(estimates[0, judges] * leads + estimates[1, judges])
        residual = weights * (chance - outcomes)
        curvature = weights * chance * (1 - chance)
        gradient = by_judge(residual * leads, residual) + prior_precision * (estimates - _TYPICAL)
        diagonal = by_judge(curvature * leads**2, curvature) + prior_precision
        cross = sum_by(judges, curvature * leads, size)
        return Expansion(np.nan, gradient.ravel(), (diagonal, cross, diagonal[0] * diagonal[1] - cross**2))

    def find_step(here: Expansion) -> Floats | None:
        """The Hessian has a 2 × 2 block for each judge."""
        diagonal, cross, determinant = here.hessian
        gradient = here.gradient.reshape(2, size)
        step = (cross * gradient[::-1] - diagonal[::-1] * gradient) / determinant
        return step.ravel() if np.abs(step).max() > 1e-7 else None

    found = newton(evaluate, np.zeros(2 * size), find_step=find_step, remedy="Check for very large weights.")
    estimates = found.theta.reshape(2, size)
    diagonal, _, determinant = found.derivatives.hessian
    gain = losses_at(np.tile(_TYPICAL, size)) - losses_at(estimates)
    evidence = gain - np.log(determinant / prior_precision.prod()) / 2
    return estimates, np.sqrt(diagonal[::-1] / determinant), evidence
