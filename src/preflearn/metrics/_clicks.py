"""The quality of an order, from clicks on another."""

import numpy as np
from numpy.typing import ArrayLike

from preflearn._utils.checks import check_count
from preflearn._utils.types import Floats
from preflearn.metrics._lists import RankedLists, Result, summarise
from preflearn.targets import ClickCounts, as_positions

LEAST_VIEWS = 0.02
"""So one click counts for at most 50 in a result that was shown once."""


def click_dcg(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    positions: ArrayLike,
    propensities: ArrayLike,
    groups: ArrayLike | None = None,
    impressions: ArrayLike | None = None,
    k: int | None = 10,
    per_group: bool = False,
) -> Result:
    """Return the mean of 1 / log2(1 + rank) over the clicks, each weighed by the inverse of its chance of being seen.

    This is the self-normalised inverse-propensity estimate of DCG. It is 1 if every click would have been at the top.

    Parameters
    ----------
    y_true, y_score : arrays of shape (n_rows,)
        Clicks, and the scores of the order to judge. Equal scores count as the mean over their orders.
    positions, propensities : arrays of shape (n_rows,)
        Where each row was shown, and its chance of being seen there, such as `model.examination_(positions)`.
    groups : array of shape (n_rows,), optional
        The showing of each row.
    impressions : array of shape (n_rows,), optional
        How often each row was shown. `y_true` then counts its clicks, and a group is all the showings of a list.
    k : int, optional
        Clicks that are ranked lower count 0.

    Examples
    --------
    >>> round(click_dcg([1, 1], [0.2, 0.9], positions=[1, 2], propensities=[1, 0.25]), 3)
    0.926
    """
    counts = ClickCounts.of(y_true, propensities, impressions)
    lists = RankedLists.of(y_true, y_score, groups)
    presence = counts.presence(as_positions(positions, len(lists.order)), lists.groups)
    clicks = counts.corrected(LEAST_VIEWS)[lists.order]
    total = lists.total(clicks)
    reached = lists.total(clicks * click_discounts(lists, presence, k)[lists.order])
    return summarise(lists.groups, reached, total, "skip", per_group, "a click", total if total.any() else None)


def click_discounts(lists: RankedLists, presence: Floats, k: int | None) -> Floats:
    """Return each row's discount. A result that only some showings had pushes the later ones down by that share."""
    if k is not None:
        check_count(k, "k")
    shares = presence[lists.order]
    ranks = 1 + lists.total_before_run(shares) + lists.place_in_run * lists.tie_averaged(shares)
    is_within = 1 if k is None else np.clip(k + 1 - ranks, 0, 1)
    found = np.empty(len(ranks))
    found[lists.order] = lists.tie_averaged(is_within / np.log2(1 + ranks))
    return found
