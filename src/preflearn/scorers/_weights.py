"""Fitted models that are linear in some features: the user's own, or a kernel's."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from preflearn import solvers
from preflearn._utils.types import Floats, Ints, Matrix
from preflearn.scorers._scorer import FittedScorer


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedWeights(FittedScorer):
    coding: Floats | None
    total_cost: float
    """Of all the arcs seen, by which a stream that goes on from here knows how sure to be."""
    online: solvers.OnlineState | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedLinear(FittedWeights):
    coef: Floats

    def scores(self, X: Matrix) -> Floats:
        weights = np.atleast_2d(self.coef).T
        if X.dtype == np.float64 or sparse.issparse(X):
            return X @ weights + self.intercept
        parts = np.array_split(X, 1 + (X.size >> 20))  # Each is copied to float64.
        return np.concatenate([part @ weights for part in parts]) + self.intercept

    def contributions(self, X: Matrix, labels: Ints) -> Matrix:
        terms = sparse.csr_array(X, dtype=np.float64, copy=True)
        terms.data *= np.atleast_2d(self.coef)[labels.repeat(np.diff(terms.indptr)), terms.indices]
        return terms


class Basis(ABC):
    """The features that weights are fitted on, and the way between those weights and a fitted scorer."""

    @abstractmethod
    def fitted(self, weights: Floats, **fields: Any) -> FittedWeights:
        """`weights` has a column per label."""

    @abstractmethod
    def weights(self, fitted: Any) -> Floats: ...


class OwnFeatures(Basis):
    def fitted(self, weights: Floats, **fields: Any) -> FittedLinear:
        return FittedLinear(coef=row_per_label(weights), **fields)

    def weights(self, fitted: FittedLinear) -> Floats:
        return np.atleast_2d(fitted.coef).T


def row_per_label(weights: Floats) -> Floats:
    """Lay weights out as scikit-learn does, where one label has a plain vector."""
    return np.ascontiguousarray(weights[:, 0] if weights.shape[1] == 1 else weights.T)
