"""A scorer that gives linear and kernel models what only trees take as it is: categories and missing values."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from scipy import sparse

from preflearn._utils.types import Floats, Ints, Mask, Matrix, MatrixLike
from preflearn.scorers._categories import Levels, check_rows, encode, find_levels
from preflearn.scorers._scorer import CrossFit, Fit, FittedScorer, Scorer

if TYPE_CHECKING:
    from preflearn.risk import Objective

_MAX_LEVELS = 1000


@dataclass(frozen=True, eq=False)
class OneHotEncoding:
    """Standardised numbers, where a missing one is the mean; a flag per column that had one; a feature per category."""

    levels: Levels
    means: Floats
    scales: Floats
    """Like `means`, one for each column of X."""
    flagged: Ints

    @classmethod
    def fit(cls, X: Any) -> Self:
        levels = find_levels(X)
        rows = _as_array(X, levels)
        for column, names in levels.items():
            codes = rows[:, column]
            counts = np.bincount(codes[~np.isnan(codes)].astype(np.int64), minlength=len(names))
            most_frequent = np.argsort(-counts, kind="stable")[:_MAX_LEVELS]
            levels[column] = [names[code] for code in most_frequent if counts[code] > 1]
        known = np.ma.masked_invalid(rows)
        deviations = known.std(axis=0).filled(0.0)
        flagged = np.setdiff1d(np.flatnonzero(np.isnan(rows).any(axis=0)), list(levels))
        return cls(levels, known.mean(axis=0).filled(0.0), np.where(deviations > 0, deviations, 1.0), flagged)

    def transform(self, X: Any) -> Matrix:
        rows = _as_array(X, self.levels)
        standardised = np.nan_to_num((rows - self.means) / self.scales)
        numbers = np.hstack([standardised[:, self._numeric], np.isnan(rows[:, self.flagged])])
        if not self.levels:
            return numbers
        indicators = [_indicators(rows[:, column], len(names)) for column, names in self.levels.items()]
        return sparse.hstack([sparse.csr_array(numbers), *indicators], format="csr")

    @property
    def sources(self) -> Ints:
        """The column of X that each feature comes from."""
        of_categories = [column for column, names in self.levels.items() for _ in names]
        return np.array([*self._numeric, *self.flagged, *of_categories], dtype=np.int64)

    @property
    def _numeric(self) -> Ints:
        return np.setdiff1d(np.arange(len(self.means)), list(self.levels))


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedOneHot(FittedScorer):
    member: FittedScorer
    encoding: OneHotEncoding

    def check(self, X: MatrixLike) -> Any:
        return check_rows(X)

    def scores(self, X: Any) -> Floats:
        return self.member.scores(self.encoding.transform(X)) - self.member.intercept + self.intercept

    def contributions(self, X: Any, labels: Ints) -> Matrix:
        parts = sparse.csr_array(self.member.contributions(self.encoding.transform(X), labels))
        return parts @ _indicators(self.encoding.sources, X.shape[1])


@dataclass(repr=False, eq=False)
class OneHot(Scorer):
    """`member`, a linear or kernel scorer, gets the features of a `OneHotEncoding`."""

    member: Scorer

    name: ClassVar = "one-hot"

    def check(self, X: MatrixLike) -> Any:
        return check_rows(X)

    def fit(self, X: Any, objective: Objective, start: Any = None, held_out: Mask | None = None) -> Fit:
        encoding = OneHotEncoding.fit(X)
        fit = self.member.fit(encoding.transform(X), objective, start, held_out)
        return replace(fit, scorer=_with_encoding(fit.scorer, encoding))


def with_encoding(fitted: CrossFit, encoding: OneHotEncoding) -> CrossFit:
    """Make models of the encoded features take the rows as they were given."""
    return fitted.wrapped(lambda model: _with_encoding(model, encoding))


def _with_encoding(model: FittedScorer, encoding: OneHotEncoding) -> FittedScorer:
    return FittedOneHot(member=model, encoding=encoding, intercept=model.intercept, thresholds=model.thresholds)


def _as_array(X: Any, levels: Levels) -> Floats:
    rows = encode(X, levels)
    return np.asarray(rows.toarray() if sparse.issparse(rows) else rows, dtype=np.float64)


def _indicators(codes: Floats | Ints, n_codes: int) -> Matrix:
    """Return a 1 in each row at its code, unless that is NaN."""
    rows = np.flatnonzero(~np.isnan(codes))
    return sparse.csr_array((np.ones(len(rows)), (rows, codes[rows].astype(np.int64))), shape=(len(codes), n_codes))
