"""Metrics between tables of ranks: a row per ranking, 1 is best, equal values tie, NaN is unranked."""

from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from preflearn._utils.checks import as_floats, as_indices, as_weights, check_option
from preflearn._utils.errors import InputError
from preflearn._utils.types import Array, Floats
from preflearn.metrics._lists import RankedLists, Result, lists_of, summarise
from preflearn.metrics._pairwise import count_pairs
from preflearn.preferences import Preferences
from preflearn.targets import Groups, check_ranks

_LACKING = "two labels with different true ranks"


def kendall_tau(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    per_group: bool = False,
) -> Result:
    """Return the mean Kendall's τ-b between true and predicted rankings, over the labels that both rank.

    Rankings with no true preference are skipped, and a prediction that ties everything counts 0.

    Parameters
    ----------
    y_true, y_pred : arrays of shape (n_rankings, n_labels), or (n_rows,)
        Both must run the same way: ranks with ranks, or grades with scores. Vectors are one ranking, or
        one per group.
    sample_weight : array, optional
        One weight per ranking.
    per_group : bool
        Return a dict from row number, or group id, to value.
    """
    lists, swapped = _paired_lists(y_true, y_pred, groups)
    ones = np.ones(len(lists.grade))
    right, wrong, tied = count_pairs(lists, ones)
    n_true, n_predicted = right + wrong + tied, sum(count_pairs(swapped, ones))
    scale = np.sqrt(n_true * np.maximum(n_predicted, 1))
    return summarise(lists.groups, right - wrong, scale, "skip", per_group, _LACKING, sample_weight)


def spearman_rho(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    per_group: bool = False,
) -> Result:
    """Return the mean Spearman's ρ, with tied labels at their mean position. Arguments as in `kendall_tau`."""
    lists, swapped = _paired_lists(y_true, y_pred, groups)
    predicted, true = (_centered_positions(part) for part in (lists, swapped))
    true = true[np.argsort(swapped.order)][lists.order]
    spread = lists.total(predicted**2)
    scale = np.sqrt(lists.total(true**2) * np.where(spread > 0, spread, 1))
    return summarise(lists.groups, lists.total(true * predicted), scale, "skip", per_group, _LACKING, sample_weight)


def position_error(y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """Return the mean number of labels predicted ahead of the target label: 0 if it always comes first.

    `y_true` holds each row's target column, or ranks, whose best label is the target. Of several such,
    the one predicted first counts. Labels predicted level with it count ½, and unranked ones come last.
    """
    predicted = np.nan_to_num(check_ranks(y_pred, "y_pred"), nan=np.inf)
    if np.ndim(y_true) == 1:
        column = as_indices(y_true, "y_true")
        if column.max(initial=0) >= predicted.shape[1]:
            raise InputError(f"y_true has the label {column.max()}, which is out of range. Count columns from 0.")
        is_target = column[:, None] == np.arange(predicted.shape[1])
    else:
        true = check_ranks(y_true, "y_true")
        is_target = true == np.fmin.reduce(true, axis=1, keepdims=True)
    _check_same_shape(is_target, predicted)
    ahead = labels_ahead(is_target, predicted)
    rows = Groups.of(np.arange(len(ahead)), len(ahead))
    return summarise(rows, ahead, is_target.any(axis=1), "skip", False, "a ranked label", sample_weight)


def labels_ahead(is_target: Array, ranks: Array) -> Floats:
    """Count in each row the other labels ahead of the first target, those level with it as ½."""
    place = np.where(is_target, ranks, np.inf).min(axis=1, keepdims=True)
    return ((ranks < place) + (ranks == place) / 2).sum(axis=1, where=~is_target)


def misordered_labels(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    count: Literal["labels", "pairs"] = "labels",
    sample_weight: ArrayLike | None = None,
) -> float:
    """Return the mean number, per row, of labels not predicted ahead of all that they should beat.

    `count="pairs"` counts the pairs of labels that are not in the right order instead.
    """
    check_option(count, "count", ("labels", "pairs"))
    true, predicted = check_ranks(y_true, "y_true"), check_ranks(y_pred, "y_pred")
    _check_same_shape(true, predicted)
    weight = as_weights(sample_weight, "sample_weight", len(true))
    arcs = Preferences.from_label_ranks(true, sample_weight=weight)
    scores = -np.nan_to_num(predicted, nan=np.finfo(float).max / 4)
    return arcs.mapped("domination" if count == "labels" else "disagreement").cost(scores) / float(weight.sum())


def _check_same_shape(true: Array, predicted: Array) -> None:
    if true.shape != predicted.shape:
        raise InputError(f"y_true has shape {true.shape}, but y_pred {predicted.shape}. Use the same rows and labels.")


def _paired_lists(y_true: ArrayLike, y_pred: ArrayLike, groups: ArrayLike | None) -> tuple[RankedLists, RankedLists]:
    """Return the cells that both rank, sorted by the prediction and sorted by the truth."""
    true, predicted = as_floats(y_true, "y_true", allow_nan=True), as_floats(y_pred, "y_pred", allow_nan=True)
    _check_same_shape(true, predicted)
    if true.ndim not in (1, 2) or (true.ndim == 2 and groups is not None):
        raise InputError("Pass tables with a ranking per row, or vectors with optional groups.")
    if true.ndim == 2:
        groups = np.arange(len(true)).repeat(true.shape[1])
    grouping = lists_of(groups, true.size)
    both = np.flatnonzero(~np.isnan(true + predicted))
    if not len(both):
        raise InputError("No label is ranked in both y_true and y_pred. Check their NaNs.")
    grouping = replace(grouping, codes=grouping.codes[both])
    true, predicted = true.ravel()[both], predicted.ravel()[both]
    return RankedLists.sorted(true, predicted, grouping), RankedLists.sorted(predicted, true, grouping)


def _centered_positions(lists: RankedLists) -> Floats:
    return lists.tie_averaged(lists.position) - (lists.groups.sizes[lists.group] - 1) / 2
