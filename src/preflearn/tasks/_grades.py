"""Grades as intervals between ordered thresholds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit

from preflearn import solvers
from preflearn._utils.errors import InputError, NoPreferenceError
from preflearn._utils.types import Array, Floats
from preflearn.losses import Logistic
from preflearn.preferences import Preferences, ordinal_blocks, training_blocks
from preflearn.targets import check_steps, declared_order, read_grades
from preflearn.tasks._task import Readout, Targets, Task

# Enough for a scale from 0 to 100. Each grade has a threshold, and the time grows with about their square.
_MAX_GRADES = 101
_ONE_GRADE = "Every row has the same grade (one class only), so there is no order to learn. Check the target."


@dataclass(frozen=True)
class Scale(Targets):
    order_: Array
    classes_: Array
    target_shape_: tuple[int, ...]
    is_declared: bool = True
    seen: frozenset[Any] = frozenset()
    """The grades of the rows that have a weight."""


@dataclass(frozen=True)
class CumulativeLogit(Readout):
    """P(grade above threshold t) = expit(slope · score − logit_thresholds_[t]), with a row per target."""

    logit_slopes_: Floats
    logit_thresholds_: Floats

    def moved(self, before: Floats, after: Floats) -> "CumulativeLogit":
        slopes = np.maximum(self.logit_slopes_, 0)
        return CumulativeLogit(slopes, after * slopes[:, None])

    def probabilities(self, scores: Floats) -> Floats:
        """Return an array of shape (n_rows, n_targets, n_grades), lowest grade first."""
        above = expit((scores * self.logit_slopes_)[:, :, None] - self.logit_thresholds_)
        return np.diff(1 - above, axis=2, prepend=0, append=1)


@dataclass(frozen=True)
class GradesTask(Task):
    order: Sequence[Any] | None = None
    arcs: str = "all"
    shared_thresholds: bool = True
    scores_are_logits: bool = False
    """Whether training itself fits a cumulative logit model."""

    targets_type: ClassVar = Scale
    readout_type: ClassVar = CumulativeLogit
    may_gather: ClassVar = False

    def describe(self, y: Any, known: Scale | None = None, **options: Any) -> Scale:
        order: Any = self.order if known is None else known.order_
        if order is None and options.get("classes") is not None:
            order = read_grades(options["classes"], None, "classes")[1]
        steps, scale = read_grades(y, order, max_grades=_MAX_GRADES)
        table, weight = check_steps(steps, options.get("sample_weight"), n_needed=0)
        counted = np.unique(table[weight > 0])
        seen = frozenset(scale[counted[~np.isnan(counted)].astype(np.int64)].tolist())
        is_declared = order is not None or declared_order(y) is not None
        return Scale(scale, np.sort(scale), steps.shape[1:], is_declared, seen)

    def merge(self, parts: Sequence[Scale]) -> Scale:
        if len(frozenset().union(*(part.seen for part in parts))) < 2:
            raise NoPreferenceError(_ONE_GRADE)
        if all(np.array_equal(part.order_, parts[0].order_) for part in parts):
            return parts[0]
        if any(part.is_declared for part in parts):
            raise InputError(
                "The partitions of y have different ordered categories. Pass order=[lowest, ..., highest]."
            )
        order = read_grades(np.concatenate([part.order_ for part in parts]), None, max_grades=_MAX_GRADES)[1]
        return replace(parts[0], order_=order, classes_=order)

    def preferences(self, y: Any, targets: Scale, **options: Any) -> Preferences:
        if len(targets.order_) < 2:
            raise NoPreferenceError(_ONE_GRADE)
        steps, weight = _weighted_steps(y, targets, options.get("sample_weight"))
        blocks = ordinal_blocks(steps, len(targets.order_), weight, self.arcs, self.shared_thresholds)
        return Preferences(blocks, len(steps))

    @property
    def calibrates(self) -> bool:
        return not self.scores_are_logits

    def plain_readout(self, thresholds: Floats, targets: Scale) -> CumulativeLogit:
        slopes = np.ones(int(np.prod(targets.target_shape_)))
        return CumulativeLogit(slopes, thresholds * slopes[:, None])

    def readout(self, scores: Floats, thresholds: Floats, y: Any, targets: Scale, **options: Any) -> CumulativeLogit:
        steps, weight = _weighted_steps(y, targets, options.get("sample_weight"))
        logit = self.plain_readout(thresholds, targets)
        for target in np.flatnonzero(~np.isnan(steps[weight > 0]).all(axis=0)):
            fitted = _cumulative_logit(scores[:, target], steps[:, target], len(targets.order_), weight)
            logit.logit_slopes_[target], logit.logit_thresholds_[target] = fitted
        return logit

    def predict(self, scores: Floats, thresholds: Floats, targets: Scale, readout: CumulativeLogit) -> Array:
        steps = (scores[:, :, None] > thresholds).sum(axis=2)
        return targets.order_[steps].reshape(-1, *targets.target_shape_)


def _weighted_steps(y: Any, targets: Scale, sample_weight: Any) -> tuple[Floats, Floats]:
    return check_steps(read_grades(y, targets.order_.tolist())[0], sample_weight, n_needed=0)


def _cumulative_logit(scores: Floats, steps: Floats, n_grades: int, weight: Floats) -> tuple[float, Floats]:
    """Fit the logistic loss to one feature, the score. The penalty keeps separable grades finite."""
    preferences = Preferences(ordinal_blocks(steps[:, None], n_grades, weight, "all", True), len(steps))
    blocks = training_blocks(preferences, len(steps))
    is_graded = ~np.isnan(steps)
    center = np.average(scores, weights=weight * is_graded)
    features = solvers.FeatureMatrix((scores - center)[:, None])
    linear = solvers.LinearMap(features, 1, blocks.follows, solvers.LabelModel())
    solver = solvers.Solver("newton", 1e-5, 300, np.random.RandomState(0))
    solution = solver.solve(solvers.LinearProblem(linear, blocks, Logistic()), C=1.0)
    weights, _, thresholds = linear.unpack(solution.theta)
    return weights.item(), thresholds + center * weights.item()
