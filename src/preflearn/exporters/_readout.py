"""What the scores are called, and how the model's answers follow from them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from preflearn._utils.errors import InputError
from preflearn.estimators import (
    LabelRanker,
    LayeredClassifier,
    MultiLabelClassifier,
    OrdinalRegressor,
    PreferenceClassifier,
    PreferenceRegressor,
)
from preflearn.io import as_written


def readout_of(machine: Any, labels: Sequence[str] | None) -> dict[str, Any]:
    """Return `scores`, their names, and `rule`, a sentence that may refer to further keys."""
    n_scores = np.size(machine.scorer_.intercept)
    if labels is None and isinstance(machine, PreferenceClassifier):
        labels = as_written(machine.classes_)
    elif labels is None:
        labels = ["score"] if n_scores == 1 else [f"score_{number}" for number in range(n_scores)]
    if len(set(labels)) != n_scores or len(labels) != n_scores:
        raise InputError(f"The model gives {n_scores} score(s) for a row. Give each a name of its own in labels.")
    return {"scores": list(map(str, labels)), **_rule(machine)}


def _rule(machine: Any) -> dict[str, Any]:
    match machine:
        case OrdinalRegressor():
            rule = "If a score is above k thresholds, its grade is grades[k], counted from 0."
            return {"rule": rule, "thresholds": machine.thresholds_.tolist(), "grades": as_written(machine.order_)}
        case PreferenceRegressor():
            return {"rule": "A score is the predicted value."}
        case PreferenceClassifier():
            return {"rule": "A row has the n_labels labels with the highest scores.", "n_labels": int(machine.q_)}
        case MultiLabelClassifier() if not machine.is_multilabel_:
            rule = "A score above 0 means the second of the classes, and any other the first."
            return {"rule": rule, "classes": as_written(machine.classes_)}
        case MultiLabelClassifier():
            return {"rule": "A row has the labels whose scores are above 0."}
        case LayeredClassifier():
            rule = "The label with the highest score is primary, and the others above the threshold are secondary."
            return {"rule": rule, "threshold": float(machine.decision_threshold_)}
        case LabelRanker():
            return {"rule": "Labels with higher scores come first."}
    thresholds = {"thresholds": machine.thresholds_.tolist()} if machine.thresholds_.size else {}
    return {"rule": "Higher scores come first.", **thresholds}
