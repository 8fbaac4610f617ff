"""Tables of ranks, where 1 is best, and their conversion from and to orderings."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from preflearn._utils.checks import as_floats
from preflearn._utils.errors import InputError, counted
from preflearn._utils.types import Array, Floats, Ints


def check_ranks(Y: ArrayLike, name: str = "Y") -> Floats:
    """Return a table with a ranking per row: equal values tie, NaN is unranked, and numbers may be skipped."""
    ranks = as_floats(Y, name, allow_nan=True)
    if ranks.ndim != 2 or not ranks.size:
        raise InputError(f"{name} must have a row per ranking and a column per label; got shape {ranks.shape}.")
    if (ranks < 1).any():
        raise InputError(
            f"{name} has the rank {np.nanmin(ranks):g} in row {np.nanargmin(ranks) // ranks.shape[1]}, but 1 is best. "
            "Add 1 to ranks that count from 0, convert orderings with ranks_from_orderings, mark unranked labels "
            "with NaN, and pass label sets as booleans."
        )
    return ranks


def ranks_from_scores(scores: Array) -> Ints:
    """Rank along the last axis. Of equal scores the earlier comes first."""
    return np.argsort(np.argsort(-scores, axis=-1, kind="stable"), axis=-1) + 1


def ranks_from_orderings(orderings: Iterable[Any], items: int | Sequence[Any] | None = None) -> Floats:
    """Convert lists of items, best first, to a table of ranks.

    Parameters
    ----------
    orderings : iterable of lists, or one flat list
        A set, list or tuple inside an ordering is a tie. Items that it leaves out get NaN.
    items : int or sequence, optional
        The number of items, or their names in column order. By default items are numbers from 0.

    Examples
    --------
    >>> ranks_from_orderings([[2, 0, 1], [1, {0, 2}], [2]])
    array([[ 2.,  3.,  1.],
           [ 2.,  1.,  2.],
           [nan, nan,  1.]])
    """
    orderings = list(orderings)
    if orderings and not all(map(_is_collection, orderings)):
        return ranks_from_orderings([orderings], items)[0]
    tiers = [[list(tier) if _is_collection(tier) else [tier] for tier in ordering] for ordering in orderings]
    if items is None:
        named = (item for ordering in tiers for tier in ordering for item in tier)
        items = max((int(item) for item in named if isinstance(item, int | np.integer)), default=-1) + 1
    names = range(items) if isinstance(items, int | np.integer) else items
    column_of = {item: column for column, item in enumerate(names)}
    ranks = np.full((len(tiers), len(column_of)), np.nan)
    for row, ordering in enumerate(tiers):
        rank = 1
        for tier in ordering:
            for item in tier:
                if item not in column_of:
                    raise InputError(f"Ordering {row} has the unknown item {item!r}. Name all items with items=.")
                if not np.isnan(ranks[row, column_of[item]]):
                    raise InputError(f"Ordering {row} lists the item {item!r} twice. List each item once.")
                ranks[row, column_of[item]] = rank
            rank += len(tier)
    return ranks


def orderings_from_ranks(Y: ArrayLike, items: Sequence[Any] | None = None) -> list[Any]:
    """Convert ranks to lists of items, best first. Tied items form a tuple, and unranked ones are left out.

    Examples
    --------
    >>> orderings_from_ranks([[2, 3, 1], [2, 1, 2]], items="abc")
    [['c', 'a', 'b'], ['b', ('a', 'c')]]
    """
    if np.ndim(Y) == 1:
        return orderings_from_ranks(np.asarray(Y)[None], items)[0]
    ranks = check_ranks(Y)
    names = list(range(ranks.shape[1]) if items is None else items)
    if len(names) != ranks.shape[1]:
        raise InputError(
            f"Got {counted(len(names), 'items')} for {counted(ranks.shape[1], 'columns')}. Name one item per column."
        )
    orderings = []
    for row in ranks:
        tiers = [tuple(names[column] for column in np.flatnonzero(row == rank)) for rank in np.unique(row[row >= 1])]
        orderings.append([tier if len(tier) > 1 else tier[0] for tier in tiers])
    return orderings


def _is_collection(value: Any) -> bool:
    return isinstance(value, list | tuple | set | frozenset | range | np.ndarray)
