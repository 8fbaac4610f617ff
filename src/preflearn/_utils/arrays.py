"""Small vectorised building blocks for arrays cut into consecutive runs."""

import numpy as np

from preflearn._utils.types import Array, Floats, Ints


def offsets_of(sizes: Array) -> Ints:
    """Return where each run starts, followed by where the last one ends."""
    offsets = np.zeros(len(sizes) + 1, dtype=np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def expand_ranges(starts: Array, stops: Array) -> tuple[Ints, Ints]:
    """List every index of every range, as (which range, index)."""
    sizes = stops - starts
    owner = np.repeat(np.arange(len(sizes)), sizes)
    return owner, np.arange(len(owner)) + (starts - offsets_of(sizes)[:-1])[owner]


def run_offsets(*keys: Array) -> Ints:
    """Return the offsets of the runs over which all the keys stay equal."""
    size = len(keys[0])
    is_boundary = np.zeros(size + 1, dtype=bool)
    is_boundary[[0, size]] = True
    for key in keys:
        is_boundary[1:size] |= key[1:] != key[:-1]
    return np.flatnonzero(is_boundary)


def run_ids(offsets: Ints) -> Ints:
    """Return the number of the run that each element lies in."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def prefix_sums(values: Array) -> Floats:
    """Return sums such that `values[a:b].sum() == sums[b] - sums[a]`."""
    sums = np.zeros(len(values) + 1)
    np.cumsum(values, out=sums[1:])
    return sums


def sum_by(index: Array, values: Array, size: int) -> Floats:
    """Add each value into the bin that its index names."""
    return np.bincount(index, values, size).astype(np.float64, copy=False)


def number_pairs(first: Array, second: Array) -> Ints:
    """Number the distinct (first, second) pairs from 0, in sorted order."""
    order = np.lexsort((second, first))
    numbers = np.empty(len(order), dtype=np.int64)
    numbers[order] = run_ids(run_offsets(first[order], second[order]))
    return numbers


def even_slices(size: int, count: int) -> list[slice]:
    return [slice(size * part // count, size * (part + 1) // count) for part in range(count)]


def whole_if_possible(values: Array) -> Array:
    """Turn floats into integers if none has a fraction, so that a count shows as 3 and not as 3.0."""
    return values.astype(np.int64) if values.dtype.kind == "f" and not (values % 1).any() else values


def components(first: Ints, second: Ints) -> Ints:
    """Number the sets of nodes that these edges connect."""
    from scipy.sparse import coo_array, csgraph

    size = max(first.max(), second.max()) + 1
    graph = coo_array((np.ones(len(first)), (first, second)), shape=(size, size))
    return csgraph.connected_components(graph, directed=False)[1]


def joined_ids(ids: Array, more: Array) -> Array:
    """NumPy would turn numbers into text to join them with it."""
    return np.concatenate([ids, more], dtype=None if ids.dtype.kind == more.dtype.kind else object)
