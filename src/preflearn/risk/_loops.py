"""Compiled helpers that read, sort and sum the nodes of a set."""

import numpy as np

from preflearn._utils.compilation import compiled
from preflearn._utils.types import Floats, Ints

_INSERTION_SORT_SIZE = 24
# A long list is first dealt into a few parts that each fit the processor's cache.
_CACHED_SIZE = 1 << 14
_FIRST_BUCKETS = 512


@compiled
def gather(
    node_set: Ints,
    sign: float,
    values: Floats,
    nodes: Ints,
    has_repeats: bool,
    n_labels: int,
    keys: Floats,
    items: Ints,
) -> int:
    """Write a set's signed values to `keys` and return their count.

    `items` gets −1 − node, or the node's position in `nodes` if it has repeats to look up there.
    """
    start = node_set[0]
    stop = node_set[1]
    row = node_set[2]
    if row < 0:
        for i in range(stop - start):
            keys[i] = sign * values[nodes[start + i]]
            items[i] = start + i if has_repeats else -1 - nodes[start + i]
        return stop - start
    first = row * n_labels
    for label in range(n_labels):
        items[label] = 0
    for position in range(start, stop):
        items[nodes[position] - first] = 1
    count = 0
    for label in range(n_labels):
        if items[label] == 0:
            keys[count] = sign * values[first + label]
            items[count] = -1 - (first + label)
            count += 1
    return count


@compiled
def node_of(item: int, nodes: Ints) -> int:
    return nodes[item] if item >= 0 else -1 - item


@compiled
def repeats_of(item: int, repeats: Floats) -> float:
    return repeats[item] if item >= 0 else 1.0


@compiled
def largest(keys: Floats, count: int) -> float:
    top = keys[0]
    for i in range(1, count):
        top = max(top, keys[i])
    return top


@compiled
def keep_above(floor: float, keys: Floats, items: Ints, count: int) -> int:
    """Move the keys above `floor` to the front, with their items, and return their count."""
    kept = 0
    for i in range(count):
        key = keys[i]
        keys[kept] = key
        items[kept] = items[i]
        kept += key > floor  # A branch here would be mispredicted half the time.
    return kept


@compiled
def sort_keys(keys: Floats, items: Ints, count: int, spare_keys: Floats, spare: Ints) -> None:
    """Sort the first `count` keys with their items. `spare` has shape (3, more than count).

    Scores are spread smoothly, so dealing them into as many buckets as there are keys takes linear
    time and no unpredictable branch. Crowded buckets are dealt again; insertion finishes the rest.
    """
    spare_items = spare[0]
    ends = spare[1]
    pending = spare[2]
    pending[0] = 0
    pending[1] = count
    n_pending = 2 if count > _INSERTION_SORT_SIZE else 0
    while n_pending:
        n_pending -= 2
        start, stop = pending[n_pending], pending[n_pending + 1]
        size = stop - start
        low = high = keys[start]
        for i in range(start, stop):
            low, high = min(low, keys[i]), max(high, keys[i])
        if not 1e-290 < high - low < np.inf:
            continue
        n_buckets = size if size <= _CACHED_SIZE else _FIRST_BUCKETS
        scale = (n_buckets - 1) / (high - low)
        for bucket in range(n_buckets):
            ends[bucket] = 0
        for i in range(start, stop):
            ends[int((keys[i] - low) * scale)] += 1
        position = start
        for bucket in range(n_buckets):
            crowd = ends[bucket]
            ends[bucket] = position
            if crowd > _INSERTION_SORT_SIZE:
                pending[n_pending] = position
                pending[n_pending + 1] = position + crowd
                n_pending += 2
            position += crowd
        for i in range(start, stop):
            bucket = int((keys[i] - low) * scale)
            spare_keys[ends[bucket]] = keys[i]
            spare_items[ends[bucket]] = items[i]
            ends[bucket] += 1
        for i in range(start, stop):
            keys[i] = spare_keys[i]
            items[i] = spare_items[i]
    for i in range(1, count):
        key = keys[i]
        item = items[i]
        while i > 0 and keys[i - 1] > key:
            keys[i] = keys[i - 1]
            items[i] = items[i - 1]
            i -= 1
        keys[i] = key
        items[i] = item


def scratch(largest_set: int) -> tuple[Floats, Ints]:
    """Allocate room for two gathered sets (rows 0 and 1 of each array) and for sorting (the rest)."""
    return np.empty((3, largest_set + 2)), np.empty((5, largest_set + 2), dtype=np.int64)


def softmax_of_runs(exponent: Floats, weight: Floats, offsets: Ints) -> tuple[Floats, Floats]:
    """Return each entry's share of its run's sum of weight · exp(exponent), and the log of each sum."""
    shares = np.empty(len(exponent))
    log_sums = np.empty(len(offsets) - 1)
    _softmax_of_runs(exponent, weight, offsets, shares, log_sums)
    return shares, log_sums


@compiled
def _softmax_of_runs(exponent: Floats, weight: Floats, offsets: Ints, shares: Floats, log_sums: Floats) -> None:
    for run in range(len(log_sums)):
        start, stop = offsets[run], offsets[run + 1]
        top = largest(exponent[start:stop], stop - start)
        total = 0.0
        for i in range(start, stop):
            shares[i] = weight[i] * np.exp(exponent[i] - top) if exponent[i] < top else weight[i]
            total += shares[i]
        for i in range(start, stop):
            shares[i] /= total
        log_sums[run] = top + np.log(total) if total != 1 else top
