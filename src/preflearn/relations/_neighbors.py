"""Ranking labels as a row's nearest neighbours do."""

from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from preflearn._utils.estimator import Estimator
from preflearn._utils.private_api import Interval, StrOptions
from preflearn._utils.types import Floats, Ints, MatrixLike
from preflearn.consensus import Choices, Profile, borda_points, cheapest_order, minimise, reported
from preflearn.targets import ranks_from_scores
from preflearn.tasks import as_ranks, label_ranking_score

_ALPHA = 0.05  # Neighbours often agree, and then worths are finite only under a penalty.
_ROWS_AT_ONCE = 200
_TIME_LIMIT = 10.0


@dataclass(kw_only=True, repr=False, eq=False)
class NeighborsLabelRanker(Estimator):
    """Aggregate the rankings of the nearest training rows, which may be tied and incomplete.

    Parameters
    ----------
    n_neighbors : int, default=10
    aggregation : "borda", "plackett_luce" or "mallows", default="borda"
        Mean Borda points, the scores of a local Plackett-Luce model, or the centre of a local Mallows model.
    weights : "distance" or "uniform", default="distance"
        "distance" weighs a neighbour by 1 / its distance, so that an equal row decides nearly alone.
    metric : str, default="euclidean"
        Any of `NearestNeighbors`. Scale the features first.

    Attributes
    ----------
    rows_, ranks_ : arrays
        The training rows that prefer some label to another.
    """

    n_neighbors: int = field(default=10, kw_only=False)
    aggregation: str = "borda"
    weights: str = "distance"
    metric: str = "euclidean"

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_neighbors": [Interval(Integral, 1, None, closed="left")],
        "aggregation": [StrOptions({"borda", "plackett_luce", "mallows"})],
        "weights": [StrOptions({"distance", "uniform"})],
        "metric": [str],
    }

    def fit(self, X: MatrixLike, Y: Any) -> Self:
        """Remember the rows and their ranks or label sets."""
        with self._fitting(Y):
            X = validate_data(self, X, accept_sparse="csr")
            ranks = as_ranks(Y, X.shape[0])
            says_something = np.fmin.reduce(ranks, axis=1) < np.fmax.reduce(ranks, axis=1)
            self.rows_ = X[says_something]
            self.ranks_ = ranks[says_something]
            self._index()
        return self

    def decision_function(self, X: MatrixLike) -> Floats:
        """Return each label's points or score, or minus its rank. Higher is better."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, accept_sparse="csr")
        distance, neighbour = self._index().kneighbors(X)
        weight = np.ones(distance.shape)
        if self.weights == "distance":
            weight = 1 / (distance + 1e-3 * distance[:, -1:] + 1e-300)
            weight /= weight.mean(axis=1, keepdims=True)
        aggregate = {"borda": _borda, "plackett_luce": _plackett_luce, "mallows": _mallows}[self.aggregation]
        parts = np.array_split(np.arange(len(weight)), 1 + len(weight) // _ROWS_AT_ONCE)
        return np.vstack([aggregate(self.ranks_[neighbour[part]], weight[part]) for part in parts])

    def predict(self, X: MatrixLike) -> Ints:
        """Return each label's rank, from 1."""
        return ranks_from_scores(self.decision_function(X))

    def score(self, X: MatrixLike, Y: Any, *, sample_weight: Any = None) -> float:
        """Return the mean Kendall's τ."""
        return label_ranking_score(Y, self.predict(X), sample_weight)

    def _index(self) -> NearestNeighbors:
        # A search tree is no part of the model, so that a model file holds plain arrays.
        return NearestNeighbors(n_neighbors=min(self.n_neighbors, len(self.ranks_)), metric=self.metric).fit(self.rows_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.required = True
        return tags


def _borda(ranks: Floats, weight: Floats) -> Floats:
    return np.mean(borda_points(ranks) * weight[:, :, None], axis=1)


def _plackett_luce(ranks: Floats, weight: Floats) -> Floats:
    n_rows, n_neighbours, n_labels = ranks.shape
    first_item = n_labels * np.arange(n_rows).repeat(n_neighbours)
    choices = Choices(Profile(ranks.reshape(-1, n_labels), weight.ravel()), first_item)
    size = n_rows * n_labels
    scores, _ = minimise(choices.expand, np.zeros(size), np.full(size, _ALPHA))
    return scores.reshape(n_rows, n_labels)


def _mallows(ranks: Floats, weight: Floats) -> Floats:
    orders = (cheapest_order(Profile(*one).wins().T, None, _TIME_LIMIT) for one in zip(ranks, weight, strict=True))
    return -np.array([reported(order).ranks for order in orders], dtype=np.float64)
