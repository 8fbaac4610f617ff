"""The columns of `predict --probabilities` and `--accept`."""

import warnings
from typing import Any

import numpy as np

from preflearn._utils.errors import InputError
from preflearn._utils.types import Array, Floats, Matrix
from preflearn.jobs._settings import Settings
from preflearn.metrics import Acceptance, Answers
from preflearn.tasks import SelectionChances, SigmoidChances, SoftmaxChances

CHANCE_SETTINGS = ("probabilities", "accept")
_USUAL_PRECISION = 0.9
_RETRAIN = (
    "Train it again, with enough rows to hold some out and not on a cluster, "
    "or call preflearn.model_selection.calibrate on it in Python."
)


def has_chances(machine: Any) -> bool:
    return hasattr(machine, "predict_proba") or hasattr(machine, "predict_pair_proba")


def require_chances(machine: Any) -> None:
    if not has_chances(machine):
        raise InputError(f"This model has no calibration to turn its scores into chances. {_RETRAIN}")


def judges_each_label(machine: Any) -> bool:
    """Say whether several of a row's labels can be right."""
    return isinstance(getattr(machine, "calibration_", None), SigmoidChances) and hasattr(machine, "predict_proba")


def picks_one_label(machine: Any) -> bool:
    return isinstance(getattr(machine, "calibration_", None), SoftmaxChances)


def chance_columns(machine: Any, settings: Settings, chances: Floats, may_accept: Any = True) -> dict[str, Any]:
    columns: dict[str, Any] = {"probability": chances} if settings.probabilities else {}
    if settings.accept is None:
        return columns
    if not 0 < settings.accept < 1:
        raise InputError(f"--accept takes a precision between 0 and 1, such as 0.9; got {settings.accept:g}.")
    if not hasattr(machine, "acceptance_"):
        raise InputError(f"This model has no record of held-out answers, which --accept needs. {_RETRAIN}")
    acceptance: Acceptance = machine.acceptance_
    cut = acceptance.at(settings.accept)[0]
    if np.isinf(cut):
        warnings.warn("No held-out answers reached that precision, so none is accepted. Lower --accept.", stacklevel=2)
    return columns | {"accepted": (chances >= cut) & may_accept}


def acceptance_line(machine: Any) -> str:
    coverage = machine.acceptance_.at(_USUAL_PRECISION)[1]
    if not coverage:
        return f"No answers were sure enough to take at {_USUAL_PRECISION:.0%} precision."
    what = "the answers"
    if isinstance(getattr(machine, "calibration_", None), SelectionChances):
        what = "the selected or relevant rows"
    elif judges_each_label(machine):
        what = "the true labels"
    return f"At {_USUAL_PRECISION:.0%} precision, predict --accept {_USUAL_PRECISION} takes {coverage:.0%} of {what}."


def label_answers(machine: Any, scores: Floats, true: Array) -> Answers | None:
    """`true` marks each row's right labels. It may have further columns, for labels that the model lacks."""
    if picks_one_label(machine):
        return Answers.of_best(machine.calibration_.of(scores), true)
    if judges_each_label(machine):
        return Answers.of_each(machine.calibration_.of(scores), true[:, : scores.shape[1]])
    return None


def side_columns(machine: Any, settings: Settings, X: Matrix) -> dict[str, Any]:
    """X holds the two sides of each comparison in turn. The chance is the first's; the likelier side is accepted."""
    require_chances(machine)
    chances = machine.predict_pair_proba(X, np.arange(X.shape[0]).reshape(-1, 2))
    columns = chance_columns(machine, settings, np.maximum(chances, 1 - chances))
    return columns | {"probability": chances} if settings.probabilities else columns
