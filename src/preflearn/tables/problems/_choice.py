"""Options chosen from sets."""

import warnings
from dataclasses import dataclass, replace
from itertools import chain
from typing import Annotated, Any, Literal, Self

import numpy as np
import polars as pl
from sklearn.base import clone

from preflearn._utils.errors import InputError
from preflearn._utils.options import Columns, Value
from preflearn._utils.types import Array, Floats, Ints
from preflearn.choice import ChoiceModel, check_size, places_of_people, segments_of
from preflearn.io import Roles, Table, column_key, listed
from preflearn.preprocessing import TableEncoder
from preflearn.tables._features import Features
from preflearn.tables._fingerprints import row_fingerprints
from preflearn.tables._fitting import directions_of
from preflearn.tables._held_out import Folds, whole_groups
from preflearn.tables._measures import Measures
from preflearn.tables._problem import Arguments
from preflearn.tables._recipe import Recipe
from preflearn.tables._requests import Measuring, Predicting
from preflearn.tables._trained import Trained
from preflearn.tables._verdict import SIGNIFICANCE
from preflearn.tables.problems._choice_table import ChoiceTable
from preflearn.tables.problems._effects import (
    EffectsProblem,
    count_terms,
    describe_fit,
    features_of,
    reference_levels,
    refitted_verdict,
)
from preflearn.tables.problems._fielded import is_fielded
from preflearn.tables.problems._market import Market, Traits, keep_range_of_real_options, read_traits, traits_of
from preflearn.tables.problems._offers import Offers, measure_choices
from preflearn.targets import Groups

_ROUNDS_TO_TEST = 300  # Forecasts settle long before the spreads do.


@dataclass(frozen=True, kw_only=True, repr=False)
class Choice(ChoiceTable):
    """Options chosen from sets; prints part-worths.

    A multinomial logit, from a row per option, or from a row per choice with columns such as price_bus and price_car.
    """

    task = "choice"
    estimators = ("ChoiceModel",)
    common = ("target", "group", "option", "person", "price", "tastes", "segments", "answers")
    takes = (*EffectsProblem.takes, "seed", "increasing", "decreasing")
    answers_to = ("top", "sort", "shares", "sweep", "by", "traits", "new_people", "metric")

    price: Annotated[str | None, Value("TERM")] = None
    """Also show willingness to pay, in the units of this column."""
    tastes: Literal["shared", "individual"] | None = None
    """individual gives each person their own part-worths, by hierarchical Bayes. By default shared."""
    independent: bool = False
    """For individual tastes: take them to be uncorrelated."""
    max_rounds: Annotated[int | None, Value("N", least=20)] = None
    """For individual tastes: stop sampling here, even if the chains still differ."""
    segments: Annotated[str | int | None, Value("N|auto")] = None
    """Split the people into latent classes."""
    by_option: Columns = ()
    """Give this column a coefficient per option."""
    no_constants: bool = False
    """Give the options no constants."""

    traits_: Traits | None = None
    """What the survey says of its people, by which shares may be split."""

    def resolved(self, table: Table, features: Features) -> Self:
        problem = super().resolved(table, features)
        long = problem._offers(problem._unfolded(table), with_answers=False).table
        problem = replace(problem, price=long.find(self.price) or self.price)
        if is_fielded(table):
            problem = replace(problem, no_constants=True)
        if self.tastes != "individual" or problem.person is None:
            return problem
        names = long.free_columns([*problem.role_columns(), *long.expand(*self.by_option)])
        return replace(problem, traits_=traits_of(long, problem.person, names))

    def reserved(self, features: Features, table: Table) -> list[str]:
        return [*super().reserved(features, table), *(self.traits_ or ())]

    def found_roles(self, table: Table) -> Roles:
        return {**super().found_roles(table), "traits": [name for name in self.traits_ or () if table.find(name)]}

    def free_columns(self, table: Table, features: Features) -> list[str]:
        crossed = table.expand(*self.by_option)
        return [name for name in super().free_columns(table, features) if name not in crossed]

    def train(self, table: Table, recipe: Recipe) -> Trained:
        offers = self._offers(table, with_answers=True)
        encoder = self.encoder(offers.table, recipe.features)
        check_size(count_terms(encoder, _varying_categories(encoder, offers)), self.tastes)
        X = encoder.transform(offers.table, self._may_be_missing(offers.options))
        keep_range_of_real_options(encoder, X, offers)
        names = encoder.get_feature_names_out().tolist()
        unfitted = self._estimator(encoder, offers, X, names)
        unfitted.set_params(**recipe.hyperparameters.parameters(), signs=_signs(recipe, encoder))

        def fit(estimator: Any, X: Floats, offers: Offers) -> Any:
            columns = {"options": offers.options, "people": offers.people, "sample_weight": offers.weights}
            return estimator.fit(X, offers.answers, offers.sets, counts=offers.counts, feature_names=names, **columns)

        def test(train: Ints, rows: Ints) -> Measures:
            def measured(own: Any) -> Measures:
                return measure_choices(fit(own, X[train], offers.take(train)), X[rows], offers.take(rows))

            if self.tastes != "individual":
                return measured(clone(unfitted).set_params(n_segments=len(estimator.segment_shares_)))
            shared = clone(unfitted).set_params(tastes="shared", independent=False, signs=None, max_rounds=None)
            quick = clone(unfitted).set_params(max_rounds=min(_ROUNDS_TO_TEST, estimator.tastes_.n_rounds))
            return replace(measured(quick), rivals={"one logit": measured(shared).metrics})

        with offers.table.naming_lines():
            estimator = fit(clone(unfitted), X, offers)
        if self.price is not None and self.price not in estimator.terms_:
            raise InputError(f"`price` must name one of the terms {listed(estimator.terms_)}.")
        folds = _folds(offers, X, recipe.search.cv, is_slow=len(estimator.segment_shares_) > 1)
        if self.tastes == "individual":
            folds = _folds_within_people(offers, X, recipe.search.cv)
        return Trained(estimator, encoder, recipe, refitted_verdict(folds, test, "log_loss", "sets"))

    def predict_table(self, trained: Trained, table: Table, request: Predicting) -> pl.DataFrame:
        """Give each available option its probability, or with `shares` each option its share of all the choices."""
        offers = self._offers(table, with_answers=False)
        estimator = trained.estimator
        X = self._features(trained, offers.table, offers.options)
        if request.shares or request.sweep:
            return self._shares(trained, X, offers, request)
        if given := request.given("by", "traits"):
            raise InputError(f"`{min(given)}` needs `shares` or `sweep`. Add one, or drop it.")
        offers = replace(offers, people=None) if request.new_people else offers
        chances = estimator.predict_proba(X, offers.sets, options=offers.options, people=offers.people)
        sets = Groups.of(offers.sets, len(X))
        columns: dict[str, Any] = {}
        if self.wide_options_ is not None or self.find(table, "group") is not None:
            names = self.carried_columns(offers.table, *["person"] * self.counts_per_person_, "group")
            columns |= (
                names if len(names) > 1 else {self.find(table, "group") or self.group or "row": offers.sets.tolist()}
            )
        if offers.options is not None:
            columns[str(self.option)] = offers.options.tolist()
        columns |= {"probability": chances, "rank": sets.ranks(chances)}
        if offers.people is not None and len(estimator.segment_shares_) > 1:
            membership = segments_of(estimator, offers.people).T
            columns |= {f"segment_{number}": column for number, column in enumerate(membership, 1)}
        if request.top is None:
            return pl.DataFrame(columns)[np.argsort(offers.input_rows, kind="stable")]
        starts = np.full(len(sets), len(table))
        np.minimum.at(starts, sets.codes, offers.input_rows)
        best_first = np.lexsort((columns["rank"], starts[sets.codes]))
        return pl.DataFrame(columns)[best_first].filter(pl.col("rank") <= request.top)

    def arguments(self, trained: Trained, table: Table, given: dict[str, Any]) -> Arguments:
        """With `options` or `groups` given, the table has a row per option, and needs no column for them."""
        if given.keys() & {"options", "groups"}:
            options = given.get("options")
            return (self._features(trained, table, None if options is None else np.asarray(options)),), given
        offers = self._offers(table, with_answers=False)
        X = self._features(trained, offers.table, offers.options)
        order = np.argsort(offers.input_rows, kind="stable")
        offers = offers.take(order)
        return (X[order],), {"groups": offers.sets, "options": offers.options, "people": offers.people} | given

    def evaluate(self, trained: Trained, table: Table, request: Measuring) -> Measures:
        offers = self._offers(table, with_answers=True)
        X = self._features(trained, offers.table, offers.options)
        estimator = trained.estimator
        if request.new_people or not _count_known(estimator, offers):
            return measure_choices(estimator, X, offers, are_new=True)
        own = measure_choices(estimator, X, offers)
        as_new = measure_choices(estimator, X, offers, are_new=True).metrics
        loss = own.difference("log_loss", own.metrics["log_loss"], as_new["log_loss"])
        cautions = []
        if loss.difference > 0 and loss.p_value is not None and loss.p_value < SIGNIFICANCE:
            cautions.append(
                "These seem to be other people under the ids of the training data: their own tastes foresee them worse "
                f"than the population's, whose log loss is {own.value(as_new['log_loss']):.3f}. "
                "If so, pass `new_people`."
            )
        return replace(own, rivals={"the population's tastes": as_new}, cautions=cautions)

    def read_as(self, trained: Trained, table: Table) -> list[str]:
        lines = super().read_as(trained, table)
        offers = self._offers(table, with_answers=False)
        if trained.is_in_training or not (n_known := _count_known(trained.estimator, offers)):
            return lines
        assert offers.people is not None
        count = f"{n_known:,} of {len(set(offers.people)):,} people"
        return [*lines, f"  {count} have ids from training, and so their own tastes, unless you pass `new_people`."]

    def notes(self, trained: Trained) -> list[str]:
        return [] if trained.table_encoder is None else Market(trained.estimator, trained.table_encoder).notes()

    def people(self, trained: Trained) -> pl.DataFrame:
        if trained.estimator.tastes_ is None or trained.table_encoder is None:
            return super().people(trained)
        return Market(trained.estimator, trained.table_encoder).people(self.person or "person")

    def idle_columns(self, trained: Trained) -> list[str]:
        encoder = trained.table_encoder
        assert encoder is not None
        omitted = set(trained.estimator.omit)
        return [name for name in encoder.features_by_column() if omitted.issuperset(features_of(encoder, name))]

    def describe(self, trained: Trained) -> str:
        estimator = trained.estimator
        facts = describe_fit(estimator, trained.table_encoder)
        if estimator.tastes_ is not None:
            return ", ".join([f"the tastes of {len(estimator.people_):,} people", *facts[3:]])
        if len(estimator.people_):
            facts.append(f"errors clustered by {len(estimator.people_):,} people")
        if estimator.n_segments != 1:
            facts.append("segments of " + ", ".join(f"{share:.0%}" for share in estimator.segment_shares_))
        return ", ".join(facts)

    def estimates(self, trained: Trained) -> pl.DataFrame:
        table = trained.estimator.summary()
        if self.price is None:
            return table
        ratios = trained.estimator.willingness_to_pay(self.price)
        if ratios["willingness_to_pay"].is_null().all():
            return table
        keys = [name for name in ("segment", "term") if name in table.columns]
        ratios = ratios.select(*keys, wtp="willingness_to_pay", wtp_lower="lower", wtp_upper="upper")
        return table.join(ratios, on=keys, how="left", maintain_order="left")

    def _shares(self, trained: Trained, X: Floats, offers: Offers, request: Predicting) -> pl.DataFrame:
        """Sets are offered to everybody in the survey, unless each names its own person."""
        estimator = trained.estimator
        if offers.options is None:
            raise InputError("Shares need named options. Train the model with `option`.")
        if request.top is not None:
            raise InputError("`top` does not combine with shares. Leave it out.")
        has_own_people = not request.new_people and _count_known(estimator, offers) > 0
        if has_own_people or trained.table_encoder is None:
            if given := request.given("sweep", "by"):
                raise InputError(f"`{min(given)}` needs a model from train, and sets for everybody. Pass `new_people`.")
            people = offers.people if has_own_people else None
            return estimator.shares(X, offers.sets, offers.options, people=people, sample_weight=offers.total_weights)
        market = Market(estimator, trained.table_encoder)
        market.warn_of_untried(X)
        if request.sweep is not None:
            return market.sweep(X, offers, self._trait(request), request.sweep)
        return market.shares(X, offers, self._trait(request))

    def _trait(self, request: Predicting) -> tuple[str, dict[str, Any]] | None:
        if request.by is None:
            if request.traits is not None:
                raise InputError("`traits` needs `by`. Add that, or drop it.")
            return None
        traits = self.traits_ or {} if request.traits is None else read_traits(request.traits, self.person, request.by)
        for name, values in traits.items():
            if column_key(name) == column_key(request.by):
                return name, values
        known = f"Use one of {listed(traits)}, or pass" if traits else "Train with `tastes='individual'`, and pass"
        raise InputError(f"The model knows no trait {request.by!r}. {known} a row per respondent as `traits`.")

    def _features(self, trained: Trained, table: Table, options: Array | None) -> Any:
        encoder = trained.table_encoder
        if encoder is None:
            return trained.features(table)
        # A shelf need not have the columns that the model leaves out.
        lacking = [name for name in self.idle_columns(trained) if table.find(name) is None]
        for name in chain(*encoder.columns_by_kind().values()):
            if name not in lacking:  # An error must list the table's own columns.
                table.require(name)
        blanks = [pl.lit(None, pl.String).alias(name) for name in lacking]
        sources = tuple(replace(source, frame=source.frame.with_columns(blanks)) for source in table.sources)
        may_be_missing = self._may_be_missing(options) | dict.fromkeys(lacking, np.ones(len(table), dtype=bool))
        return encoder.transform(replace(table, sources=sources), may_be_missing)

    def _estimator(self, encoder: TableEncoder, offers: Offers, X: Floats, names: list[str]) -> ChoiceModel:
        if offers.options is None and (self.by_option or self.no_constants):
            raise InputError("`by_option` and `no_constants` need the column that names the options. Pass `option`.")
        options = set() if offers.options is None else set(offers.options)
        references = [name for name in self.reference if name in options or "=" not in name]
        if len(references) > 1:
            raise InputError(f"`reference` names the options {listed(references)}. Keep one.")
        omit = reference_levels(encoder, [name for name in self.reference if name not in references])
        crossed = [name for column in offers.table.expand(*self.by_option) for name in features_of(encoder, column)]
        sets = Groups.of(offers.sets, len(X))
        first_rows = sets.first_rows
        varying = set(np.compress((X[first_rows[sets.codes]] != X).any(axis=0), names)) | set(crossed)
        idle = [name for name in encoder.features_by_column() if varying.isdisjoint(features_of(encoder, name))]
        if idle:
            warnings.warn(
                f"Left out, as they are the same for all options of every set: {listed(idle)}. "
                "To learn how a trait of the chooser matters, pass it to `by_option`.",
                stacklevel=2,
            )
        omit = [name for name in omit if name.partition("=")[0] not in idle]
        return ChoiceModel(
            n_segments=_count_of_segments(self.segments),
            constants=not self.no_constants,
            by_option=crossed,
            reference=references[0] if references else None,
            omit=omit + [name for column in idle for name in features_of(encoder, column)],
            **self.given("alpha", "answers", "tastes", "independent", "max_rounds"),
        )


def _varying_categories(encoder: TableEncoder, offers: Offers) -> list[str]:
    """Return the categories that differ between the options of some set."""
    sets = Groups.of(offers.sets, len(offers.table))
    first_rows = sets.first_rows[sets.codes]
    return [name for name, codes in encoder.codes(offers.table).items() if (codes[first_rows] != codes).any()]


def _folds(offers: Offers, X: Floats, n_folds: int | None, *, is_slow: bool) -> Folds:
    """Hold out whole people, if there are enough, or else whole sets."""
    if n_folds == 0:
        return Folds([])
    has_people = offers.people is not None and len(set(offers.people)) >= 2 * (n_folds or 5)
    splits = whole_groups(offers.people if has_people else _numbered_by_content(offers, X), n_folds)
    phrase = "{count} held-out {noun}" + (", of new people" if has_people else "")
    return Folds(splits[:1] if is_slow and n_folds is None else splits, phrase)


def _folds_within_people(offers: Offers, X: Floats, n_folds: int | None) -> Folds:
    """Hold out one set of each person in each fold. By default there is one fold, as each takes a run of the chains."""
    numbers = pl.DataFrame({"person": Groups.of(offers.people, len(X)).codes, "set": _numbered_by_content(offers, X)})
    turn = numbers.select(pl.col("set").rank("dense").over("person")).to_series().to_numpy()
    folds = range(1, 2 if n_folds is None else n_folds + 1)
    splits = [(np.flatnonzero(turn != fold), np.flatnonzero(turn == fold)) for fold in folds if fold in turn]
    return Folds(splits, "{count} held-out {noun}, of known people")


def _count_known(estimator: Any, offers: Offers) -> int:
    """Count the people of whom the model has learned something of their own."""
    if offers.people is None or (estimator.tastes_ is None and len(estimator.segment_shares_) == 1):
        return 0
    return int(np.count_nonzero(places_of_people(estimator, np.unique(offers.people)) >= 0))


def _signs(recipe: Recipe, encoder: TableEncoder) -> dict[str, int] | None:
    directions = directions_of(recipe.hyperparameters, encoder) or {}
    return {encoder.get_feature_names_out()[column]: sign for column, sign in directions.items()} or None


def _numbered_by_content(offers: Offers, X: Floats) -> Ints:
    """Number the sets. A set may be named by its place in the file, which must change no fold."""
    assert offers.answers is not None
    sets = Groups.of(offers.sets, len(X))
    options = np.zeros(len(X)) if offers.options is None else Groups.of(offers.options, len(X)).codes
    contents = np.zeros(len(sets), dtype=np.uint64)
    np.add.at(contents, sets.codes, row_fingerprints(np.column_stack([X, options, offers.answers])))
    return contents.argsort(kind="stable").argsort()[sets.codes]


def _count_of_segments(given: str | int | None) -> int | str:
    text = str(1 if given is None else given)
    if text != "auto" and not (text.isdecimal() and int(text) > 0):
        raise InputError(f"`segments` must be a whole number from 1, or auto; got {given!r}.")
    return text if text == "auto" else int(text)
