"""Arc costs from gains, and from the positions that scores give. Both are turned into plain blocks."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from preflearn._utils.arrays import expand_ranges, offsets_of, run_ids, run_offsets
from preflearn._utils.errors import InputError
from preflearn._utils.types import Floats, Ints
from preflearn.preferences._blocks import Blocks, Costing, CostMapping, node_sets, single_nodes
from preflearn.targets import discounts

TRUNCATION = 30
"""Under costs="ndcg", an arc counts only if one of its rows is among so many with the highest scores."""
_FEW_GRADES = 16
_MAX_MEMBERS = 40_000_000


class GradedLists(NamedTuple):
    """The rows of the lists that some blocks were built from, best grade first."""

    offsets: Ints
    entry: Ints
    """Where each row stands in the blocks' `nodes`."""
    block: Ints
    """One of each list's blocks. They share a cost, a supervision and a mapping."""

    @classmethod
    def of(cls, blocks: Blocks, costing: Costing) -> "GradedLists":
        block = np.flatnonzero(blocks.costing == costing)
        firsts = run_offsets(blocks.supervision[block])[:-1]
        starts = np.minimum.reduceat(blocks.winners[block, 0], firsts)
        stops = np.maximum.reduceat(blocks.losers[block, 1], firsts)
        return cls(offsets_of(stops - starts), expand_ranges(starts, stops)[1], block[firsts])


def with_gains_applied(blocks: Blocks, *, lists_arcs: bool = False) -> Blocks:
    """Replace the blocks that cost a difference of gains. With `lists_arcs`, each arc stays whole at any size."""
    has_gains = blocks.costing == Costing.GAIN
    if not has_gains.any():
        return blocks
    lists = GradedLists.of(blocks, Costing.GAIN)
    owner = run_ids(lists.offsets)
    levels = run_offsets(owner, blocks.gains[lists.entry])
    n_levels = np.bincount(owner[levels[:-1]])
    n_members = (n_levels - 1) * np.diff(lists.offsets)
    if lists_arcs or n_members.sum() <= _FEW_GRADES * len(owner):
        return _joined(blocks.subset(~has_gains), _level_pairs(blocks, lists, levels))

    is_summed = blocks.mapping == CostMapping.DISAGREEMENT
    if not (has_gains & is_summed).any():
        if n_members.sum() > _MAX_MEMBERS:
            raise InputError(
                f"These gain costs need {n_members.sum():,} entries (rows × grades), over the limit of "
                f"{_MAX_MEMBERS:,}. Round the grades, or use "
                'mapping="disagreement" with a loss other than softmax.'
            )
        return with_gains_applied(blocks, lists_arcs=True)
    others = with_gains_applied(blocks.subset(~(has_gains & is_summed)))
    return _joined(others, _split_at_pivots(blocks.subset(has_gains & is_summed)))


def at_positions(blocks: Blocks, values: Floats) -> Blocks:
    """Replace the blocks whose costs follow positions by their arcs, with the costs that these values give."""
    if not blocks.follows_positions:
        return blocks
    lists = GradedLists.of(blocks, Costing.NDCG)
    owner = run_ids(lists.offsets)
    node = blocks.nodes[lists.entry]
    entry = lists.entry[np.lexsort((node, -values[node], owner))]
    position = np.arange(len(entry)) - lists.offsets[owner]
    top = np.flatnonzero(position < TRUNCATION)
    of_top, lower = expand_ranges(top + 1, lists.offsets[owner[top] + 1])
    upper = top[of_top]
    gain = blocks.gains[entry]
    discount = discounts(position)
    differs = gain[upper] != gain[lower]
    upper = upper[differs]
    lower = lower[differs]
    winner, loser = np.where(gain[upper] > gain[lower], [entry[upper], entry[lower]], [entry[lower], entry[upper]])
    factor = np.abs(gain[upper] - gain[lower]) * (discount[upper] - discount[lower])
    arcs = _like(blocks, lists.block[owner[upper]], single_nodes(winner), single_nodes(loser), factor)
    return _joined(blocks.subset(blocks.costing != Costing.NDCG), arcs)


def _level_pairs(blocks: Blocks, lists: GradedLists, levels: Ints) -> Blocks:
    """A block for each two grades of a list, which serves every mapping and loss."""
    owner = run_ids(lists.offsets)[levels[:-1]]
    start = lists.entry[levels[:-1]]
    sets = node_sets(start, start + np.diff(levels))
    gain = blocks.gains[start]
    better, worse = expand_ranges(np.arange(len(owner)) + 1, run_offsets(owner)[owner + 1])
    return _like(blocks, lists.block[owner[better]], sets[better], sets[worse], gain[better] - gain[worse])


def _split_at_pivots(blocks: Blocks) -> Blocks:
    """Split each cost at the block's lowest winner: one part depends on the winner alone, the other on the loser.

    So each part is a block again, in which the gains weigh the rows of one side.
    """
    pivot = blocks.gains[blocks.winners[:, 1] - 1]
    sets = np.vstack([blocks.winners, blocks.losers])
    owner, entry = expand_ranges(sets[:, 0], sets[:, 1])
    weight = np.abs(blocks.gains[entry] - np.tile(pivot, 2)[owner])
    owner = owner[weight > 0]
    entry = entry[weight > 0]
    weight = weight[weight > 0]
    offsets = len(blocks.nodes) + offsets_of(np.bincount(owner, minlength=len(sets)))
    weighted_winners, weighted_losers = np.split(node_sets(offsets[:-1], offsets[1:]), 2)
    repeats = blocks.repeats if len(blocks.repeats) else np.ones(len(blocks.nodes))
    nodes = np.append(blocks.nodes, blocks.nodes[entry])
    repeats = np.append(repeats, weight * repeats[entry])
    return _like(
        replace(blocks, nodes=nodes, repeats=repeats, splits_arcs=True),
        np.arange(len(blocks)).repeat(2),
        np.hstack([weighted_winners, blocks.winners]).reshape(-1, 3),
        np.hstack([blocks.losers, weighted_losers]).reshape(-1, 3),
        np.ones(2 * len(blocks)),
    )


def _like(blocks: Blocks, block: Ints, winners: Ints, losers: Ints, factor: Floats) -> Blocks:
    """Return plain blocks that are otherwise like the numbered ones, with their costs times a factor."""
    plain = replace(
        blocks,
        winners=winners,
        losers=losers,
        cost=blocks.cost[block] * factor,
        margin=blocks.margin[block],
        supervision=blocks.supervision[block],
        mapping=blocks.mapping[block],
        costing=np.full(len(block), Costing.UNIT, dtype=np.int8),
        gains=np.empty(0),
    )
    return plain.subset((plain.cost > 0) & (plain.arc_counts > 0))


def _joined(first: Blocks, second: Blocks) -> Blocks:
    return first.joined(second, share_supervisions=True) if len(first) else second
