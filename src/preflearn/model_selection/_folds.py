"""Cut the arguments of `fit` into training and held-out parts."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv
from sklearn.utils import check_consistent_length, indexable

from preflearn._utils.checks import check_pairs
from preflearn._utils.errors import InputError, NoPreferenceError
from preflearn._utils.private_api import check_parameters
from preflearn._utils.sample import Sample
from preflearn._utils.types import Floats, Ints
from preflearn.distributed import is_partitioned, n_rows_of
from preflearn.estimators import InstanceRanker, ObjectRanker, split_ids
from preflearn.gp import GPObjectRanker
from preflearn.preferences import Preferences
from preflearn.scorers import fold_counts, fold_numbers
from preflearn.targets import Groups

Split = tuple[Ints, Ints]
"""The numbers of the training targets and of the held-out ones."""


def prepare(machine: Any, sample: Sample) -> tuple[Sample, Ints]:
    """Check what a search is given. Return the arguments of `fit`, and a number per target that one group shares."""
    check_parameters(machine)
    if isinstance(sample.y, Preferences):
        raise TypeError(
            "A search cannot split ready-made Preferences by row. Pass the ranks, sets or grades themselves."
        )
    if is_partitioned(sample.X):
        raise TypeError("A search needs its rows in memory. Tune on a sample of whole groups, then fit on Dask.")
    options = {name: value for name, value in sample.options.items() if value is not None}
    groups = options.pop("groups", None)
    if isinstance(machine, InstanceRanker):
        groups = split_ids(machine.group_column, sample.X, groups)[1]
        if groups is not None:
            options["groups"] = groups
    X = indexable(sample.X)[0]
    y = indexable(sample.y)[0]
    if not compares_pairs(machine):
        check_consistent_length(X, y)
    return Sample(X, y, options), units_of(machine, y, options.get("queries", groups))


def compares_pairs(machine: Any) -> bool:
    """Say whether y holds pairs of rows of X, and not a target for each."""
    return isinstance(machine, ObjectRanker | GPObjectRanker)


def units_of(machine: Any, y: Any, groups: Any) -> Ints:
    is_pairs = compares_pairs(machine)
    units = Groups.of(groups, n_rows_of(y), "pair" if is_pairs else "row").codes
    if units.any():
        return units
    return _number_matchups(y) if is_pairs else np.arange(len(units))


def split(units: Ints, y: Any, cv: Any, *, is_slow: bool = False) -> list[Split]:
    """Take a number of folds, a splitter of scikit-learn's, or splits themselves."""
    return _by_unit(units, cv, is_slow) if cv is None or isinstance(cv, Integral) else _by_splitter(cv, y, units)


def forward_splits(times: Floats, groups: Any, n_folds: int | None) -> list[Split]:
    """Cut the later half of the times into periods, each tested by a model of all that came before it.

    Of many rows, only the last quarter is held out by default. A group has the time of its earliest row.
    """
    if groups is not None and len(pools := Groups.of(groups, len(times))) > 1:
        starts = np.full(len(pools), np.inf)
        np.minimum.at(starts, pools.codes, times)
        times = starts[pools.codes]
    distinct = np.unique(times)
    if n_folds is not None and n_folds > (n_later := len(distinct) - len(distinct) // 2):
        raise InputError(f"Only {n_later} of the times can be held out, not {n_folds}. Lower `cv`.")
    n_folds = n_folds or fold_counts(len(times))[1]
    known_share = 0.75 if n_folds == 1 else 0.5
    later = distinct[max(1, int(known_share * len(distinct))) :]
    return [
        (np.flatnonzero(times < period[0]), np.flatnonzero((times >= period[0]) & (times <= period[-1])))
        for period in np.array_split(later, n_folds)
        if len(period)
    ]


def _by_unit(units: Ints, n_folds: Any, is_slow: bool) -> list[Split]:
    n_units = int(units.max(initial=0)) + 1
    if n_folds is not None and n_folds < 2:
        raise InputError(f"`cv` must be 2 or more folds; got {n_folds}.")
    if n_units < (n_folds or 2):
        raise NoPreferenceError(f"{n_units} group(s) are too few to hold some out. Set `C` yourself, or lower `cv`.")
    n_parts, n_used = (3, 3) if is_slow and 300 < len(units) <= 25_000 else fold_counts(len(units))
    numbers = fold_numbers(units, n_folds or min(n_units, n_parts), np.random.RandomState(0))
    used = np.unique(numbers)[: n_folds or n_used]
    return [(np.flatnonzero(numbers != number), np.flatnonzero(numbers == number)) for number in used]


def _by_splitter(cv: Any, y: Any, units: Ints) -> list[Split]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The groups parameter is ignored")
        folds = list(check_cv(cv).split(units, y, units))
    if any(np.isin(units[test], units[train]).any() for train, test in folds):
        warnings.warn(
            "cv puts rows of one group on both sides, so its scores may be too good. Use GroupKFold, or a number.",
            stacklevel=4,
        )
    return folds


def _number_matchups(pairs: Any) -> Ints:
    """Repeated comparisons of the same two objects stay together, or the held-out ones would be known."""
    rows, _ = check_pairs(pairs, None)
    return np.unique(np.sort(rows, axis=1), axis=0, return_inverse=True)[1].ravel()
