"""What the models with a worth per item share: whether the data pins the worths down, and Newton's method."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, cg
from sklearn.exceptions import ConvergenceWarning

from preflearn._utils.errors import InputError, some_names
from preflearn._utils.types import Array, Floats, Ints

_MAX_STEPS, _MAX_MOVE = 200, 5.0
_TOL = 1e-9


class Expansion(NamedTuple):
    """A convex function's gradient and Hessian at a point."""

    gradient: Floats
    hessian_times: Callable[[Floats], Floats]
    diagonal: Floats


def minimise(
    expand: Callable[[Floats], Expansion],
    start: Floats,
    ridge: Floats,
    center: Floats | float = 0.0,
    tol: float = _TOL,
    scales: Floats | float = 1.0,
) -> Floats:
    """Minimise a negative log-likelihood plus Σ ridge/2 · (θ − center)², until the gradient vanishes.

    Steps are measured in log-odds, of which a unit of each parameter is worth about `scales`.
    """
    return descend(expand, start, ridge, center, tol, scales)[0]


def descend(
    expand: Callable[[Floats], Expansion],
    start: Floats,
    ridge: Floats,
    center: Floats | float = 0.0,
    tol: float = _TOL,
    scales: Floats | float = 1.0,
) -> tuple[Floats, Expansion]:
    """Like `minimise`, but also return the expansion at the minimum."""
    theta, here = start, expand(start)
    for _ in range(_MAX_STEPS):
        gradient = here.gradient + ridge * (theta - center)
        diagonal = np.maximum(here.diagonal + ridge, 1e-300)
        size = float(np.abs(scales * gradient / diagonal).max())
        if size <= tol:
            return theta, here
        accuracy = float(np.clip(size / 10, max(1e-6, tol / size / 10), 0.05))
        step = solve(here, ridge, -gradient, accuracy)
        step *= min(1.0, _MAX_MOVE / np.abs(scales * step).max())
        slope = gradient @ step
        for _ in range(50):  # Past the minimum along the step, halve it. Slopes stay exact where values would round.
            here = expand(theta + step)
            if (here.gradient + ridge * (theta + step - center)) @ step <= -slope / 4:
                break
            step, slope = step / 2, slope / 2
        theta = theta + step
    warnings.warn(
        f"The fit had not converged after {_MAX_STEPS} steps; a covariate may predict some outcomes perfectly. "
        "Drop it, or raise alpha.",
        ConvergenceWarning,
        stacklevel=6,
    )
    return theta, here


def solve(here: Expansion, ridge: Floats, side: Floats, accuracy: float) -> Floats:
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
    graph = sparse.csr_array((np.ones(len(winners), dtype=bool), (winners, losers)), shape=(n_nodes, n_nodes))
    return connected_components(graph, connection="strong")[1]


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
    n_items, n_nodes = len(items), n_nodes or len(items)
    strong = strong_components(winners, losers, n_nodes)
    if (strong[:n_items] == strong[0]).all():
        return
    graph = sparse.csr_array((np.ones(len(winners), dtype=bool), (winners, losers)), shape=(n_nodes, n_nodes))
    weak = connected_components(graph, connection="weak")[1][:n_items]
    crosses, main = strong[winners] != strong[losers], np.argmax(np.bincount(strong[:n_items]))
    has_won, has_lost = (np.isin(strong[:n_items], strong[side[crosses]]) for side in (winners, losers))
    is_outside = (strong[:n_items] != main) | (np.count_nonzero(strong[:n_items] == main) == 1)
    facts = [
        f"{what}: {some_names(items[chosen])}"
        for what, chosen in (
            ("Never beaten by the rest", has_won & ~has_lost & is_outside),
            ("Never beating the rest", has_lost & ~has_won & is_outside),
        )
        if chosen.any()
    ]
    if weak.any():
        groups = sorted((items[weak == number] for number in np.unique(weak)), key=len, reverse=True)
        facts.append(f"{len(groups)} groups never meet: " + "; ".join(some_names(group, 4) for group in groups[:5]))
    if alpha == 0:
        raise InputError(f"{'. '.join(facts)}. So the scores have no single finite best value. Set alpha above 0.")
    warnings.warn(f"{'. '.join(facts)}. Their places rest partly on the prior.", UserWarning, stacklevel=3)
