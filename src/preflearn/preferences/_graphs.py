"""Graphs that cost their worst arc, in a form that needs no list of arcs."""

from dataclasses import dataclass, replace

import numpy as np

from preflearn._utils.arrays import number_pairs, run_offsets
from preflearn._utils.types import Floats, Ints
from preflearn.preferences._blocks import Blocks, CostMapping, single_nodes


def number_graphs(blocks: Blocks, block: Ints, winner: Ints, loser: Ints) -> Ints:
    """Number the graphs of some arcs from 0. Not for the disagreement mapping, where each arc is one."""
    mapping = blocks.mapping[block]
    anchor = np.select([mapping == CostMapping.DOMINATION, mapping == CostMapping.DOMINATED], [winner, loser])
    return number_pairs(blocks.supervision[block], anchor)


@dataclass(frozen=True)
class Graphs:
    """Each graph is a run of terms, and a term is the lowest node of one set over the highest of another.

    Terms share sets, so a pool of n rows takes O(n) room under every mapping.
    """

    blocks: Blocks
    sets: Ints
    sign: Floats
    """−1 for a set of winners and 1 for losers: the largest signed value is the node that matters."""
    winner_set: Ints
    loser_set: Ints
    block: Ints
    cost: Floats
    margin: Floats
    offsets: Ints
    """Where each graph's terms start."""

    @classmethod
    def of(cls, blocks: Blocks) -> "Graphs":
        size = len(blocks)
        whole = np.flatnonzero(blocks.mapping == CostMapping.IDENTITY)
        by_winner = np.flatnonzero(blocks.mapping == CostMapping.DOMINATION)
        by_loser = np.flatnonzero(blocks.mapping == CostMapping.DOMINATED)
        singles = blocks.members(np.vstack([blocks.winners[by_winner], blocks.losers[by_loser]]))
        single = np.arange(len(singles.node))
        is_winner = singles.owner < len(by_winner)

        # Sets are numbered: every block's winners, every block's losers, then the single nodes.
        block = np.concatenate([whole, np.concatenate([by_winner, by_loser])[singles.owner]])
        winner_set = block.copy()
        loser_set = size + block
        winner_set[len(whole) :][is_winner] = 2 * size + single[is_winner]
        loser_set[len(whole) :][~is_winner] = 2 * size + single[~is_winner]
        position = len(blocks.nodes) + single
        sets = np.vstack([blocks.winners, blocks.losers, single_nodes(position)])
        sign = np.concatenate([-np.ones(size), np.ones(size), np.where(is_winner, -1.0, 1.0)])
        used, renumbered = np.unique(np.stack([winner_set, loser_set]), return_inverse=True)

        anchor = np.concatenate([np.zeros_like(whole), singles.node])
        graph = number_graphs(blocks, block, anchor, anchor)
        order = np.argsort(graph, kind="stable")
        # Repeating a node repeats its own graph, and leaves the maximum in any other graph as it was.
        cost = blocks.cost[block] * np.concatenate([np.ones(len(whole)), singles.weight])
        repeats = np.append(blocks.repeats, np.ones(len(single))) if len(blocks.repeats) else blocks.repeats
        return cls(
            blocks=replace(blocks, nodes=np.concatenate([blocks.nodes, singles.node]), repeats=repeats),
            sets=sets[used],
            sign=sign[used],
            winner_set=renumbered[0, order],
            loser_set=renumbered[1, order],
            block=block[order],
            cost=cost[order],
            margin=blocks.margin[block][order],
            offsets=run_offsets(graph[order]),
        )

    def total(self, term_losses: Floats) -> float:
        """Sum, over the graphs, the largest cost · loss."""
        return float(np.maximum.reduceat(self.cost * term_losses, self.offsets[:-1]).sum())
