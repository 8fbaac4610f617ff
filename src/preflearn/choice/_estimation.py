"""Fit one logit, or a mixture from several starts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from preflearn._utils.errors import InputError
from preflearn._utils.newton import Minimum, invert, newton, warn_of_limit
from preflearn._utils.progress import report_progress
from preflearn._utils.sandwich import Sandwich, clustered_covariance
from preflearn._utils.types import Floats, Ints
from preflearn.choice._checks import AT_LIMIT, check_finite, check_identified, check_size
from preflearn.choice._likelihood import Logit, Mixture
from preflearn.choice._weights import effective_size

MAX_SEGMENTS = 10
_CONSTANT = (
    "the same for all options of every set, so the choices say nothing of its effect. Leave it out, or if it is a "
    "trait of the chooser, cross it with the options."
)


class SegmentsError(InputError):
    """The data does not settle so many segments."""


@dataclass(frozen=True)
class Choosers:
    """The units that are independent of each other: people, or else sets."""

    of_step: Ints
    weight: Floats
    """Each one's mean sampling weight."""
    counts: Floats | None
    """For sets: how often each occurred. A person occurs once."""

    @property
    def total_weight(self) -> Floats:
        return self.weight if self.counts is None else self.weight * self.counts

    @property
    def size(self) -> float:
        return effective_size(self.weight, np.ones(len(self.weight)) if self.counts is None else self.counts)


@dataclass(frozen=True)
class ChoiceEstimate:
    coef: Floats
    """A row per segment."""
    shares: Floats
    membership: Floats
    log_likelihood: float
    inverse: Floats
    """The inverse Hessian, over the coefficients and then the segments' log-odds."""

    def bic(self, n: float) -> float:
        return float(len(self.inverse) * np.log(n) - 2 * self.log_likelihood)


def sandwich_of(found: ChoiceEstimate, logit: Logit, choosers: Choosers) -> Sandwich:
    """Return the covariance of the coefficients, with the choosers as clusters."""
    mixture = Mixture(logit, choosers.of_step, choosers.total_weight, len(found.coef))
    theta = np.append(found.coef, np.log(found.shares[1:] / found.shares[0]))
    gradients = mixture.by_person(theta)[2]
    if choosers.counts is not None:
        gradients /= choosers.counts[:, None]
    whole = clustered_covariance(found.inverse, gradients, hessians=mixture.hessians(theta), counts=choosers.counts)
    size = found.coef.size
    return Sandwich(whole.covariance[:size, :size], whole.degrees_of_freedom[:size])


def fit_logit(logit: Logit, terms: Sequence[str], choosers: Choosers) -> ChoiceEstimate:
    start = np.zeros(len(terms))
    here = logit(start)
    check_identified(here.hessian - logit.alpha * np.eye(len(terms)), terms, _CONSTANT, logit.alpha)
    coef, point, last_step, is_at_limit = newton(logit, start, remedy=AT_LIMIT, at_start=here)
    if not is_at_limit and not logit.alpha and np.abs(logit.differences @ last_step).max() > 0.05:
        check_finite(last_step, _spread(logit), terms)
    log_likelihood = float(logit.alpha / 2 * coef @ coef - point.value)
    membership = np.ones((len(choosers.weight), 1))
    return ChoiceEstimate(coef[None], np.ones(1), membership, log_likelihood, invert(point.hessian))


def fit_segments(
    logit: Logit, pooled: ChoiceEstimate, choosers: Choosers, n_segments: int, n_starts: int, rng: np.random.RandomState
) -> ChoiceEstimate:
    """Keep the best start that ends at a finite maximum. The largest segment comes first."""
    check_size(n_segments * pooled.coef.size)
    mixture = Mixture(logit, choosers.of_step, choosers.total_weight, n_segments)
    spread = _spread(logit)
    # A start scatters the segments as far as one person's own estimate would stray, but no further than is plausible.
    scatter = np.linalg.cholesky(pooled.inverse) * np.sqrt(min(mixture.weight.sum(), logit.weight.sum() / 30))
    best: Minimum | None = None
    has_run_out = False
    for start in range(n_starts):
        report_progress("Segments", start / n_starts, f"{n_segments} segments")
        coef = pooled.coef + rng.normal(size=(n_segments, pooled.coef.size)) @ scatter.T
        found = newton(mixture, np.append(coef, np.zeros(n_segments - 1)), remedy=None)
        has_run_out |= found.is_at_limit
        is_finite = (np.abs(mixture.split(found.last_step)[0]) * spread).max() < 0.05
        if is_finite and _is_strict(found) and (best is None or found.derivatives.value < best.derivatives.value):
            best = found
    if best is None:
        if has_run_out:
            warn_of_limit(AT_LIMIT)
        raise SegmentsError(
            f"The choices do not settle {n_segments} segments: in every start one emptied, merged with another, or "
            "had a coefficient without bound. Ask for fewer, or set `alpha` above 0."
        )
    if best.is_at_limit:
        warn_of_limit(AT_LIMIT)
    coef, log_shares = mixture.split(best.theta)
    order = np.argsort(-log_shares)
    coef = coef[order]
    log_shares = log_shares[order]
    point, membership, _ = mixture.by_person(np.append(coef, log_shares[1:] - log_shares[0]))
    log_likelihood = float(logit.alpha / 2 * np.sum(coef**2) - point.value)
    return ChoiceEstimate(coef, np.exp(log_shares), membership, log_likelihood, invert(point.hessian))


def choose_segments(
    logit: Logit, pooled: ChoiceEstimate, choosers: Choosers, n_starts: int, rng: np.random.RandomState
) -> list[ChoiceEstimate]:
    """Add segments until the BIC rises, or the data settles no more."""
    tried = [pooled]
    for n_segments in range(2, MAX_SEGMENTS + 1):
        try:
            tried.append(fit_segments(logit, pooled, choosers, n_segments, n_starts, rng))
        except SegmentsError:
            break
        if tried[-1].bic(choosers.size) >= tried[-2].bic(choosers.size):
            break
    return tried


def _is_strict(found: Minimum) -> bool:
    assert found.derivatives.bound is not None
    try:
        return bool(linalg.eigvalsh(found.derivatives.hessian, found.derivatives.bound)[0] > 1e-5)
    except linalg.LinAlgError:
        return False


def _spread(logit: Logit) -> Floats:
    return np.maximum(logit.differences.max(axis=0), -logit.differences.min(axis=0))
