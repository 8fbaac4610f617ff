"""A choice model as a market researcher reads it: importances, each person's part-worths, shares and demand."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from preflearn import choice
from preflearn._utils.errors import InputError, counted
from preflearn._utils.ids import places_of
from preflearn._utils.types import Floats
from preflearn.io import PERSON, FileError, Reading, Table, as_table, column_key, listed
from preflearn.preprocessing import TableEncoder
from preflearn.tables.problems._offers import Offers
from preflearn.targets import Groups

Traits = dict[str, dict[str, str | None]]
"""By column and then by person."""
_MOST_TRAIT_VALUES = 20
_SWEPT_VALUES = 9
_LEVEL = 0.95


def traits_of(table: Table, person: str, names: list[str]) -> Traits:
    """Keep those columns that have one value per person, and few values in all."""
    people = table.with_codes().text(person).alias("person")
    traits = {}
    for name in names:
        rows = pl.DataFrame([people, table.text(name).alias("value")]).unique().sort("person")
        if len(rows) == people.n_unique() and 1 < rows["value"].n_unique() <= _MOST_TRAIT_VALUES:
            traits[name] = dict(rows.rows())
    return traits


def read_traits(data: Any, person: str | None, name: str) -> Traits:
    table = as_table(data, Reading())
    person = table.find(person) or PERSON.guess(table, "person") or table.require(str(person))
    if not (traits := traits_of(table, person, [table.require(name)])):
        raise FileError(
            table.path, f"{name!r} must have one value per person, of 2 to {_MOST_TRAIT_VALUES}. Recode it."
        )
    return traits


def keep_range_of_real_options(encoder: TableEncoder, X: Floats, offers: Offers) -> None:
    """An option such as "none" may be written with zeros, which are no levels that the survey tried."""
    usual = encoder.usual_values_
    if usual is None or offers.options is None:
        return
    is_real = np.isin(offers.options, offers.options[X.any(axis=1)])
    for place in np.flatnonzero(usual.lowest == 0):
        usual.lowest[place] = X[is_real, place].min()


@dataclass(frozen=True)
class Market:
    model: Any
    encoder: TableEncoder

    def attributes(self) -> dict[str, tuple[list[Any], Floats]]:
        """Return the values that the survey tried of each attribute, and their rows of features."""
        encoder = self.encoder
        used = set(self.model.term_sources_[self.model.term_sources_[:, 1] < 0, 0])
        found: dict[str, tuple[list[Any], Floats]] = {}
        identity = np.eye(self.model.n_features_in_)
        for name, places in encoder.features_by_column().items():
            if name in encoder.levels_ and used.intersection(places):
                found[name] = encoder.levels_[name], identity[places]
            elif places[0] in used and (values := self._tried(places[0])):
                found[name] = values, np.outer(values, identity[places[0]])
        return found

    def importances(self) -> pl.DataFrame:
        """Return each attribute's mean share of a person's ranges of utility, the largest first."""
        features, options = self.model.term_sources_.T
        levels = {name: rows[:, features] * (options < 0) for name, (_, rows) in self.attributes().items()}
        if len(levels) < 2:
            return pl.DataFrame()
        columns = choice.posterior_columns("importance", choice.importance_draws(self.model, levels), _LEVEL)
        return pl.DataFrame({"attribute": list(levels)} | columns).sort("importance", descending=True)

    def people(self, person: str) -> pl.DataFrame:
        model = self.model
        worths = dict(zip(model.terms_, model.tastes_.of_people.mean(axis=0, dtype=float).T, strict=True))
        for name, levels in self.encoder.levels_.items():
            terms = [f"{name}={level}" for level in levels]
            if worths.keys() & terms:
                own = np.array([worths.pop(term, np.zeros(len(model.people_))) for term in terms])
                worths |= dict(zip(terms, own - own.mean(axis=0), strict=True))
        about = {person: model.people_.tolist(), "fit": model.person_fit_, "random": model.chance_of_random_ > 0.5}
        return pl.DataFrame(about | {f"input_{name}" if name in about else name: own for name, own in worths.items()})

    def shares(self, X: Floats, offers: Offers, trait: tuple[str, dict[str, Any]] | None) -> pl.DataFrame:
        """Offer the sets to everybody in the survey."""
        options = Groups.of(offers.options, len(X))
        values, members = self._members(trait)
        terms = choice.design_of(self.model, X, offers.options)
        draws = choice.share_draws(
            self.model, terms, Groups.of(offers.sets, len(X)), options.codes, offers.total_weights, members
        )
        columns = choice.posterior_columns("share", draws.mT.reshape(len(draws), -1), _LEVEL)
        if self.model.tastes_ is None:  # The estimate itself serves, and the draws only for its interval.
            columns["share"] = self.model.shares(X, offers.sets, offers.options, sample_weight=offers.total_weights)[
                "share"
            ].to_numpy()
        rows = pl.DataFrame({"option": np.tile(options.ids, members.shape[1]).tolist()} | columns)
        if len(self.model.segment_shares_) > 1:  # The doubt about the segments' sizes is not kept.
            return rows.drop("lower", "upper")
        if trait is None:
            return rows
        split = pl.DataFrame(
            [pl.Series(_free_name(trait[0]), values, pl.String), pl.Series("people", members.sum(axis=0))]
        )
        return split[np.arange(len(values)).repeat(len(options))].hstack(rows)

    def sweep(self, X: Floats, offers: Offers, trait: tuple[str, dict[str, Any]] | None, name: str) -> pl.DataFrame:
        """Give one option at a time each value of an attribute, while the others stay as they are."""
        attributes = self.attributes()
        column = next((one for one in attributes if column_key(one) == column_key(name)), None)
        if column is None:
            raise InputError(f"`sweep` must name one of the attributes {listed(attributes)}; got {name!r}.")
        places = self.encoder.features_by_column()[column]
        has_attribute = offers.table.text(column).is_not_null().to_numpy() & X.any(axis=1)
        assert offers.options is not None
        parts = []
        for option in dict.fromkeys(offers.options[has_attribute].tolist()):
            for value, row in zip(*attributes[column], strict=True):
                changed = X.copy()
                changed[np.ix_(offers.options == option, places)] = row[places]
                own = self.shares(changed, offers, trait).filter(option=option)
                parts.append(
                    own.insert_column(own.columns.index("option") + 1, pl.lit(value).alias(_free_name(column)))
                )
        return pl.concat(parts)

    def warn_of_untried(self, X: Floats) -> None:
        for name, (values, _) in self.attributes().items():
            own = X[:, self.encoder.features_by_column()[name][0]]
            if name not in self.encoder.levels_ and ((own != 0) & ((own < values[0]) | (own > values[-1]))).any():
                message = (
                    f"The survey tried {name!r} from {values[0]:g} to {values[-1]:g}. Beyond that, shares are guesses."
                )
                warnings.warn(message, stacklevel=2)

    def notes(self) -> list[str]:
        model = self.model
        notes = []
        if len(importances := self.importances()):
            shares = ", ".join(f"{name!r} {share:.0%}" for name, share, *_ in importances.rows())
            notes.append(f"Importance, over the levels that were tried: {shares}.")
        if (tastes := model.tastes_) is not None:
            outcome = "agree" if tastes.r_hat < choice.CONVERGED else "still differ, so the results are rough"
            notes.append(
                f"After {tastes.n_rounds:,} rounds the four chains {outcome}: R-hat is at most {tastes.r_hat:.3f}."
            )
            if n_random := np.count_nonzero(model.chance_of_random_ > 0.5):
                notes.append(
                    f"{n_random:,} of {len(model.people_):,} seem to have answered at random. Inspect with `people`."
                )
        elif model.p_of_shared_tastes_ is not None and model.p_of_shared_tastes_ < 0.01:
            notes.append(
                f"People differ: a person's other choices help to foresee a held-out one (p = "
                f"{model.p_of_shared_tastes_:.1g}). For each one's own part-worths, pass `tastes='individual'`."
            )
        return notes

    def _tried(self, place: int) -> list[float]:
        usual = self.encoder.usual_values_
        if usual is None or not np.isfinite(usual.lowest[place]):
            return []
        is_flag = (usual.lowest[place], usual.highest[place]) == (0, 1)
        return np.linspace(usual.lowest[place], usual.highest[place], 2 if is_flag else _SWEPT_VALUES).tolist()

    def _members(self, trait: tuple[str, dict[str, Any]] | None) -> tuple[list[Any], Floats]:
        """Return a trait's values, and a column for each that flags its people."""
        if trait is None:
            return [None], np.ones(
                (len(self.model.segment_shares_) if self.model.tastes_ is None else len(self.model.people_), 1)
            )
        if self.model.tastes_ is None:
            raise InputError("`by` needs a model with `tastes='individual'`. Train one, or leave it out.")
        places = places_of(self.model.people_, list(trait[1]))
        if (places < 0).any():
            lacking = self.model.people_[places < 0].tolist()
            raise InputError(
                f"`traits` lacks {counted(len(lacking), 'respondents')}: {listed(lacking, 3)}. Add a row for each."
            )
        own = pl.Series(list(trait[1].values()), dtype=pl.String).gather(places)
        values = (
            own.unique().to_frame("value").sort(pl.col("value").cast(float, strict=False), "value")["value"].to_list()
        )
        return values, np.column_stack([own.eq_missing(value).to_numpy() for value in values]).astype(int)


def _free_name(name: str) -> str:
    return f"input_{name}" if name in ("option", "people", "share", "lower", "upper") else name
