"""Numbers, as two preferences each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from preflearn._utils.checks import as_floats, as_weights
from preflearn._utils.errors import InputError
from preflearn._utils.types import Floats
from preflearn.preferences import Preferences, value_blocks
from preflearn.tasks._task import Readout, Targets, Task


@dataclass(frozen=True)
class Values(Targets):
    target_shape_: tuple[int, ...]
    level_: Floats
    """What scores are measured from, so that required margins have the size of the targets' spread."""
    total_weight: float = 1.0


@dataclass(frozen=True)
class RegressionTask(Task):
    epsilon: float = 0.1
    has_level: bool = True

    targets_type: ClassVar = Values
    smooth_loss: ClassVar = "squared_hinge"

    def describe(self, y: Any, known: Values | None = None, **options: Any) -> Values:
        values, weight = _weighted_values(y, options.get("sample_weight"))
        table = values.reshape(len(values), -1)
        if known is not None and len(known.level_) == table.shape[1]:
            return Values(values.shape[1:], known.level_)
        level = np.average(table, axis=0, weights=weight) if self.has_level else np.zeros(table.shape[1])
        return Values(values.shape[1:], level, float(weight.sum()))

    def merge(self, parts: Sequence[Values]) -> Values:
        if len({part.target_shape_ for part in parts}) > 1:
            raise InputError("The partitions of y differ in their columns. Give all the same ones, in one order.")
        weights = np.array([part.total_weight for part in parts])
        level = (weights / weights.sum()) @ [part.level_ for part in parts]
        return Values(parts[0].target_shape_, level, float(weights.sum()))

    def preferences(self, y: Any, targets: Values, **options: Any) -> Preferences:
        values, weight = _weighted_values(y, options.get("sample_weight"))
        table = values.reshape(len(values), -1) - targets.level_
        return Preferences(value_blocks(table, self.epsilon, weight), len(table))

    def predict(self, scores: Floats, thresholds: Floats, targets: Values, readout: Readout) -> Floats:
        return (scores + targets.level_).reshape(-1, *targets.target_shape_)


def _weighted_values(y: Any, sample_weight: Any) -> tuple[Floats, Floats]:
    values = as_floats(y, "y")
    if values.ndim not in (1, 2) or not values.size:
        raise InputError(f"y must have shape (n_rows,) or (n_rows, n_targets); got {values.shape}.")
    return values, as_weights(sample_weight, "sample_weight", len(values))
