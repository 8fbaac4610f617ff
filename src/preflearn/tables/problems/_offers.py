"""The options that were on offer in each set of a choice survey, and how well a model foresees the answers."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from preflearn._utils.arrays import sum_by
from preflearn._utils.types import Array, Floats, Ints
from preflearn.choice import log_chances_of_answers
from preflearn.io import Table
from preflearn.tables._measures import Mean, Measures, Metrics
from preflearn.tables.problems._effects import total_weights
from preflearn.targets import Groups, ids_as_series


@dataclass(frozen=True)
class Offers:
    """Each array has an entry per available option."""

    table: Table
    sets: Array
    options: Array | None
    people: Array | None
    weights: Floats | None
    counts: Floats | None
    answers: Floats | None
    input_rows: Ints

    @property
    def total_weights(self) -> Floats:
        weights = total_weights(self.weights, self.counts)
        return np.ones(len(self.sets)) if weights is None else weights

    def take(self, rows: Ints) -> Self:
        """Keep some rows of the arrays. The table stays whole."""
        arrays = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        return replace(self, **{name: values[rows] for name, values in arrays.items() if values is not None})


def measure_choices(estimator: Any, X: Any, offers: Offers, *, are_new: bool = False) -> Measures:
    assert offers.answers is not None
    sets = Groups.of(offers.sets, len(offers.sets))
    roles = {"options": offers.options, "people": None if are_new else offers.people}
    weights = sets.value_per_group(offers.total_weights, "The weight or count")
    is_best = offers.answers == 1
    if estimator.answers == "ranks":
        is_best = sets.ranks(-np.nan_to_num(offers.answers, nan=np.inf)) == 1

    def measure(losses: Floats, hits: Floats) -> Metrics:
        return {"log_loss": Mean(losses, weights), "accuracy": Mean(hits, weights)}

    def hits_of(chances: Floats) -> Floats:
        return sum_by(sets.codes, is_best & (sets.ranks(chances) == 1), len(sets))

    def rules() -> dict[str, Metrics]:
        n_picks = sum_by(sets.codes, np.nan_to_num(offers.answers) != 0, len(sets))  # type: ignore[arg-type]
        losses = [np.log(np.arange(size, size - n, -1)).sum() for size, n in zip(sets.sizes, n_picks, strict=True)]
        found = {"equal chances": measure(np.array(losses), 1 / sets.sizes)}
        if offers.options is not None and estimator.answers == "chosen":
            options = Groups.of(offers.options, len(is_best)).codes
            rates = (np.bincount(options, is_best * offers.total_weights) + 0.5) / np.bincount(
                options, offers.total_weights + 1e-9
            )
            chances = rates[options] / sum_by(sets.codes, rates[options], len(sets))[sets.codes]
            losses_by_set = -sum_by(sets.codes, is_best * np.log(chances), len(sets))
            found["the options' overall shares"] = measure(losses_by_set, hits_of(chances))
        return found

    losses = -log_chances_of_answers(estimator, X, offers.answers, offers.sets, **roles)
    first_rows = sets.first_rows
    return Measures(
        {"sets": len(sets)},
        len(sets),
        measure(losses, hits_of(estimator.predict_proba(X, offers.sets, **roles))),
        rules=rules,
        clusters=None if offers.people is None else offers.people[first_rows],  # One person's choices are alike.
        ids=ids_as_series(sets.ids).alias("set"),
    )
