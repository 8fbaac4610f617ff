"""The fields of nested records, as columns such as data.answer1."""

import json
from dataclasses import replace
from typing import Any

import polars as pl

from preflearn.io._cells import encodable, is_conversation, nested_text
from preflearn.io._source import Source

_MOST_RECORDS = 10  # In one cell. A longer list is a table of its own.


def with_nested_fields(source: Source) -> Source:
    """Add a column for each field. The whole record can still be named, but is no longer listed."""
    fields: dict[str, list[Any]] = {}
    wholes = []
    for name, dtype in source.frame.schema.items():
        if (dtype == pl.String or dtype.is_nested()) and (found := _fields(name, _records(source, name))):
            fields |= found
            wholes.append(name)
    if not fields or fields.keys() & set(source.frame.columns):
        return source
    columns = (
        pl.Series(encodable(name), [encodable(nested_text(value) or "") or None for value in values], pl.String)
        for name, values in fields.items()
    )
    return replace(source, frame=source.frame.with_columns(columns), wholes=wholes, has_fixed_columns=False)


def _records(source: Source, name: str) -> list[Any]:
    """Return a column's values if they are JSON objects or lists of such, and otherwise nothing."""
    column = source.frame.get_column(name)
    if column.dtype != pl.String:
        inner = getattr(column.dtype, "inner", column.dtype)
        return column.to_list() if isinstance(inner, pl.Struct) and not source.is_mixed(name) else []
    first = column[0] or column.drop_nulls().first() if len(column) else None
    if not str(first).startswith(('{"', '[{"')):
        return []
    try:
        return [json.loads(cell) if cell else None for cell in column]
    except (ValueError, RecursionError):
        return []


def _fields(name: str, values: list[Any]) -> dict[str, list[Any]]:
    """A list's first record has the list's own name, so that a field is called the same in a file of any length."""
    rows = [value if isinstance(value, list) else [] if value is None else [value] for value in values]
    records = [record for row in rows for record in row]
    are_records = all(isinstance(record, dict) for record in records) and not is_conversation(records)
    if not are_records or max(map(len, rows), default=0) > _MOST_RECORDS:
        return {}
    fields: dict[str, list[Any]] = {}
    for place in range(max(map(len, rows), default=0)):
        own: list[Any] = [row[place] if place < len(row) else {} for row in rows]
        for key in dict.fromkeys(key for record in own for key in record):
            path = f"{name}[{place}].{key}" if place else f"{name}.{key}"
            cells = [record.get(key) for record in own]
            fields |= _fields(path, cells) or {path: cells}
    return fields
