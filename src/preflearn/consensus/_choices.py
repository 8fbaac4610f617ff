"""The likelihood of rankings, as repeated choices of the best item that is left."""

import numpy as np
from scipy.stats import rankdata

from preflearn._utils.arrays import sum_by
from preflearn._utils.types import Floats, Ints
from preflearn.consensus._prior import attenuation
from preflearn.consensus._profile import Profile
from preflearn.consensus._worths import ScoreDerivatives


class Choices:
    """Rankings sorted best first, where each place outside the last tier is one choice.

    The k-th choice among d tied items counts each of them as (1 − k/d) still there (Efron's approximation).
    `first_item` shifts each ranking's item numbers, so that many small fits can run as one.
    """

    def __init__(self, profile: Profile, first_item: Ints | int = 0) -> None:
        order = np.argsort(profile.ranks, axis=1, kind="stable")
        ranks = np.take_along_axis(profile.ranks, order, axis=1)
        self.item = order + np.reshape(first_item, (-1, 1))
        self.is_ranked = ~np.isnan(ranks)
        filled = np.nan_to_num(ranks, nan=np.inf)
        self.start = rankdata(filled, "min", axis=1).astype(np.int64) - 1
        self.stop = rankdata(filled, "max", axis=1).astype(np.int64)
        self._place_in_tier = np.arange(ranks.shape[1]) - self.start
        self._gone = self._place_in_tier / (self.stop - self.start)
        self.is_choice = self.stop < self.is_ranked.sum(axis=1, keepdims=True)
        self._weight = self.is_choice * profile.weight[:, None]

    def log_likelihoods(self, theta: Floats) -> Floats:
        scores = theta[self.item] - theta.max()
        terms = scores - np.log(self._offered(np.exp(scores)) + ~self.is_choice) + np.log1p(self._place_in_tier)
        return terms.sum(axis=1, where=self.is_choice)

    def expand(self, theta: Floats, variances: Floats | None = None) -> ScoreDerivatives:
        """With `variances` of the scores, each ranking's likelihood is averaged over its items' mean one."""
        shrink: Floats | float = 1.0
        if variances is not None:
            total = np.sum(variances[self.item], axis=1, where=self.is_ranked, keepdims=True)
            shrink = attenuation(2 * total / np.maximum(self.is_ranked.sum(axis=1, keepdims=True), 1))
        worth = np.exp(shrink * (theta[self.item] - theta.max())) * self.is_ranked
        offered = self._offered(worth) + ~self.is_choice
        expected = worth * self._shared_out(self._weight / offered)
        curvature = shrink * self._weight / offered / offered

        def per_item(per_place: Floats) -> Floats:
            return sum_by(self.item.ravel(), per_place.ravel(), len(theta))

        own = per_item(shrink * expected)

        def hessian_times(vector: Floats) -> Floats:
            per_choice = curvature * self._offered(worth * vector[self.item])
            return own * vector - per_item(worth * self._shared_out(per_choice))

        diagonal = np.maximum(own - per_item(worth**2 * self._shared_out(curvature)), 1e-6 * own)
        return ScoreDerivatives(per_item(expected - self._weight), hessian_times, diagonal)

    def edges(self, n_items: int) -> tuple[Ints, Ints, int]:
        """Link each tier to the next through a node numbered after the items. Also return the node count."""
        row = np.arange(len(self.item))[:, None] * (self.item.shape[1] + 1)
        counts = self._weight.any(axis=1, keepdims=True)
        is_above = self.is_choice & counts
        is_below = self.is_ranked & (self.start > 0) & counts
        # A tie for a place above the last is a choice against the other tied items too.
        is_tied = is_above & (self.stop - self.start > 1)
        relays = np.concatenate([(row + self.stop)[is_above], (row + self.start)[is_below]])
        links, relay = np.unique(relays, return_inverse=True)
        place = np.arange(self.item.shape[1]) + 1
        neighbour = np.take_along_axis(self.item, np.where(place < self.stop, place, self.start), axis=1)
        down, up = np.split(relay + n_items, [np.count_nonzero(is_above)])
        winners = np.concatenate([self.item[is_above], up, self.item[is_tied]])
        return winners, np.concatenate([down, self.item[is_below], neighbour[is_tied]]), n_items + len(links)

    def _offered(self, per_place: Floats) -> Floats:
        """Sum over the items still there at each choice."""
        later = _running_sums((per_place * self.is_ranked)[:, ::-1])[:, ::-1]
        with_tier = np.take_along_axis(later, self.start, 1)
        after_tier = np.take_along_axis(later, self.stop, 1)
        return (1 - self._gone) * with_tier + self._gone * after_tier

    def _shared_out(self, per_choice: Floats) -> Floats:
        """The adjoint of `_offered`, for the ranked items."""
        whole = _running_sums(per_choice)
        part = _running_sums(per_choice * self._gone)
        return np.take_along_axis(whole - part, self.stop, 1) + np.take_along_axis(part, self.start, 1)


def _running_sums(values: Floats) -> Floats:
    """Sum along each row, starting with a column of zeros."""
    return np.pad(np.cumsum(values, axis=1), ((0, 0), (1, 0)))
