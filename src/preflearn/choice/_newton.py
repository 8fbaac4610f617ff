"""Maximum likelihood by Newton's method, and what keeps a maximum from being single and finite."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy import linalg
from sklearn.exceptions import ConvergenceWarning

from preflearn._utils.errors import InputError, some_names
from preflearn._utils.types import Floats, Mask

MAX_TERMS = 2000
_MAX_STEPS, _MAX_HALVINGS, _BLOCK = 500, 40, 2048
_TOL = 1e-13  # On the gain that a step promises, as a share of the starting value.


class Point(NamedTuple):
    """A negative log-likelihood with its derivatives."""

    value: float
    gradient: Floats
    hessian: Floats
    bound: Floats | None = None
    """A positive definite matrix to step by where the Hessian is not."""


class Optimum(NamedTuple):
    theta: Floats
    point: Point
    last_step: Floats
    """It vanishes at a finite optimum. Otherwise it points to where the likelihood keeps rising."""
    is_at_limit: bool
    """Whether the steps ran out first."""


def newton(evaluate: Callable[[Floats], Point], theta: Floats, here: Point | None = None) -> Optimum:
    here = evaluate(theta) if here is None else here
    enough, step = _TOL * here.value, np.zeros(len(theta))
    for _ in range(_MAX_STEPS):
        direction = _direction(here)
        if direction is None:
            break
        step, gain = direction, -here.gradient @ direction
        if gain <= enough:
            break
        for size in 0.5 ** np.arange(_MAX_HALVINGS):
            there = evaluate(theta + size * step)
            if there.value <= here.value - 1e-4 * size * gain + enough:
                break
        else:
            break
        theta, here = theta + size * step, there
    else:
        return Optimum(theta, here, step, is_at_limit=True)
    return Optimum(theta, here, step, is_at_limit=False)


def warn_of_limit() -> None:
    warnings.warn(
        f"The fit stopped at its limit of {_MAX_STEPS} iterations, so the estimates and their errors may be off. "
        "Estimate fewer terms or segments, or set alpha above 0.",
        ConvergenceWarning,
        stacklevel=2,
    )


def _direction(here: Point) -> Floats | None:
    """Mix in as little of the bound as makes the Hessian positive definite, since the bound's steps are short."""
    for share in (0, 0.01, 0.03, 0.1, 0.2, 0.35, 0.5, 0.75, 1):
        matrix = here.hessian if here.bound is None else (1 - share) * here.hessian + share * here.bound
        with suppress(linalg.LinAlgError):
            return -linalg.cho_solve(linalg.cho_factor(matrix), here.gradient)
    return None


def invert(hessian: Floats) -> Floats:
    return linalg.cho_solve(linalg.cho_factor(hessian), np.eye(len(hessian)))


def gram(rows: Floats, weight: Floats) -> Floats:
    """Return Σ weight · row rowᵀ, in blocks that fit the processor's cache."""
    total, root = np.zeros((rows.shape[1], rows.shape[1])), np.sqrt(weight)[:, None]
    for start in range(0, len(rows), _BLOCK):
        block = rows[start : start + _BLOCK] * root[start : start + _BLOCK]
        total += block.T @ block
    return total


def check_size(n_terms: int) -> None:
    if n_terms > MAX_TERMS:
        raise InputError(
            f"There are {n_terms:,} coefficients, past the limit of {MAX_TERMS:,}. Leave out ids and rare categories."
        )


def check_identified(scatter: Floats, terms: Sequence[str], constant: str, alpha: float) -> None:
    """Name the terms that are constant or collinear. `constant` says what to tell of the first kind."""
    spread = np.sqrt(np.maximum(scatter.diagonal(), 0))
    if not spread.all():
        _refuse_or_warn(f"{_named(terms, spread == 0)}: {constant}", alpha)
        return
    values, vectors = linalg.eigh(scatter / spread / spread[:, None])
    if values[0] < 1e-11:
        _refuse_or_warn(
            f"{_named(terms, np.abs(vectors[:, 0]) > 1e-4)}: these are collinear, so their effects cannot be told "
            "apart. Leave one out.",
            alpha,
        )


def check_finite(last_step: Floats, spread: Floats, terms: Sequence[str]) -> None:
    """Name the terms along which the last step still moved the log-odds. `spread` is each one's largest size."""
    moves = np.abs(last_step) * spread
    if moves.max() > 0.05:
        raise InputError(
            f"{_named(terms, moves > moves.max() / 100)}: some answers follow from this without exception "
            "(separation), so no finite coefficient is best. Leave it out, merge rare levels, or set alpha above 0."
        )


def _refuse_or_warn(message: str, alpha: float) -> None:
    if not alpha:
        raise InputError(message)
    warnings.warn(f"{message} As it is, the penalty alone settles them.", stacklevel=5)


def _named(terms: Sequence[str], is_meant: Mask) -> str:
    return some_names(compress(terms, is_meant), 12)
