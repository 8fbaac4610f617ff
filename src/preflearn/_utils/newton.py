"""Damped Newton's method, for smooth likelihoods, and the products that their Hessians are made of."""

import math
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse
from sklearn.exceptions import ConvergenceWarning

from preflearn._utils.types import Floats, Matrix

_MAX_STEPS = 500
_MAX_HALVINGS = 40
_ROUNDING = 1e-13  # A change in the value below this share of it is noise.
_ROWS_IN_CACHE = 2048


class Expansion(NamedTuple):
    """A function at one point."""

    value: float
    """A convex function may spare the work, and give NaN."""
    gradient: Floats
    hessian: Any
    """A matrix, or whatever the caller's own `find_step` needs."""
    bound: Floats | None = None
    """A positive definite matrix to step by where the Hessian is not."""


class Minimum(NamedTuple):
    theta: Floats
    derivatives: Expansion
    last_step: Floats
    """It vanishes at a finite minimum. Otherwise it points to where the function keeps falling."""
    is_at_limit: bool
    """Whether the steps ran out first."""


def cholesky_step(here: Expansion) -> Floats | None:
    """Mix in as little of the bound as makes the Hessian positive definite, since the bound's steps are short."""
    for share in (0, 0.01, 0.03, 0.1, 0.2, 0.35, 0.5, 0.75, 1):
        matrix = here.hessian if here.bound is None else (1 - share) * here.hessian + share * here.bound
        with suppress(linalg.LinAlgError):
            return -linalg.cho_solve(linalg.cho_factor(matrix), here.gradient)
    return None


def newton(
    evaluate: Callable[[Floats], Expansion],
    start: Floats,
    *,
    remedy: str | None,
    find_step: Callable[[Expansion], Floats | None] = cholesky_step,
    tol: float = _ROUNDING,
    at_start: Expansion | None = None,
) -> Minimum:
    """Minimise until `find_step` returns None, or a step promises to gain at most `tol` times the starting value.

    `remedy` ends the warning at the limit of steps. A caller that passes None must act on `is_at_limit` itself.
    """
    theta = start
    here = evaluate(start) if at_start is None else at_start
    scale = 0.0 if math.isnan(here.value) else here.value
    last_step = np.zeros(len(start))
    for _ in range(_MAX_STEPS):
        step = find_step(here)
        if step is None:
            break
        last_step = step
        if -here.gradient @ step <= tol * scale:
            break
        for _ in range(_MAX_HALVINGS):
            there = evaluate(theta + step)
            if _is_progress(here, there, step, slack=_ROUNDING * scale):
                break
            step = step / 2
        else:
            break
        theta = theta + step
        here = there
    else:
        if remedy is not None:
            warn_of_limit(remedy)
        return Minimum(theta, here, last_step, is_at_limit=True)
    return Minimum(theta, here, last_step, is_at_limit=False)


def warn_of_limit(remedy: str) -> None:
    message = f"The fit stopped at its limit of {_MAX_STEPS} iterations, so its results may be off. {remedy}"
    warnings.warn(message, ConvergenceWarning, stacklevel=3)


def invert(hessian: Floats) -> Floats:
    return linalg.cho_solve(linalg.cho_factor(hessian), np.eye(len(hessian)))


def gram(rows: Matrix, weight: Floats) -> Matrix:
    """Return Σ weight · row rowᵀ, for weights that are not negative. It is sparse if the rows are."""
    if sparse.issparse(rows):
        return rows.T @ scale_rows(rows, weight)
    total = np.zeros((rows.shape[1], rows.shape[1]))
    root = np.sqrt(weight)[:, None]
    for start in range(0, len(rows), _ROWS_IN_CACHE):
        part = slice(start, start + _ROWS_IN_CACHE)
        block = rows[part] * root[part]
        total += block.T @ block
    return total


def scale_rows(rows: Matrix, factors: Floats) -> Matrix:
    """Multiply each row of a sparse matrix by its factor."""
    rows = rows.tocsr()
    return sparse.csr_array((rows.data * factors.repeat(np.diff(rows.indptr)), rows.indices, rows.indptr), rows.shape)


def _is_progress(here: Expansion, there: Expansion, step: Floats, slack: float) -> bool:
    gain = -here.gradient @ step
    if math.isnan(here.value):  # The slope tells how far past the minimum the step went.
        return bool(there.gradient @ step <= gain / 4)
    return bool(there.value <= here.value - 1e-4 * gain + slack)
