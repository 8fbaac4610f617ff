"""Ranking a fixed set of labels for each row."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from preflearn._utils.types import Floats, Ints, MatrixLike
from preflearn.distributed import by_partition
from preflearn.estimators._label_machine import LabelMachine
from preflearn.estimators._probabilities import LabelProbabilities
from preflearn.tasks import LabelRankingTask, label_ranking_score


@dataclass(kw_only=True, repr=False, eq=False)
class LabelRanker(LabelProbabilities, LabelMachine):
    """Learn a score per label, so that each row's labels come out in their preferred order.

    Parameters
    ----------
    {shared}

    Examples
    --------
    >>> from preflearn import LabelRanker
    >>> LabelRanker().fit([[-2.0], [2.0]], [[1, 2, 3], [3, 2, 1]]).predict([[3.0]])
    array([[3, 2, 1]])
    """

    def fit(self, X: MatrixLike, Y: Any, *, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to one of these forms of Y.

        - Ranks of shape (n_rows, n_labels): 1 is best, equal values tie, NaN is unranked.
        - Label sets: booleans or a sparse matrix of that shape. Members beat the other labels.
        - Partial orders: booleans of shape (n_rows, n_labels, n_labels), true at [row, a, b] where a beats b.
        - `Preferences` over labels.
        """
        return self._fit(X, Y, sample_weight=sample_weight)

    def partial_fit(self, X: MatrixLike, Y: Any, *, sample_weight: ArrayLike | None = None) -> Self:
        """Make one online pass over a further chunk, also after `fit` or `load`. A refused chunk changes nothing."""
        return self._partial_fit(X, Y, sample_weight=sample_weight)

    @by_partition
    def decision_function(self, X: MatrixLike) -> Floats:
        """Return scores of shape (n_rows, n_labels). Higher is better."""
        return self._scores(X)

    @by_partition
    def predict(self, X: MatrixLike) -> Ints:
        """Return each label's rank, from 1. Of equal scores the earlier label comes first."""
        return self._predict(X)

    def score(self, X: MatrixLike, Y: Any, *, sample_weight: ArrayLike | None = None) -> float:
        """Return the mean Kendall's τ; for partial orders, right less wrong arcs as a share of all."""
        return label_ranking_score(Y, np.asarray(self.predict(X)), sample_weight)

    def _task(self) -> LabelRankingTask:
        return LabelRankingTask()
