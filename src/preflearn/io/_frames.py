"""Data frames, records and matrices from Python, as the tables that files give; and results as pandas frames."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl
from scipy import sparse

from preflearn._utils.errors import InputError
from preflearn._utils.types import Array
from preflearn.io._cells import nested_text
from preflearn.io._options import Reading
from preflearn.io._table import Table
from preflearn.targets import is_missing_value


def table_in_memory(data: Any, options: Reading) -> Table:
    frame = _as_polars(data)
    if frame is None:
        return _of_matrix(data, options)
    table = Table.of_frame(frame, options=options)
    return replace(table, origin="pandas") if nw.dependencies.is_pandas_dataframe(data) else table


def to_pandas(frame: pl.DataFrame, index: Any = None) -> Any:
    """Convert column by column, since Polars' own conversion needs PyArrow."""
    columns = {column.name: column.to_list() if column.dtype.is_nested() else column.to_numpy() for column in frame}
    return nw.dependencies.get_pandas().DataFrame(columns, index=index)


def _of_matrix(X: Any, options: Reading) -> Table:
    try:
        matrix = sparse.csr_array(X if sparse.issparse(X) else np.asarray(X, dtype=np.float64), dtype=np.float64)
    except (TypeError, ValueError):
        matrix = None
    if matrix is None or matrix.ndim != 2:
        raise InputError(f"This {type(X).__name__} is no table. Pass a data frame, a list of dicts, or paths.")
    rows = Table.of_frame(pl.DataFrame({"row": np.arange(matrix.shape[0])}), "the matrix", options)
    return replace(rows, matrix=matrix, index_base=options.index_base or 0)


def _as_polars(data: Any) -> pl.DataFrame | None:
    if isinstance(data, pl.DataFrame):
        return data
    if isinstance(data, pl.LazyFrame):
        return data.collect()
    if isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data):
        names = dict.fromkeys(chain.from_iterable(data))
        return pl.DataFrame([_of_cells(str(name), [row.get(name) for row in data]) for name in names])
    if nw.dependencies.is_pandas_dataframe(data):
        if not data.columns.is_unique:
            raise InputError(f"Two columns are named {data.columns[data.columns.duplicated()][0]!r}. Rename one.")
        return pl.DataFrame([_of_pandas(str(name), column) for name, column in data.items()])
    frame = nw.from_native(data, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return None
    return pl.DataFrame([_of_array(column.name, column.to_numpy()) for column in frame.iter_columns()])


def _of_pandas(name: str, column: Any) -> pl.Series:
    cells = _of_array(name, np.asarray(column.array))
    if not getattr(column.dtype, "ordered", False) or cells.dtype != pl.String:
        return cells
    return cells.cast(pl.Enum(list(map(str, column.dtype.categories))))


def _of_array(name: str, values: Array) -> pl.Series:
    if values.dtype.kind in "mM":  # Polars lacks pandas' unit of seconds.
        return pl.Series(name, values.astype(f"{values.dtype.kind}8[us]"))
    return _of_cells(name, values.tolist()) if values.dtype == object else pl.Series(name, values)


def _of_cells(name: str, values: list[Any]) -> pl.Series:
    types = set(map(type, values)) - {type(None)}
    if types <= {str}:
        return pl.Series(name, values, dtype=pl.String)
    if types in ({int}, {bool}, {float}):
        return pl.Series(name, values)
    if types <= {int, float}:
        return pl.Series(name, values, dtype=pl.Float64, strict=False)
    cells = [_as_cell(value) for value in values]
    if any(map(_is_vector, cells)) and all(_is_vector(cell) for cell in cells if cell):
        return pl.Series(name, [cell or None for cell in cells], dtype=pl.List(pl.Float64), strict=False)
    return pl.Series(name, [nested_text(cell) for cell in cells], dtype=pl.String)


def _as_cell(value: Any) -> Any:
    """Return a list, a mapping, text or None. Printing a long vector would round and shorten it."""
    if isinstance(value, np.ndarray | list | tuple):
        return value.tolist() if isinstance(value, np.ndarray) else list(value)
    if isinstance(value, dict):
        return value
    if is_missing_value(value):
        return None
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _is_vector(cell: Any) -> bool:
    return isinstance(cell, list) and bool(cell) and all(isinstance(item, int | float | None) for item in cell)
