"""Knowing an item again: by the id in a column of X, or else by its features."""

from collections import Counter
from collections.abc import Iterable
from hashlib import blake2b
from itertools import pairwise
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from preflearn._utils.errors import InputError
from preflearn._utils.types import Array, Ints, Matrix, MatrixLike


def split_items(id_column: str | int | None, X: MatrixLike) -> tuple[MatrixLike, Array | None]:
    """Return the features, and the ids as text, which is empty for a missing one.

    The column is given by its name in a data frame, or by its position.
    """
    if id_column is None:
        return X, None
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        name = id_column if isinstance(id_column, str) else frame.columns[_position(id_column, frame.shape)]
        if name in frame.columns:
            return frame.drop(name).to_native(), _ids_or_empty(frame[name].to_list())
    if isinstance(id_column, str):
        raise InputError(
            f"id_column={id_column!r} needs a data frame with that column. Add it, with any new id for a new item. "
            "For an array, set id_column to the column's position."
        )
    matrix: Any = sparse.csr_array(X) if sparse.issparse(X) else np.asarray(X)
    position = _position(id_column, matrix.shape)
    ids = matrix[:, [position]].toarray() if sparse.issparse(matrix) else matrix[:, position]
    return matrix[:, np.delete(np.arange(matrix.shape[1]), position)], _ids_or_empty(ids.ravel().tolist())


def with_ids(X: Matrix, ids: Ints) -> Matrix:
    """Append a column, for `id_column=-1`."""
    return sparse.hstack([X, ids[:, None]], format="csr") if sparse.issparse(X) else np.column_stack([X, ids])


def check_distinct(ids: Array) -> None:
    """Refuse ids that cannot tell the rows of a fit apart."""
    if "" in ids:
        raise InputError("A row has no id in id_column. Give each item one.")
    name, count = Counter(ids.tolist()).most_common(1)[0]
    if count > 1:
        raise InputError(f"The id {name!r} occurs in {count} rows of id_column. Give each item one row.")


def item_numbers(known: Iterable[str], ids: Iterable[str | None]) -> Ints:
    """Return each id's place among the known ones, or −1."""
    place_of: dict[str | None, int] = {name: place for place, name in enumerate(known)}
    return np.array([place_of.get(name, -1) for name in ids], dtype=np.int64)


def row_digests(X: Matrix) -> list[str]:
    """Return a short text for each row, which is the same for equal rows."""
    rows = sparse.csr_array(X, dtype=np.float64, copy=True)
    rows.eliminate_zeros()
    rows.sort_indices()
    cells = np.column_stack([rows.indices, rows.data])
    return [blake2b(cells[start:stop].tobytes(), digest_size=8).hexdigest() for start, stop in pairwise(rows.indptr)]


def ids_from_digests(digests: Iterable[str]) -> Array:
    """Name rows that have no id. Equal rows are told apart by their order."""
    seen = Counter[str]()
    ids = []
    for digest in digests:
        seen[digest] += 1
        ids.append(f"{digest}-{seen[digest]}")
    return np.array(ids, dtype=object)


def _position(column: int, shape: tuple[int, ...]) -> int:
    if len(shape) != 2 or not -shape[1] <= column < shape[1]:
        raise InputError(f"X of shape {shape} has no column {column}. Set id_column to the position of the ids.")
    return column % shape[1]


def _ids_or_empty(ids: list[Any]) -> Array:
    from preflearn._utils.ids import canonical_ids  # It loads Polars, which a model without ids does not need.

    return canonical_ids(ids).fill_null("").to_numpy()
