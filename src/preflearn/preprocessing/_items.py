"""Numbering the rows of a table of items, so that a model knows them again."""

import warnings

import numpy as np

from preflearn._utils.ids import fold_spaces, places_of
from preflearn._utils.items import ids_from_digests
from preflearn._utils.types import Ints
from preflearn.io import Table


def item_ids(table: Table, id_column: str | None, digests: list[str]) -> list[str]:
    """Without a column of ids, an item is known by the digest of its features."""
    if id_column is None:
        return ids_from_digests(digests).tolist()
    if table.find(id_column) is None:
        warnings.warn(
            f"There is no column {id_column!r}, so every row counts as a new item, which only its features score.",
            stacklevel=2,
        )
        return [""] * len(table)
    return fold_spaces(table.text(id_column)).fill_null("").to_list()


def number_items(known_ids: list[str], known_digests: list[str], ids: list[str], digests: list[str]) -> Ints:
    """Return each known item's row in training. Each new item gets a negative number of its own."""
    numbers = places_of(ids, known_ids)
    known = np.flatnonzero(numbers >= 0)
    n_changed = sum(digests[row] != known_digests[numbers[row]] for row in known)
    if n_changed > len(known) / 2:
        warnings.warn(
            f"Of the rows with an id from training, {n_changed} in {len(known)} have other features now. They keep "
            "those items' own terms. If they are different items, give them new ids.",
            stacklevel=2,
        )
    return np.where(numbers >= 0, numbers, -1 - np.arange(len(ids)))
