"""Graphs that cost c · log(1 + Σ over their arcs of cost / c · exp(−margin)), where c is their largest cost."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from preflearn._utils.arrays import run_ids
from preflearn._utils.types import Floats, Ints, Matrix
from preflearn.preferences import Blocks, Graphs
from preflearn.risk._interface import RiskEvaluation, Tangents
from preflearn.risk._loops import softmax_of_runs
from preflearn.risk._terms import Cliques, TermCurvature, arcs_of_terms, sets_to_margins


class _Shares(NamedTuple):
    of_sets: Matrix
    """Each node's share of a set's sum of exponentials."""
    of_graphs: Floats
    """Each term's share of its graph's."""
    log_odds: Floats
    """The log of each graph's sum."""


class SoftmaxRisk:
    """Takes time linear in the nodes of each block: a term's sum is one over its winners times one over its losers."""

    def __init__(self, blocks: Blocks) -> None:
        blocks.check_costs_are_fixed()
        self._graphs = graphs = Graphs.of(blocks.with_graph_per_winner())
        self._members = graphs.blocks.members(graphs.sets)
        self._member_sign = graphs.sign[self._members.owner]
        self._to_margins = sets_to_margins(graphs)
        self._graph = run_ids(graphs.offsets)
        self._scale = np.maximum.reduceat(graphs.cost, graphs.offsets[:-1])
        self._term_weight = graphs.cost / self._scale[self._graph]

    def evaluate(self, values: Floats, width: float) -> RiskEvaluation:
        graphs = self._graphs
        graph = self._graph
        shares = self._shares(values)
        losses = np.logaddexp(0, shares.log_odds)
        holds = np.exp(-losses)
        fails = -np.expm1(-losses)
        chance = fails[graph] * shares.of_graphs
        flow = self._scale[graph] * chance
        set_flow = -(flow @ self._to_margins)
        gradient = (graphs.sign * set_flow) @ shares.of_sets

        # A graph's Hessian over its terms is diag(p) − ppᵀ: a clique, and a diagonal for the share of the constant 1.
        rivals = Cliques(_rows_of(chance, np.arange(len(graph)), graphs.offsets, len(graph)), self._scale)
        through_terms = TermCurvature(
            self._to_margins, graphs.sign, shares.of_sets, flow * holds[graph], np.ones(len(graph)), rivals
        )
        total = float(self._scale @ losses)
        return RiskEvaluation(total, total, total, gradient, (Cliques(shares.of_sets, set_flow).bands(), through_terms))

    def tangents(self, values: Floats, width: float) -> Iterator[Tangents]:
        """A graph's loss and flow are shared among its arcs as its sum is. docs/solvers.md shows why that holds."""
        shares = self._shares(values)
        losses = np.logaddexp(0, shares.log_odds)
        flow = (self._scale * -np.expm1(-losses))[self._graph] * shares.of_graphs
        height = (self._scale * losses)[self._graph] * shares.of_graphs
        for term, winner, loser, share in arcs_of_terms(self._graphs, np.flatnonzero(flow), shares.of_sets):
            yield Tangents(winner, loser, share * flow[term], share * height[term])

    def _shares(self, values: Floats) -> _Shares:
        graphs = self._graphs
        members = self._members
        of_sets, log_sums = softmax_of_runs(self._member_sign * values[members.node], members.weight, members.offsets)
        shortfall = graphs.margin - 1 - self._to_margins @ log_sums
        of_graphs, log_odds = softmax_of_runs(shortfall, self._term_weight, graphs.offsets)
        return _Shares(_rows_of(of_sets, members.node, members.offsets, len(values)), of_graphs, log_odds)


def _rows_of(entries: Floats, columns: Ints, offsets: Ints, n_columns: int) -> Matrix:
    return sparse.csr_array((entries, columns, offsets), shape=(len(offsets) - 1, n_columns))
