"""Disjunctions, each of which costs a soft minimum of its arcs' losses. The solvers choose arcs instead."""

import numpy as np
from scipy import sparse

from preflearn._utils.arrays import run_ids
from preflearn._utils.types import Floats
from preflearn.preferences import Blocks, Disjunctions
from preflearn.risk._bands import arc_matrix
from preflearn.risk._interface import Derivatives
from preflearn.risk._smoothing import Smoothing


class DisjunctiveRisk:
    """Σ −t · log(mean of exp(−cost · loss / t)), where t is a quarter of the width times the largest cost."""

    def __init__(self, blocks: Blocks, smoothing: Smoothing, n_nodes: int) -> None:
        self._smoothing = smoothing
        self._choices = choices = Disjunctions.of(blocks)
        self._cost = blocks.cost[choices.block]
        self._shift = blocks.margin[choices.block] - 1
        self._owner = run_ids(choices.offsets)
        ones = np.ones(len(self._cost))
        self._to_margins = arc_matrix(choices.winner, choices.loser, ones, -ones, n_nodes)

    def derivatives(self, values: Floats, width: float) -> Derivatives:
        offsets = self._choices.offsets
        owner = self._owner
        to_margins = self._to_margins
        loss = self._smoothing(to_margins @ values - self._shift, width)
        losses = self._cost * loss.value
        slope = self._cost * loss.derivative
        temperature = width / 4 * np.maximum.reduceat(self._cost, offsets[:-1])
        least = self._choices.least(losses)
        share = np.exp((least[owner] - losses) / temperature[owner])
        totals = np.add.reduceat(share, offsets[:-1])
        share /= totals[owner]
        value = np.sum(least - temperature * np.log(totals / np.diff(offsets)))

        gradients = sparse.csr_array((share * slope, np.arange(len(share)), offsets)) @ to_margins
        per_arc = share * (self._cost * loss.curvature - slope**2 / temperature[owner])
        curvature = per_arc @ to_margins.power(2) + (1 / temperature) @ gradients.power(2)
        return Derivatives(float(value), gradients.sum(axis=0), curvature)
