"""`aggregate` on best-worst answers."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from preflearn._utils.ids import fold_spaces
from preflearn._utils.types import Array, Ints
from preflearn.consensus import MAX_SCORED_ITEMS, best_worst
from preflearn.io import BEST, PERSON, WEIGHT, WORST, FileError, Table, listed, name_key, read_as, warn_of_case

_SHOWN = re.compile(r"(item|option|alternative|shown) ?(\d+|[a-h])")


def best_worst_table(
    table: Table, weight: str | None, person: str | None, ignore: Sequence[str], chosen: Sequence[str]
) -> tuple[pl.DataFrame, dict[str, Any], list[str]]:
    """Read a row per answer, with a column for each item shown, for the best and for the worst."""
    table = table.ignoring(table.expand(*ignore))
    best = BEST.guess(table, "best")
    worst = WORST.guess(table, "worst")
    if best is None or worst is None:
        raise FileError(table.path, f"best-worst needs the columns best and worst. It has {listed(table.columns)}.")
    weight = WEIGHT.find(table, "weight", weight, [person])
    person = PERSON.find(table, "person", person, [weight])
    others = {best, worst, weight, person, *table.ignored}
    candidates = table.expand(*chosen) or [name for name in table.columns if _SHOWN.fullmatch(name_key(name))]
    columns = [name for name in candidates if name not in others]
    if len(columns) < 2:
        raise FileError(table.path, "name the columns of the items shown item1, item2 and so on, or pass `columns`.")
    shown = np.column_stack([fold_spaces(table.text(name)).to_numpy() for name in columns])
    names = {name for name in shown.flat if name is not None}
    warn_of_case(names)
    is_repeat = np.array([len(set(row) - {None}) < sum(name is not None for name in row) for row in shown])
    table.refuse(is_repeat, "an item is shown twice. Correct it, or remove the row.")
    places = _places(table, shown, best, worst)
    table.refuse(places[0] == places[1], "the best item is also the worst. Correct it, or remove the row.")
    picks, weights = shown[np.arange(len(shown)), places], table.weights(weight)
    people = None if person is None else table.ids(person)
    facts: dict[str, Any] = {"method": "best-worst", "answers": len(table), "items": len(names)}
    if people is not None:
        facts["people"] = len(set(people))
    level = 0.95 if len(names) <= MAX_SCORED_ITEMS else None
    if level is None:
        facts["intervals"] = f"left out, past {MAX_SCORED_ITEMS:,} items"
    roles = {"best": best, "worst": worst, "shown": columns, "person": person, "weight": weight}
    return best_worst(shown, picks[0], picks[1], weights, people=people, level=level), facts, read_as(table, roles)


def _places(table: Table, shown: Array, *columns: str) -> Ints:
    """Return the column of `shown` that each pick means. Picks are names, or all are positions from 1."""
    picks = np.array([table.names(name).to_numpy() for name in columns])
    by_name = shown == picks[:, :, None]
    by_position = (picks[:, :, None] == np.arange(1, shown.shape[1] + 1).astype(str).astype(object)) & (shown != None)  # noqa: E711
    are_names, are_positions = by_name.any(axis=2).all(), by_position.any(axis=2).all()
    if are_names and are_positions and (by_name != by_position).any():
        raise FileError(table.path, "the picks could be items or their positions. Give the items names, not numbers.")
    matches = by_position if are_positions and not are_names else by_name
    for name, values, found in zip(columns, picks, matches, strict=True):
        table.refuse(~found.any(axis=1), f"{{}} in {name!r} is not among the items shown. Correct it.", values)
    return matches.argmax(axis=2)
