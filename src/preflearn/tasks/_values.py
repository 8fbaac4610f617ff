"""Numbers, as two preferences each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from preflearn._utils.checks import as_floats, as_weights
from preflearn._utils.errors import InputError
from preflearn._utils.types import Floats
from preflearn.preferences import Preferences, value_blocks
from preflearn.targets import check_magnitude
from preflearn.tasks._task import Readout, Targets, Task

_AUTO_EPSILON = 0.1  # In standard deviations of the target that varies least.


@dataclass(frozen=True)
class Values(Targets):
    target_shape_: tuple[int, ...]
    level_: Floats
    """What scores are measured from, so that required margins have the size of the targets' spread."""
    epsilon_: float
    total_weight: float = 1.0
    means: Any = None
    variances: Any = None
    """With the two above, what it takes to join the spreads of partitions."""


@dataclass(frozen=True)
class RegressionTask(Task):
    epsilon: float | str = "auto"
    has_level: bool = True

    targets_type: ClassVar = Values
    smooth_loss: ClassVar = "squared_hinge"

    def describe(self, y: Any, known: Values | None = None, **options: Any) -> Values:
        values, weight = _weighted_values(y, options.get("sample_weight"))
        table = values.reshape(len(values), -1)
        if known is not None and len(known.level_) == table.shape[1]:
            epsilon = known.epsilon_ if isinstance(self.epsilon, str) else self.epsilon
            return Values(values.shape[1:], known.level_, epsilon)
        means = np.average(table, axis=0, weights=weight)
        variances = np.average((table - means) ** 2, axis=0, weights=weight)
        return self._values(values.shape[1:], float(weight.sum()), means, variances)

    def merge(self, parts: Sequence[Values]) -> Values:
        if len({part.target_shape_ for part in parts}) > 1:
            raise InputError("The partitions of y differ in their columns. Give all the same ones, in one order.")
        weights = np.array([part.total_weight for part in parts])
        shares = weights / weights.sum()
        means = shares @ [part.means for part in parts]
        variances = shares @ [part.variances + (part.means - means) ** 2 for part in parts]
        return self._values(parts[0].target_shape_, float(weights.sum()), means, variances)

    def preferences(self, y: Any, targets: Values, **options: Any) -> Preferences:
        values, weight = _weighted_values(y, options.get("sample_weight"))
        table = values.reshape(len(values), -1) - targets.level_
        return Preferences(value_blocks(table, targets.epsilon_, weight), len(table))

    def predict(self, scores: Floats, thresholds: Floats, targets: Values, readout: Readout) -> Floats:
        return (scores + targets.level_).reshape(-1, *targets.target_shape_)

    def _values(self, shape: tuple[int, ...], total_weight: float, means: Floats, variances: Floats) -> Values:
        level = means if self.has_level else np.zeros(len(means))
        epsilon = _AUTO_EPSILON * np.sqrt(variances.min()) if isinstance(self.epsilon, str) else self.epsilon
        return Values(shape, level, float(epsilon), total_weight, means, variances)


def _weighted_values(y: Any, sample_weight: Any) -> tuple[Floats, Floats]:
    values = as_floats(y, "y")
    if values.ndim not in (1, 2) or not values.size:
        raise InputError(f"y must have shape (n_rows,) or (n_rows, n_targets); got {values.shape}.")
    check_magnitude(values, "y")
    return values, as_weights(sample_weight, "sample_weight", len(values))
