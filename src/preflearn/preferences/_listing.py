"""Every arc of some blocks, one by one."""

from dataclasses import dataclass

import numpy as np

from preflearn._utils.arrays import expand_ranges, number_pairs
from preflearn._utils.types import Floats, Ints, Mask
from preflearn.preferences._blocks import Blocks, CostMapping


@dataclass(frozen=True)
class ArcList:
    """Arrays with one entry per arc, graph by graph.

    Attributes
    ----------
    winner, loser : arrays of int
        Positions in `np.append(scores, thresholds)`. So with one label they are rows, with several they are
        row · n_labels + label, and threshold t is n_rows · n_labels + t.
    cost : array of float
        It includes the weights of the arc's rows. Where a graph costs its worst arc, only the weight of the row that
        owns the graph counts, since repeating any other leaves the maximum as it was.
    margin : array of float
        The margin that training asks for.
    graph : array of int
        Numbered from 0.
    is_disjunction : array of bool
        Whether the arc's graph costs its best arc, in place of its worst.
    """

    winner: Ints
    loser: Ints
    cost: Floats
    margin: Floats
    graph: Ints
    is_disjunction: Mask

    def __len__(self) -> int:
        return len(self.cost)


def list_arcs(blocks: Blocks) -> ArcList:
    winners = blocks.members(blocks.winners)
    losers = blocks.members(blocks.losers)
    head, tail = expand_ranges(losers.offsets[winners.owner], losers.offsets[winners.owner + 1])
    block = winners.owner[head]
    winner = winners.node[head]
    loser = losers.node[tail]
    mapping = blocks.mapping[block]
    cost = blocks.arc_costs(block, winners.weight[head], losers.weight[tail])
    anchor = np.select(
        [mapping == CostMapping.DISAGREEMENT, mapping == CostMapping.DOMINATION, mapping == CostMapping.DOMINATED],
        [np.arange(len(block)), winner, loser],
    )
    graph = number_pairs(blocks.supervision[block], anchor)
    order = np.argsort(graph, kind="stable")
    block = block[order]
    is_disjunction = mapping[order] == CostMapping.ANY
    return ArcList(winner[order], loser[order], cost[order], blocks.margin[block], graph[order], is_disjunction)
