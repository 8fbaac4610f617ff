"""From scores to probabilities. Each map has a few numbers, is fitted to held-out scores, and keeps their order."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import optimize
from scipy.special import expit, log_softmax, softmax

from preflearn._utils.arrays import sum_by
from preflearn._utils.errors import InputError, NoPreferenceError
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
        return cls(*_logistic(scores[is_known, None], truth[is_known], weight[is_known]).tolist())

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
        step, tables = 1 + sum(part.scores.size for part in parts) // _MAX_CELLS, []
        for scores, truth, weight, _ in parts:
            rows = np.flatnonzero((truth > 0).any(axis=1))[::step]
            wanted = (1 - doubt) * _shares(truth[rows] > 0) + doubt * _shares(~np.isnan(truth[rows]))
            tables.append((_centred(scores[rows]), wanted * weight[rows, None], ~np.isnan(truth[rows])))
        if not (total := sum(wanted.sum() for _, wanted, _ in tables)):
            raise NoPreferenceError("None of these rows has a label that the model knows. Check y.")
        spread = float(np.concatenate([scores.ravel() for scores, _, _ in tables]).std()) or 1.0

        def loss(point: Floats) -> tuple[float, Floats]:
            (slope, width), value, gradient = np.exp(point), 0.0, np.zeros(2)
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
    """A logistic model of a row's score, its pool's mean score, and the logarithm of the pool's size."""

    weights: Floats
    """For those three, and then the intercept."""
    sizes: Floats
    """The smallest and the largest pool that it was fitted to. Others count as the nearer of these."""
    lowest_grade: float
    """A row counts as selected if its grade is above this."""

    @classmethod
    def fit(cls, parts: list[Observed]) -> Self:
        pools = [Groups.of(part.groups, len(part.scores)) for part in parts]
        sizes, grades = np.concatenate([own.sizes for own in pools]), np.concatenate([part.truth for part in parts])
        limits = np.array([sizes.min(), sizes.max()], dtype=float)
        features = np.vstack([_in_pool(part.scores, own, limits) for part, own in zip(parts, pools, strict=True)])
        if len(sizes) < _FEWEST_POOLS or parts[0].groups is None:
            features[:, 1:] = 0
        weight = np.concatenate([part.weight for part in parts])
        return cls(_logistic(features, grades > grades.min(), weight), limits, float(grades.min()))

    def of(self, scores: Floats, pools: Groups, k: Floats | None = None) -> Floats:
        """With a number of places `k` per pool, its log-odds move together until the chances sum to that."""
        odds = _in_pool(scores, pools, self.sizes) @ self.weights[:-1] + self.weights[-1]
        if k is None:
            return expit(odds)
        if not np.all(k >= 0):
            raise InputError("k is a number of places, so it cannot be negative.")
        reach = np.abs(odds).max(initial=0) + 50
        low, high = np.full(len(pools), -reach), np.full(len(pools), reach)
        for _ in range(60):
            middle = (low + high) / 2
            is_over = sum_by(pools.codes, expit(odds + middle[pools.codes]), len(pools)) >= k
            low, high = np.where(is_over, low, middle), np.where(is_over, middle, high)
        return expit(odds + high[pools.codes])


def _in_pool(scores: Floats, pools: Groups, limits: Floats) -> Floats:
    means = sum_by(pools.codes, scores, len(pools)) / pools.sizes
    return np.column_stack([scores, means[pools.codes], np.log(np.clip(pools.sizes, *limits))[pools.codes]])


def _centred(scores: Floats) -> Floats:
    return scores - scores.mean(axis=1, keepdims=True)


def _shares(marks: Array) -> Floats:
    return marks / marks.sum(axis=1, keepdims=True)


def _logistic(features: Floats, truth: Array, weight: Floats) -> Floats:
    """Return the weights and the intercept. The first weight is never negative, and the others are shrunk a little."""
    weight = weight / (weight.mean() or 1.0)
    n_true, n_false = weight @ truth, weight @ (1.0 - truth)
    if not n_true or not n_false:
        raise NoPreferenceError("Calibration needs both right and wrong answers among its rows. Give it more rows.")
    # Platt's targets keep the slope finite where the scores part the two sides perfectly.
    wanted = truth * (n_true + 1) / (n_true + 2) + (1.0 - truth) / (n_false + 2)
    center, spread = features.mean(axis=0), features.std(axis=0)
    spread[spread < 1e-12] = np.inf
    inputs = np.column_stack([(features - center) / spread, np.ones(len(features))])
    ridge = np.array([0.0, *np.ones(len(center) - 1), 0.0])

    def loss(point: Floats) -> tuple[float, Floats]:
        odds = inputs @ point
        value = weight @ (np.logaddexp(0, odds) - wanted * odds) + ridge @ point**2 / 2
        return value, inputs.T @ (weight * (expit(odds) - wanted)) + ridge * point

    start = np.append(np.zeros(len(center)), np.log(n_true / n_false))
    found = optimize.minimize(loss, start, jac=True, bounds=[(0, None)] + [(None, None)] * len(center)).x
    weights = found[:-1] / spread
    return np.append(weights, found[-1] - weights @ center)
