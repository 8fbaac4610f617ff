"""Cut the arguments of `fit` into training and held-out parts."""

import warnings
from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, check_cv
from sklearn.utils import check_consistent_length, indexable

from preflearn._utils.checks import check_pairs
from preflearn._utils.errors import InputError, NoPreferenceError
from preflearn._utils.private_api import take_rows
from preflearn._utils.sample import Sample
from preflearn._utils.types import Ints
from preflearn.distributed import n_rows_of
from preflearn.estimators import MarginMachine, ObjectRanker
from preflearn.targets import Groups

Fold = tuple[Sample, Sample]
"""A training part and a held-out one."""


def split(machine: MarginMachine, sample: Sample, groups: Any, cv: Any) -> Iterator[Fold]:
    """Yield folds from a number of them, a splitter of scikit-learn's, or pairs of row numbers."""
    X, y = indexable(sample.X)[0], indexable(sample.y)[0]
    sample, is_pairs = Sample(X, y, sample.options), isinstance(machine, ObjectRanker)
    if not is_pairs:
        check_consistent_length(X, y)
    size = n_rows_of(y)
    units = Groups.of(groups, size, "pair" if is_pairs else "row").codes
    if not units.any():
        units = _number_matchups(y) if is_pairs else np.arange(size)
    if cv is None or isinstance(cv, Integral):
        parts = _by_unit(units, cv, is_slow=machine.kernel != "linear")
    else:
        parts = _by_splitter(cv, y, units)
    for train, test in parts:
        if is_pairs:
            yield sample.take(train, X), sample.take(test, X)
        else:
            columns = take_rows(X, train, axis=1) if machine.kernel == "precomputed" else X
            yield sample.take(train, take_rows(columns, train)), sample.take(test, take_rows(columns, test))


def _by_unit(units: Ints, n_folds: Any, *, is_slow: bool) -> list[tuple[Ints, Ints]]:
    """By default small data has five folds, larger data three, and very large data one held-out quarter."""
    n_units = int(units.max(initial=0)) + 1
    if n_folds is not None and n_folds < 2:
        raise InputError(f"cv must be 2 or more folds; got {n_folds}.")
    if n_units < (n_folds or 2):
        raise NoPreferenceError(f"{n_units} group(s) are too few to hold some out. Set C yourself, or lower cv.")
    is_large, is_small = len(units) > 25_000, len(units) <= (300 if is_slow else 2_000)
    usual = 4 if is_large else 5 if is_small else 3
    folds = list(GroupKFold(n_folds or min(n_units, usual), shuffle=True, random_state=0).split(units, groups=units))
    return folds[:1] if is_large and n_folds is None else folds


def _by_splitter(cv: Any, y: Any, units: Ints) -> list[tuple[Ints, Ints]]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The groups parameter is ignored")
        folds = list(check_cv(cv).split(units, y, units))
    if any(np.isin(units[test], units[train]).any() for train, test in folds):
        warnings.warn(
            "cv puts rows of one group on both sides, so its scores may be too good. Use GroupKFold, or a number.",
            stacklevel=5,
        )
    return folds


def _number_matchups(pairs: Any) -> Ints:
    """Repeated comparisons of the same two objects stay together, or the held-out ones would be known."""
    rows, _ = check_pairs(pairs, None)
    return np.unique(np.sort(rows, axis=1), axis=0, return_inverse=True)[1].ravel()
