"""The dual solver's pass over all arcs: the risk, and the worst arcs that its working set lacks."""

from typing import NamedTuple

import numpy as np

from preflearn._utils.arrays import offsets_of
from preflearn._utils.types import Floats, Ints
from preflearn.risk import Arcs, TotalRisk, WorstArcs
from preflearn.solvers._problem import LinearProblem
from preflearn.solvers._shards import assign_to_shards, shard_of

_SHARD_SCORES = 1 << 18


class SurveyResult(NamedTuple):
    risk: float
    new: Arcs
    leads: Floats
    """The winner's value less the loser's, for the known arcs and then the new."""


class Survey:
    """Goes shard by shard, as a score for every row and label may take more room than the data and the weights."""

    def __init__(self, problem: LinearProblem) -> None:
        linear = problem.linear
        blocks = problem.blocks
        count = 1 + linear.n_scores // _SHARD_SCORES if linear.n_labels > 1 else 1
        first_keys = offsets_of(blocks.arc_counts)
        self._shards = [_ShardSurvey(problem, index, first_keys) for index in assign_to_shards(linear, blocks, count)]
        self._owner = np.empty(len(blocks), dtype=np.min_scalar_type(count))
        for number, shard in enumerate(self._shards):
            self._owner[shard.blocks] = number

    def at(self, theta: Floats, known: Arcs, per_node: int, reach: float, measures: bool) -> SurveyResult:
        """See `WorstArcs.find`. Unless it `measures`, the risk is left at 0."""
        owner = self._owner[known.block]
        known_leads = np.empty(len(known.key))
        risk = 0.0
        new = []
        new_leads = []
        is_origin = not theta.any()
        for number, shard in enumerate(self._shards):
            own = np.flatnonzero(owner == number)
            found = shard.at(None if is_origin else theta, known.take(own), per_node, reach, measures)
            risk += found.risk
            known_leads[own] = found.leads[: len(own)]
            new.append(found.new)
            new_leads.append(found.leads[len(own) :])
        return SurveyResult(risk, Arcs.joined(new), np.concatenate([known_leads, *new_leads]))


class _ShardSurvey:
    """Takes and returns arcs as the whole problem numbers them."""

    def __init__(self, problem: LinearProblem, blocks: Ints, first_keys: Ints) -> None:
        self.blocks = blocks
        self._first_keys = first_keys[blocks]
        self._loss = problem.loss
        self._linear, self._own_blocks, rows = shard_of(problem.linear, problem.blocks, blocks)
        self._rows = np.append(rows, problem.linear.features.n_rows)
        self._shift = (self._rows - np.arange(len(self._rows))) * self._linear.n_labels

    def at(self, theta: Floats | None, known: Arcs, per_node: int, reach: float, measures: bool) -> SurveyResult:
        values = np.zeros(self._linear.n_nodes) if theta is None else self._linear.values(theta)
        risk = TotalRisk(self._own_blocks, self._loss, len(values)).evaluate(values, 1e-9).exact if measures else 0.0
        new = WorstArcs(self._own_blocks, self._first_keys).find(values, np.sort(known.key), per_node, reach)
        known_leads = values[self._own(known.winner)] - values[self._own(known.loser)]
        leads = np.concatenate([known_leads, values[new.winner] - values[new.loser]])
        new = Arcs(new.key.copy(), self.blocks[new.block], self._whole(new.winner), self._whole(new.loser), new.cost)
        return SurveyResult(risk, new, leads)

    def _own(self, nodes: Ints) -> Ints:
        return nodes - self._shift[np.searchsorted(self._rows[:-1], nodes // self._linear.n_labels)]

    def _whole(self, nodes: Ints) -> Ints:
        return nodes + self._shift[np.minimum(nodes // self._linear.n_labels, len(self._rows) - 1)]
