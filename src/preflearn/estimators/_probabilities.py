"""The methods that an estimator gains once it is calibrated."""

import warnings
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils.metaestimators import available_if

from preflearn._utils.checks import as_vector
from preflearn._utils.errors import counted
from preflearn._utils.types import Floats, MatrixLike
from preflearn.targets import Groups
from preflearn.tasks import SelectionChances

_FAR_SIZE = 1.5  # A factor on the smallest and the largest pool that the chances were learned on.


def _is_calibrated(estimator: Any) -> bool:
    if not hasattr(estimator, "calibration_"):
        raise AttributeError("This model has no probabilities yet. Call preflearn.model_selection.calibrate first.")
    return True


if_calibrated = available_if(_is_calibrated)


class LabelProbabilities:
    calibration_: Any
    _scores: Any

    @if_calibrated
    def predict_proba(self, X: MatrixLike) -> Floats:
        """After `calibrate`, return each label's chance, of shape (n_rows, n_labels).

        A row's chances sum to 1 where one label is right: the class, the primary category, or the first of a ranking.
        """
        chances = self.calibration_.of(self._scores(X))
        return chances if getattr(self, "is_multilabel_", True) else np.hstack([1 - chances, chances])


def chances_in_pools(estimator: Any, scores: Floats, pools: Groups, k: Any) -> Floats:
    if getattr(estimator, "is_grouped_", True):  # The folds of one long list say nothing about sizes.
        _question_sizes(estimator.calibration_, pools)
    if k is None:
        return estimator.calibration_.of(scores, pools)
    places = as_vector([float(k)], "k") if isinstance(k, Real) else pools.value_per_group(k, "k")
    return estimator.calibration_.of(scores, pools, places)


def _question_sizes(chances: SelectionChances, pools: Groups) -> None:
    smallest, largest = chances.sizes
    is_far = (pools.sizes < smallest / _FAR_SIZE) | (pools.sizes > largest * _FAR_SIZE)
    if not is_far.any():
        return
    first = np.argmax(is_far)
    name = "The pool" if len(pools) == 1 else f"The pool {pools.ids.tolist()[first]!r}"
    known = f"{smallest:,.0f}" if smallest == largest else f"{smallest:,.0f} to {largest:,.0f}"
    others = f" Of the other pools, {is_far.sum() - 1:,} too are far from that." if is_far.sum() > 1 else ""
    warnings.warn(
        f"{name} has {counted(pools.sizes[first], 'rows')}, but the chances were learned on pools of {known}.{others} "
        "A row's chance depends on its rivals, so pass whole pools, each with its own group id.",
        stacklevel=4,
    )
