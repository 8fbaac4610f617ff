"""The risk of some preferences as a function of scores, whatever gave them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from preflearn._utils.errors import InputError
from preflearn._utils.types import Floats
from preflearn.losses import Loss, Softmax, resolve_loss
from preflearn.preferences import (
    Blocks,
    Costing,
    CostMapping,
    Preferences,
    blocks_of,
    node_values,
    raw_blocks,
    with_graph_per_winner,
)
from preflearn.risk._interface import DifferentiableRisk

_MAX_THRESHOLD_STEPS = 100
_MAX_HALVINGS = 20


@dataclass(frozen=True)
class ObjectiveResult:
    """An `Objective` at some scores and thresholds. Lower is better.

    Attributes
    ----------
    value : float
    gradient, curvature : arrays in the shape of the scores
        The first derivatives, and the Hessian's diagonal. That can be 0, or below if the objective is not convex.
    threshold_gradient, threshold_curvature : arrays of shape (n_thresholds,)
        The same for the learned thresholds.
    """

    value: float
    gradient: Floats
    curvature: Floats
    threshold_gradient: Floats
    threshold_curvature: Floats

    def damped(self, max_step: float = 4.0) -> "ObjectiveResult":
        """Raise the curvatures until all are positive, and no Newton step −gradient / curvature exceeds `max_step`."""

        def raised(curvature: Floats, gradient: Floats) -> Floats:
            return np.maximum(curvature, np.abs(gradient) / max_step + 1e-16)

        return replace(
            self,
            curvature=raised(self.curvature, self.gradient),
            threshold_curvature=raised(self.threshold_curvature, self.threshold_gradient),
        )


class Objective:
    """Σ over graphs of the largest cost · loss(margin) in the graph, as a smooth function of any model's scores.

    Parameters
    ----------
    preferences : Preferences
        With their cost mapping.
    loss : str or Loss, default="logistic"
    width : float, default=4
        A loss with kinks is averaged over margins within ± width / 2, and a maximum is shared among the nodes within
        `width` of the worst. As it nears 0 the value nears the exact one, but fewer rows have a gradient or a
        curvature. The default gives the hinge the logistic's curvature at 0. A sum of smooth losses is always exact.

    Examples
    --------
    >>> objective = Objective(Preferences.from_grades([1, 0, 0]))
    >>> result = objective([0.0, 0.0, 0.0])
    >>> round(result.value, 3), result.gradient, result.curvature
    (1.386, array([-1. ,  0.5,  0.5]), array([0.5 , 0.25, 0.25]))
    """

    def __init__(self, preferences: Preferences, loss: str | Loss = "logistic", *, width: float = 4.0) -> None:
        if not isinstance(preferences, Preferences):
            raise InputError(
                f"preferences must be Preferences; got {type(preferences).__name__}. "
                "Build them with a method such as Preferences.from_grades(y, groups)."
            )
        if not 0 < width < np.inf:
            raise InputError(f"width must be a finite number above 0; got {width!r}.")
        self.preferences = preferences
        self.loss = resolve_loss(loss)
        self.width = float(width)
        if isinstance(self.loss, Softmax) and len(raw_blocks(preferences).gains):
            self.preferences = with_graph_per_winner(preferences)  # How gains become blocks depends on the mapping.
        self._parts: dict[int, list[DifferentiableRisk]] = {}

    @property
    def n_thresholds(self) -> int:
        """The number of thresholds that a call needs. Those that the task fixes at 0 do not count."""
        blocks = raw_blocks(self.preferences)
        return blocks.n_thresholds if blocks.learns_thresholds else 0

    def __call__(self, scores: ArrayLike, thresholds: ArrayLike | None = None) -> ObjectiveResult:
        """Evaluate at scores of shape (n_rows,) or (n_rows, n_labels). Later calls reuse the first one's work."""
        values, shape = node_values(self.preferences, scores, thresholds)
        value = 0.0
        gradient = np.zeros(len(values))
        curvature = np.zeros(len(values))
        with np.errstate(over="ignore", invalid="ignore"):
            for part in self._parts_for(shape[0], len(values)):
                found = part.derivatives(values, self.width)
                value += found.value
                gradient += found.gradient
                curvature += found.curvature
        if not np.isfinite(value):
            raise FloatingPointError('The loss overflowed. Lower the learning rate, or use loss="logistic".')
        n_scores = shape[0] * self.preferences.n_labels
        learned = slice(n_scores, n_scores + self.n_thresholds)
        return ObjectiveResult(
            value=float(value),
            gradient=gradient[:n_scores].reshape(shape),
            curvature=curvature[:n_scores].reshape(shape),
            threshold_gradient=gradient[learned],
            threshold_curvature=curvature[learned],
        )

    def best_thresholds(self, scores: ArrayLike, start: ArrayLike | None = None, *, tol: float = 1e-6) -> Floats:
        """Return the thresholds, in order, that minimise the objective at these scores.

        Newton steps go from `start` until one would gain less than the share `tol` of the value.
        """
        thresholds = self._in_order(np.zeros(self.n_thresholds) if start is None else np.ravel(start))
        here = self(scores, thresholds).damped()
        for _ in range(_MAX_THRESHOLD_STEPS):
            gradient = here.threshold_gradient
            curvature = here.threshold_curvature
            step = self._in_order(thresholds - gradient / curvature, curvature) - thresholds
            if -gradient @ step <= tol * here.value:
                break
            for _ in range(_MAX_HALVINGS):
                there = self(scores, thresholds + step)
                if there.value <= here.value + gradient @ step / 4:
                    break
                step /= 2
            else:
                break
            thresholds = thresholds + step
            here = there.damped()
        return self._in_order(thresholds)

    def for_lightgbm(self) -> Callable[..., tuple[Floats, Floats]]:
        """Return a custom objective for `lightgbm.train` or `LGBMRegressor`.

        With several labels, set `num_class` and `metric="None"`.

        It returns the gradient and the `damped` curvature. Thresholds are refitted to the scores in each round, and
        are no part of the booster: get them afterwards from `best_thresholds`. The booster's own labels are unused.
        """
        return _BoosterObjective(self, 'Set num_class to that many, and metric="None".')

    def for_xgboost(self) -> Callable[..., tuple[Floats, Floats]]:
        """Return a custom objective for `xgboost.train` or `XGBRegressor`, otherwise as `for_lightgbm`.

        With several labels, give the booster any labels of shape (n_rows, n_labels).
        """
        return _BoosterObjective(self, "Give it labels with that many columns.")

    def __repr__(self) -> str:
        return f"Objective({self.preferences!r}, {self.loss!r}, width={self.width:g})"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_parts": {}}

    def _parts_for(self, n_rows: int, n_nodes: int) -> list[DifferentiableRisk]:
        if n_rows not in self._parts:
            self._parts = {n_rows: self._split(blocks_of(self.preferences, n_rows, "scores"), n_nodes)}
        return self._parts[n_rows]

    def _split(self, blocks: Blocks, n_nodes: int) -> list[DifferentiableRisk]:
        # Whatever predicts imports this class, but only fitting evaluates it.
        from preflearn.risk._disjunctive import DisjunctiveRisk
        from preflearn.risk._positional import PositionalRisk
        from preflearn.risk._smoothing import Smoothing
        from preflearn.risk._total import TotalRisk

        parts: list[DifferentiableRisk] = []
        is_choice = blocks.mapping == CostMapping.ANY
        if is_choice.any():
            parts.append(DisjunctiveRisk(blocks, Smoothing(self.loss, is_consistent=True), n_nodes))
        is_positional = blocks.costing == Costing.NDCG
        if is_positional.any():
            parts.append(PositionalRisk(blocks.subset(is_positional), self.loss))
        is_plain = ~(is_choice | is_positional)
        if is_plain.any():
            parts.append(TotalRisk(blocks.subset(is_plain), self.loss, n_nodes, is_consistent=True))
        return parts

    def _in_order(self, thresholds: Floats, weight: Floats | None = None) -> Floats:
        """Return the nearest thresholds that rise along each scale."""
        from scipy.optimize import isotonic_regression

        if not self.n_thresholds:
            return thresholds
        cuts = np.flatnonzero(~raw_blocks(self.preferences).follows)[1:]
        weight = np.ones(len(thresholds)) if weight is None else weight
        scales = zip(np.split(thresholds, cuts), np.split(weight, cuts), strict=True)
        return np.concatenate([isotonic_regression(scale, weights=weights).x for scale, weights in scales])


class _BoosterObjective:
    """An objective in the form that LightGBM and XGBoost call.

    Their native interfaces pass (scores, data), and their scikit-learn ones (labels, scores, weights).
    """

    def __init__(self, objective: Objective, how_to_set_labels: str) -> None:
        self._objective = objective
        self._how_to_set_labels = how_to_set_labels
        self._thresholds: Floats | None = None

    def __call__(self, first: Any, second: Any, sample_weight: Any = None) -> tuple[Floats, Floats]:
        objective = self._objective
        is_native = hasattr(second, "get_weight")
        scores, weights = (first, second.get_weight()) if is_native else (second, sample_weight)
        if weights is not None and np.any(np.asarray(weights) != 1):
            raise InputError("The booster's row weights would be ignored. Give them to the Preferences instead.")
        n_labels = objective.preferences.n_labels
        if scores.size != len(scores) * n_labels:
            raise InputError(
                f"The booster's scores have shape {scores.shape}, but the preferences have {n_labels} label(s). "
                + self._how_to_set_labels
            )
        if objective.n_thresholds:
            is_first_round = not np.ptp(scores)  # So that a second fit repeats the first.
            self._thresholds = objective.best_thresholds(scores, None if is_first_round else self._thresholds, tol=1e-4)
        result = objective(scores, self._thresholds).damped()
        return result.gradient, result.curvature
