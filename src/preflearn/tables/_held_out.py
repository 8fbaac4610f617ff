"""Hold out what will be new: later times if there are times, whole groups, and whole ids where ids repeat."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from preflearn import model_selection
from preflearn._utils.arrays import components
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
_MANY_VALUES = 21
_ITEM_FOLDS = 3


class Repeat(NamedTuple):
    """Something that several rows are about, such as a customer."""

    name: str
    ids: Array
    n_traits: int
    """How many continuous features it has of its own, by which a model could know it again."""


@dataclass(frozen=True)
class Folds:
    splits: Splits | None
    """None leaves them to the estimator's search, which keeps its groups whole."""
    phrase: str = "{count} held-out {noun}"
    clusters: Array | None = None
    """An id per target, shared by those that are not independent."""
    crossing_ids: Sequence[Array] = ()
    """Ids that are held out too, but that several clusters share."""
    are_periods: bool = False

    def spelled_out(self, n_rows: int, n_folds: int | None) -> "Folds":
        """Return folds with splits, for an estimator that has no search."""
        return replace(self, splits=whole_groups(np.arange(n_rows), n_folds)) if self.splits is None else self

    def shared_ids(self) -> list[sparse.csr_array]:
        """Return, for each kind of crossing id, a matrix of clusters by ids."""
        codes = (Groups.of(ids, len(ids)).codes for ids in self.crossing_ids)
        return [sparse.csr_array((np.ones(len(ids)), (self.clusters, ids))) for ids in codes]

    def tested_on(self, count: int, noun: str) -> str:
        figure, words = counted(count, noun).split(" ", 1)
        return self.phrase.replace("{count}", figure).replace("{noun}", words)


def hold_out(
    examples: Examples, order: Ints, n_folds: int | None, time: str | None, repeats: Sequence[Repeat]
) -> Folds:
    """Return folds of the targets in this `order`."""
    table = examples.table
    groups = None if examples.groups is None else examples.groups[order]
    if n_folds == 1:
        raise InputError("`cv` takes 2 or more folds, or 0 to hold nothing out.")
    if n_folds == 0 and not table.ends_with_validation:
        return Folds([])
    if table.ends_with_validation:
        return _of_validation(order >= len(table) - len(table.sources[-1].frame), groups, examples, n_folds)
    repeats = [repeat._replace(ids=repeat.ids[order]) for repeat in repeats]
    if time is not None:
        times = table.times(time)[order]
        phrase = f"the latest {{count}} {{noun}} by {time!r}, from earlier ones alone"
        if "groups" in examples.options:  # A list takes place at one time.
            folds = Folds(model_selection.forward_splits(times, groups, n_folds), phrase, groups)
        else:
            folds = _of_later_rows(model_selection.forward_splits(times, None, n_folds), phrase, groups, repeats)
        return replace(folds, are_periods=True)
    if groups is not None and len(set(groups.tolist())) == 1:
        if "groups" not in examples.options:
            raise FileError(table.path, "the group column has one value, so none can be held out. Drop `group`.")
        groups = None
    if repeats:
        return _of_new_ids(repeats, groups, n_folds)
    if groups is None or "groups" in examples.options:
        return Folds(None, clusters=groups)
    return Folds(whole_groups(groups, n_folds), "{count} held-out {noun}, in whole groups", groups)


def find_repeats(table: Table, id_columns: Iterable[str | None], numbers: Floats) -> list[Repeat]:
    """Return the ids that repeat, and rows that repeat without one. What has the most traits comes first."""
    repeats = []
    for name in filter(None, id_columns if table.matrix is None else ()):
        ids = _numbered_ids(table.text(name))
        if len(np.unique(ids)) < len(ids):
            repeats.append(Repeat(repr(name), ids, _count_traits(ids, numbers)))
    repeats.sort(key=lambda repeat: -repeat.n_traits)
    if (twins := _twin_rows(numbers)) is not None:
        repeats.append(Repeat("repeated row", twins, _FEWEST_TWIN_COLUMNS))
    return repeats


def units_of_ids(table: Table, id_columns: Iterable[str | None]) -> Ints | None:
    """Number the rows by the first ids that repeat, and that are many enough to stand for new ones; or return None."""
    repeats = find_repeats(table, id_columns, np.zeros((len(table), 0)))
    units = (Groups.of(repeat.ids, len(table)).codes for repeat in repeats)
    return next(filter(_can_be_held_out, units), None)


def linked_by_texts(pairs: Ints, prompts: pl.Series | None) -> Ints | None:
    """Number the sets of comparisons that prompts or shared texts link, unless one set is too large to hold out.

    `prompts` has an entry per text.
    """
    links = pairs
    if prompts is not None:
        nodes = pairs.max() + 1 + prompts.drop_nulls().rank("dense").to_numpy().astype(np.int64)
        links = np.vstack([pairs, np.column_stack([np.flatnonzero(prompts.is_not_null()), nodes])])
    groups = components(*links.T)[pairs[:, 0]]
    if _can_be_held_out(groups):
        return groups
    return None if prompts is None else linked_by_texts(pairs, None)


def splits_by_item(pairs: Ints, n_folds: int | None) -> Splits:
    """Hold out items. A comparison of a held-out item with a known one serves on neither side."""
    n_folds = n_folds or _ITEM_FOLDS
    fold_of = np.random.default_rng(0).permutation(int(pairs.max()) + 1) % n_folds
    is_held_out = [fold_of[pairs] == fold for fold in range(n_folds)]
    splits = [(np.flatnonzero(~sides.any(axis=1)), np.flatnonzero(sides.all(axis=1))) for sides in is_held_out]
    return [(train, test) for train, test in splits if len(train) and len(test)]


def _numbered_ids(cells: pl.Series) -> Ints:
    """A row without an id shares it with no other. Nor does one whose id stands for anyone, as a guest's does."""
    ids = cells.rank("dense").fill_null(0).to_numpy().astype(np.int64)
    sizes = np.bincount(ids)
    is_anyone = (sizes[ids] > _LARGEST_SHARE * len(ids)) & (len(sizes) > _MANY_VALUES)
    return np.where((ids == 0) | is_anyone, -1 - np.arange(len(ids)), ids)


def _count_traits(ids: Ints, numbers: Floats) -> int:
    is_known = ids >= 0
    _, first_rows, codes = np.unique(ids[is_known], return_index=True, return_inverse=True)
    columns = (column[is_known] for column in numbers.T)
    own = (column[first_rows] for column in columns if (column[first_rows][codes] == column).all())
    return sum(len(np.unique(values)) >= _MANY_VALUES for values in own)


def _twin_rows(numbers: Floats) -> Array | None:
    """Return an id for rows that agree in several continuous features, as those of one customer would; or None."""
    if numbers.shape[1] < _FEWEST_TWIN_COLUMNS:
        return None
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


def _linked(units: Ints, ids: Array) -> Ints:
    """Join the units that share an id."""
    return components(units, units.max() + 1 + Groups.of(ids, len(ids)).codes)[units]


def _can_be_held_out(units: Ints) -> bool:
    return bool(np.bincount(units).max() <= _LARGEST_SHARE * len(units))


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


def _of_later_rows(splits: Splits, phrase: str, groups: Array | None, repeats: list[Repeat]) -> Folds:
    """Ids may come back, as they will in use. Groups are held out whole, unless that leaves too little to train on."""
    if groups is not None:
        parted = _parted(splits, groups, may_thin_tests=False)
        return Folds(parted, phrase, groups) if parted else Folds(splits, f"{phrase}, of known groups too", groups)
    if repeats and _can_be_held_out(units := Groups.of(repeats[0].ids, len(repeats[0].ids)).codes):
        return Folds(splits, f"{phrase}, where a {repeats[0].name} may be known", units)
    return Folds(splits, phrase)


def _of_new_ids(repeats: list[Repeat], groups: Array | None, n_folds: int | None) -> Folds:
    """Keep each id on one side of a split. Past the first, only those matter that a model could know again."""
    units = np.arange(len(repeats[0].ids)) if groups is None else Groups.of(groups, len(groups)).codes
    new: list[str] = []
    crossed = []
    for repeat in repeats:
        joined = _linked(units, repeat.ids)
        if new and (not repeat.n_traits or joined.max() == units.max()):
            continue
        if _can_be_held_out(joined):
            units = joined
            new.append(repeat.name)
        else:
            crossed.append(repeat)
    splits = whole_groups(units, n_folds)
    known: list[str] = []
    for repeat in crossed:
        parted = _parted(splits, repeat.ids, may_thin_tests=groups is None and repeat.n_traits > 0)
        (new if parted else known).append(repeat.name)
        splits = parted or splits
    phrase = "{count} held-out {noun}"
    if new:
        phrase += f", with no {' or '.join(new)} from training"
    if known:
        phrase += f", though each {' and '.join(known)} is mostly known from others"
    return Folds(splits, phrase, units, [repeat.ids for repeat in crossed if repeat.name in new])


def _parted(splits: Splits, ids: Array, *, may_thin_tests: bool) -> Splits:
    """Take the held-out ids out of training. If too little is left, test on a third of them; or else give up."""
    codes = Groups.of(ids, len(ids)).codes
    thirds = [(train, test[codes[test] % 3 == number % 3]) for number, (train, test) in enumerate(splits)]
    for attempt in [splits, thirds] if may_thin_tests else [splits]:
        parted = [(train[~np.isin(codes[train], codes[test])], test) for train, test in attempt if len(test)]
        if all(len(train) >= _LEAST_TRAINING_SHARE * len(ids) for train, _ in parted):
            return parted
    return []


def whole_groups(units: Any, n_folds: int | None) -> Splits:
    try:
        return model_selection.split(Groups.of(units, len(units)).codes, None, n_folds)
    except NoPreferenceError:
        if n_folds is not None:
            raise
        return []
