"""A row per choice, with columns such as price_bus and price_car, as a row per option."""

import re
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from preflearn._utils.types import Ints
from preflearn.io import FileError, Table, listed, name_key

OPTION = "option"


def wide_options(table: Table, columns: Sequence[str], chosen: Iterable[str]) -> list[str]:
    """Return the options that were chosen, and those that only the columns name."""
    options = {name_key(option): option for option in sorted(set(chosen))}
    places = _places(columns, options.values())
    bare = sorted(set(options.values()) - {option for _, option in places.values()})
    if len(bare) > 1 or not places:  # One option, such as "none", may have no attributes.
        raise FileError(
            table.path,
            f"no column is named for the options {listed(bare, 4)}, as 'price_{bare[0]}' would be. Rename the columns; "
            "or if there is a row per option, name the column of the sets with `group`.",
        )
    if bare:
        warnings.warn(
            f"No column is named for {bare[0]!r}, so it counts as an option without attributes.", stacklevel=2
        )
    stems = {name_key(stem) for stem, _ in places.values()}
    others = [name for name in columns if name not in places]
    for ending in dict.fromkeys(_rest(name, stem) for name in others for stem in stems):
        if ending and 2 * len(_places(others, [ending])) > len(stems):
            options.setdefault(name_key(ending), ending)
    return sorted(options.values())


def as_long(table: Table, options: Sequence[str], kept: Sequence[str]) -> tuple[Table, Ints]:
    """Return all the rows of each option in turn, and the wide row that each came from.

    The columns `kept` belong to no option, whatever their names.
    """
    places = _places([name for name in table.columns if name not in kept], options)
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
            columns = {name: source.column(name) for name in shared}
            for key in dict.fromkeys(name_key(stem) for stem, _ in places.values()):
                name = column_of.get((key, option))
                columns[stems[key]] = source.column(name) if name else pl.Series([None] * len(source.frame))
            sources.append(replace(source, frame=pl.DataFrame(columns).with_columns(pl.lit(option).alias(OPTION))))
    return replace(table, sources=tuple(sources)), np.tile(np.arange(len(table)), len(options))


def _places(columns: Iterable[str], options: Iterable[str]) -> dict[str, tuple[str, str]]:
    """Return each column's attribute and option, if it names one. The longest option that fits counts."""
    found = {}
    for option in sorted(options, key=len):
        for name in columns:
            if stem := _rest(name, name_key(option)):
                found[name] = stem, option
    return {name: found[name] for name in columns if name in found}


def _rest(name: str, key: str) -> str | None:
    """Return what is left of a name that ends or begins with this word. A number needs no mark before it."""
    word, mark = r"[\s_.:-]+".join(map(re.escape, key.split())), r"[\s_.:-]+"
    for pattern in (rf"(.+?)(?:{mark}|(?<=\D)(?=\d)){word}", rf"{word}(?:{mark}|(?<=\D)(?=\d))(.+)"):
        if match := re.fullmatch(pattern, name, re.IGNORECASE):
            return match[1]
    return None
