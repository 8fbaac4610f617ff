"""Columns that hold a vector in each cell, such as an embedding."""

import itertools
import re
from collections import defaultdict
from collections.abc import Container
from dataclasses import replace

import polars as pl

from preflearn.io import Source, Table


def spread_vectors(table: Table, names: list[str], known: Container[str] | None = None) -> Table:
    """Replace each of these columns that holds vectors by name[0], name[1], ... `known` are a model's features."""
    for name in names:
        if known is not None or _holds_printed_vectors(table.sources[0], name):
            table = replace(table, sources=tuple(_parsed(source, name) for source in table.sources))
        inner = getattr(table.sources[0].frame.schema[name], "inner", pl.String)
        if not inner.is_numeric():
            continue
        lengths = pl.concat([source.column(name).list.len() for source in table.sources]).replace(0, None)
        width = int(lengths.drop_nulls().first() or 0)  # type: ignore[arg-type]
        is_odd = (lengths != width).fill_null(False)
        if known is None and is_odd.any() and not table.text(name).str.contains(".", literal=True).any():
            continue  # Whole numbers in lists of any length are codes.
        if known is not None:
            width = next(index for index in itertools.count() if f"{name}[{index}]" not in known)
            is_odd = (lengths != width).fill_null(False)
        table.refuse(is_odd, f"the vector in {name!r} has the length {{}}, not {width}. Give all one length.", lengths)
        table = replace(table, sources=tuple(_spread(source, name, width) for source in table.sources))
    return table


def vector_columns(names: list[str]) -> list[list[int]]:
    """Return the places of each vector's elements among these features."""
    places = defaultdict(list)
    for place, name in enumerate(names):
        if found := re.fullmatch(r"(.*)\[\d+]", name):
            places[found[1]].append(place)
    return list(places.values())


def _holds_printed_vectors(source: Source, name: str) -> bool:
    """A CSV file has them as Python or NumPy prints them. Two numbers in brackets are more likely a range."""
    if source.frame.schema[name] != pl.String:
        return False
    first = str(source.frame[name].head(100).drop_nulls().first())
    return "." in first and bool(re.fullmatch(r"\s*\[\s*(?:[-+.\de]+[,\s]+){2,}[-+.\de]+\s*]\s*", first))


def _parsed(source: Source, name: str) -> Source:
    if source.column(name).dtype != pl.String:
        return source
    parts = source.text(name).str.extract_all(r"[^\s,\[\]]+")
    vectors = parts.cast(pl.List(pl.Float64), strict=False)
    is_bad = (vectors.list.drop_nulls().list.len() != parts.list.len()).fill_null(False)
    if is_bad.any():
        source.fail(is_bad.arg_true()[0], f"the vector in {name!r} holds more than numbers. Write it out in full.")
    return replace(source, frame=source.frame.with_columns(vectors))


def _spread(source: Source, name: str, width: int) -> Source:
    vectors = source.column(name)
    elements = [vectors.list.get(index, null_on_oob=True).alias(f"{name}[{index}]") for index in range(width)]
    return replace(source, frame=source.frame.drop(vectors.name).with_columns(elements))
