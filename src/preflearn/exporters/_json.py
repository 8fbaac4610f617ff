"""A linear model in the columns' own units, as plain JSON."""

import json
from typing import Any

import numpy as np

from preflearn.exporters._description import Description, Written


def to_json(model: Description, name: str) -> Written:
    document = {
        "format": "preflearn-linear",
        "format_version": 1,
        "readout": model.readout,
        "dates": [number.name for number in model.inputs.numbers if number.is_date],
        "gap_values": model.inputs.gap_values,
        "exact_levels": {category.name: category.exact for category in model.inputs.categories if category.exact},
        "scores": {label: linear_terms(model, score) for score, label in enumerate(model.readout["scores"])},
    }
    return Written(json.dumps(document, indent=1, ensure_ascii=False, allow_nan=False).encode() + b"\n")


def linear_terms(model: Description, score: int) -> dict[str, Any]:
    """A number adds weight · (value − center), or `gap` if it has none. A category adds its level's weight."""
    assert model.weights is not None
    inputs, weights = model.inputs, iter(model.weights[:, score].tolist())  # They come in the order of the features.
    of_numbers = [next(weights) for _ in inputs.numbers]
    of_flags = {place: next(weights) for place in inputs.flagged}
    categories = {one.name: {level: next(weights) for level in one.levels} for one in inputs.categories}
    numbers = {}
    for place, (number, weight) in enumerate(zip(inputs.numbers, of_numbers, strict=True)):
        gap = None if np.isnan(number.fill) else weight * number.feature_of_gap + of_flags.get(place, 0.0)
        numbers[number.name] = {"weight": weight / number.scale, "center": number.center, "gap": gap}
        if number.gap_values:
            numbers[number.name]["gap_values"] = number.gap_values
    return {"intercept": float(model.intercept[score]), "numbers": numbers, "categories": categories}
