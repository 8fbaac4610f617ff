"""The summed exponential loss, which factorises: a sum over winners times a sum over losers."""

import numpy as np

from preflearn._utils.arrays import sum_by
from preflearn._utils.types import Floats
from preflearn.preferences import Blocks, Members
from preflearn.risk._bands import Bands
from preflearn.risk._interface import Evaluation


class ExponentialRisk:
    """Takes time linear in the nodes of each block, however many arcs there are."""

    def __init__(self, blocks: Blocks) -> None:
        self._winners, self._losers = blocks.members(blocks.winners), blocks.members(blocks.losers)
        self._log_cost = np.log(blocks.cost) + blocks.margin - 1

    def evaluate(self, values: Floats, width: float) -> Evaluation:
        winners, losers = self._winners, self._losers
        winner_share, log_winners = _softmax(-values[winners.node], winners)
        loser_share, log_losers = _softmax(values[losers.node], losers)
        per_block = np.exp(self._log_cost + log_winners + log_losers)
        per_winner = per_block[winners.owner] * winner_share
        gradient = sum_by(losers.node, per_block[losers.owner] * loser_share, len(values))
        gradient -= sum_by(winners.node, per_winner, len(values))
        first, last = losers.offsets[winners.owner], losers.offsets[winners.owner + 1]
        bands = Bands(len(values), winners.node, per_winner, first, last, losers.node, loser_share)
        total = float(per_block.sum())
        return Evaluation(total, total, total, gradient, (bands,))


def _softmax(exponent: Floats, members: Members) -> tuple[Floats, Floats]:
    """Return each member's share of its set's sum of exponentials, and the log of each sum."""
    top = np.maximum.reduceat(exponent, members.offsets[:-1])
    terms = members.weight * np.exp(exponent - top[members.owner])
    totals = np.add.reduceat(terms, members.offsets[:-1])
    return terms / totals[members.owner], top + np.log(totals)
