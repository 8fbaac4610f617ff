"""The arguments of `fit`, as rows that can be picked and joined."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from preflearn._utils.private_api import take_rows
from preflearn._utils.types import Ints, MatrixLike


@dataclass(frozen=True)
class Sample:
    X: MatrixLike
    y: Any
    options: dict[str, Any]

    def take(self, index: Ints, X: MatrixLike = None) -> "Sample":
        """Pick rows. Where X has other rows than y, as with pairs, pass the X to go with them."""
        options = {name: take_rows(value, index) if is_column(value) else value for name, value in self.options.items()}
        return Sample(take_rows(self.X, index) if X is None else X, take_rows(self.y, index), options)

    def __sizeof__(self) -> int:
        """Dask decides by this what to move and to spill."""
        return sum(map(n_bytes_of, (self.X, self.y, *self.options.values())))

    @classmethod
    def joined(cls, parts: Sequence["Sample"]) -> "Sample":
        options = {
            name: stacked([part.options[name] for part in parts]) if is_column(value) else value
            for name, value in parts[0].options.items()
        }
        return cls(stacked([part.X for part in parts]), stacked([part.y for part in parts]), options)


def is_column(value: Any) -> bool:
    """Whether an option has a value per row, and is not one value or a mapping by id."""
    return not isinstance(value, Mapping) and np.ndim(value) > 0


def stacked(parts: Sequence[Any]) -> Any:
    """Join the rows of arrays, sparse matrices, data frames or series."""
    if len(parts) == 1:
        return parts[0]
    if any(map(sparse.issparse, parts)):
        return sparse.vstack(list(map(sparse.csr_array, parts)), format="csr")
    if nw.dependencies.is_pandas_dataframe(parts[0]) or nw.dependencies.is_pandas_series(parts[0]):
        return nw.dependencies.get_pandas().concat(parts, ignore_index=True)
    if nw.dependencies.is_polars_dataframe(parts[0]) or nw.dependencies.is_polars_series(parts[0]):
        return nw.dependencies.get_polars().concat(parts)
    return np.concatenate(parts)


def n_bytes_of(table: Any) -> int:
    if sparse.issparse(table):
        return 12 * table.nnz
    return int(getattr(table, "nbytes", 8 * getattr(table, "size", 0)))


def sampling_stride(n_rows: int) -> int:
    """Return the step between evenly spaced rows that leaves at most about 20,000."""
    return max(1, n_rows // 10_000)
