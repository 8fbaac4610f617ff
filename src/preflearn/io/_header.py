"""Where a table's header is among its first rows, and which rows and columns hold data."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from preflearn._utils.types import Ints
from preflearn.io._cells import MISSING_WORDS
from preflearn.io._files import FileError, PathLike
from preflearn.io._options import Reading

SAMPLE_ROWS = 100
Rows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Header:
    names: list[str]
    n_rows: int
    """The rows above the data, titles included."""
    captions: dict[str, str]


def find_header(rows: Rows, path: PathLike, options: Reading) -> Header:
    n_rows = options.header_rows
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        raise FileError(path, "the file is empty. It needs a header row and at least one row of data.")
    index = _first_full_row(rows, filled)
    if n_rows is None and options.header_rows_ == 0 and not _is_plainly_header(rows[index], rows[index + 1 :]):
        n_rows = 0
    if n_rows == 0:
        values = {cell for row in rows[index:] for cell in row if cell}
        start = next(number for number, row in enumerate(rows) if values.intersection(row))
        return Header([f"column_{position + 1}" for position in range(max(map(len, rows)))], start, {})
    if n_rows is None:
        n_rows = index + 1
        if _looks_like_data(rows[index], rows[n_rows:]):
            raise FileError(path, "the header looks like a row of data. Pass `header_rows=0` if it is one, or else 1.")
    elif index >= n_rows:
        index = int(np.argmax(filled[:n_rows]))
    for number, row in enumerate(rows[n_rows : n_rows + 3], n_rows + 1):
        if any(cell.startswith('{"ImportId"') for cell in row):
            if options.header_rows is None and options.header_rows_ == number:
                n_rows = number
                break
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


def _is_plainly_header(names: Sequence[str], below: Rows) -> bool:
    """A word stands above numbers, or a column has the name that it would get in a file without a header."""
    for place, name in enumerate(names):
        cells = [row[place] for row in below if place < len(row) and row[place].strip()]
        is_word = any(map(str.isalpha, name)) and not _is_number(name) and name.strip().lower() not in MISSING_WORDS
        if name.startswith("column_") or (
            is_word and name not in cells and sum(map(_is_number, cells)) > len(cells) / 2
        ):
            return True
    return False


def _looks_like_data(names: Sequence[str], below: Rows) -> bool:
    """It holds numbers, unless they count the columns or the years; or else only values that come again."""
    if _is_plainly_header(names, below):
        return False
    numbers = [name.strip() for name in names if _is_number(name)]
    if not numbers:
        values = {cell for row in below for cell in row}
        return values.issuperset(filter(None, names))
    start = int(numbers[0]) if numbers[0].isdecimal() and len(numbers[0]) < 5 else -1
    counts_on = numbers == list(map(str, range(start, start + len(numbers))))
    return not (counts_on and (start == 0 or len(numbers) > 1) and (start in (0, 1) or start >= 1900))


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"\s*[-+]?\d*[.,]?\d+([eE][-+]?\d+)?\s*", cell))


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
