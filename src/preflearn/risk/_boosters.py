"""An objective in the form that LightGBM and XGBoost call."""

from typing import TYPE_CHECKING, Any

import numpy as np

from preflearn._utils.errors import InputError
from preflearn._utils.types import Floats

if TYPE_CHECKING:
    from preflearn.risk._objective import Objective


class BoosterObjective:
    """Takes (scores, data) from the native interfaces, and (labels, scores, weights) from the scikit-learn ones."""

    def __init__(self, objective: "Objective", how_to_set_labels: str) -> None:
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
