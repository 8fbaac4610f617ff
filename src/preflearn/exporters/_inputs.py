"""The raw columns that a model reads, and how they become its features."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from sklearn.preprocessing import StandardScaler

from preflearn._utils.errors import InputError, counted
from preflearn.io import column_key, listed
from preflearn.preprocessing import TableEncoder, folded_categories


@dataclass(frozen=True)
class Number:
    """Its feature is (value − center) / scale, where a gap has the value `fill`."""

    name: str
    center: float = 0.0
    scale: float = 1.0
    fill: float = np.nan
    is_date: bool = False
    gap_values: Sequence[float] = ()
    """Those that stand for a gap in this column alone."""

    @property
    def feature_of_gap(self) -> float:
        return (self.fill - self.center) / self.scale


@dataclass(frozen=True)
class Category:
    name: str
    levels: list[str]
    exact: list[str]
    """The levels that match only as written. They are tried first. The others match whatever the case and spacing."""

    @property
    def folded(self) -> list[str]:
        return [level for level in self.levels if level not in self.exact]


@dataclass(frozen=True)
class Inputs:
    """The features are the numbers, then 1 for a gap in each of the `flagged`, then 1 for each category's level."""

    numbers: list[Number]
    flagged: list[int] = field(default_factory=list)
    categories: list[Category] = field(default_factory=list)
    has_codes: bool = False
    """Whether a category is instead one feature: its level's number, or a gap."""
    places: list[int] | None = None
    """Each number's column, if the model takes a matrix without names."""
    gap_values: list[float] = field(default_factory=list)
    """Numbers that stand for a gap."""


def read_inputs(steps: list[Any], machine: Any, names: Sequence[str] | None) -> Inputs:
    """Describe the steps of a Pipeline that come before the machine."""
    if [type(step) for step in steps] == [TableEncoder]:
        inputs = _of_encoder(steps[0])
    elif [type(step) for step in steps] == [StandardScaler]:
        inputs = _of_scaler(steps[0])
    elif not steps:
        inputs = _of_machine(machine)
    else:
        raise InputError(
            f"The preparation by {listed(type(step).__name__ for step in steps)} cannot be exported; one "
            "StandardScaler can. Export model[-1], and give it prepared features."
        )
    return inputs if names is None else _named(inputs, list(names))


def _of_encoder(encoder: TableEncoder) -> Inputs:
    if texts := [*encoder.vectorizers_, *(name for match in encoder.matches for name in match)]:
        raise InputError(
            f"No format can read the text in {listed(dict.fromkeys(texts))}. "
            "Serve the model in Python with preflearn.load, or train without text."
        )
    names = encoder.get_feature_names_out()[: len(encoder.means_)]
    numbers = [
        Number(
            name,
            mean if encoder.scale else 0.0,
            scale,
            mean,
            encoder.kinds_.get(name) == "dates",
            _own_gap_values(name, encoder.reading_.na),
        )
        for name, mean, scale in zip(names, encoder.means_.tolist(), encoder.scales_.tolist(), strict=True)
    ]
    categories = []
    for name, levels in encoder.levels_.items():
        folded = folded_categories(pl.Series(levels))
        categories.append(Category(name, levels, [one for one, key in zip(levels, folded, strict=True) if one != key]))
    return Inputs(
        numbers,
        encoder.gap_columns_.tolist(),
        categories,
        places=None if encoder.indices_ is None else (encoder.indices_ - encoder.index_base_).tolist(),
        gap_values=_as_numbers(encoder.reading_.na),
    )


def _own_gap_values(name: str, na: Sequence[str]) -> list[float]:
    parted = (word.rpartition("=") for word in na)
    return _as_numbers([word for column, _, word in parted if column_key(column) == column_key(name)])


def _as_numbers(words: Sequence[str]) -> list[float]:
    numbers = pl.Series(words, dtype=pl.String).str.strip_chars().cast(pl.Float64, strict=False)
    return numbers.filter(numbers.is_finite()).to_list()


def _of_scaler(scaler: StandardScaler) -> Inputs:
    plain = _plain(scaler)
    centers = scaler.mean_ if scaler.with_mean else np.zeros(scaler.n_features_in_)
    scales = scaler.scale_ if scaler.with_std else np.ones(scaler.n_features_in_)
    numbers = [
        Number(number.name, float(center), float(scale))
        for number, center, scale in zip(plain.numbers, centers, scales, strict=True)
    ]
    return replace(plain, numbers=numbers)


def _of_machine(machine: Any) -> Inputs:
    plain, levels = _plain(machine), getattr(machine.scorer_, "levels", {})
    if not levels:
        return plain
    numbers = [number for column, number in enumerate(plain.numbers) if column not in levels]
    categories = [Category(plain.numbers[column].name, known, known) for column, known in sorted(levels.items())]
    return Inputs(numbers, categories=categories, has_codes=True)


def _plain(estimator: Any) -> Inputs:
    if hasattr(estimator, "feature_names_in_"):
        return Inputs([Number(name) for name in estimator.feature_names_in_])
    places = list(range(estimator.n_features_in_))
    return Inputs([Number(f"x{place}") for place in places], places=places)


def _named(inputs: Inputs, names: list[str]) -> Inputs:
    if inputs.places is None:
        raise InputError("The model's columns have names already. Leave out `feature_names`.")
    if len(names) <= max(inputs.places) or not all(names) or len(set(names)) < len(names):
        raise InputError(
            f"The model has {counted(max(inputs.places) + 1, 'features')}. Give each a name of its own, in order."
        )
    numbers = [replace(one, name=str(names[place])) for one, place in zip(inputs.numbers, inputs.places, strict=True)]
    return replace(inputs, numbers=numbers, places=None)
