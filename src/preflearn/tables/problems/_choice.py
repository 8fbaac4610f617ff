"""Options chosen from sets."""

import warnings
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
import polars as pl
from sklearn.base import clone

from preflearn._utils.errors import InputError
from preflearn._utils.options import Columns, Value
from preflearn._utils.types import Array, Floats, Ints
from preflearn.choice import ChoiceModel, segments_of
from preflearn.io import Table, listed
from preflearn.preprocessing import TableEncoder
from preflearn.tables._features import Features
from preflearn.tables._fingerprints import row_fingerprints
from preflearn.tables._held_out import Folds, whole_groups
from preflearn.tables._measures import Measures
from preflearn.tables._problem import Arguments
from preflearn.tables._recipe import Recipe
from preflearn.tables._requests import Measuring, Predicting
from preflearn.tables._trained import Trained
from preflearn.tables.problems._choice_table import ChoiceTable
from preflearn.tables.problems._effects import (
    EffectsProblem,
    describe_fit,
    features_of,
    naming_lines,
    reference_levels,
    refitted_verdict,
)
from preflearn.tables.problems._offers import Offers, measure_choices
from preflearn.targets import Groups


@dataclass(frozen=True, kw_only=True, repr=False)
class Choice(ChoiceTable):
    """Options chosen from sets; prints part-worths.

    A multinomial logit, from a row per option, or from a row per choice with columns such as price_bus and price_car.
    """

    task = "choice"
    estimators = ("ChoiceModel",)
    common = ("target", "group", "option", "person", "price", "segments", "answers")
    takes = (*EffectsProblem.takes, "seed")
    answers_to = ("top", "sort", "shares", "metric")

    price: Annotated[str | None, Value("TERM")] = None
    """Also show willingness to pay, in the units of this column."""
    segments: Annotated[str | int | None, Value("N|auto")] = None
    """Split the people into latent classes."""
    by_option: Columns = ()
    """Give this column a coefficient per option."""
    no_constants: bool = False
    """Give the options no constants."""

    def resolved(self, table: Table, features: Features) -> Self:
        problem = super().resolved(table, features)
        return replace(problem, price=problem._offers(table, with_answers=False).table.find(self.price) or self.price)

    def free_columns(self, table: Table, features: Features) -> list[str]:
        crossed = table.expand(*self.by_option)
        return [name for name in super().free_columns(table, features) if name not in crossed]

    def train(self, table: Table, recipe: Recipe) -> Trained:
        offers = self._offers(table, with_answers=True)
        encoder = self.encoder(offers.table, recipe.features)
        X = encoder.transform(offers.table, self._may_be_missing(offers.options))
        names = encoder.get_feature_names_out().tolist()
        unfitted = self._estimator(encoder, offers, X, names).set_params(**recipe.hyperparameters.parameters())

        def fit(estimator: Any, X: Floats, offers: Offers) -> Any:
            columns = {"options": offers.options, "people": offers.people, "sample_weight": offers.weights}
            return estimator.fit(X, offers.answers, offers.sets, counts=offers.counts, feature_names=names, **columns)

        def test(train: Ints, rows: Ints) -> Measures:
            own = clone(unfitted).set_params(n_segments=len(estimator.segment_shares_))
            return measure_choices(fit(own, X[train], offers.take(train)), X[rows], offers.take(rows))

        with naming_lines(offers.table):
            estimator = fit(clone(unfitted), X, offers)
        if self.price is not None and self.price not in estimator.terms_:
            raise InputError(f"`price` must name one of the terms {listed(estimator.terms_)}.")
        folds = _folds(offers, X, recipe.search.cv, is_slow=len(estimator.segment_shares_) > 1)
        return Trained(estimator, encoder, recipe, refitted_verdict(folds, test, "log_loss", "sets"))

    def predict_table(self, trained: Trained, table: Table, request: Predicting) -> pl.DataFrame:
        """Give each available option its probability, or with `shares` each option its share of all the choices."""
        offers = self._offers(table, with_answers=False)
        estimator = trained.estimator
        X = self._features(trained, offers.table, offers.options)
        if request.shares:
            if offers.options is None or request.top is not None:
                raise InputError("`shares` needs a model that was trained with `option`, and takes no `top`.")
            weights = offers.total_weights
            return estimator.shares(X, offers.sets, offers.options, people=offers.people, sample_weight=weights)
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
        return measure_choices(trained.estimator, self._features(trained, offers.table, offers.options), offers)

    def idle_columns(self, trained: Trained) -> list[str]:
        encoder = trained.table_encoder
        assert encoder is not None
        omitted = set(trained.estimator.omit)
        return [name for name in encoder.features_by_column() if omitted.issuperset(features_of(encoder, name))]

    def describe(self, trained: Trained) -> str:
        estimator = trained.estimator
        facts = describe_fit(estimator, trained.table_encoder)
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

    def _features(self, trained: Trained, table: Table, options: Array | None) -> Any:
        encoder = trained.table_encoder
        return trained.features(table) if encoder is None else encoder.transform(table, self._may_be_missing(options))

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
        first_rows = np.unique(sets.codes, return_index=True)[1]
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
            **self.given("alpha", "answers"),
        )


def _folds(offers: Offers, X: Floats, n_folds: int | None, *, is_slow: bool) -> Folds:
    """Hold out whole people, if there are enough, or else whole sets."""
    if n_folds == 0:
        return Folds([])
    has_people = offers.people is not None and len(set(offers.people)) >= 2 * (n_folds or 5)
    splits = whole_groups(offers.people if has_people else _numbered_by_content(offers, X), n_folds)
    phrase = "{count} held-out {noun}" + (", of new people" if has_people else "")
    return Folds(splits[:1] if is_slow and n_folds is None else splits, phrase)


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
