"""Metrics that count pairs, in O(n log n) time."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from preflearn._utils.arrays import prefix_sums, run_ids, run_offsets, sum_by
from preflearn._utils.checks import as_vector, as_weights, check_option, check_pairs, check_rows_exist
from preflearn._utils.errors import InputError, NoPreferenceError
from preflearn._utils.types import Array, Floats, Ints
from preflearn.metrics._lists import RankedLists, Result, summarise


def pairwise_accuracy(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    average: Literal["groups", "pairs"] = "groups",
    per_group: bool = False,
) -> Result:
    """Return the share of pairs with different grades that the scores order rightly; equal scores count ½.

    Pairs form within groups, and groups with no pair are skipped. `average="groups"` gives each
    group one vote, `"pairs"` each pair. A row's weight of 2 is the same as repeating it.
    """
    check_option(average, "average", ("groups", "pairs"))
    lists = RankedLists.of(y_true, y_score, groups)
    weight = as_weights(sample_weight, "sample_weight", len(lists.order))[lists.order]
    right, wrong, tied = count_pairs(lists, weight)
    correct, pairs = right + tied / 2, right + wrong + tied
    result = summarise(lists.groups, correct, pairs, "skip", per_group, "two different grades")
    return float(correct.sum() / pairs.sum()) if average == "pairs" and not per_group else result


def c_index(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    per_group: bool = False,
) -> Result:
    """Return the concordance index of uncensored grades, which is their `pairwise_accuracy`."""
    return pairwise_accuracy(y_true, y_score, groups=groups, sample_weight=sample_weight, per_group=per_group)


def auc(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    per_group: bool = False,
) -> Result:
    """Return the area under the ROC curve: `pairwise_accuracy` for two grades."""
    if len(np.unique(as_vector(y_true, "y_true"))) > 2:
        raise InputError("auc needs two grades, but y_true has more. Use c_index, or pass y_true >= level.")
    return c_index(y_true, y_score, groups=groups, sample_weight=sample_weight, per_group=per_group)


def comparison_accuracy(
    pairs: ArrayLike, y_score: ArrayLike, *, outcome: ArrayLike | None = None, pair_weight: ArrayLike | None = None
) -> float:
    """Return the share of listed comparisons whose winner has the higher score; equal scores count ½.

    `pairs` holds row numbers into `y_score`. Comparisons that ended in a tie are left out.
    """
    rows, outcomes = check_pairs(pairs, outcome)
    scores = as_vector(y_score, "y_score")
    check_rows_exist(rows, len(scores))
    weight = as_weights(pair_weight, "pair_weight", len(rows), "pair") * (outcomes != 0.5)
    if not weight.any():
        raise NoPreferenceError("Every comparison is a tie, so the accuracy is undefined. Pass some with a winner.")
    agreement = np.sign(scores[rows[:, 0]] - scores[rows[:, 1]]) * (2 * outcomes - 1)
    return float(np.average((agreement + 1) / 2, weights=weight))


def count_pairs(lists: RankedLists, weight: Floats) -> tuple[Floats, Floats, Floats]:
    """Per group, weigh the pairs of different grades that the scores order rightly, wrongly, and not at all."""
    _, level = np.unique(lists.grade, return_inverse=True)
    run_group, size = lists.group[lists.run_starts[:-1]], len(lists.groups)
    tied = np.zeros(size)
    # With equal scores in falling order of grade, no tied pair passes for a wrong one.
    if len(run_group) < len(level):
        order = np.lexsort((-level, lists.run))
        level, weight = level[order], weight[order]
        tied = sum_by(run_group, _unequal_pairs(lists.run, level, weight), size)
    wrong, every = _rising_and_unequal_pairs(lists.group, level, weight, size)
    return np.maximum(every - wrong - tied, 0), wrong, tied


def _unequal_pairs(owner: Ints, level: Ints, weight: Floats) -> Floats:
    """Per owner, weigh the pairs of different levels, for rows sorted by both."""
    starts = run_offsets(owner, level)[:-1]
    mass, mass_owner = np.add.reduceat(weight, starts), owner[starts]
    return sum_by(mass_owner, mass * _earlier_in_run(mass, run_offsets(mass_owner)), 0)


def _rising_and_unequal_pairs(group: Ints, level: Ints, weight: Floats, size: int) -> tuple[Floats, Floats]:
    """Per group, weigh the pairs whose later row has the higher level, and all pairs of different levels.

    Two levels first differ at one bit. From the top bit down, a stable partition keeps the rows that
    agree so far together and in order, so each bit takes linear time.
    """
    rising, falling = np.zeros(size), np.zeros(size)
    for bit in reversed(range(int(level.max()).bit_length())):
        is_high = (level >> bit) & 1 == 1
        starts = run_offsets(group, level >> (bit + 1))
        high, low = weight * is_high, weight * ~is_high
        rising += sum_by(group, high * _earlier_in_run(low, starts), size)
        falling += sum_by(group, low * _earlier_in_run(high, starts), size)
        order = np.concatenate([np.flatnonzero(~is_high), np.flatnonzero(is_high)])
        group, level, weight = group[order], level[order], weight[order]
    return rising, rising + falling


def _earlier_in_run(values: Array, starts: Ints) -> Floats:
    sums = prefix_sums(values)
    return sums[:-1] - sums[starts[:-1]][run_ids(starts)]
