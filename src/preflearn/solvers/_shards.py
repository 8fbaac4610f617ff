"""Split a problem's supervisions into shards of about equal work, each with the rows that it needs."""

from dataclasses import replace

import numpy as np

from preflearn._utils.arrays import sum_by
from preflearn._utils.compilation import compiled
from preflearn._utils.types import Ints, Mask
from preflearn.preferences import LISTED, Blocks
from preflearn.solvers._features import Features
from preflearn.solvers._linear_map import LinearMap

_SPARE_ROWS = 1.25  # A view that takes in this many times the needed rows still beats a copy.


def split_into_shards(linear: LinearMap, blocks: Blocks, count: int) -> list[tuple[LinearMap, Blocks]]:
    """Return up to `count` shards. A supervision stays whole, as its graphs may span its blocks."""
    listed = blocks.nodes[np.minimum(blocks.winners[:, 0], blocks.losers[:, 0])]
    size = int(blocks.supervision.max()) + 1
    place = np.zeros(size, dtype=np.int64)
    np.maximum.at(place, blocks.supervision, np.where(listed < linear.n_scores, listed, 0))
    work = sum_by(blocks.supervision, blocks.sizes(blocks.winners) + blocks.sizes(blocks.losers), size)
    order = np.argsort(place, kind="stable")
    owner = np.empty(size, dtype=np.int64)
    owner[order] = (np.cumsum(work[order]) - work[order] / 2) * (count / work.sum())
    owners = owner[blocks.supervision]
    used = np.flatnonzero(np.bincount(owners))
    return [_shard(linear, blocks.subset(owners == shard)) for shard in used] if len(used) > 1 else [(linear, blocks)]


def _shard(linear: LinearMap, blocks: Blocks) -> tuple[LinearMap, Blocks]:
    features, n_labels = linear.features, linear.n_labels
    is_needed = np.zeros(linear.n_nodes, dtype=bool)
    for sets in (blocks.winners, blocks.losers):
        _mark_sets(sets, blocks.nodes, n_labels, is_needed)
    rows = np.flatnonzero(is_needed[: linear.n_scores].reshape(-1, n_labels).any(axis=1))
    if len(rows) and rows[-1] - rows[0] < _SPARE_ROWS * len(rows):
        matrix, rows = features.matrix[rows[0] : rows[-1] + 1], np.arange(rows[0], rows[-1] + 1)
    else:
        rows = rows if len(rows) else np.arange(1)  # Arcs between thresholds need no row.
        matrix = features.matrix[rows]
    kept = np.concatenate(
        [(rows[:, None] * n_labels + np.arange(n_labels)).ravel(), np.arange(linear.n_scores, linear.n_nodes)]
    )
    new_node = np.zeros(linear.n_nodes, dtype=np.int64)
    new_node[kept] = np.arange(len(kept))

    def renumbered(sets: Ints) -> Ints:
        row = np.where(sets[:, 2] == LISTED, LISTED, new_node[sets[:, 2] * n_labels] // n_labels)
        return np.column_stack([sets[:, :2], row])

    blocks = replace(
        blocks, nodes=new_node[blocks.nodes], winners=renumbered(blocks.winners), losers=renumbered(blocks.losers)
    )
    return LinearMap(Features(matrix), n_labels, blocks.follows, linear.model), blocks


@compiled
def _mark_sets(sets: Ints, nodes: Ints, n_labels: int, is_needed: Mask) -> None:
    for index in range(len(sets)):
        for position in range(sets[index, 0], sets[index, 1]):
            is_needed[nodes[position]] = True
        if sets[index, 2] != LISTED:
            is_needed[sets[index, 2] * n_labels] = True
