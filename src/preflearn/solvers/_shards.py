"""Split a problem's supervisions into shards of about equal work, each with the rows that it needs."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from preflearn._utils.arrays import sum_by
from preflearn._utils.compilation import compiled
from preflearn._utils.types import Ints, Mask
from preflearn.preferences import LISTED, Blocks
from preflearn.solvers._features import FeatureMatrix
from preflearn.solvers._linear_map import LinearMap

_SPARE_ROWS = 1.25  # A view that takes in this many times the needed rows still beats a copy.


class Shard(NamedTuple):
    linear: LinearMap
    blocks: Blocks
    rows: Ints
    """Which of the whole problem's rows it has, in rising order."""


def assign_to_shards(linear: LinearMap, blocks: Blocks, count: int) -> list[Ints]:
    """Return the blocks of up to `count` shards. A supervision stays whole, as its graphs may span its blocks."""
    if count == 1:
        return [np.arange(len(blocks))]
    listed = blocks.nodes[np.minimum(blocks.winners[:, 0], blocks.losers[:, 0])]
    size = int(blocks.supervision.max()) + 1
    place = np.zeros(size, dtype=np.int64)
    np.maximum.at(place, blocks.supervision, np.where(listed < linear.n_scores, listed, 0))
    work = sum_by(blocks.supervision, blocks.member_counts, size)
    order = np.argsort(place, kind="stable")
    owner = np.empty(size, dtype=np.int64)
    work_to_middle = np.cumsum(work[order]) - work[order] / 2
    owner[order] = work_to_middle * (count / work.sum())
    owners = owner[blocks.supervision]
    return [np.flatnonzero(owners == shard) for shard in np.flatnonzero(np.bincount(owners))]


def shard_of(linear: LinearMap, blocks: Blocks, index: Ints) -> Shard:
    """Return these blocks as a problem of their own, on the same parameters."""
    features = linear.features
    n_labels = linear.n_labels
    if len(index) == len(blocks):
        return Shard(linear, blocks, np.arange(features.n_rows))
    blocks = blocks.subset(np.bincount(index, minlength=len(blocks)) > 0)
    is_listed = np.zeros(len(blocks.nodes), dtype=bool)
    is_needed = np.zeros(features.n_rows + 1, dtype=bool)
    for sets in (blocks.winners, blocks.losers):
        _mark_sets(sets, is_listed, is_needed)
    blocks = blocks.among_entries(is_listed)
    row = np.minimum(blocks.nodes // n_labels, features.n_rows)  # The thresholds move together, like one more row.
    is_needed[row] = True
    rows = np.flatnonzero(is_needed[:-1])
    if len(rows) and rows[-1] - rows[0] < _SPARE_ROWS * len(rows):
        matrix = features.matrix[rows[0] : rows[-1] + 1]
        rows = np.arange(rows[0], rows[-1] + 1)
    else:
        rows = rows if len(rows) else np.arange(1)  # Arcs between thresholds need no row.
        matrix = features.matrix[rows]
    shift = np.full(features.n_rows + 1, len(rows) - features.n_rows)
    shift[rows] = np.arange(len(rows)) - rows

    def renumbered(sets: Ints) -> Ints:
        rest_of = sets[:, 2]
        return np.column_stack([sets[:, :2], np.where(rest_of == LISTED, LISTED, rest_of + shift[rest_of])])

    nodes = blocks.nodes + shift[row] * n_labels
    blocks = replace(blocks, nodes=nodes, winners=renumbered(blocks.winners), losers=renumbered(blocks.losers))
    return Shard(LinearMap(FeatureMatrix(matrix), n_labels, blocks.follows, linear.model), blocks, rows)


@compiled
def _mark_sets(sets: Ints, is_listed: Mask, is_needed: Mask) -> None:
    for index in range(len(sets)):
        is_listed[sets[index, 0] : sets[index, 1]] = True
        if sets[index, 2] != LISTED:
            is_needed[sets[index, 2]] = True
