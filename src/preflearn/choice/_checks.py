"""What keeps a likelihood from having a single, finite maximum that can be computed."""

import warnings
from collections.abc import Sequence
from itertools import compress

import numpy as np
from scipy import linalg

from preflearn._utils.errors import InputError, RowError, some_names
from preflearn._utils.types import Floats, Mask

MAX_TERMS = 2000
MAX_OWN_TERMS = 200
AT_LIMIT = "Estimate fewer terms or segments, or set `alpha` above 0."
_LARGEST = 1e100  # Sums of squares must not overflow.
_FARTHEST = 1e6  # Past this multiple of the rest, a cell's curvature hides theirs, and passes for separation.


def check_cells(X: Floats, names: Sequence[str], used_rows: Mask, used_columns: Mask) -> None:
    if max(X.max(), -X.min()) <= _FARTHEST:
        return
    for column in np.flatnonzero(used_columns).tolist():
        sizes = np.abs(X[:, column]) * used_rows
        row = int(sizes.argmax())
        next_size = sizes[sizes < sizes[row]].max(initial=0)
        cell = f"{X[row, column]:g} in {names[column]!r}"
        if next_size and sizes[row] / _FARTHEST > max(next_size, 1):
            raise RowError(row, f"{cell} is over a million times the column's other values. Correct it.")
        if sizes[row] > _LARGEST:
            raise RowError(row, f"{cell} is too large to compute with. Correct it, or give the column a larger unit.")


def check_size(n_terms: int, tastes: str | None = None) -> None:
    limit = f"{MAX_OWN_TERMS} for individual tastes" if tastes == "individual" else f"{MAX_TERMS:,}"
    if n_terms > (MAX_OWN_TERMS if tastes == "individual" else MAX_TERMS):
        raise InputError(
            f"There are {n_terms:,} coefficients, past the limit of {limit}. Leave out ids and rare categories."
        )


def check_identified(scatter: Floats, terms: Sequence[str], constant: str, alpha: float) -> None:
    """Name the terms that are constant or collinear. `constant` says what to tell of the first kind."""
    spread = np.sqrt(np.maximum(scatter.diagonal(), 0))
    if not spread.all():
        _refuse_or_warn(f"{_named(terms, spread == 0)}: {constant}", alpha)
        return
    values, vectors = linalg.eigh(scatter / spread / spread[:, None])
    if values[0] < 1e-11:
        _refuse_or_warn(
            f"{_named(terms, np.abs(vectors[:, 0]) > 1e-4)}: these are collinear, so their effects cannot be told "
            "apart. Leave one out.",
            alpha,
        )


def check_finite(last_step: Floats, spread: Floats, terms: Sequence[str]) -> None:
    """Name the terms along which the last step still moved the log-odds. `spread` is each one's largest size."""
    moves = np.abs(last_step) * spread
    if moves.max() > 0.05:
        raise InputError(
            f"{_named(terms, moves > moves.max() / 100)}: some answers follow from this without exception "
            "(separation), so no finite coefficient is best. Merge rare levels, or set `alpha` above 0. "
            "If it marks options that were not on offer, drop those. If it restates the answer, leave it out."
        )


def _refuse_or_warn(message: str, alpha: float) -> None:
    if not alpha:
        raise InputError(message)
    warnings.warn(f"{message} As it is, the penalty alone settles them.", stacklevel=5)


def _named(terms: Sequence[str], is_meant: Mask) -> str:
    return some_names(compress(terms, is_meant), 12)
