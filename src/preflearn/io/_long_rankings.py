"""Rankings with a row per group and item, such as the results of races."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from preflearn._utils.types import Array, Floats, Ints
from preflearn.io._files import FileError
from preflearn.io._names import listed, telling_columns, warn_of_case, words_of
from preflearn.io._preflib import Rankings
from preflearn.io._ranks import rank_columns, rank_values
from preflearn.io._roles import PERSON, Role, as_ids, first_rows
from preflearn.io._table import Table

_PLACE = "rank, ranking, place, placing, position, pos, finish"
_BEFORE_THE_RESULT = frozenset("draw grid post prev previous qualifying seed start starting".split())
_GROUP = f"{PERSON.names}, ballot, race, event, contest, group; id"
_ITEM = "item; candidate, option, competitor, runner, driver, horse, player, model, name"


class LongColumns(NamedTuple):
    group: str
    """One column, or several joined by commas, as in season,round."""
    item: str
    place: str


def long_columns(
    table: Table, group: str | None, item: str | None, place: str | None, taken: Sequence[str | None]
) -> LongColumns | None:
    """Return the three columns, if the user names one of them or a column of places is there by name."""
    is_asked = bool(group or item or place)
    taken = [*taken, group, item, place]
    starts = [name for name in table.columns if not _BEFORE_THE_RESULT.isdisjoint(words_of(name))]
    place = Role(_PLACE, _as_places, is_loose=True).find(table, "place", place, [*taken, *starts])
    if place is not None:
        taken.append(place)
        group = group and ",".join(table.expand(group))
        group = group or Role(_GROUP, _as_groups).guess(table, "group", taken)
        group = group or _only(table, "group", taken, partial(_as_ranked_groups, place=place))
    if place is not None and group is not None:
        taken += table.expand(group)
        item = Role(_ITEM, as_ids).find(table, "item", item, taken)
        item = item or _only(table, "item", taken, partial(_as_items, group=group, place=place))
    if group and item and place:
        return LongColumns(group, item, place)
    if is_asked:
        remedy = "Name all three with `group`, `item` and `place`."
        raise FileError(
            table.path, f"the rows need a group, an item and a place. {remedy} {telling_columns(table.columns)}"
        )
    return None


def likely_long_columns(table: Table, columns: Sequence[str]) -> LongColumns | None:
    """Go by the cells alone. That is enough for advice, but not for a guess."""
    for place in (name for name in columns if _as_places(table, name) is not None):
        others = [name for name in table.free_columns([place]) if as_ids(table, name) is not None]
        items = sorted(others, key=lambda name: not table.parse(name, "numbers")[1].any())  # Names before numbers.
        for group in (name for name in others if _as_ranked_groups(table, name, place) is not None):
            for item in (name for name in items if _as_items(table, name, group, place) is not None):
                return LongColumns(group, item, place)
    return None


def read_long(table: Table, columns: LongColumns, counts: Floats) -> Rankings:
    keys = table.expand(columns.group)
    parts = [pl.Series(table.ids(name), dtype=pl.String) for name in keys]
    ids = pl.select(pl.concat_str(parts, separator="\t")).to_series().to_numpy()
    groups, first, row = np.unique(ids, return_index=True, return_inverse=True)
    items, column = np.unique(table.names(columns.item).to_numpy(), return_inverse=True)
    warn_of_case(groups)
    warn_of_case(items)
    is_repeat = ~pl.Series(row * len(items) + column).is_first_distinct()
    if is_repeat.any():
        table.refuse(is_repeat, f"this {columns.group!r} has already ranked this item. {_for_repeats(table, columns)}")
    ranks = np.full((len(first), len(items)), np.nan)
    ranks[row, column] = rank_columns(table, [columns.place])[:, 0]
    return Rankings(ranks, counts[first], items.tolist())


def _for_repeats(table: Table, columns: LongColumns) -> str:
    """Rounds may be counted anew in each season."""
    keys = table.expand(columns.group)
    for name in table.free_columns([*keys, columns.item, columns.place]):
        cells = list(map(table.text, [name, *keys]))
        is_coarse = len(np.unique(first_rows(*cells))) <= len(table) / 2
        if is_coarse and len(np.unique(first_rows(*cells, table.text(columns.item)))) == len(table):
            return f"If it starts anew with each {name!r}, pass `group={f'{name},{columns.group}'!r}`."
    return "Keep one row, or name another column with `group` or `item`."


def _only(
    table: Table, option: str, taken: Sequence[str | None], read: Callable[[Table, str], Array | None]
) -> str | None:
    """Beside a column of places, cells that fit in just one way leave no doubt."""
    readings = {name: reading for name in table.free_columns(taken) if (reading := read(table, name)) is not None}
    if len({reading.tobytes() for reading in readings.values()}) > 1:
        raise FileError(table.path, f"{listed(readings)} could each be the {option}. Name one with `{option}`.")
    return next(iter(readings), None)


def _as_places(table: Table, name: str) -> Floats | None:
    ranks, is_stray = rank_values(table, name)
    return np.nan_to_num(ranks) if is_stray.mean() <= 0.5 and (ranks == 1).any() else None


def _as_groups(table: Table, name: str) -> Ints | None:
    groups = as_ids(table, name)
    return None if groups is None or len(np.unique(groups)) > len(table) * 2 / 3 else groups


def _as_ranked_groups(table: Table, name: str, place: str) -> Ints | None:
    """Most groups have a winner, few ties, and no place past their size."""
    if (groups := _as_groups(table, name)) is None:
        return None
    rows = pl.DataFrame({"group": groups, "place": rank_values(table, place)[0]}, nan_to_null=True)
    places = pl.col("place").drop_nulls()
    is_ranking = (places.min() == 1) & (places.max() <= pl.len()) & (places.n_unique() > places.len() * 2 / 3)
    return groups if rows.group_by("group").agg(is_ranking)["place"].to_numpy().astype(bool).mean() > 0.7 else None


def _as_items(table: Table, name: str, group: str, place: str) -> Ints | None:
    """Items are once in a group, come again in others, and do not merely follow from the place, as points do."""
    if (items := as_ids(table, name)) is None:
        return None
    cells = table.text(name)
    n_items = cells.n_unique()
    are_apart = len(np.unique(first_rows(cells, *map(table.text, table.expand(group))))) >= 0.9 * len(table)
    is_number = not table.parse(name, "numbers")[1].any()
    follows = is_number and len(np.unique(first_rows(cells, table.text(place)))) == table.text(place).n_unique()
    return items if are_apart and n_items < len(table) and not follows else None
