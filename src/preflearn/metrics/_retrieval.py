"""Metrics of the top of a list. Equal scores count as the mean over their orders, so row order never matters."""

from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from preflearn._utils.checks import check_count, check_option
from preflearn._utils.errors import InputError
from preflearn._utils.types import Array, Floats
from preflearn.metrics._lists import Empty, RankedLists, Result, summarise
from preflearn.targets import dcg, exponential_gains, ideal_dcg

Negative = Literal["raise", "unjudged"]
_RELEVANT = "a relevant row"


def usual_gain(grades: Floats) -> str:
    """Return the gain for NDCG where none is named. Past 10 grades, 2^grade would count the best row alone."""
    return "exponential" if np.max(grades) - min(np.min(grades), 0) <= 10 else "linear"


def ndcg(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    k: int | None = None,
    gain: Literal["exponential", "linear"] = "exponential",
    empty: Empty = "skip",
    negative: Negative = "raise",
    doc_ids: ArrayLike | None = None,
    per_group: bool = False,
) -> Result:
    """Return the normalised discounted cumulative gain of the first k rows, averaged over the groups.

    Parameters
    ----------
    y_true, y_score : arrays of shape (n_rows,)
        Grades and scores. Higher is better in both.
    groups : array of shape (n_rows,), optional
        Query ids. By default all rows form one list.
    k : int, optional
        By default the whole list counts.
    gain : "exponential" or "linear"
        2**grade − 1, as in LETOR and LightGBM, or the grade, as in scikit-learn and trec_eval.
    empty : "skip", "zero" or "one"
        What a group with no relevant row counts as.
    negative : "raise" or "unjudged"
        Whether a negative grade is an error, or marks a row that nobody judged, which gains nothing.
    doc_ids : array of shape (n_rows,), optional
        Break ties as trec_eval does, by descending document id, instead of averaging over them.
    per_group : bool
        Return a dict from group id to value.
    """
    check_option(gain, "gain", ("exponential", "linear"))
    lists = _judged_lists(y_true, y_score, groups, k, negative, doc_ids)
    gains = exponential_gains(lists.grade, lists.group) if gain == "exponential" else lists.grade
    reached, ideal = dcg(lists.tie_averaged(gains), lists.groups.sizes, k), ideal_dcg(gains, lists.groups.sizes, k)
    return summarise(lists.groups, reached, ideal, empty, per_group, _RELEVANT)


def average_precision(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    k: int | None = None,
    relevant: float = 1,
    empty: Empty = "skip",
    negative: Negative = "raise",
    doc_ids: ArrayLike | None = None,
    per_group: bool = False,
) -> Result:
    """Return the precision at each relevant row, averaged over all of them; those past k count 0.

    Grades from `relevant` up are relevant. The other arguments are as in `ndcg`.
    """
    lists = _judged_lists(y_true, y_score, groups, k, negative, doc_ids)
    hits = lists.grade >= relevant
    # Given a hit at this place, each earlier place of its run holds one of the run's other hits.
    earlier = lists.place_in_run * (lists.run_total(hits) - 1) / np.maximum(lists.run_size - 1, 1)
    precision = (lists.total_before_run(hits) + earlier + 1) / (lists.position + 1)
    summed = lists.total(lists.within(k) * lists.tie_averaged(hits) * precision)
    return summarise(lists.groups, summed, lists.total(hits), empty, per_group, _RELEVANT)


def reciprocal_rank(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    k: int | None = None,
    relevant: float = 1,
    empty: Empty = "skip",
    negative: Negative = "raise",
    doc_ids: ArrayLike | None = None,
    per_group: bool = False,
) -> Result:
    """Return 1 / (the rank of the first relevant row), or 0 past k. Arguments as in `average_precision`."""
    lists = _judged_lists(y_true, y_score, groups, k, negative, doc_ids)
    hits = lists.grade >= relevant
    in_run, later = lists.run_total(hits), lists.run_size - lists.place_in_run - 1
    can_be_first = (lists.total_before_run(hits) == 0) & (in_run > 0) & (later >= in_run - 1) & lists.within(k)
    place = np.flatnonzero(can_be_first)
    chance = np.zeros(len(hits))
    chance[place] = np.exp(
        _log_choose(later[place], in_run[place] - 1) - _log_choose(lists.run_size[place], in_run[place])
    )
    value = lists.total(chance / (lists.position + 1))
    return summarise(lists.groups, value, lists.total(hits) > 0, empty, per_group, _RELEVANT)


def precision_at_k(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int,
    groups: ArrayLike | None = None,
    relevant: float = 1,
    empty: Empty = "skip",
    negative: Negative = "raise",
    doc_ids: ArrayLike | None = None,
    per_group: bool = False,
) -> Result:
    """Return the relevant rows among the first k, over k even in a shorter list. See `average_precision`."""
    check_count(k, "k")
    lists = _judged_lists(y_true, y_score, groups, k, negative, doc_ids)
    hits = lists.grade >= relevant
    return summarise(lists.groups, _found(lists, hits, k), k * (lists.total(hits) > 0), empty, per_group, _RELEVANT)


def recall_at_k(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int,
    groups: ArrayLike | None = None,
    relevant: float = 1,
    empty: Empty = "skip",
    negative: Negative = "raise",
    doc_ids: ArrayLike | None = None,
    per_group: bool = False,
) -> Result:
    """Return the share of the relevant rows that are among the first k. See `average_precision`."""
    check_count(k, "k")
    lists = _judged_lists(y_true, y_score, groups, k, negative, doc_ids)
    hits = lists.grade >= relevant
    return summarise(lists.groups, _found(lists, hits, k), lists.total(hits), empty, per_group, _RELEVANT)


def precision_at_recall(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    recall: float,
    groups: ArrayLike | None = None,
    relevant: float = 1,
    empty: Empty = "skip",
    negative: Negative = "raise",
    doc_ids: ArrayLike | None = None,
    per_group: bool = False,
) -> Result:
    """Return the best precision of a score cut-off that reaches this recall (interpolated precision).

    A cut-off cannot part equal scores. The other arguments are as in `average_precision`.
    """
    if not 0 <= recall <= 1:
        raise InputError(f"recall must lie between 0 and 1; got {recall!r}.")
    lists = _judged_lists(y_true, y_score, groups, None, negative, doc_ids)
    hits = lists.grade >= relevant
    found, n_relevant = lists.total_before_run(hits) + lists.run_total(hits), lists.total(hits)
    precision = found / (lists.position - lists.place_in_run + lists.run_size)
    best = np.zeros(len(lists.groups))
    np.maximum.at(best, lists.group, precision * (found >= recall * n_relevant[lists.group] - 1e-9))
    return summarise(lists.groups, best, n_relevant > 0, empty, per_group, _RELEVANT)


def hit_rate(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int | None = None,
    groups: ArrayLike | None = None,
    per_group: bool = False,
) -> Result:
    """Return the share of the k rows with the best scores that are among the k with the best grades.

    Of rows that tie for the k-th grade, any may fill the places left. By default k is each group's
    number of rows above its lowest grade: in a pool, as many as were selected.
    """
    if k is not None:
        check_count(k, "k")
    lists = RankedLists.of(y_true, y_score, groups)
    sizes = lists.groups.sizes
    best_grades, ends = lists.grade[np.lexsort((-lists.grade, lists.group))], np.cumsum(sizes)
    if k is None:
        places = lists.total(lists.grade > best_grades[ends - 1][lists.group]).astype(np.int64)
    else:
        places = np.minimum(sizes, k)
    bar = best_grades[ends - sizes + np.maximum(places, 1) - 1][lists.group]
    above, level = lists.grade > bar, lists.grade == bar
    k_per_row = places[lists.group]
    overlap = _found(lists, above, k_per_row) + np.minimum(_found(lists, level, k_per_row), places - lists.total(above))
    return summarise(lists.groups, overlap, places, "skip", per_group, "two different grades")


def _found(lists: RankedLists, hits: Array, k: int | Array) -> Floats:
    return lists.total((lists.position < k) * lists.tie_averaged(hits))


def _log_choose(n: Array, k: Array) -> Floats:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


def _judged_lists(
    y_true: ArrayLike,
    y_score: ArrayLike,
    groups: ArrayLike | None,
    k: int | None,
    negative: Negative,
    doc_ids: ArrayLike | None,
) -> RankedLists:
    check_option(negative, "negative", ("raise", "unjudged"))
    if k is not None:
        check_count(k, "k")
    lists = RankedLists.of(y_true, y_score, groups)
    if negative == "raise" and lists.grade.min() < 0:
        raise InputError(
            f"y_true has the negative grade {lists.grade.min():g}. Shift the grades to start at 0, "
            'or pass negative="unjudged" if it marks rows that nobody judged.'
        )
    lists = replace(lists, grade=np.maximum(lists.grade, 0))
    if doc_ids is None:
        return lists
    ids = np.asarray(doc_ids).astype(str)
    if ids.shape != lists.order.shape:
        raise InputError(f"doc_ids has shape {ids.shape}, but there are {len(lists.order)} rows. Pass one per row.")
    order = np.lexsort((-np.unique(ids, return_inverse=True)[1][lists.order], lists.run))
    return replace(lists, order=lists.order[order], grade=lists.grade[order], score=-np.arange(float(len(ids))))
