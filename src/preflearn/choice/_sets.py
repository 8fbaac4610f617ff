"""Answers to choice sets, as steps in each of which one option beats the rest."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from preflearn._utils.arrays import expand_ranges, offsets_of, run_ids, sum_by
from preflearn._utils.checks import as_floats, as_vector
from preflearn._utils.errors import InputError, NoPreferenceError
from preflearn._utils.types import Floats, Ints, Mask
from preflearn.targets import Groups

ANSWERS = ("chosen", "ranks", "best-worst")


@dataclass(frozen=True)
class Steps:
    """Step s is a choice among `rows[offsets[s]:offsets[s + 1]]`, won by the first of them."""

    rows: Ints
    offsets: Ints
    sign: Floats
    """For each step: 1 if the best is picked, and −1 if the worst."""

    @property
    def winners(self) -> Ints:
        return self.rows[self.offsets[:-1]]

    def differences(self, X: Floats) -> Floats:
        """Return how each entry's features exceed its winner's, negated where the worst is picked."""
        found = X[self.rows]
        step = run_ids(self.offsets)
        winners = self.winners[step]
        for start in range(0, len(found), 4096):  # In parts, to spare a second copy of X.
            found[start : start + 4096] -= X[winners[start : start + 4096]]
        found[self.sign[step] < 0] *= -1
        return found

    @classmethod
    def of(cls, chosen: ArrayLike, sets: Groups, available: Mask, weight: Floats, answers: str) -> Self:
        """Leave out steps with one option or no weight, which say nothing."""
        place = _places(chosen, sets, available, answers)
        rows = np.flatnonzero(available & (weight > 0))
        rows = rows[np.lexsort((place[rows], sets.codes[rows]))]
        set_offsets = offsets_of(np.bincount(sets.codes[rows], minlength=len(sets)))
        ends = set_offsets[sets.codes[rows] + 1]
        position = np.arange(len(rows))
        starts = np.flatnonzero(np.isfinite(place[rows]) & (ends - position > 1))
        if not len(starts):
            raise NoPreferenceError("No set has two available options. Check that the groups name the choice sets.")
        is_worst = (place[rows[starts]] == 2) & (answers == "best-worst")
        entries = expand_ranges(starts, ends[starts])[1]
        return cls(rows[entries], offsets_of(ends[starts] - starts), np.where(is_worst, -1.0, 1.0))


def as_available(available: ArrayLike | None, sets: Groups) -> Mask:
    if available is None:
        return np.ones(len(sets.codes), dtype=bool)
    values = as_vector(available, "available", len(sets.codes))
    _refuse((values != 0) & (values != 1), sets, "has an availability that is neither 0 nor 1. Correct it.")
    _refuse(_per_set(values, sets) == 0, sets, "has no available option. Drop it.")
    return values == 1


def check_same_in_set(values: Any, sets: Groups, name: str) -> None:
    one = np.empty(len(sets), dtype=values.dtype)
    one[sets.codes] = values
    _refuse(one[sets.codes] != values, sets, f"has more than one {name}. Give all its rows the same.")


def _places(chosen: ArrayLike, sets: Groups, available: Mask, answers: str) -> Floats:
    """Return the turn at which each row was picked, or infinity."""
    values = as_floats(chosen, "chosen", allow_nan=answers == "ranks")
    if values.shape != sets.codes.shape:
        raise InputError(f"chosen has shape {values.shape}, but there are {len(sets.codes)} rows. Pass one per row.")
    if answers == "ranks":
        _refuse(values < 1, sets, "has a rank below 1. Use 1 for the best, and leave unranked options empty.")
        _refuse(~np.isnan(values) & ~available, sets, "ranks an option that is not available. Correct it.")
        _refuse(_per_set(values >= 1, sets) == 0, sets, "has no ranked option. Drop it.")
        order = np.lexsort((values, sets.codes))
        is_tied = np.zeros(len(values), dtype=bool)
        is_tied[order[1:]] = (np.diff(values[order]) == 0) & (np.diff(sets.codes[order]) == 0)
        _refuse(is_tied, sets, "has tied ranks. Break the tie, or leave the ranks empty if they share the last place.")
        return np.nan_to_num(values, nan=np.inf)
    if answers == "chosen":
        remedy = 'Write 1 for the chosen row and 0 for the others, or set `answers` to "ranks" or "best-worst".'
        _refuse((values != 0) & (values != 1), sets, f"has an answer that is neither 0 nor 1. {remedy}")
    else:
        _refuse(~np.isin(values, (-1, 0, 1)), sets, "has an answer other than 1 (best), -1 (worst) or 0. Correct it.")
        _refuse(_per_set(values == -1, sets) > 1, sets, "has several worst options. Mark one.")
        if not (values == -1).any():
            raise InputError('No option is marked as the worst. Mark those with -1, or set `answers` to "chosen".')
    _refuse((values != 0) & ~available, sets, "picks an option that is not available. Correct it.")
    n_chosen = _per_set(values == 1, sets)
    _refuse(n_chosen == 0, sets, 'has no chosen option. Drop it, or add a row for "none" and mark that.')
    _refuse(n_chosen > 1, sets, "has several chosen options. Give each choice a set id of its own.")
    return np.select([values == 1, values == -1], [1.0, 2.0], np.inf)


def _per_set(values: Any, sets: Groups) -> Floats:
    """Return, on each row, the sum over its set."""
    return sum_by(sets.codes, values, len(sets))[sets.codes]


def _refuse(is_bad: Mask, sets: Groups, problem: str) -> None:
    if is_bad.any():
        raise InputError(f"The set {sets.ids.tolist()[sets.codes[is_bad.argmax()]]!r} {problem}")
