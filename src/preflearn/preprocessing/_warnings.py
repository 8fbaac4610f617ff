"""Warnings that count rows."""

import warnings

import numpy as np

from preflearn._utils.errors import RowsWarning
from preflearn._utils.types import Array, Matrix


def is_empty(rows: Matrix) -> Array:
    return np.diff(rows.indptr) == 0


def warn_of(is_affected: Array, problem: str, outcome: str) -> None:
    if is_affected.any():
        warnings.warn(RowsWarning(int(is_affected.sum()), len(is_affected), problem, outcome), stacklevel=3)
