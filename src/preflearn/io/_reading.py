"""Read data files of any format into one `Table`. The content says which format it is."""

import itertools
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from preflearn.io._arff import looks_like_arff, parse_arff
from preflearn.io._delimited import parse_delimited
from preflearn.io._files import (
    FileError,
    PathLike,
    UnsettledError,
    count_lines,
    is_regular_file,
    read_blocks,
    read_bytes,
    to_utf8,
)
from preflearn.io._names import listed
from preflearn.io._nested import with_nested_fields
from preflearn.io._options import Reading
from preflearn.io._parquet import MARK as PARQUET_MARK, is_plain_parquet, parse_parquet, pieces_of
from preflearn.io._records import looks_like_json, parse_json_lines, parse_workbook
from preflearn.io._source import Source
from preflearn.io._svmlight import (
    Parsed,
    dense_rows,
    file_beside,
    join_svmlight,
    looks_like_svmlight,
    parse_svmlight,
    row_positions,
)
from preflearn.io._table import Table

_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(paths: Sequence[PathLike], options: Reading | None = None, *, multilabel: bool = False) -> Table:
    return table_from_bytes(map(read_bytes, paths), paths, options or Reading(), multilabel)


def read_in_parts(paths: Sequence[PathLike], options: Reading) -> Iterator[Source]:
    """Yield a few megabytes of rows at a time. Raise `UnsettledError` if the files must be read whole."""
    if not all(map(is_regular_file, paths)):
        raise UnsettledError(paths[0], "it can be read only once.")
    for path in paths:
        if is_plain_parquet(path):
            yield from (piece.read(options).sources[0] for piece in pieces_of([path]))
            continue
        blocks = read_blocks(path)
        raw = next(blocks, b"")
        if is_binary_table(raw) or b"\0" in raw or not raw.endswith(b"\n"):
            raise UnsettledError(path, "it is not made of plain lines.")
        texts = _numbered_texts(itertools.chain([raw], blocks), path, options)
        first = next(texts)
        kind, texts = _text_format(first[0], path, options), itertools.chain([first], texts)
        if kind == "CSV":
            yield from map(with_nested_fields, parse_delimited((text for text, _ in texts), path, options))
        elif kind == "JSON" and first[0].startswith(b"{"):
            parts = (parse_json_lines(text, path, options, line) for text, line in texts if text.strip())
            yield from map(with_nested_fields, parts)
        else:
            raise UnsettledError(path, f"{kind} is read whole.")


def _numbered_texts(blocks: Iterable[bytes], path: PathLike, options: Reading) -> Iterator[tuple[bytes, int]]:
    line = 1
    for block in blocks:
        text = to_utf8(block, path, options.encoding or "utf-8", line)  # Only the whole file can show another.
        yield text, line
        line += count_lines(text)


def is_binary_table(raw: bytes) -> bool:
    return raw.startswith((PARQUET_MARK, *_WORKBOOK_MARKS))


def table_from_bytes(
    contents: Iterable[bytes], paths: Sequence[PathLike], options: Reading, multilabel: bool = False
) -> Table:
    parts = [_read_one(raw, path, options, multilabel) for raw, path in zip(contents, paths, strict=True)]
    numbered = [part for part in parts if isinstance(part, Parsed)]
    if len(numbered) == len(parts):
        return _svmlight_table(numbered, paths, options)
    sources = tuple(with_nested_fields(part) for part in parts if isinstance(part, Source))
    if numbered:
        raise FileError(sources[0].path, "this is a table, but other files are SVMlight. Use one format for all.")
    return joined_table(sources)


def joined_table(sources: tuple[Source, ...]) -> Table:
    for source in sources[1:]:
        own = [name for name in source.columns if name not in source.roles.get("folders", ())]
        if extra := [name for name in own if sources[0].find(name) is None]:
            raise FileError(
                source.path, f"it has {listed(extra)}, which {sources[0].path} lacks. Give all files the same columns."
            )
    return Table(sources, roles=sources[0].roles)


def _read_one(raw: bytes, path: PathLike, options: Reading, multilabel: bool) -> Source | Parsed:
    if raw.startswith(_WORKBOOK_MARKS):
        if raw[30:].startswith(b"header.json"):  # The name of a zip's first member.
            raise FileError(path, "this is a model file, where data is due. Check the order of the arguments.")
        return parse_workbook(raw, path, options)
    text = b"" if raw.startswith(PARQUET_MARK) else to_utf8(raw, path, options.encoding, code_page=options.encoding_)
    kind = "Parquet" if raw.startswith(PARQUET_MARK) else _text_format(text, path, options)
    if options.header_rows is not None and kind not in ("CSV", "LightGBM"):
        warnings.warn(f"{path} is {kind}, so `header_rows` does not apply to it.", stacklevel=2)
    match kind:
        case "Parquet":
            return parse_parquet(raw, path, options)
        case "JSON":
            return parse_json_lines(text, path, options)
        case "ARFF":
            return parse_arff(text.decode(), path, options)
        case "SVMlight":
            if options.na:
                raise FileError(
                    path, "`na` does not apply to SVMlight data, where a missing value is NULL. Leave it out."
                )
            return parse_svmlight(text, path, multilabel)
        case "LightGBM":
            table = Table(tuple(parse_delimited(iter([text]), path, replace(options, header_rows=0, decimal="."))))
            columns = [table.numbers(name, allow_missing=at > 0) for at, name in enumerate(table.columns)]
            return dense_rows(np.column_stack(columns), table.sources[0].lines, path)
    (source,) = parse_delimited(iter([text]), path, options)
    return source


def _text_format(text: bytes, path: PathLike, options: Reading) -> str:
    if text.startswith(b"```"):
        raise FileError(path, "the data stands in a Markdown fence. Remove the lines with ```.", 1)
    if looks_like_json(text):
        return "JSON"
    if looks_like_arff(text):
        return "ARFF"
    if options.separator is None and looks_like_svmlight(text):
        return "SVMlight"
    starts_with_number = re.match(rb"\s*[-+]?[.\d]+[\t, ]", text)
    return "LightGBM" if starts_with_number and not options.header_rows and file_beside(path, ".query") else "CSV"


def _svmlight_table(parts: list[Parsed], paths: Sequence[PathLike], options: Reading) -> Table:
    data = join_svmlight(parts, paths, options.index_base, None)
    target = data.y if data.y.ndim == 1 else ["|".join(map(str, np.flatnonzero(row))) for row in data.y]
    columns: dict[str, Any] = {"target": target}
    roles = {"target": "target"}
    if data.groups is not None:
        columns["qid"], roles["group"] = data.groups.tolist(), "qid"
    if any(data.comments):
        named = [re.match(r"docid\s*=\s*(\S+)", comment) for comment in data.comments]
        roles["id"] = "docid" if any(named) else "comment"
        columns[roles["id"]] = [match[1] if match else text for match, text in zip(named, data.comments, strict=True)]
    if data.weights is not None:
        columns["weight"], roles["weight"] = data.weights, "weight"
    if any(file_beside(path, ".position") for path in paths):
        positions = [row_positions(path, len(part.lines)) for part, path in zip(parts, paths, strict=True)]
        columns["position"], roles["position"] = np.concatenate(positions), "position"
    frame, sources, start = pl.DataFrame(columns), [], 0
    for part, path in zip(parts, paths, strict=True):
        sources.append(Source(str(path), frame.slice(start, len(part.lines)), part.lines, options))
        start += len(part.lines)
    return Table(tuple(sources), data.X, data.index_base, roles)
