"""The methods that an estimator gains once it is calibrated."""

from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils.metaestimators import available_if

from preflearn._utils.checks import as_vector
from preflearn._utils.types import Floats, MatrixLike
from preflearn.targets import Groups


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
    if k is None:
        return estimator.calibration_.of(scores, pools)
    places = as_vector([float(k)], "k") if isinstance(k, Real) else pools.value_per_group(k, "k")
    return estimator.calibration_.of(scores, pools, places)
