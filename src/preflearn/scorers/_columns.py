"""A scorer that sees only some columns, such as the embeddings beside a text's words."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

from scipy import sparse

from preflearn._utils.types import Floats, Ints, Mask, Matrix
from preflearn.scorers._folds import Fold
from preflearn.scorers._scorer import NO_LIMITS, CrossFit, Fit, FittedScorer, Limits, Scorer

if TYPE_CHECKING:
    from preflearn.risk import Objective


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedOnColumns(FittedScorer):
    member: FittedScorer
    columns: Ints

    def scores(self, X: Matrix) -> Floats:
        return self.member.scores(dense_part(X, self.columns)) - self.member.intercept + self.intercept

    def contributions(self, X: Matrix, labels: Ints) -> Matrix:
        parts = sparse.csr_array(self.member.contributions(dense_part(X, self.columns), labels))
        return sparse.csr_array((parts.data, self.columns[parts.indices], parts.indptr), shape=X.shape)


@dataclass(repr=False, eq=False)
class OnColumns(Scorer):
    """`member` gets these columns as a dense array."""

    member: Scorer
    columns: Ints

    name: ClassVar = "columns"

    @property
    def needs_smooth_loss(self) -> bool:  # type: ignore[override]
        return self.member.needs_smooth_loss

    def fit(self, X: Matrix, objective: Objective, start: Any = None, held_out: Mask | None = None) -> Fit:
        fit = self.member.fit(dense_part(X, self.columns), objective, start, held_out)
        return replace(fit, scorer=self._widened(fit.scorer))

    def cross_fit(self, X: Matrix, objective: Objective, folds: list[Fold], limits: Limits = NO_LIMITS) -> CrossFit:
        return self.widened(self.member.cross_fit(dense_part(X, self.columns), objective, folds, limits))

    def widened(self, fitted: CrossFit) -> CrossFit:
        """Make the member's models take all the columns."""
        return fitted.wrapped(self._widened)

    def _widened(self, model: FittedScorer) -> FittedScorer:
        return FittedOnColumns(
            member=model, columns=self.columns, intercept=model.intercept, thresholds=model.thresholds
        )


def dense_part(X: Matrix, columns: Ints) -> Floats:
    return X[:, columns].toarray() if sparse.issparse(X) else X[:, columns]
