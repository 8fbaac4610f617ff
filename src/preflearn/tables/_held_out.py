"""Hold out what will be new: later times if there are times, whole groups, and whole ids where ids repeat."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from preflearn import model_selection
from preflearn._utils.errors import InputError, NoPreferenceError, counted
from preflearn._utils.types import Array, Floats, Ints
from preflearn.io import FileError, Table, listed
from preflearn.tables._examples import Examples
from preflearn.tables._fingerprints import row_fingerprints
from preflearn.targets import Groups

Splits = list[tuple[Ints, Ints]]
_LARGEST_SHARE = 1 / 3  # Of the rows. With a larger group, folds would be too uneven.
_LEAST_TRAINING_SHARE = 0.25
_SAMPLED_ROWS = 20_000
_MOST_COLUMNS = 60
_FEWEST_TWIN_COLUMNS = 3
_RARE = 0.03  # The chance that two rows agree in a continuous feature.


@dataclass(frozen=True)
class Folds:
    splits: Splits | None
    """None leaves them to the estimator's search, which keeps its groups whole."""
    phrase: str = "{count} held-out {noun}"
    clusters: Array | None = None
    """An id per target, shared by those that are not independent."""

    def spelled_out(self, n_rows: int, n_folds: int | None) -> "Folds":
        """Return folds with splits, for an estimator that has no search."""
        return replace(self, splits=whole_groups(np.arange(n_rows), n_folds)) if self.splits is None else self

    def tested_on(self, count: int, noun: str) -> str:
        figure, words = counted(count, noun).split(" ", 1)
        return self.phrase.replace("{count}", figure).replace("{noun}", words)


def hold_out(
    examples: Examples, order: Ints, n_folds: int | None, time: str | None, ids: tuple[str, Array] | None
) -> Folds:
    """Return folds of the targets in this `order`. `ids` are a phrase for what repeats, and its value per target."""
    table = examples.table
    groups = None if examples.groups is None else examples.groups[order]
    if n_folds == 1:
        raise InputError("`cv` takes 2 or more folds, or 0 to hold nothing out.")
    if n_folds == 0 and not table.ends_with_validation:
        return Folds([])
    if table.ends_with_validation:
        return _of_validation(order >= len(table) - len(table.sources[-1].frame), groups, examples, n_folds)
    if time is not None:
        splits = model_selection.forward_splits(table.times(time)[order], groups, n_folds)
        return Folds(splits, f"the latest {{count}} {{noun}} by {time!r}, from earlier ones alone", groups)
    if groups is not None and len(set(groups.tolist())) == 1:
        if "groups" not in examples.options:
            raise FileError(table.path, "the group column has one value, so none can be held out. Drop `group`.")
        groups = None
    if ids is not None:
        return _of_new_ids(ids[0], ids[1][order], groups, n_folds)
    if groups is None or "groups" in examples.options:
        return Folds(None, clusters=groups)
    return Folds(whole_groups(groups, n_folds), "{count} held-out {noun}, in whole groups", groups)


def repeating_ids(table: Table, columns: Iterable[str | None]) -> tuple[str, Array] | None:
    """Return the first of these columns in which ids repeat, as `hold_out` takes it."""
    for name in filter(None, columns if table.matrix is None else ()):
        cells = table.text(name)
        if cells.drop_nulls().is_duplicated().any():
            own_numbers = -1 - np.arange(len(table))  # A row without an id shares it with no other.
            return repr(name), np.where(cells.is_null(), own_numbers, cells.rank("dense").fill_null(0))
    return None


def twin_rows(numbers: Floats) -> Array | None:
    """Return an id for rows that agree in several continuous features, as those of one customer would; or None."""
    sample = numbers[np.argsort(row_fingerprints(numbers))[:_SAMPLED_ROWS], :_MOST_COLUMNS]
    codes = [np.unique(column, return_inverse=True)[1] for column in sample.T]
    agreeing = np.array([_agreeing_pairs(column) for column in codes])
    is_continuous = (agreeing <= _RARE * len(sample) ** 2 / 2) & (agreeing >= len(sample) / 20)
    continuous = np.flatnonzero(is_continuous)
    for pivot in continuous[np.argsort(agreeing[continuous], kind="stable")][:3]:
        both = np.array([_agreeing_pairs(codes[pivot] * len(sample) + codes[other]) for other in continuous])
        together = continuous[both >= agreeing[pivot] / 2]
        if len(together) >= _FEWEST_TWIN_COLUMNS:
            return row_fingerprints(numbers[:, together])
    return None


def are_many(ids: Array) -> bool:
    """Say whether no id has so many of the rows that the others could not stand for new ones."""
    return bool(np.unique(ids, return_counts=True)[1].max() <= _LARGEST_SHARE * len(ids))


def linked(first: Array, second: Array) -> Ints:
    """Number the sets of rows that equal values of either array link."""
    rows = Groups.of(first, len(first))
    columns = len(rows) + Groups.of(second, len(second)).codes
    graph = sparse.coo_array((np.ones(len(first)), (rows.codes, columns)), shape=(columns.max() + 1,) * 2)
    return connected_components(graph, directed=False)[1][rows.codes]


def _agreeing_pairs(codes: Ints) -> int:
    counts = np.unique(codes, return_counts=True)[1]
    return int(np.sum(counts * (counts - 1)) // 2)


def _of_validation(is_held_out: Array, groups: Array | None, examples: Examples, n_folds: int | None) -> Folds:
    name = examples.table.sources[-1].path
    if n_folds is not None:
        raise InputError("`cv` holds out folds, and `valid` a table. Drop one of them.")
    if groups is not None and (shared := set(groups[is_held_out]) & set(groups[~is_held_out])):
        message = f"the training data has the groups {listed(sorted(shared), 3)} too. Give each group to one file."
        raise FileError(name, message)
    where = "the validation table" if examples.table.origin != "files" else name.replace("\\", "/").rpartition("/")[2]
    return Folds(
        [(np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out))], f"the {{count}} {{noun}} of {where}", groups
    )


def _of_new_ids(what: str, ids: Array, groups: Array | None, n_folds: int | None) -> Folds:
    phrase = f"{{count}} held-out {{noun}}, with no {what} from training"
    units = Groups.of(ids, len(ids)).codes if groups is None else linked(groups, ids)
    if are_many(units):
        return Folds(whole_groups(units, n_folds), phrase, units)
    if groups is None:
        return Folds(None)
    # The ids link nearly all the groups, so their other rows are taken out of the training part.
    folds = Folds(whole_groups(groups, n_folds), clusters=groups)
    codes = Groups.of(ids, len(ids)).codes
    splits = [(train[~np.isin(codes[train], codes[test])], test) for train, test in folds.splits or ()]
    if splits and min(len(train) for train, _ in splits) >= _LEAST_TRAINING_SHARE * len(ids):
        return Folds(splits, phrase, groups)
    return replace(folds, phrase=f"{{count}} held-out {{noun}}, though each {what} is mostly known from others")


def whole_groups(units: Any, n_folds: int | None) -> Splits:
    try:
        return model_selection.split(Groups.of(units, len(units)).codes, None, n_folds)
    except NoPreferenceError:
        if n_folds is not None:
            raise
        return []
