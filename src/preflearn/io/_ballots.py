"""Rankings from a PrefLib file, or from a table of ranks or orderings."""

import re
from collections.abc import Sequence

import numpy as np

from preflearn._utils.types import Floats
from preflearn.io._cells import without_missing
from preflearn.io._files import FileError, PathLike, read_bytes, to_utf8
from preflearn.io._preflib import Rankings, looks_like_preflib, parse_preflib
from preflearn.io._reading import is_binary_table, table_from_bytes
from preflearn.io._table import ReadOptions, Table, name_key
from preflearn.targets import ranks_from_orderings

_VOTER_NAMES = ("voter", "judge", "respondent", "id", "timestamp")
_PLACE = re.compile(
    r"((rank|place|position|choice|pref|preference) ?)?(\d+(st|nd|rd|th)?|first|second|third)( (choice|place))?"
)

Ordering = list[list[str]]


def read_ballots(
    path: PathLike, options: ReadOptions, layout: str | None, weight: str | None, ignore: Sequence[str]
) -> Rankings:
    raw = read_bytes(path)
    if not is_binary_table(raw) and looks_like_preflib(text := to_utf8(raw, path, options.encoding).decode()):
        return parse_preflib(text, path)
    table = table_from_bytes([raw], [path], options)
    weight = table.require(weight) if weight else table.find("weight", "count", "voters")
    counts = np.ones(len(table)) if weight is None else table.weights(weight)
    assert counts is not None
    if layout is None and (voter := table.find(*_VOTER_NAMES)) and table.find("item") and table.find("rank"):
        return _from_long_table(table, voter, counts)
    others = {weight, *map(table.require, ignore), *map(table.find, _VOTER_NAMES)}
    columns = [name for name in table.columns if name not in others]
    if not columns:
        raise FileError(path, "no column is left to hold rankings. Add one per item, or one per place.")
    if (layout or _layout(table, columns)) == "ranks":
        return Rankings(rank_columns(table, columns), counts, columns)
    orderings = written_orderings(table, columns)
    items = sorted({item for ordering in orderings for tier in ordering for item in tier})
    return Rankings(ranks_from_orderings(orderings, items), counts, items)


def rank_columns(table: Table, columns: Sequence[str]) -> Floats:
    remedy = "Correct it, or leave the column out."
    ranks = np.column_stack([table.numbers(name, allow_gaps=True, remedy=remedy) for name in columns])
    table.refuse((ranks < 1).any(axis=1), "a rank is below 1. Use 1 for the best, and leave unranked ones empty.")
    return ranks


def written_orderings(table: Table, columns: Sequence[str]) -> list[Ordering]:
    """Read one column such as a>b=c>d, or a column per place."""
    rows = zip(*(without_missing(table.text(name)).fill_null("") for name in columns), strict=True)
    orderings = [
        [list(filter(None, map(str.strip, tier.split("=")))) for tier in ">".join(row).split(">")] for row in rows
    ]
    repeats = [len({item for tier in ordering for item in tier}) < sum(map(len, ordering)) for ordering in orderings]
    table.refuse(np.array(repeats), "an item is listed twice. List each once.")
    return orderings


def _layout(table: Table, columns: list[str]) -> str:
    is_numeric = sum(int(table.parse(name, "numbers")[1].sum()) for name in columns) < len(table) * len(columns) / 3
    has_places = all(_PLACE.fullmatch(name_key(name)) for name in columns)
    if is_numeric and has_places:
        raise FileError(
            table.path,
            "its numbers could be each column's rank, or the item in each place. Pass --layout ranks or orderings.",
        )
    if not is_numeric and not has_places and len(columns) > 1:
        raise FileError(
            table.path, "its columns hold names. If they are the places from best to worst, pass --layout orderings."
        )
    return "ranks" if is_numeric else "orderings"


def _from_long_table(table: Table, voter: str, counts: Floats) -> Rankings:
    (_, first, row), (items, column) = (
        np.unique(table.ids(voter), return_index=True, return_inverse=True),
        np.unique(table.ids("item"), return_inverse=True),
    )
    is_repeat = np.ones(len(row), dtype=bool)
    is_repeat[np.unique(row * len(items) + column, return_index=True)[1]] = False
    table.refuse(is_repeat, "this voter has already ranked this item. Keep one row.")
    ranks = np.full((len(first), len(items)), np.nan)
    ranks[row, column] = rank_columns(table, ["rank"])[:, 0]
    return Rankings(ranks, counts[first], items.tolist())
