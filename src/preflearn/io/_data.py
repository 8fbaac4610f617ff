"""Whatever a user calls data, as a `Table`."""

import glob
import os
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

from preflearn._utils.errors import InputError
from preflearn.io._frames import table_in_memory
from preflearn.io._options import Reading
from preflearn.io._reading import joined_table, read_table
from preflearn.io._table import Table

Data: TypeAlias = Any
"""A pandas or Polars frame, a list of dicts, or one or more paths: files, patterns, or folders of Parquet files."""

_OF_FILES = ("separator", "encoding", "sheet", "header_rows", "labels")


def as_table(data: Data, options: Reading, *, multilabel: bool = False) -> Table:
    if isinstance(data, Table):
        return data
    if paths := paths_of(data):
        return read_table(paths, options, multilabel=multilabel)
    if given := options.given(*_OF_FILES):
        raise InputError(f"`{min(given)}` is for reading files, and this table is in memory. Leave it out.")
    table = table_in_memory(data, options)
    if not len(table):
        raise InputError("The table has no rows. Pass at least one.")
    return table


def stacked_tables(first: Data, second: Data, options: Reading, *, multilabel: bool = False) -> Table:
    """Read two sets of rows as one table, whose last source is the second."""
    if len(paths_of(second)) > 1:
        raise InputError("`valid` takes one file. Join them, or name one.")
    if paths_of(first) and paths_of(second):
        return read_table([*paths_of(first), *paths_of(second)], options, multilabel=multilabel)
    tables = [as_table(data, options) for data in (first, second)]
    if any(table.matrix is not None for table in tables):
        raise InputError("SVMlight data goes only with other SVMlight files. Pass both as paths.")
    return replace(joined_table(tables[0].sources + tables[1].sources), origin=tables[0].origin)


def paths_of(data: Data) -> list[Path]:
    """Return the files that the data names, which are none if it is in memory."""
    names = data if isinstance(data, list | tuple) else [data]
    if not all(isinstance(name, str | os.PathLike) for name in names):
        return []
    return [file for name in names for match in _matches(Path(name)) for file in _parquet_files(match) or [match]]


def _matches(path: Path) -> list[Path]:
    is_pattern = any(mark in str(path) for mark in "*?[") and not path.exists()
    matches = sorted(map(Path, glob.glob(str(path), recursive=True))) if is_pattern else []  # noqa: PTH207
    return matches or [path]


def _parquet_files(folder: Path) -> list[Path]:
    """Spark and Hive begin the names of their notes and drafts with _ or a dot."""
    files = sorted(folder.rglob("*.parquet")) if folder.is_dir() else []
    return [file for file in files if not any(part[0] in "_." for part in file.relative_to(folder).parts)]
