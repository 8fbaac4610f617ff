"""Ranking objects from comparisons of two."""

from dataclasses import dataclass
from typing import ClassVar, Self

from numpy.typing import ArrayLike
from sklearn.utils.metadata_routing import UNUSED

from preflearn._utils.checks import check_pairs, check_rows_exist
from preflearn._utils.types import Floats, Ints, MatrixLike
from preflearn.estimators._margin_machine import MarginMachine
from preflearn.estimators._probabilities import if_calibrated
from preflearn.metrics import comparison_accuracy
from preflearn.targets import Groups
from preflearn.tasks import PairsTask


@dataclass(kw_only=True, repr=False, eq=False)
class ObjectRanker(MarginMachine):
    """Score objects so that the winners of comparisons come out ahead. Higher is better.

    Repeated, contradictory and cyclic comparisons are ordinary data. A tie is half a win each way.

    Parameters
    ----------
    {shared}

    Examples
    --------
    >>> from preflearn import ObjectRanker
    >>> X = [[0.0], [2.0], [1.0]]
    >>> ObjectRanker().fit(X, [(1, 2), (2, 0)]).rank(X)
    array([3, 1, 2])
    """

    __metadata_request__fit: ClassVar = {"pairs": UNUSED}
    __metadata_request__partial_fit: ClassVar = {"pairs": UNUSED}
    __metadata_request__score: ClassVar = {"pairs": UNUSED}

    def fit(
        self, X: MatrixLike, pairs: ArrayLike, outcome: ArrayLike | None = None, *, pair_weight: ArrayLike | None = None
    ) -> Self:
        """Fit to comparisons.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_objects, n_features)
        pairs : array of shape (m, 2)
            Row numbers in X, winner first.
        outcome : array of shape (m,), optional
            1 if the first wins, 0.5 for a tie, 0 if the second wins.
        pair_weight : array of shape (m,), optional
            Weight 2 is the same as repeating the pair.
        """
        return self._fit(X, pairs, outcome=outcome, pair_weight=pair_weight)

    def partial_fit(
        self, X: MatrixLike, pairs: ArrayLike, outcome: ArrayLike | None = None, *, pair_weight: ArrayLike | None = None
    ) -> Self:
        """Make one online pass over a further chunk, also after `fit` or `load`. A refused chunk changes nothing."""
        return self._partial_fit(X, pairs, outcome=outcome, pair_weight=pair_weight)

    def predict(self, X: MatrixLike) -> Floats:
        """Return one score per row. Higher is better, and only differences mean anything."""
        return self._predict(X)

    def rank(self, X: MatrixLike) -> Ints:
        """Return each row's rank, from 1. Of equal scores the earlier row comes first."""
        scores = self._predict(X)
        return Groups.of(None, len(scores)).ranks(scores)

    @if_calibrated
    def predict_pair_proba(self, X: MatrixLike, pairs: ArrayLike) -> Floats:
        """After `calibrate`, return the chance that the first row of each pair beats the second."""
        return self.calibration_.of(leads_of(self._predict(X), pairs))

    def score(
        self, X: MatrixLike, pairs: ArrayLike, outcome: ArrayLike | None = None, *, pair_weight: ArrayLike | None = None
    ) -> float:
        """Return the share of comparisons, ties left out, whose winner has the higher score."""
        return comparison_accuracy(pairs, self._predict(X), outcome=outcome, pair_weight=pair_weight)

    def _task(self) -> PairsTask:
        return PairsTask()


def leads_of(scores: Floats, pairs: ArrayLike) -> Floats:
    rows = check_pairs(pairs, None, allow_self=True)[0]
    check_rows_exist(rows, len(scores))
    return scores[rows[:, 0]] - scores[rows[:, 1]]
