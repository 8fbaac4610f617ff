"""An estimator may be a machine alone, or a Pipeline that ends in one."""

from typing import Any

from sklearn.pipeline import Pipeline

from preflearn._utils.types import MatrixLike
from preflearn.estimators import MarginMachine


def last_step(estimator: Any) -> Any:
    return estimator[-1] if isinstance(estimator, Pipeline) else estimator


def machine_of(estimator: Any) -> Any:
    machine = last_step(estimator)
    if not isinstance(machine, MarginMachine) or not hasattr(machine, "score"):
        raise TypeError(
            f"A search needs one of preflearn's margin machines with a score, not {type(machine).__name__}. "
            "Use GridSearchCV for others."
        )
    return machine


def steps_of(estimator: Any) -> Pipeline | None:
    return estimator[:-1] if isinstance(estimator, Pipeline) and len(estimator) > 1 else None


def fit_steps(estimator: Any, X: MatrixLike, y: Any) -> MatrixLike:
    """Fit the steps before the last, if there are any, and return what they make of X."""
    if (steps := steps_of(estimator)) is None:
        return X
    X = steps.fit_transform(X, y)
    estimator.steps[:-1] = steps.steps  # A Pipeline with a cache fits copies.
    return X
