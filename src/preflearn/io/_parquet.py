"""Parquet files, whole or in pieces that a worker can read by itself."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import polars as pl

from preflearn._utils.arrays import even_slices
from preflearn.io._files import FileError, PathLike, refuse_url
from preflearn.io._nested import with_nested_fields
from preflearn.io._options import Reading
from preflearn.io._source import Source
from preflearn.io._table import Table

MARK = b"PAR1"
_PIECE_VALUES = 1 << 22
_WITHOUT_PANDAS_INDEX = pl.exclude(r"^__index_level_\d+__$")


def parse_parquet(raw: bytes, path: PathLike, options: Reading) -> Source:
    with _explaining_damage(path):
        frame = pl.read_parquet(io.BytesIO(raw))
    if frame.is_empty():
        raise FileError(path, "the table has no rows. Add at least one.")
    return _source(frame.select(_WITHOUT_PANDAS_INDEX), path, 0, options)


def _source(frame: pl.DataFrame, path: PathLike, first_row: int, options: Reading) -> Source:
    """Hive keeps a column in the names of folders, such as query=1/."""
    matches = (re.fullmatch(r"([^=]+)=(.*)", folder) for folder in Path(path).parent.parts)
    folders = {unquote(found[1]): unquote(found[2]) for found in matches if found and found[1] not in frame.columns}
    frame = frame.with_columns(
        pl.lit(None if value == "__HIVE_DEFAULT_PARTITION__" else value, pl.String).alias(name)
        for name, value in folders.items()
    )
    return Source(str(path), frame, first_row + 1 + np.arange(len(frame)), options, "row", {"folders": folders})


@dataclass(frozen=True)
class Piece:
    path: str
    location: Path
    """The path in full, since a worker has its own working folder."""
    rows: range
    n_columns: int

    def read(self, options: Reading) -> Table:
        if not self.location.exists():
            raise FileError(self.path, f"a worker does not find {self.location}. Use a folder that all workers share.")
        with _explaining_damage(self.path):
            frame = _scan(self.location).slice(self.rows.start, len(self.rows)).collect()
        source = with_nested_fields(_source(frame, self.path, self.rows.start, options))
        return Table((source,), roles=source.roles)


def pieces_of(paths: Sequence[PathLike]) -> list[Piece]:
    """Cut files into pieces of a few million values, from their footers alone. Empty files give none."""
    pieces = []
    for path in paths:
        refuse_url(path)
        location = Path(path).resolve()
        if str(path) == "-" or not is_plain_parquet(location):
            raise FileError(path, "a cluster reads only plain Parquet files. Convert it, or train on one machine.")
        with _explaining_damage(path):
            n_rows, n_columns = _scan(location).select(pl.len()).collect().item(), len(_scan(location).collect_schema())
        count = min(n_rows, -(-n_rows * n_columns // _PIECE_VALUES))
        pieces += [Piece(str(path), location, range(n_rows)[rows], n_columns) for rows in even_slices(n_rows, count)]
    if not pieces:
        raise FileError(paths[0], "the table has no rows. Add at least one.")
    return pieces


def is_plain_parquet(path: PathLike) -> bool:
    with Path(path).open("rb") as file:
        return file.read(len(MARK)) == MARK


def _scan(location: Path) -> pl.LazyFrame:
    return pl.scan_parquet(location, glob=False, hive_partitioning=False).select(_WITHOUT_PANDAS_INDEX)


@contextmanager
def _explaining_damage(path: PathLike) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise FileError(path, f"the Parquet data is damaged or cut short ({error}). Copy the file again.") from None
