"""Folds of comparisons between texts. A model's words can learn a text by heart, so none may be on both sides."""

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from preflearn._utils.types import Ints
from preflearn.tables._held_out import Splits

_LARGEST_SHARE = 0.25  # Of the comparisons. With a larger group, folds would be too uneven.
_TEXT_FOLDS = 3


def linked_groups(pairs: Ints, prompts: pl.Series | None) -> Ints | None:
    """Number the sets of comparisons that prompts or shared texts link, unless one set is too large to hold out.

    `prompts` has an entry per text.
    """
    size = int(pairs.max()) + 1
    links = pairs
    if prompts is not None:
        rows = np.flatnonzero(prompts.is_not_null())
        nodes = size + prompts.drop_nulls().rank("dense").to_numpy().astype(np.int64)
        links = np.vstack([pairs, np.column_stack([rows, nodes])])
    graph = sparse.coo_array((np.ones(len(links)), tuple(links.T)), shape=(links.max() + 1,) * 2)
    groups = connected_components(graph, directed=False)[1][pairs[:, 0]]
    if np.bincount(groups).max() <= _LARGEST_SHARE * len(pairs):
        return groups
    return None if prompts is None else linked_groups(pairs, None)


def splits_by_text(pairs: Ints, n_folds: int | None) -> Splits:
    """Hold out texts. A comparison of a held-out text with a known one serves on neither side."""
    n_folds = n_folds or _TEXT_FOLDS
    fold_of = np.random.default_rng(0).permutation(int(pairs.max()) + 1) % n_folds
    is_held_out = [fold_of[pairs] == fold for fold in range(n_folds)]
    splits = [(np.flatnonzero(~sides.any(axis=1)), np.flatnonzero(sides.all(axis=1))) for sides in is_held_out]
    return [(train, test) for train, test in splits if len(train) and len(test)]
