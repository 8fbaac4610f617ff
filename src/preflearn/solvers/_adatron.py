"""The compiled sweep of the dual solver: the Kernel-Adatron's update, one arc at a time.

Raising an arc's dual coefficient α by δ adds δ·ψ to the weights, and so raises the arc's own margin
by δ·‖ψ‖². Two things would tie arcs together: the balance that an unpenalised offset needs, and the
budget that a graph's arcs share. Both are kept by a proximal term around the last sweep's value, so
an offset, and a graph's loss level, move with α just as the weights do.
"""

from typing import NamedTuple

import numpy as np

from preflearn._utils.compilation import compiled, inlined, vectorised
from preflearn._utils.types import Array, Floats, Ints
from preflearn.solvers._loss_table import DENSITY, REACH

HINGE = 0
SQUARED_HINGE = 1
TABULATED = 2
OWN_GRAPH = -1

_PASSES_PER_UNIT = 3
_VECTOR_GAIN = 10  # So many codes of a sparse row are read side by side in the time of one on its own.


class Rows(NamedTuple):
    """The feature matrix in CSR form; a dense one has no `columns`."""

    data: Array
    columns: Array
    starts: Ints
    squared_norms: Floats


class Codes(NamedTuple):
    """The coding matrix in CSR form, with one more, empty, row for thresholds."""

    data: Floats
    columns: Ints
    starts: Ints
    n_codes: int


class ArcTable(NamedTuple):
    """Arcs in units: all those within one row, or a single one between two rows."""

    unit_starts: Ints
    unit_rows: Ints
    labels: Array
    offsets: Array
    graph: Ints
    scale: Floats
    """The arc's cost, or for the squared hinge in a shared graph its square root."""
    margin: Floats
    squared_norm: Floats
    alpha: Floats
    share: Floats
    """How much of its graph's budget C the arc uses."""
    intercept: Floats
    """For a tabulated loss, the arc's term in the dual objective."""


class Levels(NamedTuple):
    """Values that a proximal term holds: each moves by `step` times any change in its `excess`."""

    value: Floats
    excess: Floats
    step: Floats


class Scores(NamedTuple):
    """Room for one unit. Slot side·n_codes + code stands for one of its rows and one code."""

    value: Floats
    pending: Floats
    """How much of the row is yet to be added to the code's weights."""
    read_by: Ints
    slots: Ints
    in_weight_precision: Array
    """A value per code, for passes over all codes that convert nothing on the way."""

    @classmethod
    def empty(cls, n_codes: int, precision: np.dtype) -> "Scores":
        size = 2 * n_codes + 1
        return cls(np.zeros(size), np.zeros(size), np.full(size, -1), np.full(size, -1), np.zeros(n_codes, precision))


@inlined
def read_score(rows: Rows, row: int, weights: Floats, code: int, n_codes: int) -> float:
    # Sparse rows keep the weights feature-major, so that codes share cache lines; dense ones code-major.
    start, stop = rows.starts[row], rows.starts[row + 1]
    data = rows.data[start:stop]
    total = 0.0
    if len(rows.columns):
        columns = rows.columns[start:stop]
        for j in range(len(data)):
            total += data[j] * weights[np.uint64(columns[j] * n_codes + code)]
    else:
        own = weights[code * len(data) : (code + 1) * len(data)]
        for j in range(len(data)):
            total += data[j] * own[j]
    return total


@inlined
def _write(rows: Rows, row: int, weights: Floats, code: int, n_codes: int, amount: float) -> None:
    start, stop = rows.starts[row], rows.starts[row + 1]
    data = rows.data[start:stop]
    if len(rows.columns):
        columns = rows.columns[start:stop]
        for j in range(len(data)):
            weights[np.uint64(columns[j] * n_codes + code)] += amount * data[j]
    else:
        own = weights[code * len(data) : (code + 1) * len(data)]
        for j in range(len(data)):
            own[j] += amount * data[j]


@vectorised
def _read_all(rows: Rows, row: int, weights: Floats, scores: Scores) -> None:
    """Score a sparse row for every code. Four features at a time save most of the writes."""
    total = scores.in_weight_precision
    as_weight = weights.dtype.type
    n_codes = len(total)
    total[:] = 0
    start, stop = rows.starts[row], rows.starts[row + 1]
    rest = stop - (stop - start) % 4
    for k in range(start, rest, 4):
        a = weights[rows.columns[k] * n_codes :]
        b = weights[rows.columns[k + 1] * n_codes :]
        c = weights[rows.columns[k + 2] * n_codes :]
        d = weights[rows.columns[k + 3] * n_codes :]
        of_a = as_weight(rows.data[k])
        of_b = as_weight(rows.data[k + 1])
        of_c = as_weight(rows.data[k + 2])
        of_d = as_weight(rows.data[k + 3])
        for code in range(n_codes):
            total[code] += of_a * a[code] + of_b * b[code] + of_c * c[code] + of_d * d[code]
    for k in range(rest, stop):
        a = weights[rows.columns[k] * n_codes :]
        of_a = as_weight(rows.data[k])
        for code in range(n_codes):
            total[code] += of_a * a[code]
    for code in range(n_codes):
        scores.value[code] = total[code]


@vectorised
def _write_all(rows: Rows, row: int, weights: Floats, scores: Scores) -> None:
    amounts = scores.in_weight_precision
    n_codes = len(amounts)
    for code in range(n_codes):
        amounts[code] = scores.pending[code]
        scores.pending[code] = 0.0
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        value = weights.dtype.type(rows.data[entry])
        own = weights[rows.columns[entry] * n_codes :]
        for code in range(n_codes):
            own[code] += value * amounts[code]


@inlined
def _takes_all(rows: Rows, arcs: ArcTable, unit: int, n_slots: int, n_codes: int) -> bool:
    """Whether one pass over all of a row's codes is quicker than a pass for each of `n_slots`."""
    is_one_sparse_row = len(rows.columns) > 0 and arcs.unit_rows[unit, 0] == arcs.unit_rows[unit, 1]
    return is_one_sparse_row and n_slots > 2 + n_codes // _VECTOR_GAIN


@compiled
def _solve_tabulated(
    table: Floats, free_margin: float, norm: float, cost: float, level: float, step: float, C: float
) -> tuple[float, float, float]:
    """Bisect for the margin z = free_margin + norm·α at which α is share·cost·(−slope at z).

    The share is C for an arc on its own (step 0), and otherwise what lifts its graph's level to
    the arc's loss. Returns α, the share, and the tangent's height at margin 0 times both weights.
    """
    low, high = 0.0, len(table) - 1.0
    descent = height = share = 0.0
    for _ in range(48):
        position = (low + high) / 2
        cell = int(position)
        past = position - cell
        descent = table[cell, 0] + past * (table[cell + 1, 0] - table[cell, 0])
        height = table[cell, 1] + past * (table[cell + 1, 1] - table[cell, 1])
        margin = position / DENSITY - REACH
        share = C if step == 0 else max(0.0, cost * (height - descent * margin) - level) / step
        if margin < free_margin + norm * share * cost * descent:
            low = position
        else:
            high = position
    return share * cost * descent, share, share * cost * height


@inlined
def _update_arc(
    arcs: ArcTable, arc: int, lead: float, kind: int, table: Floats, graphs: Levels, C: float
) -> tuple[float, float]:
    """Optimise one α given the arc's margin `lead`. Return its change, and the dual's slope before it."""
    alpha = arcs.alpha[arc]
    norm = arcs.squared_norm[arc]
    scale = arcs.scale[arc]
    graph = arcs.graph[arc]
    shortfall = arcs.margin[arc] - lead
    level = step = 0.0
    if graph != OWN_GRAPH:
        level = graphs.value[graph]
        step = graphs.step[graph]
    if kind == TABULATED:
        others = level - step * arcs.share[arc]
        new, share, height = _solve_tabulated(table, 1 - shortfall - norm * alpha, norm, scale, others, step, C)
        arcs.intercept[arc] = height + new * (arcs.margin[arc] - 1)
        slope = (new - alpha) * norm + (share - arcs.share[arc]) * step / scale
    else:
        slope = shortfall
        change = shortfall / norm
        if graph != OWN_GRAPH:
            slope -= max(level, 0.0) / scale
            change = min(change, (shortfall - level / scale) / (norm + step / scale**2))
        elif kind == SQUARED_HINGE:
            slope -= alpha / (2 * C * scale)
            change = slope / (norm + 1 / (2 * C * scale))
        new = max(alpha + change, 0.0)
        if kind == HINGE and graph == OWN_GRAPH:
            new = min(new, C * scale)
        share = new / scale
    if graph != OWN_GRAPH:
        graphs.value[graph] += step * (share - arcs.share[arc])
        graphs.excess[graph] += share - arcs.share[arc]
    arcs.alpha[arc] = new
    arcs.share[arc] = share
    return new - alpha, slope


@inlined
def _keep_in_order(offsets: Levels, following: Ints, multipliers: Floats) -> None:
    """Update the arcs of unbounded cost that hold each following threshold above the one before.

    They must answer every row that presses on them, so they are visited after each unit, not once a sweep.
    """
    for i in range(len(following)):
        upper = following[i]
        lower = following[i] - 1
        overlap = offsets.value[lower] - offsets.value[upper]
        change = max(overlap / (offsets.step[upper] + offsets.step[lower]), -multipliers[i])
        multipliers[i] += change
        offsets.value[upper] += offsets.step[upper] * change
        offsets.value[lower] -= offsets.step[lower] * change
        offsets.excess[upper] += change
        offsets.excess[lower] -= change


@inlined
def _read_scores(
    rows: Rows, codes: Codes, arcs: ArcTable, unit: int, is_active: Array, weights: Floats, scores: Scores
) -> tuple[int, int]:
    """Read the scores that a unit's active arcs need. Return how many, and how often they are used.

    Their weights lie scattered. With no other work between the reads, the processor waits for many at once.
    """
    n_slots = 0
    n_reads = 0
    loser_side = int(arcs.unit_rows[unit, 0] != arcs.unit_rows[unit, 1])
    for arc in range(arcs.unit_starts[unit], arcs.unit_starts[unit + 1]):
        for end in range(2 if is_active[arc] else 0):
            label = arcs.labels[arc, end]
            for entry in range(codes.starts[label], codes.starts[label + 1]):
                slot = end * loser_side * codes.n_codes + codes.columns[entry]
                scores.slots[n_slots] = slot
                n_slots += scores.read_by[slot] != unit
                scores.read_by[slot] = unit
                n_reads += 1
    if _takes_all(rows, arcs, unit, n_slots, codes.n_codes):
        _read_all(rows, arcs.unit_rows[unit, 0], weights, scores)
        return n_slots, n_reads
    for slot in scores.slots[:n_slots]:
        side = int(slot >= codes.n_codes)
        code = slot - side * codes.n_codes
        scores.value[slot] = read_score(rows, arcs.unit_rows[unit, side], weights, code, codes.n_codes)
    return n_slots, n_reads


@inlined
def _write_pending(
    rows: Rows, arcs: ArcTable, unit: int, n_slots: int, n_codes: int, weights: Floats, scores: Scores
) -> None:
    pending = scores.pending
    n_pending = 0
    for slot in scores.slots[:n_slots]:
        n_pending += pending[slot] != 0
    if _takes_all(rows, arcs, unit, n_pending, n_codes):
        _write_all(rows, arcs.unit_rows[unit, 0], weights, scores)
    for slot in scores.slots[:n_slots]:
        if pending[slot] != 0:
            side = int(slot >= n_codes)
            _write(rows, arcs.unit_rows[unit, side], weights, slot - side * n_codes, n_codes, pending[slot])
            pending[slot] = 0.0


@compiled
def sweep(
    rows: Rows,
    codes: Codes,
    arcs: ArcTable,
    units: Ints,
    is_active: Array,
    shrink_above: float,
    kind: int,
    table: Floats,
    C: float,
    weights: Floats,
    offsets: Levels,
    graphs: Levels,
    following: Ints,
    multipliers: Floats,
    scores: Scores,
) -> tuple[int, float, float]:
    """Visit the units in the given order, and move those still active to the front of it.

    An arc that presses on a bound harder than `shrink_above` is left out from then on (shrinking). Returns the
    number of active units, the steepest slope that caused a change, and about the duality gap left on these arcs.
    """
    n_codes = codes.n_codes
    score = scores.value
    pending = scores.pending
    n_active = 0
    steepest = 0.0
    duality_gap = 0.0
    for unit in units:
        start, stop = arcs.unit_starts[unit], arcs.unit_starts[unit + 1]
        loser_side = 0 if arcs.unit_rows[unit, 0] == arcs.unit_rows[unit, 1] else 1
        row_norm = rows.squared_norms[arcs.unit_rows[unit, 0]]
        n_slots, n_reads = _read_scores(rows, codes, arcs, unit, is_active, weights, scores)
        any_active = False
        for visit in range(_PASSES_PER_UNIT if stop - start > 1 and n_slots < n_reads else 1):
            for arc in range(start, stop):
                if not is_active[arc]:
                    continue
                lead = offsets.value[arcs.offsets[arc, 0]] - offsets.value[arcs.offsets[arc, 1]]
                for end in range(2):
                    label = arcs.labels[arc, end]
                    side, sign = (0, 1.0) if end == 0 else (loser_side, -1.0)
                    for entry in range(codes.starts[label], codes.starts[label + 1]):
                        lead += sign * codes.data[entry] * score[side * n_codes + codes.columns[entry]]

                change, slope = _update_arc(arcs, arc, lead, kind, table, graphs, C)
                if change == 0 and abs(slope) > shrink_above:
                    is_active[arc] = False
                    continue
                any_active = True
                if change == 0:
                    continue
                if visit == 0:
                    steepest = max(steepest, abs(slope))
                    is_smooth = kind != HINGE and arcs.graph[arc] == OWN_GRAPH
                    duality_gap += arcs.scale[arc] * (slope * slope if is_smooth else abs(slope))
                for end in range(2):
                    label = arcs.labels[arc, end]
                    side, sign = (0, 1.0) if end == 0 else (loser_side, -1.0)
                    amount = sign * change
                    offset = arcs.offsets[arc, end]
                    offsets.value[offset] += offsets.step[offset] * amount
                    offsets.excess[offset] += amount
                    for entry in range(codes.starts[label], codes.starts[label + 1]):
                        slot = side * n_codes + codes.columns[entry]
                        pending[slot] += amount * codes.data[entry]
                        score[slot] += amount * codes.data[entry] * row_norm
        _write_pending(rows, arcs, unit, n_slots, n_codes, weights, scores)
        _keep_in_order(offsets, following, multipliers)
        if any_active:
            units[n_active] = unit
            n_active += 1
    return n_active, steepest, duality_gap
