"""Warnings that count rows."""

import warnings

import numpy as np

from preflearn._utils.types import Array, Matrix


class RowsWarning(UserWarning):
    """Counts the rows that something befell, so that the warnings about a file's parts can be added up."""

    def __init__(self, count: int, total: int, problem: str, outcome: str) -> None:
        super().__init__(count, total, problem, outcome)

    def __str__(self) -> str:
        return "{:,} of {:,} {}{}".format(*self.args)


def is_empty(rows: Matrix) -> Array:
    return np.diff(rows.indptr) == 0


def warn_of(is_affected: Array, problem: str, outcome: str) -> None:
    if is_affected.any():
        warnings.warn(RowsWarning(int(is_affected.sum()), len(is_affected), problem, outcome), stacklevel=3)
