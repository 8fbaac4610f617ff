"""What the models with a worth per item share: whether the data pins the worths down, and how they are fitted."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, cg

from preflearn._utils.errors import InputError, some_names
from preflearn._utils.newton import Expansion, newton
from preflearn._utils.types import Array, Floats, Ints, Matrix

_MAX_MOVE = 5.0  # In log-odds.
_AT_LIMIT = "A covariate may predict some outcomes perfectly. Drop it, or raise `alpha`."
_TOL = 1e-9


class ScoreDerivatives(NamedTuple):
    """A convex function's gradient and Hessian at a point."""

    gradient: Floats
    hessian_times: Callable[[Floats], Floats]
    diagonal: Floats


def minimise(
    expand: Callable[[Floats], ScoreDerivatives],
    start: Floats,
    ridge: Floats,
    center: Floats | float = 0.0,
    tol: float = _TOL,
    scales: Floats | float = 1.0,
) -> tuple[Floats, ScoreDerivatives]:
    """Minimise a negative log-likelihood plus Σ ridge/2 · (θ − center)². Also return the former's derivatives there.

    Steps are measured in log-odds, of which a unit of each parameter is worth about `scales`.
    """

    def evaluate(theta: Floats) -> Expansion:
        here = expand(theta)
        return Expansion(np.nan, here.gradient + ridge * (theta - center), here)

    def find_step(here: Expansion) -> Floats | None:
        diagonal = np.maximum(here.hessian.diagonal + ridge, 1e-300)
        distance = float(np.abs(scales * here.gradient / diagonal).max())
        if distance <= tol:
            return None
        # Far from the minimum a rough step will do, and none need be finer than the tolerance asks.
        accuracy = float(np.clip(distance / 10, max(1e-6, tol / distance / 10), 0.05))
        step = solve(here.hessian, ridge, -here.gradient, accuracy)
        return step * min(1.0, _MAX_MOVE / np.abs(scales * step).max())

    found = newton(evaluate, start, find_step=find_step, remedy=_AT_LIMIT)
    return found.theta, found.derivatives.hessian


def solve(here: ScoreDerivatives, ridge: Floats, side: Floats, accuracy: float) -> Floats:
    """Return (Hessian + ridge)⁻¹ · side, by conjugate gradients."""
    diagonal = np.maximum(here.diagonal + ridge, 1e-300)
    # The slight damping covers the direction in which all worths shift together.
    damping = ridge + 1e-12 * diagonal
    hessian = LinearOperator((len(side), len(side)), lambda v: here.hessian_times(v) + damping * v, dtype=float)
    return cg(hessian, side, rtol=accuracy, maxiter=20 * len(side), M=sparse.diags_array(1 / diagonal))[0]


def strong_components(winners: Ints, losers: Ints, n_nodes: int) -> Ints:
    """Number the groups within which every node beats every other through some chain."""
    if _reaches_all(winners, losers, n_nodes) and _reaches_all(losers, winners, n_nodes):
        return np.zeros(n_nodes, dtype=np.int64)
    return connected_components(_graph(winners, losers, n_nodes), connection="strong")[1]


def _graph(winners: Ints, losers: Ints, n_nodes: int) -> Matrix:
    return sparse.csr_array((np.ones(len(winners), dtype=bool), (winners, losers)), shape=(n_nodes, n_nodes))


def _reaches_all(tails: Ints, heads: Ints, n_nodes: int) -> bool:
    """Well-connected data is recognised in a few sweeps, which cost less than building a graph."""
    is_reached = np.arange(n_nodes) == 0
    for sweep in range(6):
        part = slice(20 * n_nodes if sweep < 4 else None)  # The first few edges are mostly enough.
        is_reached[heads[part][is_reached[tails[part]]]] = True
        if is_reached.all():
            return True
    return False


def check_connection(alpha: float | str, winners: Ints, losers: Ints, items: Array, n_nodes: int | None = None) -> None:
    """Name whatever keeps the worths from being finite without a prior: in an error if alpha is 0, else in a warning.

    Nodes past the items only relay edges, so that a tie of many need not list its pairs.
    """
    n_items = len(items)
    n_nodes = n_nodes or n_items
    strong = strong_components(winners, losers, n_nodes)
    group = strong[:n_items]
    if (group == group[0]).all():
        return
    crosses = strong[winners] != strong[losers]
    has_won = np.isin(group, strong[winners[crosses]])
    has_lost = np.isin(group, strong[losers[crosses]])
    sizes = np.bincount(group)
    is_outside = (group != sizes.argmax()) | (sizes.max() == 1)
    facts = []
    if (is_unbeaten := has_won & ~has_lost & is_outside).any():
        facts.append(f"Never beaten by the rest: {some_names(items[is_unbeaten])}")
    if (is_winless := has_lost & ~has_won & is_outside).any():
        facts.append(f"Never beating the rest: {some_names(items[is_winless])}")
    weak = connected_components(_graph(winners, losers, n_nodes), connection="weak")[1][:n_items]
    if weak.any():
        groups = sorted((items[weak == number] for number in np.unique(weak)), key=len, reverse=True)
        facts.append(f"{len(groups)} groups never meet: " + "; ".join(some_names(group, 4) for group in groups[:5]))
    if alpha == 0:
        raise InputError(f"{'. '.join(facts)}. So the scores have no single finite best value. Set alpha above 0.")
    warnings.warn(f"{'. '.join(facts)}. Their places rest partly on the prior.", UserWarning, stacklevel=3)
