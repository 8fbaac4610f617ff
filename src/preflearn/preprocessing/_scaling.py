"""What to subtract from each column of numbers, and what to divide it by."""

import warnings

import numpy as np
import polars as pl

from preflearn._utils.types import Array, Floats, Matrix
from preflearn.io import listed

SMALLEST_MISSING_MARK = 1e300  # Some data sets mark a gap with the largest float.
_SPREAD_QUANTILE = 0.9
# Relative to the typical spread. The range reaches further down, where tf-idf puts common words on purpose.
_SMALLEST_ORDINARY, _LARGEST_ORDINARY = 0.01, 10.0
_OUTLIER = 1000


def means_missing(values: Floats) -> Array:
    return ~(np.abs(values) < SMALLEST_MISSING_MARK)


def means_and_scales(numbers: Floats) -> tuple[Floats, Floats]:
    """Return each column's mean and standard deviation, or 1 for that of a constant."""
    means, scales = np.zeros(numbers.shape[1]), np.ones(numbers.shape[1])
    for index, column in enumerate(numbers.T):
        known = column[~means_missing(column)]
        if len(known) and np.ptp(known) > 0:
            size = np.abs(known).max()  # Dividing by it keeps the squares from overflowing.
            means[index], scales[index] = size * np.mean(known / size), size * np.std(known / size)
        elif len(known):
            means[index] = known[0]
    return means, scales


def sparse_scales(numbers: Matrix, names: Array) -> Floats:
    """Give ordinary columns one scale, and bring those of quite another size to the typical one.

    Standardising each column would blow up rare features, and undo the weights of tf-idf.
    """
    spreads, farthest = _spreads(numbers)
    if (has_outlier := farthest / _OUTLIER > spreads).any():
        warnings.warn(
            f"Some values lie over {_OUTLIER:,} times further out than is usual, "
            f"in the feature {listed(names[has_outlier], 3)}. One such value can spoil a fit. "
            "Correct it, or take logarithms.",
            stacklevel=2,
        )
    if not spreads.any():
        return np.ones(len(spreads))
    typical = np.quantile(spreads[spreads > 0], 0.5, method="lower")
    ratios = np.where(spreads > 0, spreads / typical, 1.0)
    is_ordinary = (ratios >= _SMALLEST_ORDINARY) & (ratios <= _LARGEST_ORDINARY)
    return spreads[is_ordinary].max() * np.where(is_ordinary, 1.0, ratios)


def _spreads(numbers: Matrix) -> tuple[Floats, Floats]:
    """Return a high quantile of each column's non-zero distances from its median, and the largest of them."""
    entries = pl.DataFrame({"column": numbers.indices, "distance": np.abs(numbers.data)})
    entries = entries.filter(~means_missing(numbers.data) & (numbers.data != 0))
    distance = pl.col("distance")
    found = entries.group_by("column").agg(
        pl.len(), spread=distance.quantile(_SPREAD_QUANTILE, "lower"), farthest=distance.max()
    )
    spreads, farthest = np.zeros((2, numbers.shape[1]))
    spreads[found["column"]], farthest[found["column"]] = found["spread"], found["farthest"]
    # Only a column that is more than half filled can have a median other than 0.
    filled = found.filter(pl.col("len") > numbers.shape[0] / 2)["column"].to_numpy()
    for index, column in zip(filled, numbers[:, filled].toarray().T, strict=True):
        known = column[~means_missing(column)]
        distances = np.abs(known - np.quantile(known, 0.5, method="lower"))
        farthest[index] = distances.max()
        if distances.any():
            spreads[index] = np.quantile(distances[distances > 0], _SPREAD_QUANTILE, method="lower")
    return spreads, farthest
