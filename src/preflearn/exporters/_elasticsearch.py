"""The body of `_createmodel`, for the learning-to-rank plugin of Elasticsearch and OpenSearch."""

import json
from typing import Any

import numpy as np

from preflearn.exporters._description import Description, Written
from preflearn.exporters._search_engines import (
    LARGEST,
    feature_weights,
    level_notes,
    offset_note,
    require_one_score,
    splits_of,
)


def to_elasticsearch(model: Description, name: str) -> Written:
    require_one_score(model, "elasticsearch")
    kind = "model/linear" if model.forest is None else "model/xgboost+json"
    definition, notes = _linear(model) if model.forest is None else _trees(model)
    body = {"model": {"name": name, "model": {"type": kind, "definition": json.dumps(definition, allow_nan=False)}}}
    return Written(json.dumps(body).encode() + b"\n", notes)


def _linear(model: Description) -> tuple[dict[str, float], list[str]]:
    weights, notes = feature_weights(model)
    return weights, [*notes, "Lucene allows no negative score. If one may occur, add a constant feature to lift it."]


def _trees(model: Description) -> tuple[list[dict[str, Any]], list[str]]:
    forest, inputs, splits = model.forest, model.inputs, splits_of(model, "elasticsearch")
    assert forest is not None
    # The plugin gives a gap for a query that does not match. Where training had no gaps, that was logged as 0.
    never_missing = {number.name for number in inputs.numbers if not np.isnan(number.fill)}
    never_missing -= {inputs.numbers[at].name for at in inputs.flagged}

    def branch(node: int, depth: int) -> dict[str, Any]:
        if node not in splits:
            return {"nodeid": node, "leaf": float(forest.value[node])}
        (feature, threshold, gap_goes_left), left, right = splits[node], int(forest.left[node]), int(forest.right[node])
        if feature in never_missing:
            gap_goes_left = bool(threshold >= 0)
        return {
            "nodeid": node,
            "depth": depth,
            "split": feature,
            "split_condition": float(np.nextafter(threshold, LARGEST)),  # Only values below it go left.
            "yes": left,
            "no": right,
            "missing": left if gap_goes_left else right,
            "children": [branch(left, depth + 1), branch(right, depth + 1)],
        }

    # Lucene allows no negative score, so a last tree lifts the lowest possible one to above 0.
    lowest = np.minimum.reduceat(np.where(forest.left, np.inf, forest.value), forest.root).sum()
    lift = float(np.ceil(-lowest) + 1)
    trees = [*(branch(root, 0) for root in forest.root.tolist()), {"nodeid": 0, "leaf": lift}]
    notes = [offset_note(lift - model.intercept[0]), *level_notes(inputs)]
    if inputs.flagged:
        notes.append("Gaps need a version of the plugin that follows a tree's missing branch. Others read them as 0.")
    return trees, notes
