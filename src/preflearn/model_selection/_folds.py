"""Cut the arguments of `fit` into training and held-out parts."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold
from sklearn.utils import check_consistent_length, indexable

from preflearn._utils.checks import check_pairs
from preflearn._utils.errors import NoPreferenceError
from preflearn._utils.private_api import take_rows
from preflearn._utils.sample import Sample
from preflearn._utils.types import Ints
from preflearn.estimators import MarginMachine, ObjectRanker
from preflearn.targets import Groups


def split(machine: MarginMachine, sample: Sample, groups: Any, n_folds: int | None) -> Iterator[tuple[Sample, Sample]]:
    """Yield (training, held-out) parts that share no group.

    By default small data has five folds, larger data three, and very large data one held-out quarter.
    """
    X, y = indexable(sample.X)[0], indexable(sample.y)[0]
    sample, is_pairs = Sample(X, y, sample.options), isinstance(machine, ObjectRanker)
    if not is_pairs:
        check_consistent_length(X, y)
    size = len(y) if hasattr(y, "iloc") or not hasattr(y, "shape") else y.shape[0]
    units = Groups.of(groups, size, "pair" if is_pairs else "row").codes
    if not units.any():
        units = _number_matchups(y) if is_pairs else np.arange(size)
    n_units = int(units.max(initial=0)) + 1
    if n_units < max(2, n_folds or 0):
        raise NoPreferenceError(f"{n_units} group(s) are too few to hold some out. Set C yourself, or lower cv.")
    is_large = n_folds is None and size > 25_000
    n_folds = n_folds or min(
        n_units, 4 if is_large else 5 if size <= (2_000 if machine.kernel == "linear" else 300) else 3
    )
    for train, test in GroupKFold(n_folds, shuffle=True, random_state=0).split(units, groups=units):
        if is_pairs:
            yield sample.take(train, X), sample.take(test, X)
        else:
            columns = take_rows(X, train, axis=1) if machine.kernel == "precomputed" else X
            yield (sample.take(train, take_rows(columns, train)), sample.take(test, take_rows(columns, test)))
        if is_large:
            return


def _number_matchups(pairs: Any) -> Ints:
    """Repeated comparisons of the same two objects stay together, or the held-out ones would be known."""
    rows, _ = check_pairs(pairs, None)
    return np.unique(np.sort(rows, axis=1), axis=0, return_inverse=True)[1].ravel()
