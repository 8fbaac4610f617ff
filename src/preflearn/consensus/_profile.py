"""A weighted collection of rankings, and what it says about each pair of items."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import rankdata

from preflearn._utils.checks import as_weights, check_option
from preflearn._utils.errors import InputError, NoPreferenceError, counted
from preflearn._utils.types import Array, Floats, Ints
from preflearn.targets import check_ranks

UNRANKED = ("unseen", "last")


@dataclass(frozen=True)
class Profile:
    ranks: Floats
    weight: Floats

    @classmethod
    def of(cls, Y: ArrayLike, weight: ArrayLike | None, unranked: str) -> "Profile":
        """An unranked item was not shown to that voter, or else ties for their last place."""
        check_option(unranked, "unranked", UNRANKED)
        ranks = check_ranks(Y)
        if unranked == "last":
            ranks = np.nan_to_num(ranks, nan=np.nanmax(ranks, initial=0) + 1)
        return cls(ranks, as_weights(weight, "weight", len(ranks), "ranking"))

    def checked(self) -> "Profile":
        is_strict = np.fmin.reduce(self.ranks, axis=1) < np.fmax.reduce(self.ranks, axis=1)
        if not (is_strict & (self.weight > 0)).any():
            raise NoPreferenceError(
                "No ranking puts one item above another. If the items that a voter leaves out are their "
                'worst, say that the unranked are "last".'
            )
        return self

    def over(self, n_items: int) -> "Profile":
        if self.ranks.shape[1] != n_items:
            raise InputError(
                f"Y has {counted(self.ranks.shape[1], 'columns')}, but the fit had {n_items} items. "
                "Pass the same items."
            )
        return self

    def wins(self) -> Floats:
        """Return, at [a, b], the weight of the rankings that put a above b."""
        return np.array([self.weight @ (column[:, None] < self.ranks) for column in self.ranks.T])

    def meetings(self) -> Floats:
        """Return, at [a, b], the weight of the rankings that have both."""
        is_ranked = ~np.isnan(self.ranks)
        return (is_ranked.T * self.weight) @ is_ranked


def borda_points(ranks: Floats) -> Floats:
    """Return the number of items that each beats, a tie counting ½.

    For an incomplete ranking this is the mean over its completions, so an unseen item gets the middle.
    """
    n_items = ranks.shape[-1]
    n_ranked = np.sum(~np.isnan(ranks), axis=-1, keepdims=True)
    position = rankdata(np.nan_to_num(ranks, nan=np.inf), axis=-1)
    return np.where(np.isnan(ranks), (n_items - 1) / 2, n_items - position * (n_items + 1) / (n_ranked + 1))


def shared_ranks(scores: Array) -> Ints:
    """Rank from 1 along the last axis. Scores that differ only by rounding share a rank, as in 1, 2, 2, 4."""
    rounded = np.round(scores / (np.abs(scores).max() or 1), 11)
    return rankdata(-rounded, method="min", axis=-1).astype(np.int64)
