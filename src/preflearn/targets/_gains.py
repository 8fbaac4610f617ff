"""Gains, discounts and discounted cumulative gain, for the metrics and for the costs of arcs."""

import numpy as np
from numpy.typing import ArrayLike

from preflearn._utils.arrays import offsets_of, run_ids, sum_by
from preflearn._utils.types import Array, Floats, Ints


def exponential_gains(grades: Floats, group: Ints) -> Floats:
    """Return 2**grade − 1 over 2**(the group's top grade). That cannot overflow, and leaves each NDCG as it is."""
    top = np.zeros(group.max(initial=0) + 1)
    np.maximum.at(top, group, grades)
    return np.exp2(grades - top[group]) - np.exp2(-top[group])


def discounts(position: Array) -> Floats:
    """Positions count from 0."""
    return 1 / np.log2(position + 2)


def dcg(gains: Floats, sizes: Ints, k: int | None = None) -> Floats:
    """Return each list's DCG of its first k rows. The lists lie one after another, and have these sizes."""
    offsets = offsets_of(sizes)
    owner = run_ids(offsets)
    position = np.arange(len(gains)) - offsets[owner]
    counts = position < (np.inf if k is None else k)
    return sum_by(owner[counts], gains[counts] * discounts(position[counts]), len(sizes))


def ideal_dcg(gains: Floats, sizes: Ints, k: int | None = None) -> Floats:
    """Like `dcg`, with each list in its best order."""
    return dcg(gains[np.lexsort((-gains, run_ids(offsets_of(sizes))))], sizes, k)


def ndcg_of_retrieved(retrieved: ArrayLike, judged: ArrayLike, k: int) -> float:
    """Return one list's NDCG@k from the gains in retrieved order and those of all judged items; 0 if none gains."""
    found = np.asarray(retrieved, dtype=np.float64)
    best = np.asarray(judged, dtype=np.float64)
    [reached] = dcg(found, np.array([len(found)]), k)
    [ideal] = ideal_dcg(best, np.array([len(best)]), k)
    return float(reached / ideal) if ideal else 0.0
