"""Read data files of any format into one `Table`. The content says which format it is."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from preflearn.io._arff import looks_like_arff, parse_arff
from preflearn.io._delimited import parse_delimited
from preflearn.io._files import FileError, PathLike, read_bytes, to_utf8
from preflearn.io._parquet import MARK as PARQUET_MARK, parse_parquet
from preflearn.io._records import parse_json_lines, parse_workbook
from preflearn.io._svmlight import Parsed, join_svmlight, looks_like_svmlight, parse_svmlight
from preflearn.io._table import ReadOptions, Source, Table, listed

_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(paths: Sequence[PathLike], options: ReadOptions | None = None, *, multilabel: bool = False) -> Table:
    return table_from_bytes(map(read_bytes, paths), paths, options or ReadOptions(), multilabel)


def is_binary_table(raw: bytes) -> bool:
    return raw.startswith((PARQUET_MARK, *_WORKBOOK_MARKS))


def table_from_bytes(
    contents: Iterable[bytes], paths: Sequence[PathLike], options: ReadOptions, multilabel: bool = False
) -> Table:
    parts = [_read_one(raw, path, options, multilabel) for raw, path in zip(contents, paths, strict=True)]
    numbered = [part for part in parts if isinstance(part, Parsed)]
    if len(numbered) == len(parts):
        return _svmlight_table(numbered, paths, options)
    sources = tuple(part for part in parts if isinstance(part, Source))
    if numbered:
        raise FileError(sources[0].path, "this is a table, but other files are SVMlight. Use one format for all.")
    return joined_table(sources)


def joined_table(sources: tuple[Source, ...]) -> Table:
    for source in sources[1:]:
        if extra := [name for name in source.frame.columns if sources[0].find(name) is None]:
            raise FileError(
                source.path, f"it has {listed(extra)}, which {sources[0].path} lacks. Give all files the same columns."
            )
    return Table(sources, roles=sources[0].roles)


def _read_one(raw: bytes, path: PathLike, options: ReadOptions, multilabel: bool) -> Source | Parsed:
    if raw.startswith(PARQUET_MARK):
        return parse_parquet(raw, path, options)
    pointed = replace(options, decimal=options.decimal or ".")  # These formats write numbers one way everywhere.
    if raw.startswith(_WORKBOOK_MARKS):
        return Source(str(path), *parse_workbook(raw, path, options.sheet), options, "row")
    text = to_utf8(raw, path, options.encoding)
    if re.match(rb'\s*(\[\s*)?\{\s*"', text):
        return Source(str(path), *parse_json_lines(text, path), pointed, "row" if re.match(rb"\s*\[", text) else "line")
    if looks_like_arff(text):
        frame, lines, roles = parse_arff(text.decode(), path, options.labels)
        return Source(str(path), frame, lines, pointed, roles=roles)
    if options.separator is None and looks_like_svmlight(text):
        return parse_svmlight(text, path, multilabel)
    frame, lines, separator = parse_delimited(text, path, options.separator)
    return Source(str(path), frame, lines, replace(options, separator=separator))


def _svmlight_table(parts: list[Parsed], paths: Sequence[PathLike], options: ReadOptions) -> Table:
    data = join_svmlight(parts, paths, options.index_base, None)
    columns: dict[str, Any] = (
        {"target": data.y}
        if data.y.ndim == 1
        else {"target": ["|".join(map(str, np.flatnonzero(row))) for row in data.y]}
    )
    roles = {"target": "target"}
    if data.groups is not None:
        columns["qid"], roles["group"] = data.groups.tolist(), "qid"
    if any(data.comments):
        named = [re.match(r"docid\s*=\s*(\S+)", comment) for comment in data.comments]
        roles["id"] = "docid" if any(named) else "comment"
        columns[roles["id"]] = [match[1] if match else text for match, text in zip(named, data.comments, strict=True)]
    if data.weights is not None:
        columns["weight"], roles["weight"] = data.weights, "weight"
    frame, sources, start = pl.DataFrame(columns), [], 0
    for part, path in zip(parts, paths, strict=True):
        sources.append(Source(str(path), frame.slice(start, len(part.lines)), part.lines, options))
        start += len(part.lines)
    return Table(tuple(sources), data.X, data.index_base, roles)
