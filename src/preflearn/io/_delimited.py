"""CSV and its kin, as people and spreadsheets write them, into columns of text."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from preflearn._utils.errors import counted
from preflearn._utils.types import Ints
from preflearn.io._files import MAX_LINE_BYTES, FileError, PathLike, UnsettledError, count_lines
from preflearn.io._header import SAMPLE_ROWS, check_last_row, find_header, named_columns, without_empty_rows
from preflearn.io._options import USUAL_SEPARATORS, Reading
from preflearn.io._source import Source

_STAND_IN = "\x1f"  # For a separator of several characters, which no CSV parser takes.
_SAMPLE_BYTES = 1 << 20


def parse_delimited(blocks: Iterator[bytes], path: PathLike, options: Reading) -> Iterator[Source]:
    """Yield the rows of each block of lines. The first block holds the header."""
    text, separator = next(blocks), options.separator
    hint = re.match(rb'"?sep=([^\n"])"?[,;\t]*\n', text)  # Excel's own way to name the separator.
    if hint:
        separator, text = separator or hint[1].decode(errors="replace"), text[hint.end() :]
    sample = text[: text.find(b"\n", _SAMPLE_BYTES) + 1 or None].decode()
    written = separator or _guess_separator(sample, options.separator_)
    separator = written if len(written) == 1 else _STAND_IN
    if len(written) > 1:
        sample = sample.replace(written, separator)
        text = text.replace(written.encode(), separator.encode())
        blocks = (block.replace(written.encode(), _STAND_IN.encode()) for block in blocks)
    records = _records(sample, path, separator, limit=SAMPLE_ROWS)
    header = find_header([cells for cells, _ in records], path, options)
    n_lines = max((end for _, end in records[: header.n_rows]), default=0)
    body = b"".join(text.split(b"\n", n_lines)[n_lines:])
    options = replace(options, separator=written, header_rows=options.header_rows if header.n_rows else 0)
    line = n_lines + 1 + bool(hint)
    cells, lines = pl.DataFrame(), np.zeros(0, dtype=np.int64)
    for block in _whole_records(itertools.chain([body], blocks)):
        found = _parse_regular(block, separator, len(header.names))
        found = found or _parse_irregular(block, path, options, separator, header.names, line)
        found = without_empty_rows(found[0], line + found[1])
        line += count_lines(block)
        if len(found[1]):
            cells, lines = found
            columns = {name: cells.to_series(at) for name, at in named_columns(cells, header.names, path).items()}
            is_fixed = all(header.names)
            yield Source(
                str(path), pl.DataFrame(columns), lines, options, captions=header.captions, has_fixed_columns=is_fixed
            )
    check_last_row(cells, lines, path)


def _whole_records(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Join blocks that part inside a quoted cell."""
    pending, n_quotes = [], 0
    for block in blocks:
        pending.append(block)
        n_quotes += block.count(b'"') if b'"' in block else 0
        if n_quotes % 2 == 0:
            yield b"".join(pending)
            pending = []
    if pending:
        yield b"".join(pending)


def _parse_regular(body: bytes, separator: str, width: int) -> tuple[pl.DataFrame, Ints] | None:
    """Return the cells and each row's line from 0, if all rows are whole and quoted as RFC 4180 says."""
    if not separator.isascii() or separator == " ":
        return None
    mark, schema = separator.encode(), {str(position): pl.String for position in range(width)}
    # A made-up first line keeps Polars from taking the first bytes for a compression or order mark.
    text = b"".join([mark.join([b"cell"] * width), b"\n", body.rstrip(b"\n"), b"\n"])
    has_quotes, code = b'"' in body, f"\\x{mark.hex()}"
    well_quoted = rf'\A(?:(?:"(?:[^"]|"")*"|[^"\n{code}]*)[\n{code}])*\z'
    if has_quotes and not pl.Series([text.decode()]).str.contains(well_quoted).item():
        return None
    try:
        cells = pl.read_csv(text, separator=separator, has_header=False, skip_lines=1, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    lines, n_marks = np.arange(len(cells)), int(np.count_nonzero(np.frombuffer(text, np.uint8) == mark[0]))
    if has_quotes:
        marks, breaks = (
            cells.select(pl.sum_horizontal(pl.all().str.count_matches(sign, literal=True))).to_numpy().ravel()
            for sign in (separator, "\n")
        )
        lines, n_marks = lines + breaks.cumsum(dtype=np.int64) - breaks, n_marks - int(marks.sum())
    # Polars refuses a long row, but pads a short one.
    return (cells, lines) if n_marks == (len(cells) + 1) * (width - 1) else None


def _parse_irregular(
    body: bytes, path: PathLike, options: Reading, separator: str, names: list[str], first_line: int
) -> tuple[pl.DataFrame, Ints]:
    """Allow for empty lines, spare separators, spaces before quotes and stray quotes, and name any other fault."""
    width = len(names)
    needed = 0 if options.header_rows == 0 else max((at + 1 for at, name in enumerate(names) if name), default=0)
    records = _records(body.decode(), path, separator, first_line=first_line)
    lines = np.array([0, *(end for _, end in records)])[:-1]
    for (cells, _), line in zip(records, lines, strict=True):
        if "".join(cells if len(cells) < needed else cells[width:]).strip():
            raise FileError(
                path,
                f"this row has {counted(len(cells), 'cells')}, but the header has {width}. "
                f"Put quotes around cells that contain {options.separator!r}, remove notes, "
                "or name the separator with `separator`.",
                first_line + line,
            )
    columns = {str(at): [(row[at] or None) if at < len(row) else None for row, _ in records] for at in range(width)}
    return pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String)), lines


def _records(
    text: str, path: PathLike, separator: str, *, limit: int | None = None, first_line: int = 1
) -> list[tuple[list[str], int]]:
    """Return each record with the number of lines read up to its end. A sample, with `limit`, may be cut short."""
    stream = io.StringIO(text, newline="\n")
    reader = csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=limit is None)
    records: list[tuple[list[str], int]] = []
    usual_limit = csv.field_size_limit(max(len(text), MAX_LINE_BYTES))
    try:
        for cells in itertools.islice(reader, limit):
            records.append((cells, reader.line_num))
    except csv.Error as error:
        message = f'a quoted cell is not closed properly ({error}). Write a quote inside one as "".'
        raise UnsettledError(path, message, first_line + (records[-1][1] if records else 0)) from None
    finally:
        csv.field_size_limit(usual_limit)
    return records


def _guess_separator(sample: str, remembered: str | None) -> str:
    """Prefer the separator that cuts the most rows into the same number of cells."""
    lines = list(filter(str.strip, sample.split("\n", SAMPLE_ROWS)[:SAMPLE_ROWS]))
    for mark in (remembered, "::"):  # These stand in text too, so they must cut every line alike.
        if mark and len({line.count(mark) for line in lines}) == 1 and mark in lines[0]:
            return mark
    rows = {mark: [cells for cells, _ in _records(sample, "", mark, limit=SAMPLE_ROWS)] for mark in USUAL_SEPARATORS}

    def evenness(separator: str) -> tuple[int, int]:
        widths = Counter(len(cells) for cells in rows[separator] if len(cells) > 1)
        width, count = widths.most_common(1)[0] if widths else (0, 0)
        return count, width - 1 if separator == "," else width  # Commas also stand in numbers and text.

    best = max(USUAL_SEPARATORS, key=evenness)
    return best if evenness(best)[0] > sum(map(bool, rows[best])) / 3 else ","
