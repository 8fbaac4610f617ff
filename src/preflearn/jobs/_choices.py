"""The task `choice`."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from sklearn.pipeline import Pipeline

from preflearn._utils.arrays import sum_by
from preflearn._utils.errors import InputError
from preflearn._utils.types import Array, Floats, Ints, Mask, Matrix
from preflearn.choice import ChoiceModel, log_chances_of_answers, segments_of
from preflearn.io import Table, listed, name_key, warn_of_case
from preflearn.jobs._effects import (
    EFFECT_SETTINGS,
    counts_of,
    describe_fit,
    features_of,
    is_empty,
    naming_lines,
    plain_encoder,
    plain_features,
    reference_levels,
)
from preflearn.jobs._evaluation import Evaluation, Mean, Metrics
from preflearn.jobs._features import features_for
from preflearn.jobs._job import Job, Results
from preflearn.jobs._wide_choices import OPTION, as_long, wide_options
from preflearn.model_selection import last_step
from preflearn.preprocessing import TableEncoder
from preflearn.targets import Groups

_TARGET_NAMES = ("chosen", "choice", "selected", "target")
_SET_NAMES = ("set", "choice_set", "case", "chid", "group")


@dataclass(frozen=True)
class _Offers:
    """The available options, a row each."""

    table: Table
    sets: Array
    options: Array | None
    people: Array | None
    weight: Floats | None
    counts: Floats | None
    answers: Floats | None
    order: Ints
    """Sorts the rows as the input had them."""

    @property
    def total_weight(self) -> Floats:
        weight = np.ones(len(self.sets)) if self.weight is None else self.weight
        return weight if self.counts is None else weight * self.counts


class ChoiceJob(Job):
    accepts = (
        *("target", "group", "option", "person", "available", "answers", "by_option", "no_constants"),
        *("segments", "price", "shares", "random_state", *EFFECT_SETTINGS),
    )

    def train(self, table: Table) -> Pipeline:
        settings = self.settings
        target = self.column(table, "target", *_TARGET_NAMES)
        self.optional_column(table, "person", "person", "respondent")
        self.optional_column(table, "weight")
        self.optional_column(table, "count")
        group = self.optional_column(table, "group", *_SET_NAMES)
        if group is None or table.text(group).n_unique() == len(table):
            self._begin_wide(table, target)
        else:
            self.optional_column(table, "option", "option", "alt", "alternative")
        offers = self._offers(table, with_answers=True)
        encoder = plain_encoder(self, offers.table, *self._roles(), offers.table.find("id"))
        self._learn_blanks(encoder, offers)
        X, names = self._features(encoder, offers), encoder.get_feature_names_out().tolist()
        machine = self._machine(encoder, offers, X, names)
        roles = {"options": offers.options, "people": offers.people, "sample_weight": offers.weight}
        assert offers.answers is not None
        with naming_lines(offers.table):
            machine.fit(X, offers.answers, offers.sets, counts=offers.counts, feature_names=names, **roles)
        if settings.price is not None:
            settings.price = offers.table.find(settings.price) or settings.price
            if settings.price not in machine.terms_:
                raise InputError(f"--price must name one of the terms {listed(machine.terms_)}.")
        return Pipeline([("encoder", encoder), ("model", machine)])

    def describe(self, model: Any) -> str:
        machine = last_step(model)
        facts = describe_fit(machine, self.learned.references)
        if len(machine.people_):
            facts.append(f"errors clustered by {len(machine.people_):,} people")
        if machine.n_segments != 1:
            facts.append("segments of " + ", ".join(f"{share:.0%}" for share in machine.segment_shares_))
        return ", ".join(facts)

    def summary(self, model: Any) -> pl.DataFrame:
        machine = last_step(model)
        table = machine.summary()
        if self.settings.price is None:
            return table
        keys = [name for name in ("segment", "term") if name in table.columns]
        ratios = machine.willingness_to_pay(self.settings.price)
        if ratios["willingness_to_pay"].is_null().all():
            return table
        ratios = ratios.select(*keys, wtp="willingness_to_pay", wtp_lower="lower", wtp_upper="upper")
        return table.join(ratios, on=keys, how="left", maintain_order="left")

    def predict(self, model: Any, table: Table, top: int | None, n_reasons: int | None) -> pl.DataFrame:
        """Give each available option its probability, or with --shares each option its share of all the choices."""
        self.refuse_reasons(n_reasons)
        offers, machine = self._offers(table, with_answers=False), last_step(model)
        X, people = self._encoded(model, offers), offers.people
        if self.settings.shares:
            if offers.options is None or top is not None:
                raise InputError("--shares needs a model that was trained with --option, and takes no --top.")
            return machine.shares(X, offers.sets, offers.options, people=people, sample_weight=offers.total_weight)
        chances = machine.predict_proba(X, offers.sets, options=offers.options, people=people)
        ranks = Groups.of(offers.sets, len(X)).ranks(chances)
        columns = {self.settings.group or "row": offers.sets, self.settings.option or OPTION: offers.options}
        if self.learned.is_wide or table.find(self.settings.group) is not None:
            named = {name: values.tolist() for name, values in columns.items() if values is not None}
        else:
            named = {} if offers.options is None else {str(self.settings.option): offers.options.tolist()}
        named |= {"probability": chances, "rank": ranks}
        if people is not None and len(machine.segment_shares_) > 1:
            membership = segments_of(machine, people).T
            named |= {f"segment_{number}": column for number, column in enumerate(membership, 1)}
        return pl.DataFrame(named)[offers.order].filter(pl.col("rank") <= (top or len(X)))

    def results(self, machine: Any, X: Matrix, table: Table, top: int | None) -> Results:
        return Results({"score": machine.predict(X)})

    def evaluate(self, model: Any, table: Table) -> Evaluation:
        offers, machine = self._offers(table, with_answers=True), last_step(model)
        X, sets = self._encoded(model, offers), Groups.of(offers.sets, len(offers.sets))
        assert offers.answers is not None
        roles = {"options": offers.options, "people": offers.people}
        losses = -log_chances_of_answers(machine, X, offers.answers, offers.sets, **roles)
        chances = machine.predict_proba(X, offers.sets, **roles)
        is_best = offers.answers == 1
        if machine.answers == "ranks":
            is_best = sets.ranks(-np.nan_to_num(offers.answers, nan=np.inf)) == 1
        hits = sum_by(sets.codes, is_best & (sets.ranks(chances) == 1), len(sets))
        weight = sets.value_per_group(offers.total_weight, "The weight or count")
        n_picks = sum_by(sets.codes, np.nan_to_num(offers.answers) != 0, len(sets))
        even = np.array(
            [np.log(np.arange(size, size - n, -1)).sum() for size, n in zip(sets.sizes, n_picks, strict=True)]
        )
        # One person's choices are not independent, so people are what an interval resamples.
        units = sets if offers.people is None else Groups.of(offers.people, len(X))
        unit = np.empty(len(sets), dtype=np.int64)
        unit[sets.codes] = units.codes
        totals = sum_by(unit, weight, len(units))

        def measure(**by_set: Floats) -> Metrics:
            sums = {name: sum_by(unit, weight * values, len(units)) for name, values in by_set.items()}
            return {name: Mean(value / np.where(totals > 0, totals, 1), totals) for name, value in sums.items()}

        return Evaluation(
            {"sets": len(sets)},
            len(units),
            measure(log_loss=losses, accuracy=hits),
            lambda: measure(log_loss=even, accuracy=1 / sets.sizes),
        )

    def _roles(self) -> list[str]:
        given = self.settings.given("target", "group", "option", "person", "available", "weight", "count")
        return list(given.values())

    def _begin_wide(self, table: Table, target: str) -> None:
        if self.settings.option or self.settings.answers not in (None, "chosen"):
            raise InputError("--option and --answers need a row per option. Name the column of the sets with --group.")
        left_out = {*self._roles(), *(name for pattern in self.settings.ignore if (name := table.find(pattern)))}
        columns = [name for name in table.columns if name not in left_out]
        self.learned.is_wide, self.settings.option = True, OPTION
        self.learned.labels = wide_options(table, columns, table.names(target))

    def _offers(self, table: Table, *, with_answers: bool) -> _Offers:
        settings, answers = self.settings, None
        group = table.find(settings.group)
        if self.learned.is_wide:
            kept = [name for role in self._roles() if (name := table.find(role))]
            table, row = as_long(table, self.learned.labels or [], kept)
            sets = row + 1 if group is None else table.ids(group)
        else:
            row = np.arange(len(table))
            if group is None and (with_answers or settings.group is None):
                group = self.column(table, "group", *_SET_NAMES)
            sets = np.zeros(len(table), dtype=np.int64) if group is None else table.ids(group)
        options = None if settings.option is None else table.names(settings.option).to_numpy()
        if with_answers:
            answers = self._answers(table, options)
            self.optional_column(table, "available", "available")
        keep = self._available(table)
        if answers is not None:
            table.refuse(
                ~keep & (np.nan_to_num(answers) != 0), "the option that was picked is not available. Correct it."
            )
        table, sets = table.filter(keep), sets[keep]
        if not len(table):
            raise InputError("No option is available. Check --available.")
        if options is not None:
            options = options[keep]
            warn_of_case(options)
            is_repeat = ~pl.DataFrame([sets.tolist(), options.tolist()]).to_struct().is_first_distinct()
            table.refuse(is_repeat, "the option {} is twice in its set. Give each set an id of its own.", options)
        person, weight = table.find(settings.person), table.find(settings.weight)
        people = None if person is None else table.ids(person)
        order = np.argsort(row[keep], kind="stable")
        counts = counts_of(table, table.find(settings.count))
        answers = None if answers is None else answers[keep]
        return _Offers(table, sets, options, people, table.weights(weight), counts, answers, order)

    def _answers(self, table: Table, options: Array | None) -> Floats:
        target = self.column(table, "target", *_TARGET_NAMES)
        if not self.learned.is_wide:
            values = table.numbers(target, allow_gaps=True, remedy="Mark the chosen option with 1 and the rest with 0.")
            return values if self.settings.answers == "ranks" else np.nan_to_num(values)
        option_of = {name_key(option): option for option in self.learned.labels or ()}
        chosen = np.array([option_of.get(name_key(name)) for name in table.names(target)], dtype=object)
        message = f"{{}} is none of the options {listed(option_of.values())}. Correct it."
        table.refuse(chosen == None, message, table.text(target))  # noqa: E711
        return (chosen == options).astype(float)

    def _available(self, table: Table) -> Mask:
        name = table.find(self.settings.available)
        if name is None:
            return np.ones(len(table), dtype=bool)
        values = table.numbers(name, allow_gaps=self.learned.is_wide)
        if self.learned.is_wide:  # An option without such a column is always there.
            has_column = np.concatenate(
                [[part.frame[name].dtype != pl.Null] * len(part.frame) for part in table.sources]
            )
            values = np.where(has_column, values, 1)
        table.refuse((values != 0) & (values != 1), f"{name!r} must be 1 or 0. Correct it.")
        return values == 1

    def _learn_blanks(self, encoder: TableEncoder, offers: _Offers) -> None:
        """An attribute that an option never has, as "none" has no price, counts as 0 for it."""
        if offers.options is None:
            return
        options, self.learned.blanks = Groups.of(offers.options, len(offers.options)), {}
        for column in [*encoder.kinds_, *encoder.levels_]:
            n_filled = sum_by(options.codes, ~is_empty(offers.table, column), len(options))
            if not n_filled.all():
                self.learned.blanks[column] = options.ids[n_filled == 0].tolist()

    def _features(self, encoder: TableEncoder, offers: _Offers) -> Floats:
        blanks = self.learned.blanks or {}
        allowed = {column: np.isin(np.asarray(offers.options), options) for column, options in blanks.items()}
        return plain_features(encoder, offers.table, allowed)

    def _encoded(self, model: Any, offers: _Offers) -> Any:
        is_from_python = not self.settings.no_scale
        return features_for(model, offers.table) if is_from_python else self._features(model[0], offers)

    def _machine(self, encoder: TableEncoder, offers: _Offers, X: Floats, names: list[str]) -> ChoiceModel:
        settings = self.settings
        if offers.options is None and (settings.by_option or settings.no_constants):
            raise InputError("--by-option and --no-constants need the column that names the options. Pass --option.")
        options = set() if offers.options is None else set(offers.options)
        references = [name for name in settings.reference if name in options or "=" not in name]
        if len(references) > 1:
            raise InputError(f"--reference names the options {listed(references)}. Keep one.")
        omit = reference_levels(encoder, [name for name in settings.reference if name not in references])
        crossed = [name for column in offers.table.expand(*settings.by_option) for name in features_of(encoder, column)]
        sets = Groups.of(offers.sets, len(X))
        first = np.unique(sets.codes, return_index=True)[1]
        varying = set(np.compress((X[first[sets.codes]] != X).any(axis=0), names)) | set(crossed)
        idle = [name for name in [*encoder.kinds_, *encoder.levels_] if varying.isdisjoint(features_of(encoder, name))]
        if idle:
            warnings.warn(
                f"Left out, as they are the same for all options of every set: {listed(idle)}. "
                "To learn how a trait of the chooser matters, pass it to --by-option.",
                stacklevel=2,
            )
            omit = [name for name in omit if name.partition("=")[0] not in idle]
        self.learned.references = omit
        return ChoiceModel(
            n_segments=_count_of_segments(settings.segments),
            constants=not settings.no_constants,
            by_option=crossed,
            reference=references[0] if references else None,
            omit=omit + [name for column in idle for name in features_of(encoder, column)],
            **settings.given("alpha", "answers", "random_state"),
        )


def _count_of_segments(text: str | None) -> int | str:
    if text == "auto":
        return text
    if text is not None and not (text.isdecimal() and int(text) > 0):
        raise InputError(f"--segments must be a whole number from 1, or auto; got {text!r}.")
    return int(text or 1)
