"""Fit a model, with or without a search, and keep what is needed to say how good it is."""

import warnings
from collections.abc import Collection, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, Literal

from sklearn.base import clone

from preflearn._utils.errors import NoPreferenceError
from preflearn._utils.sample import Sample
from preflearn.model_selection._autotune import choose_model
from preflearn.model_selection._folds import prepare
from preflearn.model_selection._held_out import Tested, fit_as_set
from preflearn.model_selection._pipelines import fit_steps, machine_of
from preflearn.model_selection._plan import make_plain
from preflearn.model_selection._scoring import Scoring
from preflearn.model_selection._tune import choose_C


def fit_and_test(
    estimator: Any,
    sample: Sample,
    cv: Any,
    *,
    search: Literal["auto", "C"] | None,
    scoring: Scoring = None,
    reported: Scoring = None,
    losses: Sequence[str] | None = None,
    kinds: Collection[str] | None = None,
    time_limit: float | None = None,
) -> Tested:
    """Return a fitted copy of the estimator, its models of the folds, and how much these flatter it.

    `search` is as in `autotune`, or as in `tune`. With too little data to hold any out, it warns and fits the estimator
    as it is set, unless `cv` is a number of folds. `scoring` chooses, and `optimism` is in the metric `reported`. The
    sample's `groups` keep targets together in the folds, even if `fit` takes none.
    """
    is_number = isinstance(cv, Integral)
    if search is None:
        return fit_as_set(clone(estimator), sample, [] if is_number and cv == 0 else cv, reported or scoring)
    try:
        if search == "auto":
            return choose_model(estimator, sample, cv, scoring, reported, losses, kinds, time_limit)
        return choose_C(estimator, sample, cv, scoring, reported, losses)
    except NoPreferenceError as error:
        too_little = error
    plain = _fit_plainly(clone(estimator), sample)  # If the targets teach nothing at all, this says so.
    if is_number:
        raise too_little
    chosen = "a model" if search == "auto" else "C"
    warnings.warn(
        f"There is too little data to hold any out and choose {chosen}, so C is {machine_of(plain).C:g}.", stacklevel=2
    )
    return Tested(plain, [], 0.0)


def _fit_plainly(estimator: Any, given: Sample) -> Any:
    machine = machine_of(estimator)
    sample = prepare(machine, given)[0]
    sample = replace(sample, X=fit_steps(estimator, sample.X, sample.y))
    make_plain(machine, sample)
    machine.fit(sample.X, sample.y, **sample.options)
    return estimator
