"""Data frames and matrices from Python, as the tables that files give."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl
from scipy import sparse

from preflearn._utils.errors import InputError, counted
from preflearn._utils.types import Array, Ints
from preflearn.io import ReadOptions, Table, nested_text
from preflearn.targets import is_missing_value


def as_table(X: Any, index_base: int = 0, indices: Ints | None = None, na: Sequence[str] = ()) -> Table:
    """`indices` are the numbers of the features that are wanted, if the model was trained on SVMlight."""
    if isinstance(X, Table):
        return X
    frame = _as_polars(X)
    if frame is None:
        return _of_matrix(X, index_base)
    table = Table((replace(Table.of_frame(frame).sources[0], options=ReadOptions(na=na)),))
    return table if indices is None else _of_matrix(_numbered_columns(table, index_base, indices), index_base)


def _of_matrix(X: Any, index_base: int) -> Table:
    matrix = sparse.csr_array(X, dtype=np.float64)
    rows = Table.of_frame(pl.DataFrame({"row": np.arange(matrix.shape[0])}), "the matrix")
    return Table(rows.sources, matrix, index_base)


def _numbered_columns(table: Table, index_base: int, indices: Ints) -> Any:
    """Take the columns that are named by the features' numbers, or else all of them in order."""
    names, places = [str(index) for index in indices], indices - index_base
    width = int(places.max()) + 1
    counts_from_zero = index_base == 1 and "0" in table.columns  # As pandas names the columns of an array.
    if counts_from_zero or not set(names) <= set(table.columns):
        if len(table.columns) != width or _is_misnumbered(table.columns):
            raise InputError(
                f"The model was trained on the SVMlight features {index_base} to {indices.max()}, and the data frame "
                f"has {counted(len(table.columns), 'columns')}. "
                f"Name them by those numbers, or give just these {width}, in order."
            )
        names = [table.columns[place] for place in places]
    values = sparse.csr_array(np.column_stack([table.numbers(name, allow_gaps=True) for name in names]))
    return sparse.csr_array((values.data, places[values.indices], values.indptr), shape=(len(table), width))


def _is_misnumbered(columns: list[str]) -> bool:
    """Numbers that are not simply the columns' places were meant as names, and so one is lacking."""
    return any(map(str.isdecimal, columns)) and columns != [str(place) for place in range(len(columns))]


def _as_polars(X: Any) -> pl.DataFrame | None:
    if isinstance(X, pl.DataFrame | pl.LazyFrame):
        return X.lazy().collect()
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return None
    # Column by column, since converting a whole pandas frame needs PyArrow.
    return pl.DataFrame({str(column.name): _as_series(column.to_numpy()) for column in frame.iter_columns()})


def _as_series(values: Array) -> pl.Series:
    if values.dtype.kind in "mM":  # Polars lacks pandas' unit of seconds.
        return pl.Series(values.astype(f"{values.dtype.kind}8[us]"))
    if values.dtype != object:
        return pl.Series(values)
    cells = [_as_cell(value) for value in values]
    if any(map(_is_vector, cells)) and all(_is_vector(cell) for cell in cells if cell):
        return pl.Series([cell or None for cell in cells], dtype=pl.List(pl.Float64), strict=False)
    return pl.Series([nested_text(cell) for cell in cells], dtype=pl.String)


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
