"""The summed logistic loss of small blocks, in compiled loops that store no arc.

An arc's odds of failing, exp(−margin), are a factor for its winner times one for its loser, so a block takes one
exponential per node. Its smaller side are the heads, and the inner loops run over the tails.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from preflearn._utils.compilation import vectorised
from preflearn._utils.types import Floats, Ints, Mask
from preflearn.losses import Logistic
from preflearn.preferences import Blocks, Members
from preflearn.risk._interface import RiskEvaluation
from preflearn.risk._listed import ListedRisk
from preflearn.risk._smoothing import Smoothing
from preflearn.risk._unlisted import UnlistedCurvature

_LARGEST_EXPONENT = 150.0  # Of one factor. The square of two such is still finite.
_LOG_OF_LARGEST_FLOAT = 700.0


class _MemberTerms(NamedTuple):
    """What the loop finds for each head, or for each tail."""

    factor: Floats
    degree: Floats


class LogisticRisk:
    """Takes time linear in the arcs, and memory linear in the nodes."""

    def __init__(self, blocks: Blocks) -> None:
        self._blocks = blocks
        winners_lead = blocks.sizes(blocks.winners) <= blocks.sizes(blocks.losers)
        self._heads = blocks.members(np.where(winners_lead[:, None], blocks.winners, blocks.losers))
        self._tails = blocks.members(np.where(winners_lead[:, None], blocks.losers, blocks.winners))
        self._heads.weight[:] *= blocks.cost[self._heads.owner]
        self._sign = np.where(winners_lead, 1.0, -1.0)
        self._shift = blocks.margin - 1
        self._most_tails = int(np.diff(self._tails.offsets).max())

    def evaluate(self, values: Floats, width: float) -> RiskEvaluation:
        heads = self._heads
        tails = self._tails
        at_heads = _MemberTerms(*np.zeros((2, len(heads.node))))
        at_tails = _MemberTerms(*np.zeros((2, len(tails.node))))
        gradient = np.zeros(len(values))
        is_wide = np.zeros(len(self._blocks), dtype=bool)
        work = np.zeros((2, self._most_tails))
        total = _sum_blocks(values, heads, tails, self._sign, self._shift, at_heads, at_tails, work, gradient, is_wide)
        curvature = _LogisticCurvature(
            len(values), heads, tails, at_heads.degree, at_tails.degree, at_heads.factor, at_tails.factor
        )
        evaluation = RiskEvaluation(total, total, total, gradient, (curvature,))
        if is_wide.any():
            listed = ListedRisk(self._blocks.subset(is_wide), Smoothing(Logistic()), len(values))
            evaluation += listed.evaluate(values, width)
        return evaluation


@dataclass(frozen=True)
class _LogisticCurvature(UnlistedCurvature):
    head_factor: Floats
    tail_factor: Floats

    def arc_weights(self, head: Ints, tail: Ints) -> Floats:
        odds = self.head_factor[head] * self.tail_factor[tail]
        return self.heads.weight[head] * self.tails.weight[tail] * (odds / (1 + odds) ** 2)

    def neighbor_sums(self, at_heads: Floats, at_tails: Floats) -> tuple[Floats, Floats]:
        heads = self.heads
        tails = self.tails
        from_tails = np.empty(len(at_heads))
        from_heads = np.zeros(len(at_tails))
        _sum_neighbors(
            (heads.offsets, self.head_factor, heads.weight * at_heads, from_tails),
            (tails.offsets, self.tail_factor, tails.weight * at_tails, from_heads),
        )
        return heads.weight * from_tails, tails.weight * from_heads


@vectorised
def _fill_factors(values: Floats, nodes: Ints, sign: float, origin: float, factor: Floats) -> float:
    """Write exp(sign · (value − origin)) for each node, and return the largest size of an exponent."""
    largest = 0.0
    for i in range(len(nodes)):
        exponent = sign * (values[nodes[i]] - origin)
        factor[i] = np.exp(exponent) if exponent != 0 else 1.0
        largest = max(largest, abs(exponent))
    return largest


@vectorised
def _sum_blocks(
    values: Floats,
    heads: Members,
    tails: Members,
    signs: Floats,
    shifts: Floats,
    at_heads: _MemberTerms,
    at_tails: _MemberTerms,
    work: Floats,
    gradient: Floats,
    is_wide: Mask,
) -> float:
    """Return the summed loss, but for the blocks whose factors would overflow, which are flagged as wide."""
    total = 0.0
    flow = work[0]
    excess = work[1]
    for block in range(len(signs)):
        first = heads.offsets[block]
        last = heads.offsets[block + 1]
        sign = signs[block]
        start, stop = tails.offsets[block], tails.offsets[block + 1]
        nodes = tails.node[start:stop]
        weight = tails.weight[start:stop]
        factor = at_tails.factor[start:stop]
        degree = at_tails.degree[start:stop]
        origin = values[heads.node[first]]
        head_factor = at_heads.factor[first:last]
        head_reach = _fill_factors(values, heads.node[first:last], -sign, origin, head_factor)
        tail_reach = _fill_factors(values, nodes, sign, origin - sign * shifts[block], factor)
        if max(head_reach, tail_reach) > _LARGEST_EXPONENT:
            is_wide[block] = True
            head_factor[:] = 0.0
            factor[:] = 0.0
            continue

        # A tail's losses are the log of the product of its 1 + odds. `excess` is that product less 1, and its log is
        # taken only when it might overflow, or the heads' weight changes.
        most_factors = int(_LOG_OF_LARGEST_FLOAT / (head_reach + tail_reach + 1))
        n_factors = 0
        for i in range(first, last):
            head_weight = heads.weight[i]
            own_factor = at_heads.factor[i]
            head_flow = head_degree = 0.0
            for j in range(len(factor)):
                odds = own_factor * factor[j]
                holds = 1 / (1 + odds)
                arc_flow = head_weight * weight[j] * (odds * holds)
                head_flow += arc_flow
                head_degree += arc_flow * holds
                flow[j] += arc_flow
                degree[j] += arc_flow * holds
                excess[j] += odds * (1 + excess[j])
            gradient[heads.node[i]] -= sign * head_flow
            at_heads.degree[i] = head_degree
            n_factors += 1
            if i + 1 == last or n_factors == most_factors or heads.weight[i + 1] != head_weight:
                for j in range(len(factor)):
                    total += head_weight * weight[j] * np.log1p(excess[j])
                    excess[j] = 0.0
                n_factors = 0
        for j in range(len(factor)):
            gradient[nodes[j]] += sign * flow[j]
            flow[j] = 0.0
    return total


@vectorised
def _sum_neighbors(heads: tuple[Ints, Floats, Floats, Floats], tails: tuple[Ints, Floats, Floats, Floats]) -> None:
    """Each side is (offsets, factors, amounts, sums)."""
    head_offsets, head_factors, head_amounts, head_sums = heads
    tail_offsets, tail_factors, tail_amounts, tail_sums = tails
    for block in range(len(head_offsets) - 1):
        start, stop = tail_offsets[block], tail_offsets[block + 1]
        factor = tail_factors[start:stop]
        amount = tail_amounts[start:stop]
        sums = tail_sums[start:stop]
        for i in range(head_offsets[block], head_offsets[block + 1]):
            own_factor = head_factors[i]
            own_amount = head_amounts[i]
            own_sum = 0.0
            for j in range(len(factor)):
                odds = own_factor * factor[j]
                curvature = odds / ((1 + odds) * (1 + odds))
                own_sum += curvature * amount[j]
                sums[j] += curvature * own_amount
            head_sums[i] = own_sum
