"""Dual coordinate ascent on a growing working set of arcs."""

from dataclasses import dataclass, replace

import numpy as np

from preflearn._utils.arrays import offsets_of, sum_by
from preflearn._utils.types import Floats, Ints, Mask
from preflearn.losses import Hinge, SquaredHinge
from preflearn.preferences import Blocks
from preflearn.solvers import _adatron
from preflearn.solvers._adatron import HINGE, OWN_GRAPH, SQUARED_HINGE, TABULATED, ArcTable, Levels, Scores
from preflearn.solvers._dual_point import DualPoint
from preflearn.solvers._linear_map import Parameters
from preflearn.solvers._loss_table import tabulate
from preflearn.solvers._problem import Bounds, LinearProblem, Solution
from preflearn.solvers._survey import Survey
from preflearn.solvers._working_set import ALPHA, INTERCEPT, LEVEL, NORM, SHARE, Layout, WorkingSet

MAX_ARCS = 200_000_000
_FIRST_ARCS_PER_NODE = 4
_FIRST_ARCS_PER_LABEL = 64
_MANY_ARCS = 1 << 19
_MAX_SWEEPS = 1000
_REDUCTION = 0.1
_OFFSET_STEP = 0.1
_LEVEL_STEP = 0.5


@dataclass(frozen=True)
class _Memory:
    blocks: Blocks
    kind: int
    C: float
    held: WorkingSet


def start_from_part(solution: Solution, blocks: Blocks, is_kept: Mask) -> Solution:
    """Turn a solution for `blocks.subset(is_kept)` into a warm start for all of them."""
    if solution.memory is None:
        return solution
    part = solution.memory.blocks
    arcs = solution.memory.held.arcs
    block = np.flatnonzero(is_kept)[arcs.block]
    key = arcs.key - offsets_of(part.arc_counts)[arcs.block] + offsets_of(blocks.arc_counts)[block]
    held = replace(solution.memory.held, arcs=arcs._replace(key=key, block=block))
    return replace(solution, memory=replace(solution.memory, blocks=blocks, held=held))


class _Dual:
    """The working set with its coefficients, and the weights and offsets that they sum to."""

    def __init__(
        self,
        problem: LinearProblem,
        C: float,
        start: Solution | None,
        tol: float,
        rng: np.random.RandomState,
        max_work: float,
    ) -> None:
        self.work_left = max_work
        self._problem = problem
        self._C = C
        self._rng = rng
        self._linear = linear = problem.linear
        self._blocks = blocks = problem.blocks
        self._layout = Layout(linear)
        self._survey = Survey(problem)
        self._per_node = max(_FIRST_ARCS_PER_NODE, _FIRST_ARCS_PER_LABEL * linear.n_labels // linear.features.n_rows)
        loss = problem.loss
        self._kind = {Hinge: HINGE, SquaredHinge: SQUARED_HINGE}.get(type(loss), TABULATED)
        self._table = tabulate(loss) if self._kind == TABULATED else np.empty((0, 2))
        self._extra_margin = 0.0 if self._kind == TABULATED else getattr(loss, "beta", 1.0) - 1

        self._held = WorkingSet.empty()
        weights, intercepts, thresholds = linear.unpack(np.zeros(linear.n_parameters))
        memory = start.memory if start else None
        if start and memory and memory.kind == self._kind and memory.blocks.equals(blocks):
            self._held = WorkingSet(memory.held.arcs, memory.held.state.copy())
            if self._kind == TABULATED:  # Its intercepts hold for the earlier loss and C alone.
                self._held.state[[ALPHA, SHARE, INTERCEPT]] = 0
            self._held.state[[ALPHA, SHARE]] *= min(1.0, C / memory.C)
            self._held.state[NORM] = 0
            weights = linear.weights_of_flows(*self._held.arcs.ends, self._held.state[ALPHA])
            _, intercepts, thresholds = linear.unpack(start.theta)
        self._weights = self._layout.sweep_order(weights, _precision(problem, C, tol))
        self._offset_values = np.concatenate([intercepts, thresholds, [0.0]])
        self._following = linear.n_intercepts + np.flatnonzero(linear.follows)
        self._multipliers = np.zeros(len(self._following))

    @property
    def theta(self) -> Floats:
        intercepts, thresholds = np.split(self._offset_values[:-1], [self._linear.n_intercepts])
        return self._linear.pack(Parameters(self._layout.weight_matrix(self._weights), intercepts, thresholds))

    @property
    def memory(self) -> _Memory:
        return _Memory(self._blocks, self._kind, self._C, self._held)

    def survey(self, theta: Floats, *, measures: bool = True) -> float:
        """Drop the arcs that carry nothing, and look for others. With `measures`, return the risk found on the way."""
        self._held = self._held.take(np.flatnonzero(self._held.state[ALPHA] + self._held.state[SHARE] > 0))
        reach = np.inf if self._kind == TABULATED else self._extra_margin
        self._found = self._survey.at(theta, self._held.arcs, self._per_node, reach, measures)
        # Most of the arcs that are found end up carrying nothing, so their number is not let run far ahead.
        if len(self._found.new.key) < max(_MANY_ARCS, len(self._held) // 2):
            self._per_node = min(2 * self._per_node, self._linear.n_nodes)
        return self._found.risk

    def extend(self) -> None:
        """Add those of the arcs last found that lie above their graph's level."""
        n_held = len(self._held)
        held = self._held.extended(self._found.new)
        leads = self._found.leads
        del self._found, self._held  # Their room is needed below.
        graph = held.graphs(self._blocks)
        arcs = held.arcs
        margins = leads - (self._blocks.margin[arcs.block] - 1)
        losses = arcs.cost * self._problem.loss.value(margins)
        levels = np.zeros(graph.max(initial=0) + 2)
        np.maximum.at(levels, graph[:n_held], losses[:n_held])
        levels[OWN_GRAPH] = 0
        is_wanted = losses > levels[graph]
        is_wanted[:n_held] = True
        wanted = np.flatnonzero(is_wanted)
        rows = self._layout.rows_of(arcs).take(wanted, axis=0)
        self._held = held.take(wanted[np.argsort(self._layout.unit_keys(rows), kind="stable")])

    def ascend(self, reduction: float) -> None:
        """Sweep until the duality gap on the working set has fallen to about this share."""
        if not len(self._held):
            return
        arcs, offsets, graphs = self._lay_out()
        units = np.arange(len(arcs.unit_rows))
        is_active = np.ones(len(arcs.alpha), dtype=bool)
        shrink_above = np.inf
        goal = -1.0
        for _ in range(_MAX_SWEEPS):
            self._rng.shuffle(units)
            self.work_left -= np.count_nonzero(is_active)
            n_active, steepest, duality_gap = _adatron.sweep(
                self._layout.rows,
                self._layout.codes,
                arcs,
                units,
                is_active,
                shrink_above,
                self._kind,
                self._table,
                self._C,
                self._weights,
                offsets,
                graphs,
                self._following,
                self._multipliers,
                Scores.empty(self._linear.n_codes, self._weights.dtype),
            )
            units = units[:n_active]
            shrink_above = steepest
            if self._kind != SQUARED_HINGE:
                self._held.state[LEVEL] = np.maximum(graphs.value, 0)[arcs.graph] if len(graphs.value) > 1 else 0
            goal = reduction * duality_gap if goal < 0 else goal
            if duality_gap <= goal or self.work_left <= 0:
                break
            self._recenter(offsets, graphs)

    def dual_point(self) -> DualPoint:
        """Return the present coefficients, with each graph's scaled back into its budget."""
        held = self._held
        graph = self._held.graphs(self._blocks)
        alpha = held.state[ALPHA].copy()
        share = held.state[SHARE].copy()
        gains = held.state[INTERCEPT].copy() if self._kind == TABULATED else alpha * self._required_margins()
        if self._kind == SQUARED_HINGE:
            return DualPoint(self._problem, self._C, held.arcs, graph, alpha, gains, share)
        is_shared = graph != OWN_GRAPH
        load = sum_by(graph[is_shared], share[is_shared], 0)
        within_budget = np.ones(len(held))
        within_budget[is_shared] = (self._C / np.maximum(load, self._C))[graph[is_shared]]
        point = DualPoint(self._problem, self._C, held.arcs, graph, alpha, gains, np.zeros(len(held)))
        return point.scaled(within_budget) if (within_budget < 1).any() else point

    def _required_margins(self) -> Floats:
        return self._blocks.margin[self._held.arcs.block] + self._extra_margin

    def _lay_out(self) -> tuple[ArcTable, Levels, Levels]:
        held = self._held
        layout = self._layout
        rows, labels, offset = layout.ends(held.arcs)
        new = np.flatnonzero(held.state[NORM] == 0)
        held.state[NORM, new] = layout.squared_norms(rows.take(new, axis=0), labels.take(new, axis=0))
        offsets = self._offset_levels(offset)
        winner_offset, loser_offset = offset.T
        from_offsets = offsets.step[winner_offset] + offsets.step[loser_offset]
        norm = held.state[NORM] + (winner_offset != loser_offset) * from_offsets
        graph = held.graphs(self._blocks)
        scale = held.arcs.cost
        if self._kind == SQUARED_HINGE:
            scale = np.where(graph == OWN_GRAPH, scale, np.sqrt(scale))
        starts = layout.units(rows)
        arcs = ArcTable(
            unit_starts=starts,
            unit_rows=rows[starts[:-1]],
            labels=labels,
            offsets=offset,
            graph=graph,
            scale=scale,
            margin=self._required_margins(),
            squared_norm=norm,
            alpha=held.state[ALPHA],
            share=held.state[SHARE],
            intercept=held.state[INTERCEPT],
        )
        graphs = self._graph_levels(arcs)
        self._recenter(offsets, graphs)
        return arcs, offsets, graphs

    def _offset_levels(self, offset: Ints) -> Levels:
        size = len(self._offset_values)
        alpha = self._held.state[ALPHA]
        excess = sum_by(offset[:, 0], alpha, size) - sum_by(offset[:, 1], alpha, size)
        excess[self._following] += self._multipliers
        excess[self._following - 1] -= self._multipliers
        # The floor keeps offsets moving where the features are tiny or C is.
        least_norm = self._problem.margin_scale / (self._C * self._held.arcs.cost.sum())
        typical = max(self._held.state[NORM].mean(), least_norm)
        step = np.full(size, _OFFSET_STEP * typical)
        step[-1] = 0
        return Levels(self._offset_values, excess, step)

    def _graph_levels(self, arcs: ArcTable) -> Levels:
        shared = np.flatnonzero(arcs.graph != OWN_GRAPH)
        graph = arcs.graph[shared]
        size = graph.max(initial=-1) + 2
        load = sum_by(graph, arcs.share[shared], size)
        if self._kind == SQUARED_HINGE:
            step = np.full(size, 1 / (2 * self._C))
            return Levels(step * load, load, step)
        value = np.zeros(size)
        step = np.zeros(size)
        np.maximum.at(value, graph, self._held.state[LEVEL, shared])
        # A level should be about as stiff as the margins under it, which the loss's slope magnifies.
        slope = sum_by(graph, arcs.alpha[shared], size)[graph] / np.maximum(load[graph], 1e-300)
        slope = np.where(slope > 0, np.maximum(slope, 1e-3 * arcs.scale[shared]), arcs.scale[shared])
        stiffness = np.maximum(slope * arcs.squared_norm[shared], 0.1 / self._C)
        np.maximum.at(step, graph, _LEVEL_STEP * slope * stiffness)
        return Levels(value, load - self._C, step)

    def _recenter(self, offsets: Levels, graphs: Levels) -> None:
        """Move each proximal term to the present value, from where the standing excess pushes it on."""
        offsets.value[:] += offsets.step * offsets.excess
        if self._kind != SQUARED_HINGE:
            graphs.value[:] = np.maximum(graphs.value, 0) + graphs.step * graphs.excess


def _precision(problem: LinearProblem, C: float, tol: float) -> type:
    """Scattered weights are read faster in float32. It serves if its rounding, magnified by C, is far below `tol`."""
    linear = problem.linear
    stiffness = C * problem.blocks.cost.max() * linear.features.squared_norms.max()
    is_enough = 100 * np.finfo(np.float32).eps * max(stiffness, 1) <= tol
    return np.float32 if is_enough and linear.features.is_sparse and linear.n_codes > 1 else np.float64


def solve_dual(
    problem: LinearProblem,
    C: float,
    start: Solution | None,
    tol: float,
    max_iter: int,
    rng: np.random.RandomState,
    max_work: float = np.inf,
) -> Solution:
    """Solve a convex problem to a relative duality gap of `tol`. An iteration renews the working set once.

    `max_work` limits the visits to arcs, as one iteration may take a thousand sweeps.
    """
    dual = _Dual(problem, C, start, tol, rng, max_work)
    bounds = Bounds(tol)
    dual.survey(dual.theta, measures=False)
    n_iter = 0
    while n_iter < max_iter and not bounds.are_tight and dual.work_left > 0:
        n_iter += 1
        dual.extend()
        needed_reduction = tol / 2 / bounds.estimated_duality_gap
        dual.ascend(max(_REDUCTION, min(0.5, needed_reduction)))
        theta = dual.theta
        risk = dual.survey(theta)
        point = dual.dual_point()
        bounds.update(theta, problem.penalty(theta) + C * risk, point.estimated_bound(theta), point.lower_bound)
    return bounds.solution(n_iter, dual.memory)
