"""Which rows of a file of games a saved leaderboard has read before.

The same two sides may well meet again with the same result, so equal rows prove nothing. Rows count as read if an id
or a date tells games apart, or else if they run on, in order, for longer than chance would explain.
"""

import hashlib
from collections import Counter
from collections.abc import Sequence

import numpy as np

from preflearn._utils.types import Array, Floats, Ints, Mask
from preflearn.io import Comparisons, Role, Table, column_key

_ID = Role("id, game id, match id, battle id, vote id, date, time, datetime, timestamp, tstamp")
_OCCASION = Role(f"{_ID.names}, season, year, round, week, day")
_MAX_CHANCE = 0.005
_MIN_DISTINCT_SHARE = 0.99


def has_ids(table: Table) -> bool:
    return bool(_ID.named(table.columns))


def row_digests(table: Table, games: Comparisons, more: Sequence[Array | None]) -> Ints:
    """Hash each game with its ids, its occasion and `more` columns. Other columns may change between exports."""
    names = sorted(filter(_OCCASION.is_named, table.columns), key=column_key)
    columns = [*games.pairs.T, games.outcome, *(table.text(name).to_numpy() for name in names), *more]
    rows = zip(*(column.tolist() for column in columns if column is not None), strict=True)
    digests = b"".join(hashlib.blake2b(ascii(row).encode(), digest_size=8).digest() for row in rows)
    return np.frombuffer(digests, dtype="<i8").copy()


def take_in(files: Sequence[Ints], rows: Ints, any_order: bool) -> tuple[Mask, list[Ints]]:
    """Return which rows the earlier files hold, and the files to remember from now on."""
    is_held, kept = np.zeros(len(rows), dtype=bool), []
    for earlier in files:
        shared = _shared_rows(earlier, rows, any_order)
        is_held |= shared
        if shared.sum() < len(earlier):  # A file that has only grown is remembered once.
            kept.append(earlier)
    return is_held, [*kept, rows]


def _shared_rows(earlier: Ints, rows: Ints, any_order: bool) -> Mask:
    if np.array_equal(np.sort(earlier), np.sort(rows)):
        return np.ones(len(rows), dtype=bool)
    if any_order and len(np.unique(earlier)) >= _MIN_DISTINCT_SHARE * len(earlier):
        left, is_shared = Counter(earlier.tolist()), []
        for row in rows.tolist():
            is_shared.append(left[row] > 0)
            left[row] -= 1
        return np.array(is_shared)
    _, kinds, counts = np.unique(np.append(earlier, rows), return_inverse=True, return_counts=True)
    surprise = -np.log(np.maximum(counts[kinds] - 1, 1) / len(kinds))
    shared = np.zeros(len(rows), dtype=bool)
    _, length = _overlap(rows, earlier, surprise[len(earlier) :])
    start, other_length = _overlap(earlier, rows, surprise[: len(earlier)])
    shared[slice(length) if length >= other_length else slice(start, start + other_length)] = True
    return shared


def _overlap(rows: Ints, others: Ints, surprise: Floats) -> tuple[int, int]:
    """Return where in `others` the start of `rows` lies, and for how long: up to the end of either, or else 0.

    `surprise` is minus the log of each row's chance to match by accident.
    """
    # In a sorted file a row that repeats the one before is no surprise.
    evidence = np.cumsum(surprise * np.append(True, rows[1:] != rows[:-1]))
    shortest = int(np.searchsorted(evidence, -np.log(_MAX_CHANCE))) + 1
    if shortest > min(len(rows), len(others)):
        return 0, 0
    starts = np.flatnonzero(others[: len(others) - shortest + 1] == rows[0])
    for place in range(1, shortest):
        starts = starts[others[starts + place] == rows[place]]
    for start in starts.tolist():
        length = min(len(rows), len(others) - start)
        # A run in the middle of the others had as many chances as they have rows.
        n_chances = len(others) if 0 < start < len(others) - length else 1
        is_telling = evidence[length - 1] >= np.log(n_chances / _MAX_CHANCE)
        if is_telling and np.array_equal(others[start : start + length], rows[:length]):
            return start, length
    return 0, 0
