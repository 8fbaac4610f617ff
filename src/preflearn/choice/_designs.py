"""Which options to show together. Levels are dealt out evenly, and then swapped, which keeps them balanced."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from preflearn._utils.arrays import offsets_of
from preflearn._utils.compilation import compiled, vectorised
from preflearn._utils.types import Array, Floats, Ints

_SWAPS = 60_000
_SWAPS_PER_CELL = 12
_FAULT = 1e4  # What a prohibited or repeated option costs, beside the logarithm of the determinant.


class Plan(NamedTuple):
    levels: Ints
    """By version, set, option and attribute."""
    sizes: Ints
    """Each attribute's number of levels."""
    n_faults: int = 0
    """The prohibited or repeated options that are left."""

    def information(self) -> Floats:
        """Return what one set says on average of the part-worths against the first levels, if all are liked alike."""
        rows = np.concatenate([np.eye(size)[self.levels[..., at], 1:] for at, size in enumerate(self.sizes)], axis=-1)
        rows = (rows - rows.mean(axis=2, keepdims=True)).reshape(-1, rows.shape[-1])
        return rows.T @ rows / len(rows)

    def efficiency(self) -> float:
        """Return the D-efficiency against independent attributes whose levels overlap least, which may not exist."""
        n_options = self.levels.shape[2]
        ideal = 0.0
        for size in self.sizes:
            counts = np.bincount(np.arange(n_options) % size)
            ideal += (size - 1) * math.log((1 - np.sum((counts / n_options) ** 2)) / (size - 1)) - math.log(size)
        information = self.information()
        return math.exp((np.linalg.slogdet(information)[1] - ideal) / len(information))


def plan_choices(
    sizes: Sequence[int], shape: tuple[int, int, int], is_prohibited: Array, rng: np.random.Generator, effort: float = 1
) -> Plan:
    """`shape` counts versions, sets and options. `is_prohibited` has a row and a column per level of all attributes."""
    n_versions, n_sets, n_options = shape
    starts = offsets_of(np.array(sizes))
    levels = np.stack([_dealt(size, shape, rng) for size in sizes], axis=-1) + starts[:-1]
    n_terms = starts[-1] - len(sizes)
    n_swaps = int(effort * max(_SWAPS * min(1, (30 / n_terms) ** 2), _SWAPS_PER_CELL * levels.size))
    # A swap names a version, two of its sets, an option of each, and an attribute.
    swaps = rng.integers(
        [n_versions, n_sets, n_sets, n_options, n_options, len(sizes)], size=(n_swaps, 6), dtype=np.int32
    )
    # A little loss is accepted at first, to get out of poor designs (simulated annealing).
    slack = (
        rng.standard_exponential(n_swaps) * np.linspace(1, 0, n_swaps) ** 2 * 0.1 * n_terms / levels[..., 0].size ** 2
    )
    terms = np.full(starts[-1], n_terms)  # First levels share a spare place, which the determinant leaves out.
    terms[np.setdiff1d(np.arange(starts[-1]), starts)] = np.arange(n_terms)
    work = np.zeros((3, n_terms + 1, n_terms + 1))
    n_faults = _improve_choices(levels, terms, is_prohibited, swaps, slack, work)
    return Plan(levels - starts[:-1], np.array(sizes), n_faults)


def plan_best_worst(n_items: int, shape: tuple[int, int, int], rng: np.random.Generator) -> Plan:
    """Each pair of items should meet equally often, in all and within each version."""
    items = _dealt(n_items, shape, rng)
    _, n_sets, n_options = shape
    meetings = np.zeros((n_items, n_items))
    n_swaps = max(_SWAPS // len(items), 40 * items[0].size)
    for sweep in range(3):
        for version in items:
            own = np.zeros_like(meetings)
            np.add.at(own, (version[:, :, None], version[:, None, :]), 1)
            meetings -= own * (sweep > 0)
            swaps = rng.integers([n_sets, n_sets, n_options, n_options], size=(n_swaps, 4))
            _improve_meetings(version, meetings, own, swaps)
            meetings += own
    return Plan(rng.permuted(items, axis=2)[..., None], np.array([n_items]))


def _dealt(size: int, shape: tuple[int, int, int], rng: np.random.Generator) -> Ints:
    """Deal levels in turn, so that every set and every version has them as evenly as it can."""
    levels = rng.permutation(size)[np.arange(math.prod(shape)) % size].reshape(shape)
    return rng.permuted(levels, axis=2)[:, rng.permutation(shape[1])].copy()


@compiled
def _improve_choices(levels: Ints, terms: Ints, is_prohibited: Array, swaps: Array, slack: Floats, work: Floats) -> int:
    information = work[0]
    n_faults = 0
    for version in range(levels.shape[0]):
        for number in range(levels.shape[1]):
            n_faults += _add_set(levels[version, number], terms, is_prohibited, information, 1.0)
    value = _log_determinant(information, work[2]) - _FAULT * n_faults
    for trial in range(len(swaps)):
        first = levels[swaps[trial, 0], swaps[trial, 1]]
        second = levels[swaps[trial, 0], swaps[trial, 2]]
        one = swaps[trial, 3]
        other = swaps[trial, 4]
        attribute = swaps[trial, 5]
        was_first = first[one, attribute]
        was_second = second[other, attribute]
        if was_first == was_second:
            continue
        is_one_set = swaps[trial, 1] == swaps[trial, 2]
        # Prohibitions that even levels cannot obey are met, late in the search, by changing a single level.
        gives_up_balance = n_faults > 0 and 2 * trial > len(swaps) and trial % 2 == 0
        _copy(information, work[1])
        faults = n_faults
        for sign in (-1, 1):
            faults += sign * _add_set(first, terms, is_prohibited, work[1], float(sign))
            if not is_one_set:
                faults += sign * _add_set(second, terms, is_prohibited, work[1], float(sign))
            first[one, attribute] = was_second
            second[other, attribute] = was_second if gives_up_balance else was_first
        proposed = _log_determinant(work[1], work[2]) - _FAULT * faults
        if proposed > value - slack[trial] and (faults < n_faults or not gives_up_balance):
            value = proposed
            n_faults = faults
            _copy(work[1], information)
        else:
            first[one, attribute] = was_first
            second[other, attribute] = was_second
    return n_faults


@compiled
def _add_set(options: Ints, terms: Ints, is_prohibited: Array, information: Floats, sign: float) -> int:
    """Add the set's scatter around its mean, and count its faults."""
    n_options, n_attributes = options.shape
    n_faults = 0
    for one in range(n_options):
        for other in range(n_options):
            weight = sign * ((one == other) - 1 / n_options)
            n_same = 0
            for first in range(n_attributes):
                n_same += options[one, first] == options[other, first]
                for second in range(n_attributes):
                    information[terms[options[one, first]], terms[options[other, second]]] += weight
                    n_faults += one == other and is_prohibited[options[one, first], options[one, second]]
            n_faults += one < other and n_same == n_attributes
    return n_faults


@vectorised
def _log_determinant(matrix: Floats, factor: Floats) -> float:
    """By Cholesky's method. A slight ridge lets a singular design be improved."""
    total = 0.0
    for row in range(len(matrix) - 1):
        for column in range(row + 1):
            value = matrix[row, column]
            for earlier in range(column):
                value -= factor[row, earlier] * factor[column, earlier]
            factor[row, column] = value / factor[column, column] if column < row else math.sqrt(max(value, 0) + 1e-6)
        total += 2 * math.log(factor[row, row])
    return total


@vectorised
def _copy(source: Floats, target: Floats) -> None:
    for row in range(len(source)):
        for column in range(len(source)):
            target[row, column] = source[row, column]


@compiled
def _improve_meetings(sets: Ints, others: Floats, own: Floats, swaps: Ints) -> None:
    for trial in range(len(swaps)):
        first = sets[swaps[trial, 0]]
        second = sets[swaps[trial, 1]]
        one = first[swaps[trial, 2]]
        other = second[swaps[trial, 3]]
        is_possible = True
        for place in range(len(first)):
            is_possible &= first[place] != other and second[place] != one
        if not is_possible:
            continue
        change = _put(first, swaps[trial, 2], other, others, own) + _put(second, swaps[trial, 3], one, others, own)
        if change > 0:
            _put(first, swaps[trial, 2], one, others, own)
            _put(second, swaps[trial, 3], other, others, own)


@compiled
def _put(items: Ints, place: int, new: int, others: Floats, own: Floats) -> float:
    """Replace an item. Return half the change in the squares of the meetings, in all and in this version."""
    old = items[place]
    change = 0.0
    for at in range(len(items)):
        if at != place:
            mate = items[at]
            change += others[new, mate] - others[old, mate] + 2 * (own[new, mate] - own[old, mate] + 1)
            own[old, mate] -= 1
            own[mate, old] -= 1
            own[new, mate] += 1
            own[mate, new] += 1
    items[place] = new
    return change
