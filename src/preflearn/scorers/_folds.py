"""Folds as preferences on the same rows, so that a scorer's features serve them all."""

from typing import NamedTuple

import numpy as np

from preflearn._utils.types import Ints, Mask
from preflearn.preferences import Preferences, among_rows, linked_rows, matchups, of_blocks, raw_blocks

_LARGEST_GROUP = 0.6  # A share of the rows. Holding out a larger group would leave too little.


class Fold(NamedTuple):
    train: Preferences
    held_out: Preferences

    @property
    def is_usable(self) -> bool:
        return self.train.n_arcs > 0 and self.held_out.n_arcs > 0


def fold_counts(n_rows: int) -> tuple[int, int]:
    """Return into how many parts to cut the data, and how many of them to hold out in turn."""
    return (5, 5) if n_rows <= 2_000 else (3, 3) if n_rows <= 25_000 else (4, 1)


def fold_numbers(units: Ints, n_folds: int, rng: np.random.RandomState) -> Ints:
    """Share out the units at random, equally many to each fold. Return the fold of each entry."""
    distinct, codes = np.unique(units, return_inverse=True)
    numbers = np.empty(len(distinct), dtype=np.int64)
    for number, members in enumerate(np.array_split(rng.permutation(len(distinct)), n_folds)):
        numbers[members] = number
    return numbers[codes]


def default_folds(preferences: Preferences, n_rows: int, rng: np.random.RandomState) -> list[Fold]:
    n_parts, n_used = fold_counts(n_rows)
    return make_folds(preferences, n_rows, n_parts, rng)[:n_used]


def make_folds(preferences: Preferences, n_rows: int, n_folds: int, rng: np.random.RandomState) -> list[Fold]:
    """Hold out whole groups. Where nearly all rows are linked, hold out comparisons, or else rows of the one list."""
    is_used = rows_in(preferences, n_rows)
    groups = linked_rows(preferences, n_rows)
    if np.bincount(groups[is_used]).max() <= _LARGEST_GROUP * np.count_nonzero(is_used):
        units = np.where(is_used, groups, groups[is_used][0])
        part = among_rows
    elif raw_blocks(preferences).arc_counts.max() == 1:
        units = matchups(preferences)
        part = of_blocks
    else:
        units = np.arange(n_rows)
        part = among_rows
    number = fold_numbers(units, n_folds, rng)
    folds = [Fold(part(preferences, number != k), part(preferences, number == k)) for k in np.unique(number)]
    return [fold for fold in folds if fold.is_usable]


def rows_in(preferences: Preferences, n_rows: int) -> Mask:
    return raw_blocks(preferences).cost_per_row(n_rows) > 0
