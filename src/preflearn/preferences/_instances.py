"""Blocks from supervision that compares rows: pairs, and grades within groups."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from preflearn._utils.arrays import run_ids, run_offsets, sum_by
from preflearn._utils.checks import as_broadcast, as_weights
from preflearn._utils.errors import InputError
from preflearn._utils.types import Array, Floats, Ints
from preflearn.preferences._blocks import Blocks, Costing, node_sets, single_nodes
from preflearn.targets import Groups, dcg, exponential_gains

GroupValues = Mapping[Any, float] | ArrayLike
_NEGLIGIBLE_GAIN = 1e-30  # Beside the list's top gain. Smaller costs would underflow in the solvers.


def pair_blocks(
    rows: Ints, outcome: Floats, cost: ArrayLike | None, margin: ArrayLike | None, groups: ArrayLike | None
) -> Blocks:
    size = len(rows)
    # Each pair gives an arc each way; the one that its outcome makes free is dropped.
    share = np.column_stack([outcome, 1 - outcome])
    winner = np.arange(2 * size)
    loser = winner.reshape(size, 2)[:, ::-1].ravel()
    return Blocks.build(
        rows.ravel(),
        single_nodes(winner),
        single_nodes(loser),
        cost=(as_weights(cost, "cost", size, "pair")[:, None] * share).ravel(),
        margin=np.repeat(as_broadcast(margin, "margin", size, "pair"), 2),
        supervision=np.repeat(Groups.of(groups, size, "pair").codes, 2),
    )


def halve_levels(supervision: Array, level: Array) -> tuple[Ints, Ints, Ints]:
    """Cover "each level beats all later ones" with one block per level after the first.

    The arguments describe nodes sorted by supervision and then best level first. Level number k
    starts the losers of a block that spans as many levels on each side as k's lowest set bit, so
    every arc is covered once and a node lies in O(log levels) blocks. Returns each block's winners,
    losers and supervision.
    """
    level_start = run_offsets(supervision, level)
    level_owner = supervision[level_start[:-1]]
    first_level = run_offsets(level_owner)
    owner = run_ids(first_level)
    depth = np.arange(len(owner)) - first_level[owner]
    split = np.flatnonzero(depth)
    span = depth[split] & -depth[split]  # The lowest set bit.
    last = np.minimum(split + span, first_level[owner[split] + 1])
    return (
        node_sets(level_start[split - span], level_start[split]),
        node_sets(level_start[split], level_start[last]),
        level_owner[split],
    )


def grade_blocks(
    grades: Floats,
    groups: Groups,
    sample_weight: ArrayLike | None,
    group_weight: GroupValues | None,
    equal_groups: bool,
    costing: Costing,
) -> Blocks:
    rows = groups.best_first(grades)
    repeats = None
    if sample_weight is not None:
        weights = as_weights(sample_weight, "sample_weight", len(grades))
        rows = rows[weights[rows] > 0]
        repeats = weights[rows]
    winners, losers, group = halve_levels(groups.codes[rows], grades[rows])
    cost = np.ones(len(groups))
    if group_weight is not None:
        cost = as_weights(groups.value_per_group(group_weight, "group_weight"), "group_weight", len(groups), "group")
    blocks = Blocks.build(rows, winners, losers, supervision=group, cost=cost[group], repeats=repeats)
    if equal_groups:
        arcs = blocks.total_repeats(blocks.winners) * blocks.total_repeats(blocks.losers)
        arcs_in_group = sum_by(blocks.supervision, arcs, len(groups))
        blocks = replace(blocks, cost=blocks.cost / arcs_in_group[blocks.supervision])
    if costing == Costing.UNIT:
        return blocks
    gains = _normalized_gains(grades[rows], groups.codes[rows])
    return replace(blocks, costing=np.full(len(blocks), costing, dtype=np.int8), gains=gains)


def _normalized_gains(grades: Floats, group: Ints) -> Floats:
    """Return the gains over their lists' ideal DCG, for rows sorted by group and then best first."""
    if grades.min(initial=0) < 0:
        raise InputError(
            f"Costs from gains need grades from 0 up, but y has {grades.min():g}. Shift the grades to start at 0, "
            'or use costs="unit".'
        )
    gains = exponential_gains(grades, group)
    gains[gains < _NEGLIGIBLE_GAIN] = 0
    ideal = dcg(gains, np.bincount(group))[group]
    return np.divide(gains, ideal, out=np.zeros(len(gains)), where=ideal > 0)
