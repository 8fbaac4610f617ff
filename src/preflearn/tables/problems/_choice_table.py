"""Reading a table of choices, with a row per option or per choice, as the options that were on offer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import polars as pl

from preflearn._utils.arrays import sum_by
from preflearn._utils.errors import InputError
from preflearn._utils.ids import fold_spaces
from preflearn._utils.options import Column, Value
from preflearn._utils.types import Array, Floats, Mask
from preflearn.io import (
    PERSON,
    FileError,
    Role,
    Table,
    as_cells,
    as_ids,
    has_best_and_worst,
    listed,
    warn_of_case,
    without_missing,
)
from preflearn.tables._best_worst import with_row_per_item
from preflearn.tables._encoding import left_out
from preflearn.tables._features import Features
from preflearn.tables._missing import complete_rows
from preflearn.tables._trained import Trained
from preflearn.tables.problems._choice_sets import (
    SET,
    advise_sets,
    as_availability,
    counts_per_person,
    find_sets,
    question_availability,
)
from preflearn.tables.problems._effects import EffectsProblem
from preflearn.tables.problems._fielded import is_fielded, marks_best_and_worst
from preflearn.tables.problems._offers import Offers
from preflearn.tables.problems._wide_choices import OPTION, as_long, attributes_of
from preflearn.tables.problems._wide_options import answer_key, read_codes, wide_options
from preflearn.targets import Groups

_AVAILABLE = "available, availability, avail, av, offered"
_MOST_OPTIONS = 100


def _as_answers(table: Table, name: str) -> Array | None:
    """A column such as choice_set is no answer, and nor is one with very many values."""
    is_other = SET.is_named(name) or table.text(name).n_unique() > _MOST_OPTIONS
    return None if is_other else as_cells(table, name)


@dataclass(frozen=True, kw_only=True, repr=False)
class ChoiceTable(EffectsProblem):
    usual: ClassVar = {
        "target": Role("target; chosen, choice, selected, picked", _as_answers, is_loose=True),
        "option": Role("option, alt, alternative", as_ids),
        "group": SET,
        "person": PERSON,
        "available": Role(_AVAILABLE),
    }

    target: Column = None
    """Whether the option was chosen; or with a row per choice, which one was."""
    group: Column = None
    """The set of each row."""
    option: Column = None
    """The name of each option, for its constant."""
    person: Column = None
    """Who chose. Errors are clustered by it."""
    available: Column = None
    """Whether the option was on offer."""
    unavailable: Column = None
    """Whether it was not, as when it was sold out."""
    option_codes: Annotated[str | dict | None, Value("1=A,2=B")] = None
    """With a row per choice: the option that each answer stands for."""
    answers: Literal["chosen", "ranks", "best-worst"] | None = None
    """What the target holds. By default chosen."""

    wide_options_: Sequence[str] | None = None
    """The options, if choices came as a row each."""
    codes_: dict[str, str] | None = None
    """The option of each answer that is not its name."""
    counts_per_person_: bool = False
    """Whether each person's sets are numbered anew."""
    blanks_: dict[str, list[str]] | None = None
    """For an attribute, the options that never have it, as "none" has no price. It counts as 0 for them."""

    def resolved(self, table: Table, features: Features) -> Self:
        table = self._unfolded(table)
        problem = self._with_layout(table)
        offers = problem._offers(table, with_answers=True)
        assert offers.answers is not None
        if self.answers is None and marks_best_and_worst(offers.answers, offers.sets):
            problem = replace(problem, answers="best-worst")
        if problem.available is None and problem.unavailable is None:
            taken = [*problem.role_columns(), *offers.table.matching(*features.category, *features.number)]
            problem = replace(
                problem, available=Role(_AVAILABLE, as_availability).guess(offers.table, "available", taken)
            )
        flags: Any = {
            role: offers.table.require(name) for role, name in problem.given("available", "unavailable").items()
        }
        problem = replace(problem, **flags)
        offers = problem._offers(table, with_answers=True)
        if not self.alpha:
            question_availability(offers, problem.free_columns(offers.table, features))
        problem = replace(problem, blanks_=problem._blanks(offers, features))
        if is_fielded(table):  # Its levels may look like ids, but are none.
            return replace(problem, other_ids_=[table.require("version")])
        return problem.with_ids_of(offers.table, features)

    def usable_rows(self, table: Table, features: Features, trained: Trained | None = None) -> Table:
        """A set is skipped whole, since its answer was given among all its options."""
        table = self._unfolded(table)
        if self.wide_options_ is not None:
            target = self.require(table, "target")
            table = complete_rows(table, {target: table.text(target).is_null().to_numpy()})
        offers = self._offers(table, with_answers=True)
        may_be_missing = self._may_be_missing(offers.options)
        missing = {}
        for name, is_missing in self.missing_features(offers.table, features, trained).items():
            is_lost = is_missing & ~may_be_missing.get(name, np.False_)
            missing[name] = np.bincount(offers.input_rows, is_lost, len(table)) > 0
        return complete_rows(table, missing, None if self.wide_options_ is not None else self._sets(table, True))

    def read_as(self, trained: Trained, table: Table) -> list[str]:
        long = self._offers(table, with_answers=False).table
        remarks = []
        if self.wide_options_ is not None:
            codes = {option: answer for answer, option in (self.codes_ or {}).items()}
            options = ", ".join(
                repr(one) + (f" (answer {codes[one]!r})" if one in codes else "") for one in self.wide_options_
            )
            remarks.append(f"A row is a choice among {options}, with a column for each attribute of each.")
        if self.counts_per_person_:
            remarks.append(f"A set is one {self.group!r} of one {self.person!r}.")
        return self.read_with_features(trained, long, self.found_roles(long), remarks)

    def _unfolded(self, table: Table) -> Table:
        return with_row_per_item(table) if self.find(table, "target") is None and has_best_and_worst(table) else table

    def _with_layout(self, table: Table) -> Self:
        """Find the sets, if a row is an option, or else the options that the columns name."""
        target = self.require(table, "target")
        group, person = (name and table.require(name) for name in (self.group, self.person))
        group, person = find_sets(table, target, group, person, self.role_columns())
        is_per_person = group is not None and counts_per_person(table, group, person)
        problem = replace(
            self, target=target, group=group, person=person, counts_per_person_=is_per_person, is_resolved_=True
        )
        if group is not None and len(set(problem._sets(table, True))) < len(table):
            if not is_per_person and self.answers in (None, "chosen"):
                advise_sets(table, target, group)
            return problem._as_long(table)
        if (wide := problem._as_wide(table, target)) is not None:
            return wide
        advise_sets(table, target, None)
        if group is None and (group := SET.guess(table, "group", problem.role_columns())) is not None:
            return replace(problem, group=group)._as_long(table)  # Fitting will say what is wrong with the sets.
        raise FileError(
            table.path,
            "if a row is an option, name the column of its set with `group`. If a row is a choice, name the columns "
            "for its options, as price_bus is for the answer bus.",
        )

    def _as_long(self, table: Table) -> Self:
        if self.option_codes is not None:
            raise InputError("`option_codes` is for a row per choice, and here a row is an option. Leave it out.")
        option = self.usual["option"].find(table, "option", self.option, self.role_columns())
        return replace(self, option=option).with_columns_of(table)

    def _as_wide(self, table: Table, target: str) -> Self | None:
        if self.option or self.answers not in (None, "chosen"):
            return None
        columns = table.free_columns(self.role_columns())
        answers = sorted(fold_spaces(table.text(target)).drop_nulls().unique())
        if answers == ["0", "1"] and not self.option_codes and not attributes_of(columns, ["0"]):
            advise_sets(table, target, None)  # Attributes such as x1 and x2 would pass for options.
        if (found := wide_options(table, columns, answers, read_codes(self.option_codes))) is None:
            return None
        flags = self.given("available", "unavailable")  # They have a column per option.
        problem = replace(self, available=None, unavailable=None).with_columns_of(table)
        return replace(problem, option=OPTION, wide_options_=found[0], codes_=found[1], **flags)

    def _sets(self, table: Table, is_needed: bool) -> Array:
        group = self.require(table, "group") if is_needed or self.group is None else self.find(table, "group")
        if group is None:
            return np.zeros(len(table), dtype=np.int64)
        person = self.find(table, "person") if self.counts_per_person_ else None
        sets = table.names(group) if person is None else table.names(group) + " of " + table.names(person)
        return sets.to_numpy()

    def _offers(self, table: Table, *, with_answers: bool) -> Offers:
        rows = np.arange(len(table))
        if self.wide_options_ is None:
            sets = self._sets(table, with_answers)
        else:
            sets = rows + 1 if self.find(table, "group") is None else self._sets(table, True)
            kept = [name for role, name in self.given(*self.roles()).items() if not role.endswith("available")]
            table, rows = as_long(table, self.wide_options_, kept)
            sets = sets[rows]
        options = None if self.option is None else table.names(self.option).to_numpy()
        answers = self._answers(table, options) if with_answers else None
        is_available = self._available(table)
        if answers is not None:
            is_picked = np.nan_to_num(answers) != 0
            remedy = "Correct it, or check `option_codes`. If the column is an attribute, pass it to `number`."
            table.refuse(~is_available & is_picked, f"the option that was picked is not available. {remedy}")
        if not is_available.any():
            raise InputError("No option is available. Check `available`.")
        table = table.filter(is_available)
        sets = sets[is_available]
        if options is not None:
            options = options[is_available]
            warn_of_case(options)
            is_repeat = ~pl.DataFrame([sets.tolist(), options.tolist()]).to_struct().is_first_distinct()
            table.refuse(is_repeat, "the option {} is twice in its set. Give each set an id of its own.", options)
        for name, is_blank in self._may_be_missing(options).items():
            table = table.blanked(name, is_blank)  # Or the "None" of such an option would be a level.
        person = self.find(table, "person")
        return Offers(
            table,
            sets,
            options,
            people=None if person is None else table.ids(person),
            weights=table.weights(self.find(table, "weight")),
            counts=self.counts(table),
            answers=None if answers is None else answers[is_available],
            input_rows=rows[is_available],
        )

    def _answers(self, table: Table, options: Array | None) -> Floats:
        target = self.require(table, "target")
        if self.wide_options_ is None:
            remedy = "Mark the chosen option with 1, a worst one with -1, and the rest with 0."
            values = table.numbers(target, allow_missing=True, remedy=remedy)
            return values if self.answers == "ranks" else np.nan_to_num(values)
        option_of = {answer_key(option): option for option in self.wide_options_}
        option_of |= {
            answer: option_of[answer_key(option)]
            for answer, option in (self.codes_ or {}).items()
            if answer_key(option) in option_of
        }
        cells = table.text(target)
        meanings = {cell: option_of.get(answer_key(cell)) for cell in cells.drop_nulls().unique()}
        chosen = cells.replace_strict(meanings, return_dtype=pl.String)
        message = f"{{}} is none of the options {listed(self.wide_options_)}. Correct it."
        table.refuse(chosen.is_null() & cells.is_not_null(), message, cells)
        return (chosen.to_numpy() == options).astype(float)

    def _available(self, table: Table) -> Mask:
        is_available = np.ones(len(table), dtype=bool)
        for role, on_offer in (("available", 1), ("unavailable", 0)):
            if (name := self.find(table, role)) is None:
                continue
            values = table.numbers(name, allow_missing=self.wide_options_ is not None)
            if self.wide_options_ is not None:  # An option without such a column is always there.
                has_column = [[part.frame[name].dtype != pl.Null] * len(part.frame) for part in table.sources]
                values = np.where(np.concatenate(has_column), values, on_offer)
            table.refuse((values != 0) & (values != 1), f"{name!r} must be 1 or 0. Correct it.")
            is_available &= values == on_offer
        return is_available

    def _blanks(self, offers: Offers, features: Features) -> dict[str, list[str]]:
        if offers.options is None:
            return {}
        options = Groups.of(offers.options, len(offers.options))
        unused = {*left_out(features, offers.table), *(getattr(self, role) for role in self.roles())}
        blanks = {}
        for name in (name for name in offers.table.columns if name not in unused):
            is_filled = without_missing(offers.table.text(name)).is_not_null().to_numpy()
            if not (n_filled := sum_by(options.codes, is_filled, len(options))).all():
                blanks[name] = options.ids[n_filled == 0].tolist()
        return blanks

    def _may_be_missing(self, options: Array | None) -> dict[str, Mask]:
        blanks = self.blanks_ or {}
        return {} if options is None else {column: np.isin(options, names) for column, names in blanks.items()}
