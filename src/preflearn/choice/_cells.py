"""Cells so large that no likelihood can be maximised with them."""

from collections.abc import Sequence

import numpy as np

from preflearn._utils.errors import InputError
from preflearn._utils.types import Floats, Mask

_LARGEST = 1e100  # Sums of squares must not overflow.
_FARTHEST = 1e6  # Past this multiple of the rest, a cell's curvature hides theirs, and passes for separation.


class CellError(InputError):
    """One cell of X cannot be used. A caller that knows the row's line in a file can name that instead."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(row, problem)
        self.row = row
        self.problem = problem

    def __str__(self) -> str:
        return f"Row {self.row}: {self.problem}"


def check_cells(X: Floats, names: Sequence[str], used_rows: Mask, used_columns: Mask) -> None:
    if max(X.max(), -X.min()) <= _FARTHEST:
        return
    for column in np.flatnonzero(used_columns).tolist():
        sizes = np.abs(X[:, column]) * used_rows
        row = int(sizes.argmax())
        next_size = sizes[sizes < sizes[row]].max(initial=0)
        cell = f"{X[row, column]:g} in {names[column]!r}"
        if next_size and sizes[row] / _FARTHEST > max(next_size, 1):
            raise CellError(row, f"{cell} is over a million times the column's other values. Correct it.")
        if sizes[row] > _LARGEST:
            raise CellError(row, f"{cell} is too large to compute with. Correct it, or give the column a larger unit.")
