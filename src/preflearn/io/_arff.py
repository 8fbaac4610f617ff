"""Weka's ARFF, with the labels of multi-label data marked as MEKA or Mulan does."""

import re
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import polars as pl

from preflearn._utils.errors import counted
from preflearn.io._files import FileError, PathLike, without_compression_suffix
from preflearn.io._options import Reading
from preflearn.io._source import Source

MAX_CELLS = 1 << 27
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
_VALUE = re.compile(rf"{_QUOTED}|[^,\s]+")
_BEFORE_COMMENT = re.compile(rf"(?:{_QUOTED}|[^%])*")
# Java's letters for the parts of a date, and Python's.
_DATE_PARTS = {
    "yy": "%y",
    "y": "%Y",
    "MMMM": "%B",
    "MMM": "%b",
    "M": "%m",
    "d": "%d",
    "D": "%j",
    "EEEE": "%A",
    "E": "%a",
}
_DATE_PARTS |= {"H": "%H", "h": "%I", "m": "%M", "s": "%S", "S": "%f", "a": "%p", "Z": "%z", "X": "%z", "z": "%Z"}
_WEIGHTED = re.compile(r"(.*[^\s,])\s*,\s*\{\s*([-+.\deE]+)\s*\}")


def looks_like_arff(text: bytes) -> bool:
    lines = (line.strip() for line in text[: 1 << 20].split(b"\n"))
    return next((line for line in lines if line and not line.startswith(b"%")), b"").lower().startswith(b"@relation")


def parse_arff(text: str, path: PathLike, options: Reading) -> Source:
    lines = [(number, _without_comment(line)) for number, line in enumerate(text.split("\n"), 1)]
    lines = [(number, line) for number, line in lines if line]
    start = next((position for position, (_, line) in enumerate(lines) if line.lower() == "@data"), len(lines))
    nominal: dict[str, list[str] | None] = {}
    types = []
    for number, line in lines[1:start]:
        found = _ATTRIBUTE.fullmatch(line)
        if not found or _unquoted(found[1]) in nominal or found[2].lower().startswith("relational"):
            raise FileError(
                path, f"{line[:40]!r} is not a new, plain @attribute. Correct it, or add the line @data.", number
            )
        types.append(found[2])
        nominal[_unquoted(found[1])] = (
            list(map(_unquoted, _VALUE.findall(found[2].strip("{}")))) if found[2][0] == "{" else None
        )
    names, body = list(nominal), lines[start + 1 :]
    if not names or not body or len(names) * len(body) > MAX_CELLS:
        raise FileError(path, f"it needs attributes and rows, up to {MAX_CELLS:,} cells. For more, use SVMlight.")

    omitted = [values[0] if values else "0" for values in nominal.values()]
    rows, weights = [], []
    for number, line in body:
        weighted = _WEIGHTED.fullmatch(line) if line.endswith("}") else None
        weights.append(weighted[2] if weighted else "1")
        rows.append(_parse_row(weighted[1] if weighted else line, omitted, path, number))
    frame = pl.DataFrame(rows, schema={str(position): pl.String for position in range(len(names))}, orient="row")
    frame.columns = names
    source = Source(str(path), frame, np.array([number for number, _ in body]), replace(options, decimal="."))
    frame = pl.DataFrame([_declared(source, *pair).alias(pair[0]) for pair in zip(names, types, strict=True)])
    roles: dict[str, Any] = {"categories": [name for name, values in nominal.items() if len(values or ()) > 2]}
    if set(weights) != {"1"}:
        frame, roles["weight"] = frame.with_columns(pl.Series("row weight", weights)), "row weight"
    if labels := _label_names(lines[0][1], names, path, options.labels):
        roles["labels"] = labels
    return replace(source, frame=frame, roles=roles)


def _declared(source: Source, name: str, declaration: str) -> pl.Series:
    """Nominal values and strings become Categorical, which is taken as written. Dates follow their own format."""
    cells, (kind, *rest) = source.frame[name], declaration.split(None, 1)
    if kind.lower() == "string" or kind.startswith("{"):
        return cells.cast(pl.Categorical)
    if kind.lower() != "date" or not rest:
        return cells

    def in_python(part: re.Match[str]) -> str:
        if part[1]:
            return _DATE_PARTS.get(part[0]) or _DATE_PARTS.get(part[1], "%?")
        return part[0].strip("'").replace("%", "%%")

    form, dates = re.sub(r"([a-zA-Z])\1*|'[^']*'|%", in_python, _unquoted(rest[0])), []
    for row, cell in enumerate(source.text(name)):
        try:
            dates.append(cell and datetime.strptime(cell, form).isoformat())
        except (ValueError, re.error):
            source.fail(row, f"{cell!r} cannot be read by the date format {rest[0]}. Correct one of them.")
    return pl.Series(dates, dtype=pl.String)


def _without_comment(line: str) -> str:
    return (_BEFORE_COMMENT.findall(line)[0] if "%" in line else line).strip()


def _unquoted(value: str) -> str:
    is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
    return re.sub(r"\\(.)", lambda match: " " if match[1] in "nrt" else match[1], value[1:-1]) if is_quoted else value


def _parse_row(line: str, omitted: list[str], path: PathLike, number: int) -> list[str | None]:
    is_sparse = line.startswith("{") and line.endswith("}")
    values = _VALUE.findall(line[1:-1] if is_sparse else line)
    cells = [None if value == "?" else _unquoted(value) for value in values]
    if not is_sparse:
        if len(cells) != len(omitted):
            raise FileError(
                path,
                f"this row has {counted(len(cells), 'values')} for {counted(len(omitted), 'attributes')}. "
                "Write a gap as ?",
                number,
            )
        return cells
    places = [int(place) for place in values[::2] if re.fullmatch("[0-9]{1,9}", place)]
    if 2 * len(set(places)) != len(values) or max(places, default=0) >= len(omitted):
        raise FileError(
            path, f"a sparse row is {{index value, ...}}, with indices below {len(omitted)}. Correct it.", number
        )
    row: list[str | None] = list(omitted)
    for place, cell in zip(places, cells[1::2], strict=True):
        row[place] = cell
    return row


def _label_names(relation: str, names: list[str], path: PathLike, label_file: PathLike | None) -> list[str]:
    if label_file is None and (count := re.search(r"[\s:]-[Cc]\s+(-?[0-9]{1,9})\b", relation)):
        return names[: int(count[1])] if int(count[1]) >= 0 else names[int(count[1]) :]
    base = without_compression_suffix(path)
    beside = [base.parent / f"{stem}.xml" for stem in (base.stem, re.sub(r"[-_](train|test)$", "", base.stem))]
    if (found := label_file or next(filter(Path.is_file, beside), None)) is None:
        return []
    try:
        elements = ElementTree.parse(found).iter()
    except ElementTree.ParseError as error:
        raise FileError(found, f"this is not valid XML ({error}). Correct it.") from None
    labels = [element.get("name", "") for element in elements if element.tag.rpartition("}")[2] == "label"]
    if unknown := [label for label in labels if label not in names]:
        raise FileError(
            found, f"the label {unknown[0]!r} is no attribute of {path}. Name the right file with `labels`."
        )
    return labels
