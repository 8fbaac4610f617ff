"""JSON Lines and Excel workbooks, into columns of text."""

import json
from typing import Any

import numpy as np
import polars as pl

from preflearn._utils.types import Ints
from preflearn.io._delimited import find_header, name_columns
from preflearn.io._files import FileError, PathLike


def parse_json_lines(text: bytes, path: PathLike) -> tuple[pl.DataFrame, Ints]:
    """Read one object per line, or one array of objects. Numbers keep their spelling, as they may be ids."""
    is_array = text.lstrip().startswith(b"[")
    records = []
    lines: list[int] = []
    for number, line in enumerate([text] if is_array else text.split(b"\n"), 1):
        if not line.strip():
            continue
        try:
            value = json.loads(line, parse_float=str, parse_int=str, parse_constant=str)
            found = [
                {name: _as_cell(item) for name, item in record.items()} for record in (value if is_array else [value])
            ]
        except (ValueError, AttributeError, RecursionError) as error:
            where = number + getattr(error, "lineno", 1) - 1
            raise FileError(
                path, f"this is not a JSON object ({getattr(error, 'msg', 'wrong shape')}). Write one per line.", where
            ) from None
        records += found
        lines += range(1, len(found) + 1) if is_array else [number]
    names = list(dict.fromkeys(name for record in records for name in record))
    if not names:
        raise FileError(path, "there are no fields. Write one JSON object per line.")
    columns = {str(position): [record.get(name) for record in records] for position, name in enumerate(names)}
    cells = pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))
    return name_columns(cells, np.array(lines), [_without_surrogates(name) for name in names], path, 1)


def _as_cell(value: Any) -> str | None:
    if value is None or isinstance(value, bool):
        return None if value is None else str(value).lower()
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = "|".join(value)
    elif isinstance(value, list) and all(isinstance(item, dict) and "content" in item for item in value):
        value = "\n\n".join(str(item["content"]) for item in value)  # The messages of a conversation.
    return _without_surrogates(value if isinstance(value, str) else json.dumps(value))


def _without_surrogates(text: str) -> str:
    return text.encode(errors="replace").decode()


def parse_workbook(raw: bytes, path: PathLike, sheet: str | None) -> tuple[pl.DataFrame, Ints]:
    import fastexcel

    try:
        book = fastexcel.read_excel(raw)
        if sheet is not None and sheet not in book.sheet_names:
            raise FileError(path, f"there is no sheet {sheet!r}. Its sheets are {book.sheet_names}.")
        names = book.sheet_names if sheet is None else [sheet]
        sheets = {
            name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars() for name in names
        }
    except fastexcel.FastExcelError as error:
        raise FileError(
            path, f"this is not a readable workbook ({str(error)[:80]}). Save it again as .xlsx or CSV."
        ) from None
    tables = {name: cells for name, cells in sheets.items() if min(cells.shape) > 1} or sheets
    if len(tables) > 1:
        raise FileError(path, f"it has several sheets with tables, {list(tables)}. Choose one with --sheet.")
    (cells,) = tables.values()
    rows = cells.head(100).fill_null("").rows()
    header = find_header(rows, path)
    return name_columns(cells[header + 1 :], np.arange(header + 2, len(cells) + 1), rows[header], path, header + 1)
