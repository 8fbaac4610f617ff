"""The one home of what other libraries keep private, so that a release of theirs can break only this module."""

import traceback
from typing import Any

from sklearn.utils import _safe_indexing as take_rows
from sklearn.utils._param_validation import HasMethods, Interval, InvalidParameterError, StrOptions

from preflearn._utils.errors import InputError

__all__ = [
    "NO_NUMBA_RUNTIME",
    "HasMethods",
    "Interval",
    "StrOptions",
    "check_parameters",
    "metric_of",
    "scoring_call",
    "take_rows",
]

# Without numba's runtime a loop cannot allocate, but no longer counts references at each call.
NO_NUMBA_RUNTIME = {"_nrt": False}


class _ParameterError(InputError, InvalidParameterError):
    """A user's mistake that scikit-learn's own checks still recognise."""


def check_parameters(estimator: Any) -> None:
    """Check an estimator's parameters against its `_parameter_constraints`."""
    try:
        estimator._validate_params()
    except InvalidParameterError as error:
        raise _ParameterError(str(error)) from None


def metric_of(scorer: Any) -> Any:
    """Return the function inside a scorer from `make_scorer`, or None for any other."""
    return getattr(scorer, "_score_func", None)


def scoring_call() -> tuple[Any, Any] | None:
    """Return the estimator and y_true, if a scorer from `make_scorer` is among the callers. It passes on only y."""
    for frame, _ in traceback.walk_stack(None):
        if frame.f_code.co_name == "_score" and frame.f_globals["__name__"] == "sklearn.metrics._scorer":
            return frame.f_locals["estimator"], frame.f_locals["y_true"]
    return None
