"""Sampling weights, whose scale means nothing, and counts of how often a row occurred."""

import numpy as np
from numpy.typing import ArrayLike

from preflearn._utils.checks import as_weights
from preflearn._utils.errors import InputError, NoPreferenceError
from preflearn._utils.types import Floats


def read_weights(sample_weight: ArrayLike | None, counts: ArrayLike | None, size: int) -> tuple[Floats, Floats]:
    """Return the sampling weights, of which the largest is 1, and the counts."""
    weight = as_weights(sample_weight, "sample_weight", size)
    count = as_weights(counts, "counts", size)
    is_bad = (count != np.floor(count)) | (count > 2**53)
    if is_bad.any():
        raise InputError(
            f"{count[is_bad][0]:g} is no count of how often a row occurred. "
            "Use whole numbers, or pass them as sampling weights."
        )
    if not (weight[count > 0]).any():
        raise NoPreferenceError("Every row has a weight or a count of 0. Check them.")
    return weight / weight[count > 0].max(), count


def effective_size(weight: Floats, count: Floats) -> float:
    """Return the size of an unweighted sample whose mean is as precise (Kish's)."""
    return float((count @ weight) ** 2 / (count @ weight**2))


def effective_scale(weight: Floats, count: Floats) -> float:
    """Return the factor that makes the weights sum to their `effective_size`.

    A likelihood then holds no more evidence than the sample does, which the BIC and a penalty rely on.
    """
    return effective_size(weight, count) / float(count @ weight)
