"""Columns that hold a vector in each cell, such as an embedding."""

import itertools
from collections.abc import Container
from dataclasses import replace

import polars as pl

from preflearn.io import Source, Table


def spread_vectors(table: Table, names: list[str], known: Container[str] | None = None) -> Table:
    """Replace each of these columns that holds vectors by name[0], name[1], ... `known` are a model's features."""
    schema = table.sources[0].frame.schema
    for name in names:
        inner = getattr(schema[name], "inner", pl.String)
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


def _spread(source: Source, name: str, width: int) -> Source:
    vectors = source.column(name)
    elements = [vectors.list.get(index, null_on_oob=True).alias(f"{name}[{index}]") for index in range(width)]
    return replace(source, frame=source.frame.drop(vectors.name).with_columns(elements))
