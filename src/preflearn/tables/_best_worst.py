"""Best-worst answers with a row each: for `aggregate`, and unfolded for a choice model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from preflearn._utils.ids import fold_spaces
from preflearn._utils.types import Array, Ints
from preflearn.consensus import MAX_SCORED_ITEMS, best_worst
from preflearn.io import BEST, PERSON, WEIGHT, WORST, FileError, Table, listed, read_as, shown_columns, warn_of_case


class _Answers(NamedTuple):
    shown: Array
    places: Ints
    """The columns of `shown` that hold the best picks, and those that hold the worst."""
    roles: dict[str, Any]


def with_row_per_item(table: Table) -> Table:
    """Unfold the answers into the columns set, item and chosen, which marks the best with 1 and the worst with −1."""
    shown, places, roles = _read(table, shown_columns(table))
    sources = []
    for column in range(shown.shape[1]):
        marks = 1 * (places[0] == column) - (places[1] == column)
        rows = pl.DataFrame({"set": np.arange(1, len(table) + 1), "chosen": marks})
        rows = rows.with_columns(item=pl.Series(shown[:, column].tolist(), dtype=pl.Categorical))
        start = 0
        for source in table.sources:
            frame = source.frame.drop(roles["best"], roles["worst"], *roles["shown"], strict=False)
            frame = rows.slice(start, len(source.frame)).with_columns(frame.select(pl.exclude(rows.columns)))
            sources.append(replace(source, frame=frame))
            start += len(frame)
    return replace(table, sources=tuple(sources)).filter(shown.T.ravel() != None)  # noqa: E711


def _read(table: Table, candidates: Sequence[str]) -> _Answers:
    best = BEST.guess(table, "best")
    worst = WORST.guess(table, "worst")
    if best is None or worst is None:
        raise FileError(table.path, f"best-worst needs the columns best and worst. It has {listed(table.columns)}.")
    columns = [name for name in candidates if name not in (best, worst)]
    if len(columns) < 2:
        raise FileError(table.path, "name the columns of the items shown item1, item2 and so on, or pass `columns`.")
    shown = np.column_stack([fold_spaces(table.text(name)).to_numpy() for name in columns])
    warn_of_case(name for name in shown.flat if name is not None)
    is_repeat = np.array([len(set(row) - {None}) < sum(name is not None for name in row) for row in shown])
    table.refuse(is_repeat, "an item is shown twice. Correct it, or remove the row.")
    places = _places(table, shown, best, worst)
    table.refuse(places[0] == places[1], "the best item is also the worst. Correct it, or remove the row.")
    return _Answers(shown, places, {"best": best, "worst": worst, "shown": columns})


def best_worst_table(
    table: Table, weight: str | None, person: str | None, ignore: Sequence[str], chosen: Sequence[str]
) -> tuple[pl.DataFrame, dict[str, Any], list[str]]:
    """Read a row per answer, with a column for each item shown, for the best and for the worst."""
    table = table.ignoring(table.expand(*ignore))
    weight = WEIGHT.find(table, "weight", weight, [person])
    person = PERSON.find(table, "person", person, [weight])
    candidates = table.expand(*chosen) or shown_columns(table)
    shown, places, roles = _read(table, [name for name in candidates if name not in {weight, person, *table.ignored}])
    names = set(shown.flat) - {None}
    picks = shown[np.arange(len(shown)), places]
    weights = table.weights(weight)
    people = None if person is None else table.ids(person)
    facts: dict[str, Any] = {"method": "best-worst", "answers": len(table), "items": len(names)}
    if people is not None:
        facts["people"] = len(set(people))
    level = 0.95 if len(names) <= MAX_SCORED_ITEMS else None
    if level is None:
        facts["intervals"] = f"left out, past {MAX_SCORED_ITEMS:,} items"
    roles |= {"person": person, "weight": weight}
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
