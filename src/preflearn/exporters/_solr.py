"""A model for the model store of Solr's learning-to-rank module."""

import json
from typing import Any

import numpy as np

from preflearn.exporters._description import Description, Written
from preflearn.exporters._search_engines import feature_weights, level_notes, require_one_score, splits_of

_SLACK = 1e-6  # Solr adds this to every threshold.


def to_solr(model: Description, name: str) -> Written:
    require_one_score(model, "solr")
    if model.forest is None:
        weights, notes = feature_weights(model)
        kind, features, parameters = "LinearModel", list(weights), {"weights": weights}
    else:
        kind, (features, parameters) = "MultipleAdditiveTreesModel", _trees(model)
        notes = ["Its trees need Solr 9.2 or newer.", *level_notes(model.inputs)]
        if model.inputs.flagged:
            notes.append('A feature that has gaps needs "defaultValue": "NaN" in the feature store.')
    document = {
        "class": f"org.apache.solr.ltr.model.{kind}",
        "name": name,
        "features": [{"name": feature} for feature in features],
        "params": parameters,
    }
    return Written(json.dumps(document, allow_nan=False).encode() + b"\n", notes)


def _trees(model: Description) -> tuple[list[str], dict[str, Any]]:
    forest, splits = model.forest, splits_of(model, "solr", _SLACK)
    assert forest is not None

    def branch(node: int) -> dict[str, Any]:
        if node not in splits:
            return _leaf(forest.value[node])
        return {
            "feature": splits[node].feature,
            "threshold": str(splits[node].threshold),
            "missing": "left" if splits[node].gap_goes_left else "right",
            "left": branch(forest.left[node]),
            "right": branch(forest.right[node]),
        }

    roots = [*map(branch, forest.root), _leaf(model.intercept[0])]
    features = list(dict.fromkeys(split.feature for split in splits.values()))
    return features, {"isNullSameAsZero": False, "trees": [{"weight": "1", "root": root} for root in roots]}


def _leaf(value: float) -> dict[str, str]:
    return {"value": str(np.float32(value))}
