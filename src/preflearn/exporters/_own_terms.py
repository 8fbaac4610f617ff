"""The own terms of compared items, as one more category."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from preflearn.estimators import ObjectRanker
from preflearn.exporters._description import Description
from preflearn.exporters._inputs import Category
from preflearn.preprocessing import TableEncoder

_LEFT_OUT = (
    "The file holds only the features' part of the score, which is what a new item gets. For the compared items, "
    "predict adds a term of their own, so its scores differ."
)


def with_own_terms(description: Description, model: Any, format: str) -> tuple[Description, list[str]]:
    """Add the items' own terms where the format can look up an id. Also return what the user must know."""
    machine = model[-1] if isinstance(model, Pipeline) else model
    if not isinstance(machine, ObjectRanker) or machine.id_column is None:
        return description, []
    column: str | int | None = machine.id_column
    ids = machine.items_.tolist()
    if isinstance(model, Pipeline) and isinstance(model[0], TableEncoder):
        column = model[0].id_column
        ids = [model[0].item_ids_[int(number)] for number in ids]
    inputs = description.inputs
    if not isinstance(column, str) or inputs.has_codes:
        return description, [_LEFT_OUT]
    if format in ("solr", "elasticsearch"):
        return description, [f"{_LEFT_OUT} The formats onnx, json and sql keep those terms."]
    n_features = machine.n_features_in_
    weights = np.zeros((n_features, 1)) if description.weights is None else description.weights
    weights = np.vstack([weights, machine.own_terms_[:, None]])
    inputs = replace(inputs, categories=[*inputs.categories, Category(column, ids, exact=ids)])
    note = f"It also reads the ids in {column!r}, as text. Any other id is a new item, which only its features score."
    return replace(description, inputs=inputs, weights=weights), [note]
