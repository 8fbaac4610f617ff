"""The summed exponential loss, which factorises: a sum over winners times a sum over losers."""

import numpy as np

from preflearn._utils.arrays import sum_by
from preflearn._utils.types import Floats
from preflearn.preferences import Blocks
from preflearn.risk._bands import Bands
from preflearn.risk._interface import RiskEvaluation
from preflearn.risk._loops import softmax_of_runs


class ExponentialRisk:
    """Takes time linear in the nodes of each block, however many arcs there are."""

    def __init__(self, blocks: Blocks) -> None:
        self._winners = blocks.members(blocks.winners)
        self._losers = blocks.members(blocks.losers)
        self._log_cost = np.log(blocks.cost) + blocks.margin - 1

    def evaluate(self, values: Floats, width: float) -> RiskEvaluation:
        winners = self._winners
        losers = self._losers
        winner_share, log_winners = softmax_of_runs(-values[winners.node], winners.weight, winners.offsets)
        loser_share, log_losers = softmax_of_runs(values[losers.node], losers.weight, losers.offsets)
        per_block = np.exp(self._log_cost + log_winners + log_losers)
        per_winner = per_block[winners.owner] * winner_share
        gradient = sum_by(losers.node, per_block[losers.owner] * loser_share, len(values))
        gradient -= sum_by(winners.node, per_winner, len(values))
        first, last = losers.offsets[winners.owner], losers.offsets[winners.owner + 1]
        bands = Bands(len(values), winners.node, per_winner, first, last, losers.node, loser_share)
        total = float(per_block.sum())
        return RiskEvaluation(total, total, total, gradient, (bands,))
