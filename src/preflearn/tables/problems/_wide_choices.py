"""A row per choice, with columns such as price_bus and price_car, as a row per option."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from preflearn._utils.types import Ints
from preflearn.io import FileError, Table, listed, name_key

OPTION = "option"
MARK = r"(?:[\s_.:-]+|(?<=[^\W\d_])(?=\d)|(?-i:(?<=[a-z])(?=[A-Z])))"
"""What parts an attribute from an option. A number or a capital needs no sign before it."""


def as_long(table: Table, options: Sequence[str], kept: Sequence[str]) -> tuple[Table, Ints]:
    """Return all the rows of each option in turn, and the wide row that each came from.

    The columns `kept` belong to no option, whatever their names.
    """
    places = attributes_of(table.free_columns(kept), options)
    stems = {name_key(stem): stem for stem, _ in reversed(places.values())}
    column_of = {(name_key(stem), option): name for name, (stem, option) in places.items()}
    shared = [name for name in table.columns if name not in places]
    if len(column_of) < len(places) or {OPTION, *stems} & set(map(name_key, shared)):
        raise FileError(
            table.path, f"two columns would both become one of {listed([OPTION, *stems.values()])}. Rename one."
        )
    sources = []
    for option in options:
        for source in table.sources:
            columns = {name: source.frame[source.column(name).name] for name in shared}
            for key in dict.fromkeys(name_key(stem) for stem, _ in places.values()):
                name = column_of.get((key, option))
                columns[stems[key]] = source.column(name) if name else pl.Series([None] * len(source.frame))
            sources.append(replace(source, frame=pl.DataFrame(columns).with_columns(pl.lit(option).alias(OPTION))))
    return replace(table, sources=tuple(sources)), np.tile(np.arange(len(table)), len(options))


def attributes_of(columns: Iterable[str], options: Iterable[str]) -> dict[str, tuple[str, str]]:
    """Return each column's attribute and option, if it names one. The longest option that fits counts."""
    found = {}
    for option in sorted(options, key=len):
        for name in columns:
            if stem := rest_of(name, name_key(option)):
                found[name] = stem, option
    return {name: found[name] for name in columns if name in found}


def rest_of(name: str, key: str) -> str | None:
    """Return what is left of a name that ends or begins with this word."""
    word = r"[\s_.:-]*".join(map(re.escape, key.split()))
    for pattern in (rf"(.+?){MARK}{word}", rf"{word}{MARK}(.+)"):
        if match := re.fullmatch(pattern, name, re.IGNORECASE):
            return match[1]
    return None
