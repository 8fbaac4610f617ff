"""How often results were shown, seen and clicked."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from preflearn._utils.checks import as_vector
from preflearn._utils.errors import InputError
from preflearn._utils.types import Floats
from preflearn.targets._groups import Groups


class ClickCounts(NamedTuple):
    clicks: Floats
    impressions: Floats
    views: Floats
    """How many of the impressions are expected to have been seen."""

    @classmethod
    def of(cls, clicks: ArrayLike, propensities: ArrayLike, impressions: ArrayLike | None) -> Self:
        clicked = as_vector(clicks, "clicks")
        seen = as_vector(propensities, "propensity", len(clicked))
        if ((seen <= 0) | (seen > 1)).any():
            raise InputError(
                "propensity must be each row's chance of being seen, above 0 and up to 1, or an exponent from 0 up."
            )
        shown = np.ones(len(clicked)) if impressions is None else as_vector(impressions, "impressions", len(clicked))
        is_odd = ~np.isin(clicked, (0, 1)) if impressions is None else (clicked < 0) | (clicked > shown) | (shown <= 0)
        if is_odd.any():
            raise InputError(
                f"Row {np.argmax(is_odd)} has the click {clicked[is_odd][0]:g}. Use 1 for clicked and 0 for not, "
                "or a count up to its `impressions`, which must be above 0."
            )
        return cls(clicked, shown, shown * seen)

    def corrected(self, least_views: float) -> Floats:
        """Return the clicks to expect if every impression had been seen."""
        return self.clicks * self.impressions / np.maximum(self.views, least_views)

    def showings(self, positions: Floats, groups: Groups) -> Floats:
        """Return how often each list was shown. Lists of n results have the mean position (n + 1) / 2."""
        most = np.zeros(len(groups))
        np.maximum.at(most, groups.codes, self.impressions)
        total = np.bincount(groups.codes, self.impressions)
        length = 2 * np.bincount(groups.codes, self.impressions * positions) / total - 1
        return np.maximum(most, total / length)

    def presence(self, positions: Floats, groups: Groups) -> Floats:
        """Return the share of its list's showings that had each result."""
        return self.impressions / self.showings(positions, groups)[groups.codes]


def as_positions(positions: ArrayLike, n_rows: int) -> Floats:
    """Return places from 1, even if they were counted from 0."""
    places = as_vector(positions, "positions", n_rows)
    if (places < 0).any():
        raise InputError(f"Row {np.argmin(places)} has the position {places.min():g}. Count positions from 0 or 1.")
    return places + (places.min(initial=1) < 1)
