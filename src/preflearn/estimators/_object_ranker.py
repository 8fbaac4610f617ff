"""Ranking objects from comparisons of two."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state
from sklearn.utils.metadata_routing import UNUSED

from preflearn import risk
from preflearn._utils.checks import check_pairs, check_rows_exist
from preflearn._utils.errors import InputError
from preflearn._utils.items import check_distinct, item_numbers, split_items
from preflearn._utils.sample import Sample
from preflearn._utils.types import Floats, Ints, MatrixLike
from preflearn.distributed import is_partitioned
from preflearn.estimators._margin_machine import MarginMachine
from preflearn.estimators._probabilities import if_calibrated
from preflearn.metrics import comparison_accuracy
from preflearn.scorers import Fit
from preflearn.targets import Groups
from preflearn.tasks import PairsTask, Targets


@dataclass(kw_only=True, repr=False, eq=False)
class ObjectRanker(MarginMachine):
    """Score objects so that the winners of comparisons come out ahead. Higher is better.

    Repeated, contradictory and cyclic comparisons are ordinary data. A tie is half a win each way.

    Parameters
    ----------
    id_column : str or int, optional
        The name or position of a column of X that holds each item's id. A score is then the scorer's part, from the
        other columns, plus a term of the item's own, in log odds. The comparisons set the size of both, which takes
        five further fits. An id that was never compared gets the scorer's part alone.
    {shared}
    items_, own_terms_ : arrays
        With `id_column`: the ids of the compared items, as text, and their own terms.
    feature_share_ : float
        With `id_column`: the share of the scores' variance that the features explain, and the own terms do not.

    Examples
    --------
    >>> from preflearn import ObjectRanker
    >>> X = [[0.0], [2.0], [1.0]]
    >>> ObjectRanker().fit(X, [(1, 2), (2, 0)]).rank(X)
    array([3, 1, 2])
    """

    id_column: str | int | None = None

    _parameter_constraints: ClassVar = MarginMachine._parameter_constraints | {"id_column": [str, Integral, None]}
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
        if self.id_column is not None and is_partitioned(X):
            raise InputError("The items' own terms are not learned on a cluster. Compute X first, or drop id_column.")
        return self._fit(X, pairs, outcome=outcome, pair_weight=pair_weight)

    def partial_fit(
        self, X: MatrixLike, pairs: ArrayLike, outcome: ArrayLike | None = None, *, pair_weight: ArrayLike | None = None
    ) -> Self:
        """Make one online pass over a further chunk, also after `fit` or `load`. A refused chunk changes nothing.

        The items' own terms stay as `fit` left them.
        """
        if self.id_column is not None and not self.__sklearn_is_fitted__():
            raise InputError("The items' own terms are learned from all comparisons. Call fit, or drop id_column.")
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

    def _sample(self, sample: Sample) -> Sample:
        if self.id_column is None:
            return sample
        features, ids = split_items(self.id_column, sample.X)
        return Sample(features, sample.y, sample.options | {"ids": ids})

    def _finish(self, sample: Sample, fit: Fit) -> None:
        super()._finish(sample, fit)
        if self.id_column is None:
            return
        from preflearn.estimators._item_terms import fit_item_terms  # It needs every kind of scorer.

        check_distinct(sample.options["ids"])
        scorer = self._scorer(Targets())
        objective = risk.Objective(self._preferences(sample, Targets()), self._loss(scorer))
        found = fit_item_terms(scorer, self.scorer_, sample.X, objective, check_random_state(self.random_state))
        self.scorer_ = found.scorer
        self.items_ = sample.options["ids"][found.rows]
        self.own_terms_ = found.terms
        self.feature_share_ = found.feature_share

    def _features(self, X: MatrixLike) -> Any:
        return super()._features(split_items(self.id_column, X)[0])

    def _scores(self, X: MatrixLike) -> Floats:
        scores = super()._scores(X)
        return scores if self.id_column is None else scores + own_terms_of(self, X)[:, None]


def own_terms_of(machine: ObjectRanker, X: MatrixLike) -> Floats:
    """Return each row's own term, which is 0 for a new item. The machine has an `id_column`."""
    ids = split_items(machine.id_column, X)[1]
    assert ids is not None
    if "own_terms_" not in vars(machine):  # A search compares scorers by the features' part alone.
        return np.zeros(len(ids))
    return np.append(machine.own_terms_, 0.0)[item_numbers(machine.items_, ids)]


def leads_of(scores: Floats, pairs: ArrayLike) -> Floats:
    rows = check_pairs(pairs, None, allow_self=True)[0]
    check_rows_exist(rows, len(scores))
    return scores[rows[:, 0]] - scores[rows[:, 1]]
