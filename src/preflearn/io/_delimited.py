"""CSV and its kin, as people and spreadsheets write them, into columns of text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from preflearn._utils.types import Ints
from preflearn.io._files import MAX_LINE_BYTES, FileError, PathLike

_SEPARATORS = ("\t", ";", ",", "|")
_SAMPLE_BYTES, _SAMPLE_ROWS = 1 << 20, 100

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))


def parse_delimited(text: bytes, path: PathLike, separator: str | None) -> tuple[pl.DataFrame, Ints, str]:
    """Return the cells under their header, each row's line number, and the separator."""
    if hint := re.match(rb'"?sep=([^\n"])"?[,;\t]*\n', text):  # Excel's own way to name the separator.
        separator, text = separator or hint[1].decode(errors="replace"), text[hint.end() - 1 :]
    sample = text[: text.find(b"\n", _SAMPLE_BYTES) + 1 or None].decode()
    separator = separator or _guess_separator(sample)
    records = _sample_records(sample, separator)
    header = find_header([cells for cells, _ in records], path)
    names, header_line = records[header]
    start = 0
    for _ in range(header_line):
        start = text.find(b"\n", start) + 1 or len(text)
    body = text[start:]
    parse = _parse_plain if b'"' not in body and separator.isascii() and separator != " " else _parse_quoted
    cells, lines = parse(body, path, separator, names, header_line)
    return *name_columns(cells, lines, names, path, header_line), separator


def find_header(rows: Sequence[Sequence[str]], path: PathLike) -> int:
    """Return the first row that is about as full as the data: titles and notes above it are not."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        raise FileError(path, "the file is empty. It needs a header row and at least one row of data.")
    usual = Counter(count for count in reversed(filled) if count).most_common(1)[0][0]
    for index, (row, count) in enumerate(zip(rows, filled, strict=True)):
        is_note = bool(row) and re.match(r"#\s*\w", row[0]) is not None and count < usual
        if count >= min(usual, max(2, 0.75 * (usual - 1))) and len(row) >= usual - 1 and not is_note:
            return index
    raise AssertionError("A row of the usual fullness passes the test.")


def name_columns(
    cells: pl.DataFrame, lines: Ints, names: Sequence[str], path: PathLike, header_line: int
) -> tuple[pl.DataFrame, Ints]:
    """Trim the cells and name the columns, leaving out empty rows and the unnamed columns that hold nothing."""
    cells = cells.select(pl.all().str.strip_chars().replace("", None))
    is_filled = cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    cells, lines = cells.filter(is_filled), lines[is_filled.to_numpy()]
    if not len(lines):
        raise FileError(path, "there is a header but no data under it. Add at least one row.", header_line)
    opening = next(filter(None, cells.row(-1)))
    if re.fullmatch(r"(?i)(grand )?(totals?|sum|average)\s*:?", opening) and not (cells[:-1, 0] == opening).any():
        raise FileError(
            path, f"the last row, {opening!r}, looks like a summary. Remove it, or if it is data move it up.", lines[-1]
        )
    columns: dict[str, pl.Series] = {}
    for position, (written, column) in enumerate(zip(names, cells.iter_columns(), strict=True)):
        name = " ".join(written.split())
        if name in ("", "Unnamed: 0") and (column.is_null().all() or (position == 0 and _is_row_index(column))):
            continue
        name = name or f"column_{position + 1}"
        if name in columns:
            raise FileError(path, f"two columns are named {name!r}. Rename one, or add a header row.", header_line)
        columns[name] = column
    return pl.DataFrame(columns), lines


def _is_row_index(column: pl.Series) -> bool:
    return column.cast(pl.UInt64, strict=False).null_count() == 0 and column.n_unique() == len(column)


def _reader(text: str, separator: str, *, strict: bool) -> "csv._reader":  # type: ignore[name-defined]
    return csv.reader(io.StringIO(text, newline="\n"), delimiter=separator, skipinitialspace=True, strict=strict)


def _sample_records(sample: str, separator: str) -> list[tuple[list[str], int]]:
    reader = _reader(sample, separator, strict=False)
    return [(cells, reader.line_num) for _, cells in zip(range(_SAMPLE_ROWS), reader, strict=False)]


def _guess_separator(sample: str) -> str:
    """Prefer the separator that cuts the most rows into the same number of cells."""

    def evenness(separator: str) -> tuple[int, int]:
        widths = Counter(len(cells) for cells, _ in _sample_records(sample, separator) if len(cells) > 1)
        width, count = widths.most_common(1)[0] if widths else (0, 0)
        return count, width if separator != "," else width - 1

    best = max(_SEPARATORS, key=evenness)
    n_rows = sum(bool(cells) for cells, _ in _sample_records(sample, best))
    return best if evenness(best)[0] > n_rows / 3 else ","


def _ragged(path: PathLike, line: int, found: int, expected: int, separator: str) -> FileError:
    return FileError(
        path,
        f"this row has {found} cells, but the header has {expected}. Put quotes around cells that "
        f"contain {separator!r}, remove notes, or name the separator with --separator.",
        line,
    )


def _parse_quoted(
    body: bytes, path: PathLike, separator: str, names: list[str], header_line: int
) -> tuple[pl.DataFrame, Ints]:
    reader, width = _reader(body.decode(), separator, strict=True), len(names)
    needed = max(position + 1 for position, name in enumerate(names) if name.strip())
    rows, lines, line = [], [], header_line + 1
    try:
        for cells in reader:
            if "".join(cells if len(cells) < needed else cells[width:]).strip():
                raise _ragged(path, line, len(cells), width, separator)
            rows.append(cells if len(cells) == width else (cells + [""] * width)[:width])
            lines.append(line)
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        raise FileError(
            path, f'a quoted cell is not closed properly ({error}). Write a quote inside one as "".', line
        ) from None
    columns = {str(position): [row[position] for row in rows] for position in range(width)}
    return pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String)), np.array(lines, dtype=np.int64)


def _parse_plain(
    body: bytes, path: PathLike, separator: str, names: list[str], header_line: int
) -> tuple[pl.DataFrame, Ints]:
    """Without quotes a line is a row, and once all are seen to be whole Polars can read them."""
    mark = separator.encode()
    counts = np.array([line.count(mark) for line in io.BytesIO(body)], dtype=np.int64)
    if len(names) == 1 or not len(counts) or (counts != len(names) - 1).any():
        return _parse_quoted(body, path, separator, names, header_line)
    schema = {str(position): pl.String for position in range(len(names))}
    # A made-up first line keeps Polars from taking the first bytes for a compression or order mark.
    header = mark.join(name.encode() for name in schema) + b"\n"
    cells = pl.read_csv(header + body, separator=separator, quote_char=None, schema=schema)
    return cells, header_line + 1 + np.arange(len(counts))
