"""Which columns of a row per option tell its set, and whether it was on offer."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import permutations

import numpy as np
import polars as pl

from preflearn._utils.types import Array, Floats, Ints, Mask
from preflearn.io import PERSON, FileError, Role, Table, as_ids, first_rows, words_of
from preflearn.tables.problems._offers import Offers
from preflearn.targets import Groups

SET = Role("set, choice set, case, chid, task, choice task, situation, scenario, question, obs, group; id", as_ids)
_PERSON = f"{PERSON.names}; id"
_NEARLY_ALL = 0.8
_MOST_SEARCHED_COLUMNS = 20
_FEWEST_PICKS = 3


def find_sets(
    table: Table, target: str, group: str | None, person: str | None, taken: Sequence[str | None]
) -> tuple[str | None, str | None]:
    """Return the columns of the sets and of the people. A set is one row, or several of which one is chosen."""
    is_picked = table.parse(target, "numbers")[0] == 1
    taken = [*taken, target, group, person]
    people = (
        [person] if person else [name for names in Role(_PERSON).named(table.free_columns(taken)) for name in names]
    )

    def as_sets(table: Table, name: str) -> Ints | None:
        within = ([other, name] for other in people if other != name)
        readings = (_sets(table, names, is_picked) for names in ([name], *within))
        return next((sets for sets in readings if sets is not None), None)

    group = group or Role(SET.names, as_sets, is_loose=True).guess(table, "group", taken)
    group = group or Role(SET.names, _as_row_ids).guess(table, "group", taken)
    read = partial(_as_people, group=group, is_picked=is_picked)
    return group, person or Role(_PERSON, read).guess(table, "person", [*taken, group])


def counts_per_person(table: Table, group: str, person: str | None) -> bool:
    """Say whether sets are numbered anew for each person, as a survey's tasks are."""
    if person is None:
        return False
    sets = table.with_codes().text(group)
    shared = pl.DataFrame({"set": sets, "person": table.with_codes().text(person)}).unique()["set"].is_duplicated()
    return bool(shared.any() and shared.mean() > 0.5)  # type: ignore[operator]


def advise_sets(table: Table, target: str, group: str | None) -> None:
    """Stop, if other columns than those named or guessed would give each set one chosen row."""
    is_picked = table.parse(target, "numbers")[0] == 1
    if group is not None and _sets(table, [group], is_picked) is not None:
        return
    names = [name for name in table.free_columns([target, group]) if as_ids(table, name) is not None]
    names = names[:_MOST_SEARCHED_COLUMNS]
    alone = [[name] for name in names if group is None]
    within = [[name, group] for name in names] if group else map(list, permutations(names, 2))
    for *people, sets in (*alone, *within):
        is_person = not people or group or table.text(people[0]).n_unique() >= table.text(sets).n_unique()
        if is_person and _sets(table, [*people, sets], is_picked) is not None:
            roles = [("group", sets)] * (sets != group) + [("person", name) for name in people]
            advice = " ".join(f"`{role}={name!r}`" for role, name in roles)
            raise FileError(table.path, f"each set needs one chosen row. If a row is an option, pass {advice}.")


def as_availability(table: Table, name: str) -> Floats | None:
    """Picks of what was not on offer are slips or wrong codes, and reading the column will name them."""
    values, is_bad = table.parse(name, "numbers")
    return None if is_bad.mean() > 0.5 else np.nan_to_num(values, nan=1)


def question_availability(offers: Offers, names: Iterable[str]) -> None:
    """Stop at a column that bars options from being chosen. Leaving it out would count them as turned down."""
    assert offers.answers is not None
    sets = Groups.of(offers.sets, len(offers.sets))
    chances = 1 / sets.sizes[sets.codes]
    for name in names:
        values, is_bad = offers.table.parse(name, "numbers")
        if is_bad.any() or not np.isin(values[~np.isnan(values)], (0, 1)).all():
            continue
        for role, is_off in (("available", values == 0), ("unavailable", values == 1)):
            if not np.nan_to_num(offers.answers[is_off]).any() and chances[is_off].sum() >= _FEWEST_PICKS:
                raise FileError(
                    offers.table.path,
                    f"an option is never chosen where {name!r} is {values[is_off][0]:g}. If it was not on offer there, "
                    f"pass `{role}={name!r}`. If the column is an attribute, set `alpha` above 0.",
                )


def _sets(table: Table, names: Sequence[str], is_picked: Mask) -> Ints | None:
    sets = first_rows(*map(table.with_codes().text, names))
    is_first = sets == np.arange(len(sets))
    is_whole = (np.bincount(sets, is_picked, len(sets)) == 1) & (np.bincount(sets, minlength=len(sets)) > 1)
    return sets if is_whole[is_first].mean() >= _NEARLY_ALL else None


def _as_row_ids(table: Table, name: str) -> Ints | None:
    """A bare id is left to name the rows, as in other tasks."""
    return as_ids(table, name) if table.text(name).n_unique() == len(table) and words_of(name) != ("id",) else None


def _as_people(table: Table, name: str, group: str | None, is_picked: Mask) -> Array | None:
    """A person has whole sets. A bare id is one only if it has several, or else it may be the set's or the option's."""
    people = as_ids(table, name)
    if people is None or PERSON.is_named(name):
        return people
    n_people = len(np.unique(people))
    if group is None:
        return people if 1 < n_people < len(table) else None
    sets = _sets(table, [name, group], is_picked)
    return people if sets is not None and 1 < n_people < len(np.unique(sets)) else None
