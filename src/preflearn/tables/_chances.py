"""The chances of answers, and which answers are sure enough to need no review."""

import warnings
from typing import Any

import numpy as np

from preflearn import metrics, tasks
from preflearn._utils.errors import InputError
from preflearn._utils.types import Array, Floats
from preflearn.tables._requests import Predicting

_USUAL_PRECISION = 0.9
_RETRAIN = (
    "Train it again, with enough rows to hold some out and not on a cluster, "
    "or call preflearn.model_selection.calibrate on it in Python."
)


def has_chances(estimator: Any) -> bool:
    return hasattr(estimator, "predict_proba") or hasattr(estimator, "predict_pair_proba")


def require_chances(estimator: Any) -> None:
    if not has_chances(estimator):
        raise InputError(f"This model has no calibration to turn its scores into chances. {_RETRAIN}")


def judges_each_label(estimator: Any) -> bool:
    """Say whether several of a row's labels can be right."""
    calibration = getattr(estimator, "calibration_", None)
    return isinstance(calibration, tasks.SigmoidChances) and hasattr(estimator, "predict_proba")


def chance_columns(estimator: Any, request: Predicting, chances: Floats, may_accept: Any = True) -> dict[str, Any]:
    columns: dict[str, Any] = {"probability": chances} if request.probabilities else {}
    if request.accept is None:
        return columns
    if not hasattr(estimator, "acceptance_"):
        raise InputError(f"This model has no record of held-out answers, which `accept` needs. {_RETRAIN}")
    cut = estimator.acceptance_.at(request.accept)[0]
    if np.isinf(cut):
        warnings.warn("No held-out answers reached that precision, so none is accepted. Lower `accept`.", stacklevel=2)
    return columns | {"accepted": (chances >= cut) & may_accept}


def acceptance_notes(estimator: Any, what: str) -> list[str]:
    """Say what share of `what` needs no review."""
    if not hasattr(estimator, "acceptance_"):
        return []
    curve = estimator.acceptance_
    cut, share = curve.at(_USUAL_PRECISION)
    if not share:
        return ["No answers are sure enough to be right 9 times in 10."]
    count = curve.counts[curve.cuts == cut][0]
    return [
        f"With `accept={_USUAL_PRECISION}`, {share:.0%} of {what} need no review: "
        f"of {count:,.0f} such held-out answers, 9 in 10 or more were right."
    ]


def label_answers(estimator: Any, scores: Floats, true: Array) -> "metrics.Answers | None":
    """`true` marks each row's right labels. It may have further columns, for labels that the model lacks."""
    if not hasattr(estimator, "calibration_"):
        return None
    chances = estimator.calibration_.of(scores)
    if judges_each_label(estimator):
        return metrics.Answers.of_each(chances, true[:, : scores.shape[1]])
    return metrics.Answers.of_best(chances, true)
