"""LambdaMART's costs, which follow the rows' positions. Each evaluation finds them anew and takes them as constants."""

from typing import NamedTuple

import numpy as np

from preflearn._utils.arrays import run_ids
from preflearn._utils.compilation import vectorised
from preflearn._utils.types import Floats, Ints
from preflearn.losses import Logistic, Loss
from preflearn.preferences import TRUNCATION, Blocks, Costing, CostMapping, GradedLists, at_positions
from preflearn.risk._interface import Derivatives
from preflearn.risk._loops import scratch, sort_keys
from preflearn.risk._total import TotalRisk
from preflearn.targets import discounts

_SMALLEST_FACTOR = 1e-100


class _ListTable(NamedTuple):
    """Each list's rows are in the table's order, which breaks ties between scores."""

    offsets: Ints
    node: Ints
    gain: Floats
    weight: Floats
    cost: Floats


class PositionalRisk:
    """The summed logistic loss is compiled. Any other loss or mapping lists the arcs, at most 30 for each row."""

    def __init__(self, blocks: Blocks, loss: Loss) -> None:
        self._blocks = blocks
        self._loss = loss
        self._is_compiled = type(loss) is Logistic and (blocks.mapping == CostMapping.DISAGREEMENT).all()
        offsets, entry, block = GradedLists.of(blocks, Costing.NDCG)
        entry = entry[np.lexsort((blocks.nodes[entry], run_ids(offsets)))]
        weight = blocks.repeats[entry] if len(blocks.repeats) else np.ones(len(entry))
        self._lists = _ListTable(offsets, blocks.nodes[entry], blocks.gains[entry], weight, blocks.cost[block])
        self._discount = discounts(np.arange(np.diff(offsets).max()))

    def derivatives(self, values: Floats, width: float) -> Derivatives:
        gradient, curvature = np.zeros((2, len(values)))
        if self._is_compiled:
            work = np.empty((5, len(self._discount)))
            sorting = scratch(len(self._discount))
            value = _sum_lists(values, self._lists, self._discount, *sorting, work, gradient, curvature)
            return Derivatives(value, gradient, curvature)
        arcs = at_positions(self._blocks, values)
        if not len(arcs):
            return Derivatives(0.0, gradient, curvature)
        return TotalRisk(arcs, self._loss, len(values), is_consistent=True).derivatives(values, width)


@vectorised
def _sum_lists(
    values: Floats,
    lists: _ListTable,
    discount: Floats,
    key_space: Floats,
    item_space: Ints,
    work: Floats,
    gradient: Floats,
    curvature: Floats,
) -> float:
    keys = key_space[0]
    entries = item_space[0]
    gain = work[0]
    weight = work[1]
    factor = work[2]
    slope = work[3]
    degree = work[4]
    total = 0.0
    for index in range(len(lists.cost)):
        start = lists.offsets[index]
        size = lists.offsets[index + 1] - lists.offsets[index]
        for i in range(size):
            keys[i] = -values[lists.node[start + i]]
            entries[i] = start + i
        sort_keys(keys, entries, size, key_space[2], item_space[2:])
        for i in range(size):
            gain[i] = lists.gain[entries[i]]
            weight[i] = lists.weight[entries[i]]
            factor[i] = slope[i] = degree[i] = 0.0

        for upper in range(min(size, TRUNCATION)):
            # The factors are exp(score), measured from a row that is close enough above for them not to underflow.
            if factor[upper] < _SMALLEST_FACTOR:
                for i in range(upper, size):
                    factor[i] = np.exp(keys[upper] - keys[i])
            for lower in range(upper + 1, size):
                lead = gain[upper] - gain[lower]
                if lead == 0:
                    continue
                cost = lists.cost[index] * weight[upper] * weight[lower]
                cost *= abs(lead) * (discount[upper] - discount[lower])
                odds = factor[lower] / factor[upper]
                stays = 1 / (1 + odds)
                swaps = odds * stays
                shortfall = 0.0 if lead > 0 else keys[lower] - keys[upper]
                total += cost * (shortfall + np.log1p(odds))
                upper_slope = -cost * swaps if lead > 0 else cost * stays
                slope[upper] += upper_slope
                slope[lower] -= upper_slope
                degree[upper] += cost * stays * swaps
                degree[lower] += cost * stays * swaps
        for i in range(size):
            gradient[lists.node[entries[i]]] += slope[i]
            curvature[lists.node[entries[i]]] += degree[i]
    return total
