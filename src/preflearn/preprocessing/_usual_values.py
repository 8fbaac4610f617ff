"""What each column held in training, by which a change of unit or a lost column shows later."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from preflearn._utils.sample import sampling_stride
from preflearn._utils.types import Floats
from preflearn.preprocessing._scaling import means_missing
from preflearn.preprocessing._warnings import warn_of

_FAR = 10  # Widths of the training range.
_TINY = 0.01  # Of the typical size.
_FEWEST_TINY = 5
_UNLIKELY = 0.01


@dataclass(frozen=True, eq=False)
class UsualValues:
    """Each array has a value per column. Columns without amounts, such as categories, have no bounds and the size 0."""

    lowest: Floats
    highest: Floats
    typical_size: Floats
    missing_share: Floats

    @classmethod
    def of(cls, values: Floats, is_amount: list[bool]) -> Self:
        """`values` has a column each, with NaN where a value is missing."""
        n_columns = values.shape[1]
        lowest = np.full(n_columns, -np.inf)
        highest = np.full(n_columns, np.inf)
        typical_size = np.zeros(n_columns)
        is_missing = means_missing(values)
        for column in np.flatnonzero(is_amount):
            known = values[~is_missing[:, column], column]
            if len(known) and np.ptp(known) > 0:
                lowest[column] = known.min()
                highest[column] = known.max()
                sizes = np.abs(known[known != 0])
                typical_size[column] = np.median(sizes[:: sampling_stride(len(sizes))])
        return cls(lowest, highest, typical_size, is_missing.mean(axis=0))

    def warn_of_unusual(self, values: Floats, names: list[str], not_due: list[str]) -> None:
        values = np.asfortranarray(values)  # Sums down a few columns are then several times as fast.
        is_missing = means_missing(values)
        reach = _FAR * (self.highest - self.lowest)
        is_far = ~is_missing & ((values < self.lowest - reach) | (values > self.highest + reach))
        is_sized = ~is_missing & (values != 0)
        has_usual_size = (is_sized & (np.abs(values) >= _TINY * self.typical_size)).any(axis=0)
        is_shrunk = (is_sized.sum(axis=0) >= _FEWEST_TINY) & ~has_usual_size
        is_lost = is_missing.all(axis=0) & (self.missing_share ** len(values) < _UNLIKELY)
        is_lost |= is_missing.any(axis=0) & (self.missing_share == 0)
        is_lost &= ~np.isin(names, not_due)
        for column in np.flatnonzero(is_lost):
            outcome = f", which {1 - self.missing_share[column]:.0%} of the training rows had. Check the column."
            warn_of(is_missing[:, column], f"rows have no value of {names[column]!r}", outcome)
        for column in np.flatnonzero(is_far.any(axis=0) | is_shrunk):
            is_affected = is_sized[:, column] if is_shrunk[column] else is_far[:, column]
            outcome = f" ({self.lowest[column]:.4g} to {self.highest[column]:.4g}). Check its unit."
            warn_of(is_affected, f"rows have a value of {names[column]!r} far from those in training", outcome)
