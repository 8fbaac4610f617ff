"""From scores to probabilities. Each map has a few numbers, is fitted to held-out scores, and keeps their order."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import optimize
from scipy.special import expit, log_expit, log_softmax, logit, softmax

from preflearn._utils.arrays import sum_by
from preflearn._utils.errors import InputError, NoPreferenceError
from preflearn._utils.newton import Expansion, gram, newton
from preflearn._utils.types import Array, Floats
from preflearn.targets import Groups

_FEWEST_POOLS = 10  # To learn what a pool's own level and size say.
_MAX_CELLS = 1_000_000


class Observed(NamedTuple):
    """One model's scores on rows that it has not seen, and what was true of each score."""

    scores: Floats
    truth: Array
    weight: Floats
    groups: Any = None


@dataclass(frozen=True, eq=False)
class SigmoidChances:
    """Platt's scaling, σ(slope · score + intercept): for each label on its own, or for a lead over another row."""

    slope: float
    intercept: float

    @classmethod
    def fit(cls, parts: list[Observed]) -> Self:
        step = 1 + sum(part.scores.size for part in parts) // _MAX_CELLS
        scores = np.concatenate([part.scores[::step].ravel() for part in parts])
        truth = np.concatenate([part.truth[::step].ravel() for part in parts])
        weight = np.concatenate([part.weight[::step].repeat(part.scores[0].size) for part in parts])
        is_known = ~np.isnan(truth)
        weights, _ = _logistic(scores[is_known, None], truth[is_known], weight[is_known])
        return cls(*weights.tolist())

    def of(self, scores: Floats) -> Floats:
        return expit(self.slope * scores + self.intercept)


@dataclass(frozen=True, eq=False)
class SoftmaxChances:
    """For labels of which one is right: the softmax of slope · width · asinh((score − the row's mean) / width).

    With a large width this is temperature scaling. A small one tempers the few large scores of a margin loss, which
    a single temperature leaves too sure.
    """

    slope: float
    width: float

    @classmethod
    def fit(cls, parts: list[Observed]) -> Self:
        """A truth of NaN marks a label that was not on offer."""
        doubt = 1 / (sum(len(part.scores) for part in parts) + 1)  # Keeps the slope finite where no answer is wrong.
        step = 1 + sum(part.scores.size for part in parts) // _MAX_CELLS
        tables = []
        for scores, truth, weight, _ in parts:
            rows = np.flatnonzero((truth > 0).any(axis=1))[::step]
            wanted = (1 - doubt) * _shares(truth[rows] > 0) + doubt * _shares(~np.isnan(truth[rows]))
            tables.append((_centred(scores[rows]), wanted * weight[rows, None], ~np.isnan(truth[rows])))
        if not (total := sum(wanted.sum() for _, wanted, _ in tables)):
            raise NoPreferenceError("None of these rows has a label that the model knows. Check y.")
        spread = float(np.concatenate([scores.ravel() for scores, _, _ in tables]).std()) or 1.0

        def loss(point: Floats) -> tuple[float, Floats]:
            slope, width = np.exp(point)
            value = 0.0
            gradient = np.zeros(2)
            for scores, wanted, is_offered in tables:
                scaled = scores / (spread * width)
                logits = slope * width * np.arcsinh(scaled)
                logs = log_softmax(np.where(is_offered, logits, -np.inf), axis=1)
                excess = np.exp(logs) * wanted.sum(axis=1, keepdims=True) - wanted
                value -= logs[is_offered] @ wanted[is_offered]
                by_width = logits - slope * width * scaled / np.hypot(1, scaled)
                gradient += np.vdot(excess, logits), np.vdot(excess, by_width)
            return value / total, gradient / total

        found = optimize.minimize(loss, np.zeros(2), jac=True, bounds=[(-8, 8), (-3, 5)]).x
        return cls(float(np.exp(found[0]) / spread), float(np.exp(found[1]) * spread))

    def of(self, scores: Floats) -> Floats:
        return softmax(self.slope * self.width * np.arcsinh(_centred(scores) / self.width), axis=1)


@dataclass(frozen=True, eq=False)
class SelectionChances:
    """A ceiling times a logistic model of a row's score, its pool's mean score, and the logarithm of the pool's size.

    The many rows that are passed over set the logistic curve's slope, and alone it would promise certainty to any score
    that is high enough. The ceiling follows how often the best held-out rows were selected, and how many they were.
    """

    weights: Floats
    """For those three, and then the intercept."""
    sizes: Floats
    """The smallest and the largest pool that it was fitted to. Others count as the nearer of these."""
    lowest_grade: float
    """A row counts as selected if its grade is above this."""
    ceiling: float
    """The chance that the highest scores approach."""

    @classmethod
    def fit(cls, parts: list[Observed]) -> Self:
        pools = [Groups.of(part.groups, len(part.scores)) for part in parts]
        sizes = np.concatenate([own.sizes for own in pools])
        grades = np.concatenate([part.truth for part in parts])
        limits = np.array([sizes.min(), sizes.max()], dtype=float)
        features = np.vstack([_in_pool(part.scores, own, limits) for part, own in zip(parts, pools, strict=True)])
        if len(sizes) < _FEWEST_POOLS or parts[0].groups is None:
            features[:, 1:] = 0
        # A ranker learns only differences. So the fit starts from a row's lead over its pool, and the level of the
        # scores, which drifts with the features, counts only as far as the held-out pools show that it does.
        features[:, 0] -= features[:, 1]
        weight = np.concatenate([part.weight for part in parts])
        weights, ceiling = _logistic(features, grades > grades.min(), weight, has_ceiling=True)
        weights[1] -= weights[0] if features[:, 1].any() else 0
        return cls(weights, limits, float(grades.min()), ceiling)

    def log_odds(self, scores: Floats, pools: Groups) -> Floats:
        odds = _in_pool(scores, pools, self.sizes) @ self.weights[:-1] + self.weights[-1]
        return _under_ceiling(odds, logit(self.ceiling))

    def of(self, scores: Floats, pools: Groups, k: Floats | None = None) -> Floats:
        """With a number of places `k` per pool, its log-odds move together until the chances sum to that."""
        odds = self.log_odds(scores, pools)
        if k is None:
            return expit(odds)
        if not np.all(k >= 0):
            raise InputError("k is a number of places, so it cannot be negative.")
        reach = np.abs(odds).max(initial=0) + 50
        low = np.full(len(pools), -reach)
        high = np.full(len(pools), reach)
        for _ in range(60):
            middle = (low + high) / 2
            is_over = sum_by(pools.codes, expit(odds + middle[pools.codes]), len(pools)) >= k
            low = np.where(is_over, low, middle)
            high = np.where(is_over, middle, high)
        return expit(odds + high[pools.codes])


def _in_pool(scores: Floats, pools: Groups, limits: Floats) -> Floats:
    means = sum_by(pools.codes, scores, len(pools)) / pools.sizes
    return np.column_stack([scores, means[pools.codes], np.log(np.clip(pools.sizes, *limits))[pools.codes]])


def _centred(scores: Floats) -> Floats:
    return scores - scores.mean(axis=1, keepdims=True)


def _shares(marks: Array) -> Floats:
    return marks / marks.sum(axis=1, keepdims=True)


def _under_ceiling(odds: Floats, ceiling_odds: float) -> Floats:
    """Return the log-odds of σ(ceiling_odds) · σ(odds)."""
    return -np.logaddexp(-ceiling_odds, -odds - log_expit(ceiling_odds))


def _logistic(features: Floats, truth: Array, weight: Floats, *, has_ceiling: bool = False) -> tuple[Floats, float]:
    """Fit ceiling · σ(features · weights + intercept). Return the weights with the intercept, and the ceiling.

    The first weight is never negative, and the others are shrunk a little.
    """
    weight = weight / (weight.mean() or 1.0)
    n_true = weight @ truth
    n_false = weight @ (1.0 - truth)
    if not n_true or not n_false:
        raise NoPreferenceError("Calibration needs both right and wrong answers among its rows. Give it more rows.")
    # Platt's targets keep the slope finite where the scores part the two sides perfectly.
    wanted = truth * (n_true + 1) / (n_true + 2) + (1.0 - truth) / (n_false + 2)
    center = features.mean(axis=0)
    spread = features.std(axis=0)
    spread[np.ptp(features, axis=0) < 1e-12] = np.inf  # Rounding leaves a constant column some deviation.
    inputs = np.column_stack([(features - center) / spread, np.ones(len(features))])
    ridge = np.array([0.0, *np.ones(len(center) - 1), 0.0])

    def loss(point: Floats) -> Expansion:
        odds = inputs @ point
        chance = expit(odds)
        value = weight @ (np.logaddexp(0, odds) - wanted * odds) + ridge @ point**2 / 2
        gradient = inputs.T @ (weight * (chance - wanted)) + ridge * point
        return Expansion(value, gradient, gram(inputs, weight * chance * (1 - chance)) + np.diag(ridge))

    def loss_with_ceiling(point: Floats) -> Expansion:
        coefficients = point[:-1]
        ceiling_odds = point[-1]
        ceiling = expit(ceiling_odds)
        plain = inputs @ coefficients
        odds = _under_ceiling(plain, ceiling_odds)
        value = weight @ (np.logaddexp(0, odds) - wanted * odds) + ridge @ coefficients**2 / 2
        # As in Laplace's rule of succession, one right and one wrong answer at the top are taken as seen.
        value -= log_expit(ceiling_odds) + log_expit(-ceiling_odds)
        # Each row's log-chance is the sum of two log-sigmoids.
        slopes = np.column_stack([inputs * expit(-plain)[:, None], np.full(len(plain), expit(-ceiling_odds))])
        by_log_chance = weight * (expit(odds) - wanted) / expit(-odds)
        gradient = by_log_chance @ slopes + np.append(ridge * coefficients, 2 * ceiling - 1)
        of_prior = np.diag(np.append(ridge, 2 * ceiling * (1 - ceiling)))
        hessian = gram(slopes, weight * (1 - wanted) * np.exp(odds) / expit(-odds)) + of_prior
        hessian[:-1, :-1] -= (inputs.T * by_log_chance * expit(plain) * expit(-plain)) @ inputs
        hessian[-1, -1] -= by_log_chance.sum() * ceiling * (1 - ceiling)
        return Expansion(value, gradient, hessian, bound=gram(slopes, weight * np.exp(odds)) + of_prior)

    found = _with_rising_slope(loss, np.append(np.zeros(len(center)), np.log(n_true / n_false)))
    ceiling = 1.0
    if has_ceiling:
        point = _with_rising_slope(loss_with_ceiling, np.append(found, logit(0.9)))
        found = point[:-1]
        ceiling = float(expit(point[-1]))
    weights = found[:-1] / spread
    return np.append(weights, found[-1] - weights @ center), ceiling


def _with_rising_slope(loss: Callable[[Floats], Expansion], start: Floats) -> Floats:
    """Minimise the loss. If the first weight comes out negative, hold it at 0."""

    def loss_of_rest(rest: Floats) -> Expansion:
        value, gradient, hessian, bound = loss(np.append(0, rest))
        return Expansion(value, gradient[1:], hessian[1:, 1:], None if bound is None else bound[1:, 1:])

    remedy = "Give the calibration more rows."
    found = newton(loss, start, remedy=remedy).theta
    return found if found[0] > 0 else np.append(0, newton(loss_of_rest, start[1:], remedy=remedy).theta)
