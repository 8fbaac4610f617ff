"""Voting rules on weighted, tied and incomplete rankings."""

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from preflearn._utils.types import Floats, Ints
from preflearn.consensus._ordering import Order, cheapest_order
from preflearn.consensus._profile import Profile, borda_points, shared_ranks


@dataclass(frozen=True)
class Consensus:
    """The outcome of a voting rule."""

    ranks: Ints
    """One per item: 1 is best, and tied items share the best of their places."""
    scores: Floats | None = None
    """For `borda` and `copeland`. Higher is better."""
    distance: float | None = None
    """For `kemeny` and `bucket_order`: what the rule minimises."""
    lower_bound: float | None = None
    """No ranking has a smaller distance than this."""

    @property
    def is_optimal(self) -> bool:
        """False if the time limit ended the search before the ranking was proven best."""
        return self.distance == self.lower_bound


def borda(Y: ArrayLike, weight: ArrayLike | None = None, *, unranked: str = "unseen") -> Consensus:
    """Give each item a point for each item that it beats in a ranking, and half a point for each tie.

    Parameters
    ----------
    Y : array of shape (n_rankings, n_items)
        Ranks: 1 is best, equal values tie, NaN is unranked.
    weight : array of shape (n_rankings,), optional
        How many voters gave each ranking.
    unranked : "unseen" or "last"
        Whether an unranked item was not shown, or ties for the last place. Here an incomplete ranking
        gives the mean points of all its completions; the pairwise rules take no vote from it on unseen items.

    Examples
    --------
    >>> borda([[1, 2, 2, 4]]).scores
    array([3. , 1.5, 1.5, 0. ])
    """
    profile = Profile.of(Y, weight, unranked).checked()
    scores = profile.weight @ borda_points(profile.ranks)
    return Consensus(shared_ranks(scores), scores)


def copeland(Y: ArrayLike, weight: ArrayLike | None = None, *, unranked: str = "unseen") -> Consensus:
    """Give each item a point for each item that it beats by majority, and half for a draw. Arguments as in `borda`."""
    wins = Profile.of(Y, weight, unranked).checked().wins()
    majorities = np.sign(np.round((wins - wins.T) / wins.max(), 11))
    scores = (majorities.sum(axis=1) + len(wins) - 1) / 2
    return Consensus(shared_ranks(scores), scores)


def kemeny(
    Y: ArrayLike, weight: ArrayLike | None = None, *, unranked: str = "unseen", time_limit: float | None = 60.0
) -> Consensus:
    """Return the strict ranking that contradicts the fewest of the voters' pairwise preferences.

    The items are split into Condorcet components, which are solved exactly. Of several optima, a component
    of up to seven items takes the one that puts earlier columns first; a larger one takes the first that the
    search meets, the same on every run. After `time_limit` seconds the best ranking so far is returned with
    a warning, and `is_optimal` is false. The other arguments are as in `borda`.

    Examples
    --------
    >>> found = kemeny([[1, 2, 3], [3, 1, 2], [2, 3, 1]])
    >>> found.ranks, found.distance, found.is_optimal
    (array([1, 2, 3]), 4.0, True)
    """
    wins = Profile.of(Y, weight, unranked).checked().wins()
    return reported(cheapest_order(wins.T, None, time_limit))


def bucket_order(
    Y: ArrayLike, weight: ArrayLike | None = None, *, unranked: str = "unseen", time_limit: float | None = 60.0
) -> Consensus:
    """Return the ranking with ties that is nearest to the voters' shares. Arguments as in `kemeny`.

    A pair's share is the part of the voters who ranked both that put the first above the second, ties counting
    half. The distance sums, over the pairs, |share − 1|, |share − ½| or |share − 0| for above, tied or below.
    """
    profile = Profile.of(Y, weight, unranked)
    wins = profile.wins()
    meetings = profile.meetings()
    share = 0.5 + np.divide(wins - wins.T, 2 * meetings, out=np.zeros_like(wins), where=meetings > 0)
    return reported(cheapest_order((1 - share) * (meetings > 0), np.abs(share - 0.5), time_limit))


def reported(order: Order) -> Consensus:
    found = Consensus(order.ranks, None, order.cost, order.lower_bound)
    if not found.is_optimal:
        warnings.warn(
            f"The ranking is not proven best: its distance is {order.cost:g}, and the best is at least "
            f"{order.lower_bound:g}. Raise the time limit.",
            ConvergenceWarning,
            stacklevel=3,
        )
    return found
