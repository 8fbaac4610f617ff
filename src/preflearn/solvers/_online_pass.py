"""The compiled pass of the online solver: one adaptive subgradient step per graph."""

from typing import NamedTuple

import numpy as np

from preflearn._utils.compilation import compiled, vectorised
from preflearn._utils.types import Floats, Ints, Mask
from preflearn.solvers._adatron import Codes, Rows, read_score
from preflearn.solvers._loss_table import tangent_at


class GraphTable(NamedTuple):
    """Graphs are runs of terms, and a term is the lowest node of one set over the highest of another."""

    starts: Ints
    is_disjunction: Mask
    term_sets: Ints
    cost: Floats
    margin: Floats
    set_starts: Ints
    members: Ints
    """A (row, label, offset) per node."""


class AdaGrad(NamedTuple):
    """Each parameter steps by its gradient over penalty + √(its summed squared gradients) / rate.

    That is follow-the-regularised-leader on ½ · penalty · ‖w‖² plus the losses seen so far.
    """

    weights: Floats
    weight_squares: Floats
    offsets: Floats
    offset_squares: Floats
    follows: Mask
    penalty: float
    weight_rate: float
    offset_rate: float


@compiled
def _extreme(
    rows: Rows, codes: Codes, graphs: GraphTable, adagrad: AdaGrad, node_set: int, sign: float
) -> tuple[int, float]:
    best = -1
    best_value = -np.inf
    for member in range(graphs.set_starts[node_set], graphs.set_starts[node_set + 1]):
        row = graphs.members[member, 0]
        label = graphs.members[member, 1]
        value = adagrad.offsets[graphs.members[member, 2]]
        for entry in range(codes.starts[label], codes.starts[label + 1]):
            value += codes.data[entry] * read_score(rows, row, adagrad.weights, codes.columns[entry], codes.n_codes)
        if best < 0 or sign * value > best_value:
            best = member
            best_value = sign * value
    return best, best_value


@vectorised
def _add_row(rows: Rows, row: int, amount: float, pending: Floats) -> None:
    start = rows.starts[row]
    for j in range(rows.starts[row + 1] - start):
        pending[rows.columns[start + j] if len(rows.columns) else j] += amount * rows.data[start + j]


@vectorised
def _step_weights(rows: Rows, row: int, code: int, n_codes: int, adagrad: AdaGrad, pending: Floats) -> None:
    start = rows.starts[row]
    size = rows.starts[row + 1] - rows.starts[row]
    for j in range(size):
        feature = rows.columns[start + j] if len(rows.columns) else j
        descent = pending[feature]
        pending[feature] = 0.0
        if descent != 0:
            place = feature * n_codes + code if len(rows.columns) else code * size + j
            adagrad.weight_squares[place] += descent * descent
            stiffness = adagrad.penalty + np.sqrt(adagrad.weight_squares[place]) / adagrad.weight_rate
            adagrad.weights[place] += descent / stiffness


@compiled
def _step_offset(adagrad: AdaGrad, offset: int, descent: float) -> None:
    values = adagrad.offsets
    if offset == len(values) - 1:
        return
    adagrad.offset_squares[offset] += descent * descent
    values[offset] += adagrad.offset_rate * descent / np.sqrt(adagrad.offset_squares[offset])
    # A threshold that overtakes its neighbours takes them along to their common mean.
    low = high = offset
    total = values[offset]
    while adagrad.follows[high + 1] and values[high + 1] < total / (high - low + 1):
        high += 1
        total += values[high]
    while adagrad.follows[low] and values[low - 1] > total / (high - low + 1):
        low -= 1
        total += values[low]
    for pooled in range(low, high + 1):
        values[pooled] = total / (high - low + 1)


@compiled
def run_pass(
    rows: Rows,
    codes: Codes,
    graphs: GraphTable,
    order: Ints,
    table: Floats,
    adagrad: AdaGrad,
    pending: Floats,
    shares: Floats,
) -> tuple[float, int]:
    """Step on each graph in this order. Return their summed loss, each taken before its step, and the steps made."""
    total = 0.0
    n_steps = 0
    for graph in order:
        sign = -1.0 if graphs.is_disjunction[graph] else 1.0
        worst = -np.inf
        winner = 0
        loser = 0
        descent = 0.0
        for term in range(graphs.starts[graph], graphs.starts[graph + 1]):
            low, low_value = _extreme(rows, codes, graphs, adagrad, graphs.term_sets[term, 0], -1.0)
            high, high_value = _extreme(rows, codes, graphs, adagrad, graphs.term_sets[term, 1], 1.0)
            value, slope = tangent_at(table, 1 - graphs.margin[term] - low_value - high_value)
            value = sign * graphs.cost[term] * value
            slope = graphs.cost[term] * slope
            if value > worst or (value == worst and sign * slope > sign * descent):
                worst = value
                winner = low
                loser = high
                descent = slope
        total += sign * worst
        if descent < 1e-100:
            continue
        n_steps += 1
        ends = (graphs.members[winner], graphs.members[loser])
        if ends[0][2] != ends[1][2]:
            _step_offset(adagrad, ends[0][2], descent)
            _step_offset(adagrad, ends[1][2], -descent)
        for end in range(2):
            label = ends[end][1]
            amount = descent if end == 0 else -descent
            for entry in range(codes.starts[label], codes.starts[label + 1]):
                shares[2 * codes.columns[entry] + end] = amount * codes.data[entry]
        # Both ends are summed first, so that a feature's step is sized by their difference.
        for end in range(2):
            label = ends[end][1]
            for entry in range(codes.starts[label], codes.starts[label + 1]):
                code = codes.columns[entry]
                for side in range(2):
                    if shares[2 * code + side] != 0:
                        _add_row(rows, ends[side][0], shares[2 * code + side], pending)
                for side in range(2):
                    if shares[2 * code + side] != 0:
                        _step_weights(rows, ends[side][0], code, codes.n_codes, adagrad, pending)
                        shares[2 * code + side] = 0.0
    return total, n_steps
