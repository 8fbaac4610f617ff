"""Which column of a table of users and items holds the ratings."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from preflearn._utils.types import Array, Floats
from preflearn.io import LEAST_TIMESTAMP, FileError, Role, Table, as_numbers, first_rows, is_id_by_name, is_time_by_name

_RATING = "rating, star, score, grade, liked"
_FEWEST_REPEATS = 5


def find_ratings(table: Table, user: str, item: str, taken: Sequence[str]) -> str | None:
    """Stop at numbers that may be ratings. Without them, an item that everyone dislikes would look the most popular."""
    read = partial(_as_ratings, user=user, item=item)
    if found := Role(_RATING, read, is_loose=True).guess(table, "target", taken):
        return found
    for name in table.free_columns(taken):
        if read(table, name) is not None:
            raise FileError(
                table.path,
                f"{name!r} may say how much each user liked the item. If it holds ratings, pass `target={name!r}`. For "
                "counts, such as plays, also set `feedback` to implicit. Otherwise leave it out with `ignore`.",
            )
        if _may_be_thumbs(table, name, user, item):
            raise FileError(
                table.path,
                f"{name!r} may tell likes from dislikes. If it does, write them as 1 and 0, and name it with `target`. "
                f"Otherwise pass `ignore={name!r}`.",
            )
    return None


def _as_ratings(table: Table, name: str, user: str, item: str) -> Floats | None:
    """Numbers that are no ids or times, and no fact about the user or the item, such as an age or a price."""
    values = None if is_id_by_name(name) or is_time_by_name(name) else as_numbers(table, name)
    if values is None or len(np.unique(values)) < 2 or np.median(values) >= LEAST_TIMESTAMP:
        return None
    return None if _is_fact(table, values, user, item) else values


def _may_be_thumbs(table: Table, name: str, user: str, item: str) -> bool:
    cells = table.text(name)
    if is_id_by_name(name) or is_time_by_name(name):
        return False
    return cells.drop_nulls().n_unique() == 2 and not _is_fact(table, cells.fill_null("").to_numpy(), user, item)


def _is_fact(table: Table, values: Array, *owners: str) -> bool:
    firsts = (first_rows(table.text(owner)) for owner in owners)
    return any(
        (values == values[rows]).all() and np.sum(rows != np.arange(len(rows))) >= _FEWEST_REPEATS for rows in firsts
    )
