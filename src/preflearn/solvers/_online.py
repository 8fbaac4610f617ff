"""Stochastic steps for any loss, in memory that does not grow with the data seen."""

from dataclasses import dataclass, replace

import numpy as np

from preflearn._utils.progress import report_progress
from preflearn._utils.types import Floats
from preflearn.losses import Perceptron
from preflearn.preferences import Blocks, CostMapping, Graphs
from preflearn.risk import Bands
from preflearn.solvers._linear_map import Parameters
from preflearn.solvers._loss_table import tabulate
from preflearn.solvers._online_pass import AdaGrad, GraphTable, run_pass
from preflearn.solvers._problem import LinearProblem, Solution
from preflearn.solvers._working_set import Layout

_RATE = 1.0
_ARCS_PER_NODE = 10
_FEWEST_ARCS = 100_000
_MOST_ARCS = 4_000_000
_PATIENCE = 5
_PERCEPTRON_PATIENCE = 20


@dataclass(frozen=True)
class OnlineState:
    """All that the online solver keeps between passes."""

    theta: Floats
    mean: Floats
    """The average of the parameters so far, weighted to the recent ones. It is far less noisy, and is the model."""
    n_seen: float
    squares: Floats
    weight_rate: float
    offset_rate: float

    @classmethod
    def starting(cls, problem: LinearProblem, theta: Floats, cost_seen: float = 0.0) -> "OnlineState":
        """Start from `theta`, as sure of it as after a stream of this total cost that looks like the present data."""
        linear = problem.linear
        blocks = problem.blocks
        length = np.sqrt(linear.features.squared_norms.mean()) or 1.0
        squares = np.zeros(len(theta))
        if cost_seen:
            # About a third of the arcs cause a step, and an arc has two ends.
            squares = linear.squared_adjoint(np.full(linear.n_nodes, cost_seen * 2 / 3 / linear.n_nodes))
            squares[linear.n_weights + linear.n_intercepts :] = cost_seen / 3 / max(blocks.n_thresholds, 1)
        rate = _RATE * problem.margin_scale
        return cls(theta, mean=theta, n_seen=cost_seen, squares=squares, weight_rate=rate / length, offset_rate=rate)


class Online:
    def __init__(self, problem: LinearProblem, rng: np.random.RandomState) -> None:
        self._problem = problem
        self._rng = np.random.default_rng(rng.randint(2**31))
        self._layout = Layout(problem.linear)
        self._table = tabulate(problem.loss)
        summed, self._others = problem.blocks.split_by_mapping()
        self._summed = summed
        self._arcs = Bands.of_blocks(summed, problem.linear.n_nodes)
        self._budget = int(np.clip(_ARCS_PER_NODE * problem.linear.n_nodes, _FEWEST_ARCS, _MOST_ARCS))
        self._graphs: GraphTable | None = None

    def visit(self, state: OnlineState, penalty: float, *, learns: bool = True) -> tuple[OnlineState, float, int]:
        """Make one pass. Return the new state, the summed loss met on the way, and the number of steps."""
        linear = self._problem.linear
        layout = self._layout
        if self._graphs is None or self._arcs.bands.n_arcs > self._budget:
            self._graphs = self._lay_out()
        weights, intercepts, thresholds = linear.unpack(state.theta)
        weight_squares = state.squares[: linear.n_weights].reshape(weights.shape)
        adagrad = AdaGrad(
            weights=layout.sweep_order(weights),
            weight_squares=layout.sweep_order(weight_squares),
            offsets=np.concatenate([intercepts, thresholds, [0.0]]),
            offset_squares=state.squares[linear.n_weights :].copy(),
            follows=np.append(linear.is_bounded[linear.n_weights :], False),
            penalty=0.0 if isinstance(self._problem.loss, Perceptron) else penalty,
            weight_rate=state.weight_rate if learns else 1e-300,
            offset_rate=state.offset_rate if learns else 0.0,
        )
        order = self._rng.permutation(len(self._graphs.is_disjunction))
        pending = np.zeros(linear.features.n_columns)
        shares = np.zeros(2 * linear.n_codes)
        loss = 0.0
        n_steps = 0
        mean = state.mean
        n_seen = state.n_seen
        # Averaging takes a pass over the parameters, so it is done only a few times.
        n_parts = int(np.clip(len(order) * 10 // linear.n_parameters, 1, min(len(order), 16)))
        for part in np.array_split(order, n_parts):
            part_loss, part_steps = run_pass(
                layout.rows, layout.codes, self._graphs, part, self._table, adagrad, pending, shares
            )
            intercepts, thresholds = np.split(adagrad.offsets[:-1], [linear.n_intercepts])
            theta = linear.pack(Parameters(layout.weight_matrix(adagrad.weights), intercepts, thresholds))
            loss += part_loss
            n_steps += part_steps
            n_seen += len(part)
            mean = mean + (theta - mean) * (1 - (1 - len(part) / n_seen) ** 3)
        squares = np.append(layout.weight_matrix(adagrad.weight_squares), adagrad.offset_squares)
        if not np.isfinite(theta.sum() + squares.sum()):
            raise FloatingPointError("The online steps overflowed. Scale the features and the weights.")
        return replace(state, theta=theta, mean=mean, n_seen=n_seen, squares=squares), loss, n_steps

    def _lay_out(self) -> GraphTable:
        """List the summed arcs as graphs of one, or a sample of them by cost if they are too many for a pass."""
        bands = self._arcs.bands
        others = self._others
        head, tail, cost = bands.draw(self._budget, self._rng)
        singles = Blocks.of_arcs(
            bands.heads[head],
            bands.tails[tail],
            supervision=np.arange(len(head)),
            cost=cost,
            margin=self._summed.margin[self._arcs.block[head]],
            n_labels=others.n_labels,
        )
        blocks = singles.joined(others)
        is_any = blocks.mapping == CostMapping.ANY
        is_whole = is_any | (blocks.mapping == CostMapping.DISAGREEMENT)
        graphs = Graphs.of(replace(blocks, mapping=np.where(is_whole, CostMapping.IDENTITY, blocks.mapping)))
        members = graphs.blocks.members(graphs.sets)
        return GraphTable(
            starts=graphs.offsets,
            is_disjunction=is_any[graphs.block[graphs.offsets[:-1]]],
            term_sets=np.column_stack([graphs.winner_set, graphs.loser_set]),
            cost=graphs.cost,
            margin=graphs.margin,
            set_starts=members.offsets,
            members=np.column_stack(self._layout.locate(members.node)),
        )


def solve_online(
    problem: LinearProblem, C: float, start: Solution | None, tol: float, max_iter: int, rng: np.random.RandomState
) -> Solution:
    """Make passes until the objective stops falling. Past a pass's worth of arcs, that is an estimate from a sample."""
    online = Online(problem, rng)
    n_weights = problem.linear.n_weights
    state = OnlineState.starting(problem, np.zeros(problem.linear.n_parameters) if start is None else start.theta)
    is_perceptron = isinstance(problem.loss, Perceptron)
    best = Solution(state.theta, np.inf, None, 0, True)
    best_figure = np.inf
    n_idle = 0
    for n_iter in range(1, max_iter + 1):
        if n_iter > 1 and not is_perceptron:  # Each further pass over the same rows owes the penalty once more.
            stiffness = (n_iter - 1) / C + np.sqrt(state.squares[:n_weights]) / state.weight_rate
            weights, offsets = np.split(state.theta, [n_weights])
            state = replace(state, theta=np.append(weights * stiffness / (stiffness + 1 / C), offsets))
        state = online.visit(state, n_iter / C)[0]
        mean = state.theta if is_perceptron else state.mean
        _, loss, n_mistakes = online.visit(replace(state, theta=mean), 1.0, learns=False)
        objective = problem.penalty(mean) + C * loss
        figure = n_mistakes if is_perceptron else objective
        n_idle = 0 if figure < best_figure * (1 - tol) else n_idle + 1
        if figure < best_figure:
            best = replace(best, theta=mean, objective=objective)
            best_figure = figure
        report_progress("Training", n_iter / (n_iter + 2 * _PATIENCE), f"objective {objective:.8g}")
        if n_idle == (_PERCEPTRON_PATIENCE if is_perceptron else _PATIENCE) or figure == 0:
            return replace(best, n_iter=n_iter)
    return replace(best, n_iter=max_iter, has_converged=False)
