"""The true cost and margin of scores (Aiolli and Sperduti, Eq. 1 and 2)."""

import numpy as np

from preflearn._utils.arrays import prefix_sums
from preflearn._utils.types import Floats, Ints
from preflearn.preferences._blocks import Blocks, CostMapping
from preflearn.preferences._disjunctions import Disjunctions
from preflearn.preferences._graphs import Graphs


def true_cost(blocks: Blocks, values: Floats) -> float:
    """Sum, over the graphs, the largest cost of an arc whose winner is not above its loser."""
    choices = Disjunctions.of(blocks)
    summed, maximised = blocks.subset(blocks.mapping != CostMapping.ANY).split_by_mapping()
    total = float(choices.least(blocks.cost[choices.block] * (choices.leads(values) <= 0)).sum())
    total += _cost_of_failed_arcs(summed, values) if len(summed) else 0.0
    if len(maximised):
        graphs = Graphs.of(maximised)
        extreme = _signed_maxima(graphs.blocks, graphs.sets, graphs.sign, values)
        has_failed = extreme[graphs.winner_set] + extreme[graphs.loser_set] >= 0
        total += graphs.total(has_failed.astype(np.float64))
    return total


def smallest_margin(blocks: Blocks, values: Floats) -> float:
    choices = Disjunctions.of(blocks)
    blocks = blocks.subset(blocks.mapping != CostMapping.ANY)
    leads = -choices.least(-choices.leads(values))
    ones = np.ones(len(blocks))
    if len(blocks):
        lowest_winner = -_signed_maxima(blocks, blocks.winners, -ones, values)
        leads = np.append(leads, lowest_winner - _signed_maxima(blocks, blocks.losers, ones, values))
    return float(leads.min(initial=np.inf))


def _signed_maxima(blocks: Blocks, sets: Ints, sign: Floats, values: Floats) -> Floats:
    offsets, owner, node, _ = blocks.members(sets)
    return np.maximum.reduceat(sign[owner] * values[node], offsets[:-1])


def _cost_of_failed_arcs(blocks: Blocks, values: Floats) -> float:
    winners = blocks.members(blocks.winners)
    losers = blocks.members(blocks.losers)
    # With values replaced by their ranks, (block, value) fits one integer and one search serves all blocks.
    _, level = np.unique(values, return_inverse=True)
    loser_keys = losers.owner * len(values) + level[losers.node]
    order = np.argsort(loser_keys)
    weight_below = prefix_sums(losers.weight[order])
    first_not_beaten = np.searchsorted(loser_keys[order], winners.owner * len(values) + level[winners.node])
    failed = weight_below[losers.offsets[winners.owner + 1]] - weight_below[first_not_beaten]
    return float((blocks.cost[winners.owner] * winners.weight) @ failed)
