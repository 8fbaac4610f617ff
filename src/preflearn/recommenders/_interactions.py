"""Rows of users and items, and how much each says for its item."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from preflearn._utils.arrays import offsets_of, run_ids, run_offsets
from preflearn._utils.checks import as_vector, as_weights
from preflearn._utils.types import Floats, Ints, Mask
from preflearn.consensus import as_times

_LASTING_SHARE = 0.05  # Of its weight, an item keeps this much however old it is.


@dataclass(frozen=True)
class Interactions:
    """Distinct pairs, sorted by user and then by item."""

    n_users: int
    n_items: int
    user: Ints
    item: Ints
    rating: Floats
    weight: Floats
    time: Floats | None

    @classmethod
    def of(
        cls,
        user: Ints,
        item: Ints,
        shape: tuple[int, int],
        ratings: ArrayLike | None,
        sample_weight: ArrayLike | None,
        times: ArrayLike | None,
        *,
        are_counts: bool,
    ) -> Self:
        """Of repeated rows the latest counts, but counts add up. Rows without weight, or with the item −1, go."""
        rating = np.zeros(len(user)) if ratings is None else as_vector(ratings, "ratings", len(user))
        weight = as_weights(sample_weight, "sample_weight", len(user))
        time = None if times is None else as_times(times, "times", len(user))[0]
        latest_first = (np.arange(len(user)) if time is None else np.argsort(time, kind="stable"))[::-1]
        latest_first = latest_first[item[latest_first] >= 0]
        _, first, pair = np.unique((user * shape[1] + item)[latest_first], return_index=True, return_inverse=True)
        rows = latest_first[first]
        weight = weight[rows]
        if are_counts and ratings is not None:
            weight = weight * np.log1p(np.bincount(pair, np.maximum(rating[latest_first], 0)))
        found = cls(*shape, user[rows], item[rows], rating[rows], weight, None if time is None else time[rows])
        return found.subset(weight > 0)

    def subset(self, keep: Mask) -> Self:
        columns: dict[str, Any] = {name: getattr(self, name)[keep] for name in ("user", "item", "rating", "weight")}
        return replace(self, time=None if self.time is None else self.time[keep], **columns)

    @property
    def starts(self) -> Ints:
        return offsets_of(np.bincount(self.user, minlength=self.n_users))

    def rating_scale(self) -> Floats:
        """Return the least rating that is a liking, and the highest: the scale's middle, or the mean if lower."""
        low, high = self.rating.min(), self.rating.max()
        return np.array([max(low, min((low + high) / 2, self.rating.mean())), high])

    def liking(self, scale: Floats) -> Floats:
        """Return ½ to 1 for a liked item, and down to −½ for a disliked one."""
        least, high = scale
        if least == high:
            return np.where(self.rating >= least, 1.0, -0.5)
        place = np.clip((self.rating - least) / (high - least), -1, 1)
        return (place + (place >= 0)) / 2

    def recency(self, half_life: float) -> Floats:
        """Return a weight that fades with the number of items that the same user took later."""
        if self.time is None:
            return np.ones(len(self.user))
        return faded(self.n_later(self.time), half_life)

    def n_later(self, time: Floats) -> Ints:
        order, found = np.lexsort((-time, self.user)), np.empty(len(time), dtype=np.int64)
        moments = run_offsets(self.user, time[order])
        found[order] = moments[run_ids(moments)] - self.starts[self.user]
        return found


def faded(n_later: Ints, half_life: float) -> Floats:
    """Return the share of its weight that an item keeps once its user has taken so many more."""
    return _LASTING_SHARE + (1 - _LASTING_SHARE) * 0.5 ** (n_later / half_life)
