"""Turn a model's scores into probabilities that come true."""

from typing import Any, TypeVar

from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError
from sklearn.utils import indexable
from sklearn.utils.validation import check_is_fitted

from preflearn._utils.errors import InputError, NoPreferenceError
from preflearn._utils.sample import Sample
from preflearn._utils.types import MatrixLike
from preflearn.estimators import (
    HOW_TO_PASS_IDS,
    Committee,
    InstanceRanker,
    OrdinalRegressor,
    fit_calibration,
    refit_readout,
    split_ids,
)
from preflearn.model_selection._held_out import fit_as_set
from preflearn.model_selection._pipelines import fit_steps, last_step, steps_of

Estimator = TypeVar("Estimator")


def calibrate(
    model: Estimator, X: MatrixLike, y: Any, groups: ArrayLike | None = None, *, cv: Any = None, **fit_options: Any
) -> Estimator:
    """Give the model `predict_proba` or `predict_pair_proba`, whatever its scorer, and return it.

    A fitted model needs rows that it has **not** been trained on, or its chances will be too sure. One that is not yet
    fitted is fitted to all the rows, and calibrated on the scores of folds. Fitting again drops the calibration.

    `model.acceptance_.at(0.9)` then gives the chance from which answers were right 90% of the time, and their share.

    Parameters
    ----------
    model : a margin machine or a `Committee`, or a Pipeline that ends in one
    X, y, groups, **fit_options
        As for `fit`. Of grades, all above the lowest count as selected.
    cv : int or splitter, optional
        For a model that is not yet fitted, as in `tune`.

    Examples
    --------
    >>> from preflearn import InstanceRanker
    >>> from preflearn.datasets import make_promotions
    >>> X, hired, pools = make_promotions(30, 10, 3)
    >>> model = calibrate(InstanceRanker(), X, hired, pools)
    >>> round(float(model.predict_proba(X[:10], k=2).sum()), 6)
    2.0
    """
    machine = last_step(model)
    is_fitted = _is_fitted(machine)
    if is_fitted and cv is not None:
        raise InputError("cv applies to a model that is not yet fitted. Leave it out, or pass clone(model).")
    if not is_fitted:
        X = fit_steps(model, X, y)
    elif (steps := steps_of(model)) is not None:
        X = steps.transform(X)
    options = {name: value for name, value in fit_options.items() if value is not None}
    if isinstance(machine, InstanceRanker | Committee):
        groups = split_ids(getattr(machine, "group_column", None), X, groups)[1]
        if groups is None and getattr(machine, "is_grouped_", isinstance(machine, Committee)):
            raise InputError(f"This model goes by group ids, but calibrate got none. {HOW_TO_PASS_IDS}")
        if groups is not None:
            options["groups"] = groups
    sample = Sample(indexable(X)[0], indexable(y)[0], options)
    if is_fitted:
        if isinstance(machine, OrdinalRegressor):
            refit_readout(machine, sample)
        fit_calibration(machine, [(machine, sample)])
    elif folds := fit_as_set(machine, Sample(sample.X, sample.y, {"groups": groups} | options), cv).folds:
        fit_calibration(machine, [fold[:2] for fold in folds])
    else:
        raise NoPreferenceError("There is too little data to hold any out and calibrate on. Give it more rows.")
    return model


def _is_fitted(machine: Any) -> bool:
    try:
        check_is_fitted(machine)
    except NotFittedError:
        return False
    return True
