"""Where a table's header is among its first rows, and which rows and columns hold data."""

import re
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from preflearn._utils.types import Ints
from preflearn.io._files import FileError, PathLike

SAMPLE_ROWS = 100
Rows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Header:
    names: list[str]
    n_rows: int
    """The rows above the data, titles included."""
    captions: dict[str, str]


def find_header(rows: Rows, path: PathLike, n_rows: int | None) -> Header:
    """`n_rows` is the user's word on how many rows stand above the data."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        raise FileError(path, "the file is empty. It needs a header row and at least one row of data.")
    index = _first_full_row(rows, filled)
    if n_rows == 0:
        values = {cell for row in rows[index:] for cell in row if cell}
        start = next(number for number, row in enumerate(rows) if values.intersection(row))
        return Header([f"column_{position + 1}" for position in range(max(map(len, rows)))], start, {})
    if n_rows is None:
        n_rows = index + 1
        _warn_if_data(rows[index], rows[n_rows:], path)
    elif index >= n_rows:
        index = int(np.argmax(filled[:n_rows]))
    for number, row in enumerate(rows[n_rows : n_rows + 3], n_rows + 1):
        if any(cell.startswith('{"ImportId"') for cell in row):
            raise FileError(path, f"its header has several rows, as Qualtrics writes it. Pass `header_rows={number}`.")
    names = [" ".join(name.split()) for name in rows[index]]
    below = rows[index + 1] if index + 1 < min(n_rows, len(rows)) else []
    return Header(names, n_rows, dict(zip(names, below, strict=False)))


def _first_full_row(rows: Rows, filled: list[int]) -> int:
    """Return the first row that is about as full as the data: titles and notes above it are not."""
    usual = Counter(count for count in reversed(filled) if count).most_common(1)[0][0]
    for index, (row, count) in enumerate(zip(rows, filled, strict=True)):
        is_note = bool(row) and re.match(r"#\s*\w", row[0]) is not None and count < usual
        if count >= min(usual, max(2, 0.75 * (usual - 1))) and len(row) >= usual - 1 and not is_note:
            return index
    raise AssertionError("A row of the usual fullness passes the test.")


def _warn_if_data(names: Sequence[str], below: Rows, path: PathLike) -> None:
    values = {cell for row in below for cell in row}
    words = [name for name in names if name and not name.isdigit()]
    if words and all(word in values or re.fullmatch(r"-?\d*[.,]?\d+", word) for word in words):
        warnings.warn(f"{path}: the header looks like a row of data. If it is one, pass `header_rows=0`.", stacklevel=2)


def without_empty_rows(cells: pl.DataFrame, lines: Ints) -> tuple[pl.DataFrame, Ints]:
    is_blank = pl.all().fill_null("").str.strip_chars() == ""
    if not cells[:, :1].select(is_blank).to_series().any():
        return cells, lines
    is_filled = ~cells.select(pl.all_horizontal(is_blank)).to_series()
    return cells.filter(is_filled), lines[is_filled.to_numpy()]


def check_last_row(cells: pl.DataFrame, lines: Ints, path: PathLike) -> None:
    if not len(lines):
        raise FileError(path, "there is a header but no data under it. Add at least one row.")
    opening = next(cell for cell in cells.row(-1) if cell and cell.strip()).strip()
    if re.fullmatch(r"(?i)(grand )?(totals?|sum|average)\s*:?", opening) and not (cells[:-1, 0] == opening).any():
        raise FileError(
            path, f"the last row, {opening!r}, looks like a summary. Remove it, or if it is data move it up.", lines[-1]
        )


def named_columns(cells: pl.DataFrame, names: Sequence[str], path: PathLike) -> dict[str, int]:
    """Return each name's position, leaving out the unnamed columns that hold nothing or number the rows."""
    positions: dict[str, int] = {}
    for position, name in enumerate(names):
        if name in ("", "Unnamed: 0"):
            column = cells.to_series(position).str.strip_chars().replace("", None)
            if column.is_null().all() or (position == 0 and _is_row_index(column)):
                continue
        name = name or f"column_{position + 1}"
        if name in positions:
            raise FileError(path, f"two columns are named {name!r}. Rename one, or for no header pass `header_rows=0`.")
        positions[name] = position
    return positions


def _is_row_index(column: pl.Series) -> bool:
    return column.cast(pl.UInt64, strict=False).null_count() == 0 and column.n_unique() == len(column)
