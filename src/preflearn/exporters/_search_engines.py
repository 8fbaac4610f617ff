"""What Solr and Elasticsearch share: one score, from named features in float32."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from preflearn._utils.errors import InputError
from preflearn._utils.types import Array, Floats
from preflearn.exporters._description import Description
from preflearn.exporters._inputs import Inputs, Number
from preflearn.exporters._json import linear_terms
from preflearn.io import listed

LARGEST = np.finfo(np.float32).max


class Split(NamedTuple):
    feature: str
    threshold: np.float32
    """A value goes left if it is at most this plus the engine's slack."""
    gap_goes_left: bool


def require_one_score(model: Description, format: str) -> None:
    if len(model.intercept) > 1:
        raise InputError(
            f"The format {format} holds one score per row, and this model gives {len(model.intercept)}. Use onnx."
        )


def feature_weights(model: Description) -> tuple[dict[str, float], list[str]]:
    """Return weights, and notes. A gap is read as 0, so its flag makes up for that. There is no room for a constant."""
    linear, numbers = linear_terms(model, 0), model.inputs.numbers
    terms = list(linear["numbers"].values())
    at_zero = [-term["weight"] * term["center"] for term in terms]
    flags = {f"{numbers[at].name} is missing": terms[at]["gap"] - at_zero[at] for at in model.inputs.flagged}
    weights = [term["weight"] for term in terms] + list(flags.values())
    weights += [weight for levels in linear["categories"].values() for weight in levels.values()]
    names = _distinct([*(number.name for number in numbers), *flags, *_level_names(model.inputs)])
    notes = [offset_note(-linear["intercept"] - sum(at_zero)), *level_notes(model.inputs)]
    if flags:
        notes.append(f"For a gap, a feature must be 0 and its flag 1. The flags are {listed(flags, 3)}.")
    return dict(zip(names, weights, strict=True)), notes


def splits_of(model: Description, format: str, slack: float = 0.0) -> dict[int, Split]:
    """Return each split of the forest by its node, in the columns' own units."""
    forest, inputs = model.forest, model.inputs
    assert forest is not None
    if inputs.has_codes or (forest.mask_stop > forest.mask_start).any():
        raise InputError(
            f"The format {format} cannot split by a set of categories. Use onnx, or give each category "
            "a column of 0 and 1, as the command line does."
        )
    _distinct([*(number.name for number in inputs.numbers), *_level_names(inputs)])
    splits, nodes = {}, np.flatnonzero(forest.left)
    for feature, number in enumerate(inputs.numbers):
        own = nodes[forest.feature[nodes] == feature]
        thresholds = forest.threshold[own]
        gaps_go_left = forest.gap_goes_left[own] if np.isnan(number.fill) else number.feature_of_gap <= thresholds
        for node, threshold, goes_left in zip(own, _in_own_units(number, thresholds, slack), gaps_go_left, strict=True):
            splits[int(node)] = Split(number.name, threshold, bool(goes_left))
    # A flag needs no feature of its own: every number goes left, and a gap right.
    others = [Split(inputs.numbers[at].name, LARGEST, False) for at in inputs.flagged]
    others += [Split(name, np.float32(0.5), True) for name in _level_names(inputs)]
    for node in nodes[forest.feature[nodes] >= len(inputs.numbers)]:
        splits[int(node)] = others[forest.feature[node] - len(inputs.numbers)]
    return splits


def offset_note(offset: float) -> str:
    return f"Its scores are those of predict {'minus' if offset < 0 else 'plus'} {abs(offset):.7g}, in the same order."


def level_notes(inputs: Inputs) -> list[str]:
    names = _level_names(inputs)
    return [f"Each value of a category is a feature of 1 or 0: {listed(names, 3)}."] if names else []


def _level_names(inputs: Inputs) -> list[str]:
    return [f"{category.name}={level}" for category in inputs.categories for level in category.levels]


def _distinct(names: list[str]) -> list[str]:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"Two features would have the name {repeated[0]!r}. Rename a column, and train again.")
    return names


def _in_own_units(number: Number, thresholds: Floats, slack: float) -> Array:
    """Bisect for the largest float32 that, with the slack added, `predict` still sends left.

    Undoing the scaling would be off by a rounding, and so send a value at the split the other way. A float32 stands
    for its shortest decimal, since that is what an engine logs and `predict` reads.
    """

    def float_at(place: Array) -> Array:  # Floats of one sign are in the order of their bits.
        return np.abs(place).astype(np.int32).view(np.float32) * np.sign(place).astype(np.float32)

    distinct, inverse = np.unique(thresholds, return_inverse=True)
    high = np.full(len(distinct), int(LARGEST.view(np.int32)))
    low = -high
    while (low < high).any():
        middle = (low + high + 1) // 2
        value = (float_at(middle) + np.float32(slack)).astype(str).astype(np.float64)
        goes_left = (value - number.center) / number.scale <= distinct
        low, high = np.where(goes_left, middle, low), np.where(goes_left, high, middle - 1)
    return float_at(low)[inverse]
