"""Cut Dask collections, and the arguments that go with them, into matching partitions."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from preflearn._utils.arrays import offsets_of
from preflearn._utils.errors import InputError, NoPreferenceError
from preflearn._utils.private_api import take_rows
from preflearn._utils.sample import Sample, is_column
from preflearn._utils.types import Ints

Delayed = Any
ROW_NUMBERS = "row_numbers"
"""The option of a partition's `Sample` that says where its rows stood in X. By default they follow each other."""
_SAME_PARTITIONS = "Take all arguments from one Dask collection, or pass the others as NumPy arrays."


@dataclass(frozen=True)
class Partitions:
    """Delayed `Sample`s. `fit` takes these in place of X, and then reads y and its options from them."""

    samples: list[Delayed]
    options: Collection[str] = ()
    """The names of their options."""
    has_only_features: bool = False
    """Whether any column of ids has been taken out of X."""


def is_partitioned(X: Any) -> bool:
    return isinstance(X, Partitions) or hasattr(X, "__dask_graph__")


def later(function: Callable[..., Any], *fixed: Any) -> Callable[..., Delayed]:
    """Make a task of a function. Dask does not look into the `fixed` arguments, which come first."""
    import dask

    return dask.delayed(partial(function, *fixed), traverse=False)


def compute(tasks: list[Delayed]) -> list[Any]:
    import dask

    return list(dask.compute(*tasks))


def persist(tasks: list[Delayed]) -> list[Delayed]:
    import dask

    return list(dask.persist(*tasks))


def row_blocks(collection: Any) -> list[Delayed]:
    """Return a task for each partition, with all its columns."""
    if not hasattr(collection, "chunks"):
        # Optimising may merge the partitions of a narrow column, which then no longer match those of X.
        return collection.to_delayed(optimize_graph=False)
    whole_rows = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
    return whole_rows.to_delayed(optimize_graph=False).ravel().tolist()


def samples_of(X: Any, y: Any, options: dict[str, Any], X_name: str = "X") -> list[Delayed]:
    """Return a delayed `Sample` for each partition of X."""
    blocks = row_blocks(X)
    given = {"y": y} | {name: value for name, value in options.items() if value is not None}
    constants = {
        name: value
        for name, value in given.items()
        if name != "y" and not is_partitioned(value) and not is_column(value)
    }
    columns = {name: value for name, value in given.items() if name not in constants}
    needs_sizes = any(not is_partitioned(value) or _known_sizes(value) for value in columns.values())
    offsets = row_offsets(X) if needs_sizes else np.zeros(1, dtype=np.int64)
    cut = [_cut_like(value, name, X_name, offsets, len(blocks)) for name, value in columns.items()]
    return [
        later(_checked_sample, number, X_name, list(columns), constants)(*parts)
        for number, parts in enumerate(zip(blocks, *cut, strict=True))
    ]


def row_offsets(collection: Any) -> Ints:
    """Return where each partition starts, and where the last ends. For a data frame that takes a pass."""
    sizes = _known_sizes(collection) or compute([later(n_rows_of)(block) for block in row_blocks(collection)])
    return offsets_of(np.array(sizes))


def n_rows_of(table: Any) -> int:
    return table.shape[0] if hasattr(table, "shape") else len(table)


@contextmanager
def naming_partition(number: int) -> Iterator[None]:
    try:
        yield
    except NoPreferenceError:
        raise
    except ValueError as error:
        raise InputError(f"In partition {number}: {error}") from error


def _known_sizes(collection: Any) -> list[int]:
    sizes = getattr(collection, "chunks", [[np.nan]])[0]
    return [] if np.isnan(sizes).any() else list(sizes)


def _cut_like(column: Any, name: str, X_name: str, offsets: Ints, count: int) -> list[Any]:
    if is_partitioned(column) and not _known_sizes(column):
        blocks = row_blocks(column)
        if len(blocks) != count:
            raise InputError(f"{name} has {len(blocks)} partitions, but {X_name} has {count}. {_SAME_PARTITIONS}")
        return blocks
    if not hasattr(column, "shape") and not isinstance(column, list | tuple):
        raise TypeError(f"With Dask, {name} must have a value per row of {X_name}; got a {type(column).__name__}.")
    if n_rows_of(column) != offsets[-1]:
        raise InputError(
            f"{name} has {n_rows_of(column)} rows, but {X_name} has {offsets[-1]}. Pass one value per row."
        )
    if is_partitioned(column):
        return row_blocks(column.rechunk({0: tuple(np.diff(offsets).tolist())}))
    column = sparse.csr_array(column) if sparse.issparse(column) else column
    column = column if hasattr(column, "shape") else np.array(column, dtype=None if name == "y" else object)
    return [take_rows(column, np.arange(start, stop)) for start, stop in pairwise(offsets)]


def _checked_sample(
    number: int, X_name: str, names: list[str], constants: dict[str, Any], X: Any, *columns: Any
) -> Sample:
    for name, column in zip(names, columns, strict=True):
        if n_rows_of(column) != X.shape[0]:
            raise InputError(
                f"In partition {number}, {name} has {n_rows_of(column)} rows, but {X_name} has {X.shape[0]}. "
                + _SAME_PARTITIONS
            )
    options = dict(zip(names, columns, strict=True)) | constants
    return Sample(sparse.csr_array(X) if sparse.issparse(X) else X, options.pop("y"), options)
