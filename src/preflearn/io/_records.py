"""JSON Lines and Excel workbooks, whose cells declare whether they are numbers."""

import json
import re
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from preflearn.io._cells import encodable, finite_or_null, nested_text
from preflearn.io._files import FileError, PathLike
from preflearn.io._header import SAMPLE_ROWS, check_last_row, find_header, named_columns, without_empty_rows
from preflearn.io._options import Reading
from preflearn.io._source import Source, mixed_column


class _Number(str):
    """A JSON number keeps its spelling, as it may be an id."""


def looks_like_json(text: bytes) -> bool:
    return bool(re.match(rb'(?:\s*+(?://|#|/\*).*+)*+\s*+(?:\[\s*+)?\{\s*+"', text))


def parse_json_lines(text: bytes, path: PathLike, options: Reading, first_line: int = 1) -> Source:
    """Read one object per line, or one array of objects."""
    is_array = first_line == 1 and text.lstrip().startswith(b"[")
    records: list[dict[str, Any]] = []
    lines: list[int] = []
    decoder = json.JSONDecoder(parse_float=_Number, parse_int=_Number, parse_constant=str)
    for number, line in enumerate([text.decode()] if is_array else text.decode().split("\n"), first_line):
        if not line.strip():
            continue
        try:
            value = decoder.decode(line)
            found = [dict(record.items()) for record in (value if is_array else [value])]
        except (ValueError, AttributeError, RecursionError) as error:
            cause = getattr(error, "msg", "wrong shape")
            if line[getattr(error, "pos", 0) :].startswith(("/", "#")):
                cause = "JSON allows no comments"
            where = number + getattr(error, "lineno", 1) - 1
            raise FileError(path, f"this is not a JSON object ({cause}). Write just one per line.", where) from None
        records += found
        lines += range(1, len(found) + 1) if is_array else [number]
    keys = dict.fromkeys(key for record in records for key in record)
    columns = {" ".join(encodable(key).split()): _json_column([row.get(key) for row in records]) for key in keys}
    if not 0 < len(columns) == len(keys):
        raise FileError(path, "there are no fields, or two with one name. Write one JSON object per line.")
    frame = pl.DataFrame(columns)
    is_filled = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    if not is_filled.any():
        raise FileError(path, "every field is empty. Add at least one row of data.")
    options = replace(options, decimal=options.decimal or ".")
    kept = np.array(lines)[is_filled.to_numpy()]
    return Source(
        str(path), frame.filter(is_filled), kept, options, "row" if is_array else "line", has_fixed_columns=False
    )


def _json_column(values: list[Any]) -> pl.Series:
    given = [value for value in values if value is not None]
    if any(given) and all(isinstance(row, list) and all(type(item) is _Number for item in row) for row in given):
        return pl.Series([row and [float(item) for item in row] for row in values], dtype=pl.List(pl.Float64))
    written = pl.Series([encodable(nested_text(value) or "") or None for value in values], dtype=pl.String)
    numbers = pl.Series([float(value) if type(value) is _Number else None for value in values], dtype=pl.Float64)
    return mixed_column(written, finite_or_null(numbers))


def parse_workbook(raw: bytes, path: PathLike, options: Reading) -> Source:
    import fastexcel

    def load(name: str, dtype: Any) -> pl.DataFrame:
        return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype).to_polars()

    try:
        book = fastexcel.read_excel(raw)
        if options.sheet is not None and options.sheet not in book.sheet_names:
            raise FileError(path, f"there is no sheet {options.sheet!r}. Its sheets are {book.sheet_names}.")
        wanted = options.sheet or options.sheet_
        sheets = {name: load(name, "string") for name in ([wanted] if wanted in book.sheet_names else book.sheet_names)}
        tables = {name: cells for name, cells in sheets.items() if min(cells.shape) > 1} or sheets
        if len(tables) > 1:
            raise FileError(path, f"it has several sheets with tables, {list(tables)}. Choose one with `sheet`.")
        ((sheet, cells),) = tables.items()
        floats, truths = load(sheet, "float"), load(sheet, "boolean")
    except fastexcel.FastExcelError as error:
        raise FileError(
            path, f"this is not a readable workbook ({str(error)[:80]}). Unpack it, or save it again as .xlsx or CSV."
        ) from None
    header = find_header(cells.head(SAMPLE_ROWS).fill_null("").rows(), path, options)
    cells, rows = without_empty_rows(cells[header.n_rows :], np.arange(header.n_rows, len(cells)))
    check_last_row(cells, rows + 1, path)
    columns = {}
    for name, position in named_columns(cells, header.names, path).items():
        # fastexcel makes floats of text too, but truth values only of real numbers. Its text has just nine decimals.
        written, is_text = cells.to_series(position), truths.to_series(position)[rows].is_null()
        numbers = floats.to_series(position)[rows].set(is_text, None)
        is_rounded = (written.cast(pl.Float64, strict=False) - numbers).abs() > 1e-6 * numbers.abs()
        columns[name] = mixed_column(numbers.cast(pl.String).zip_with(is_rounded.fill_null(False), written), numbers)
    return Source(str(path), pl.DataFrame(columns), rows + 1, options, "row", captions=header.captions)
