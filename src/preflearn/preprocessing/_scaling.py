"""What to subtract from each column of numbers, and what to divide it by."""

import numpy as np
import polars as pl

from preflearn._utils.types import Array, Floats, Matrix

_SENTINEL = 1e300  # Some data sets mark a gap with the largest float.
_SPREAD_QUANTILE = 0.9
# Relative to the typical spread. The range reaches further down, where tf-idf puts common words on purpose.
_SMALLEST_ORDINARY, _LARGEST_ORDINARY = 0.01, 10.0


def is_gap(values: Floats) -> Array:
    return ~(np.abs(values) < _SENTINEL)


def means_and_scales(numbers: Floats) -> tuple[Floats, Floats]:
    """Return each column's mean and standard deviation, or 1 for that of a constant."""
    means, scales = np.zeros(numbers.shape[1]), np.ones(numbers.shape[1])
    for index, column in enumerate(numbers.T):
        known = column[~is_gap(column)]
        if len(known) and np.ptp(known) > 0:
            size = np.abs(known).max()  # Dividing by it keeps the squares from overflowing.
            means[index], scales[index] = size * np.mean(known / size), size * np.std(known / size)
        elif len(known):
            means[index] = known[0]
    return means, scales


def sparse_scales(numbers: Matrix) -> Floats:
    """Give ordinary columns one scale, and bring those of quite another size to the typical one.

    Standardising each column would blow up rare features, and undo the weights of tf-idf.
    """
    spreads = _spreads(numbers)
    if not spreads.any():
        return np.ones(len(spreads))
    typical = np.quantile(spreads[spreads > 0], 0.5, method="lower")
    ratios = np.where(spreads > 0, spreads / typical, 1.0)
    is_ordinary = (ratios >= _SMALLEST_ORDINARY) & (ratios <= _LARGEST_ORDINARY)
    return spreads[is_ordinary].max() * np.where(is_ordinary, 1.0, ratios)


def _spreads(numbers: Matrix) -> Floats:
    """Return a high quantile of each column's non-zero distances from its median. Shifts and outliers leave it be."""
    entries = pl.DataFrame({"column": numbers.indices, "distance": np.abs(numbers.data)})
    entries = entries.filter(~is_gap(numbers.data) & (numbers.data != 0))
    found = entries.group_by("column").agg(pl.col("distance").quantile(_SPREAD_QUANTILE, "lower"), pl.len())
    spreads = np.zeros(numbers.shape[1])
    spreads[found["column"]] = found["distance"]
    # Only a column that is more than half filled can have a median other than 0.
    filled = found.filter(pl.col("len") > numbers.shape[0] / 2)["column"].to_numpy()
    for index, column in zip(filled, numbers[:, filled].toarray().T, strict=True):
        known = column[~is_gap(column)]
        distances = np.abs(known - np.quantile(known, 0.5, method="lower"))
        if distances.any():
            spreads[index] = np.quantile(distances[distances > 0], _SPREAD_QUANTILE, method="lower")
    return spreads
