"""Coding matrices, which let labels share weights."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from sklearn.utils import check_random_state

from preflearn._utils.checks import as_floats
from preflearn._utils.errors import InputError
from preflearn._utils.types import Floats


def coding_matrix(coding: str | ArrayLike, n_labels: int, n_codes: int | None, random_state: Any) -> Floats | None:
    """Return a row per label, or None if each label has weights of its own."""
    if not isinstance(coding, str):
        matrix = as_floats(coding, "coding")
        if matrix.ndim != 2 or len(matrix) != n_labels or not matrix.any():
            raise InputError(
                f"coding must have a row for each of the {n_labels} labels, not all 0; got shape {matrix.shape}."
            )
        return matrix.copy()
    if coding == "one_vs_all":
        return None
    if n_labels == 1:
        return np.ones((1, 1))
    if coding == "one_vs_one":
        first, second = np.array(list(itertools.combinations(range(n_labels), 2))).T
        labels = np.arange(n_labels)[:, None]
        return (labels == first) - (labels == second).astype(np.float64)
    return _random_code(n_labels, n_codes or int(np.ceil(10 * np.log2(n_labels))), random_state)


def narrowed(coding: Floats | None) -> Floats | None:
    """Only the products between the labels' codes matter, and a column per label suffices to keep those."""
    if coding is None or coding.shape[1] <= len(coding):
        return coding
    return linalg.qr(coding.T, mode="r")[0][: len(coding)].T


def _random_code(n_labels: int, n_codes: int, random_state: Any) -> Floats:
    if n_codes < np.log2(n_labels):
        raise InputError(
            f"{n_codes} codes cannot tell {n_labels} labels apart. Raise n_codes to {np.ceil(np.log2(n_labels)):g}."
        )
    rng = check_random_state(random_state)
    words = dict[tuple[float, ...], None]()
    while len(words) < n_labels:
        words[tuple(rng.choice([-1.0, 1.0], n_codes))] = None
    return np.array(list(words))
