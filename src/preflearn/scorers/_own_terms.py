"""Each item's own term, on top of the scores that its features give. Time and memory are linear in the items."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import optimize

from preflearn._utils.types import Floats

Risk = Callable[[Floats], tuple[float, Floats, Floats]]
"""From scores to minus the log-likelihood, its gradient, and its Hessian's diagonal."""

_DEVIATIONS = (0.02, 30.0)
_WEIGHT_DEVIATION = 10.0  # Of the weight's prior, which keeps it finite where the features explain every answer.


class OwnTerms(NamedTuple):
    """The posterior of scores = weight · base + terms, where each term is normal with this deviation beforehand."""

    weight: float
    deviation: float
    terms: Floats
    variances: Floats
    log_evidence: float


def fit_own_terms(risk: Risk, base: Floats, deviation: float, weights: tuple[float, float]) -> OwnTerms:
    """Find the mode, with the weight between these bounds. Laplace's approximation keeps the Hessian's diagonal."""
    _, _, curvature = risk(np.zeros(len(base)))
    # In these units all parameters have about the same curvature, so that L-BFGS needs few steps.
    prior = np.append(_WEIGHT_DEVIATION, np.full(len(base), deviation)) ** -2.0
    unit = 1 / np.sqrt(prior + np.append(curvature @ base**2, curvature))

    def loss(scaled: Floats) -> tuple[float, Floats]:
        point = scaled * unit
        value, gradient, _ = risk(point[0] * base + point[1:])
        return value + prior @ point**2 / 2, (np.append(gradient @ base, gradient) + prior * point) * unit

    lower = np.append(weights[0], np.full(len(base), -np.inf)) / unit
    upper = np.append(weights[1], np.full(len(base), np.inf)) / unit
    start = np.clip(0.0, lower, upper)
    found = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", bounds=optimize.Bounds(lower, upper))
    point = found.x * unit
    _, _, curvature = risk(point[0] * base + point[1:])
    narrowing = 1 + deviation**2 * curvature
    log_evidence = -found.fun - np.log(narrowing).sum() / 2
    return OwnTerms(float(point[0]), deviation, point[1:], deviation**2 / narrowing, float(log_evidence))


def learn_own_terms(risk: Risk, base: Floats, weights: tuple[float, float], unit: float = 1.0) -> OwnTerms:
    """Also choose the deviation, by the evidence.

    Its logarithm has a standard normal prior around `unit`, so that a few answers cannot drive it to 0.
    """

    def loss(log_deviation: float) -> float:
        return log_deviation**2 / 2 - fit_own_terms(risk, base, unit * np.exp(log_deviation), weights).log_evidence

    found = optimize.minimize_scalar(loss, bounds=np.log(_DEVIATIONS), options={"xatol": 0.05})
    return fit_own_terms(risk, base, unit * float(np.exp(found.x)), weights)
