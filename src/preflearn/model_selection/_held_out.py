"""The models that a fit leaves behind on its folds. They say how good it is, and how sure."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from sklearn.base import clone

from preflearn._utils.errors import InputError, NoPreferenceError
from preflearn._utils.progress import report_progress
from preflearn._utils.sample import Sample, n_bytes_of
from preflearn._utils.types import Ints
from preflearn.estimators import CrossValidation, MarginMachine
from preflearn.model_selection._folds import Split, compares_pairs, split, units_of
from preflearn.model_selection._resampling import student_interval
from preflearn.scorers import CrossFit, FittedScorer, Trees

_PARTS = 20  # The held-out groups are measured in about this many, to tell a lead from noise.
_CHEAP_BYTES = 2 << 20


class FoldModel(NamedTuple):
    machine: Any
    held_out: Sample
    rows: Ints
    """The numbers of the held-out targets."""


def fold_models(
    validation: CrossValidation, fitted: list[FittedScorer], settings: dict[str, Any]
) -> Iterator[FoldModel]:
    """Each one's probabilities take a fit, so they are made only if they are asked for."""
    for number, (scorer, rows) in enumerate(zip(fitted, validation.held_out, strict=True)):
        yield FoldModel(validation.of_fold(number, scorer, settings, calibrate=True), validation.take(rows), rows)


def adopt(machine: Any, validation: CrossValidation, fitted: CrossFit, settings: dict[str, Any]) -> Iterator[FoldModel]:
    """Make the machine the fit to all the rows, and return the folds' models."""
    vars(machine).update(vars(validation.of_all(fitted, settings)))
    if fitted.fit.warning is not None:
        warnings.warn(fitted.fit.warning, stacklevel=3)
    return fold_models(validation, fitted.per_fold, settings)


def stops_early(machine: Any) -> bool:
    scorer = getattr(machine, "scorer", None)
    return scorer == "trees" or (isinstance(scorer, Trees) and scorer.n_trees is None)


def fit_with_folds(machine: Any, sample: Sample, cv: Any = None, groups: Any = None) -> list[FoldModel]:
    """Fit the machine as it is set. Return models of the folds, or none if there is too little to hold out.

    Trees that stop early have such models anyway. Others are fitted anew: unless `cv` is given, to one fold only
    where fits are slow.
    """
    try:
        splits = split(units_of(machine, sample.y, sample.options.get("groups", groups)), sample.y, cv)
    except NoPreferenceError:
        if cv is not None:
            raise
        splits = []
    if stops_early(machine) and (validation := CrossValidation(machine, sample, splits)).folds:
        scorer, objective = validation.scorer_and_objective({})
        return list(adopt(machine, validation, scorer.cross_fit(validation.X, objective, validation.folds), {}))
    machine.fit(sample.X, sample.y, **sample.options)
    is_cheap = isinstance(machine, MarginMachine) and machine.kernel == "linear" and n_bytes_of(sample.X) < _CHEAP_BYTES
    return _refitted(machine, sample, splits if is_cheap or cv is not None else splits[:1])


def _refitted(machine: Any, sample: Sample, splits: list[Split]) -> list[FoldModel]:
    X, models = sample.X if compares_pairs(machine) else None, []
    for number, (train, test) in enumerate(splits):
        report_progress("Testing", number / len(splits))
        known = sample.take(train, X)
        # A part may lack what the whole has, such as a second class. The whole has given its warnings.
        with suppress(InputError), warnings.catch_warnings(action="ignore"):
            models.append(FoldModel(clone(machine).fit(known.X, known.y, **known.options), sample.take(test, X), test))
    return models


def held_out_score(
    folds: list[FoldModel], score: Callable[[Any, Sample], float], groups: Any = None
) -> tuple[float, tuple[float, float] | None]:
    """Return the folds' mean score, NaN if there is none, and a 95% interval from the spread of about 20 parts.

    No part cuts a group. `groups` has an id per target, for a machine whose samples have none.
    """
    scores, by_part = [], []
    for machine, sample, index in folds:
        scores.append(score(machine, sample))
        units = units_of(machine, sample.y, sample.options.get("groups") if groups is None else groups[index])
        by_part += part_scores(score, machine, sample, units, len(folds))
    if np.isnan(scores).all():
        return np.nan, None
    value, known = float(np.nanmean(scores)), list(filter(np.isfinite, by_part))
    if len(known) < 5 or not np.ptp(known):
        return value, None
    return value, student_interval(value, stats.sem(known), len(known), known)


def part_scores(
    score: Callable[[Any, Sample], float], machine: Any, sample: Sample, units: Ints, n_folds: int
) -> list[float]:
    """Score a fold in parts that cut no unit. A part may be too small to have a score, and then gets NaN."""
    part = np.unique(units, return_inverse=True)[1] % math.ceil(_PARTS / n_folds)
    scores = [np.nan] * (part.max() + 1)
    for number in range(len(scores)):
        rows = sample.take(np.flatnonzero(part == number), sample.X if compares_pairs(machine) else None)
        with suppress(ValueError), warnings.catch_warnings(action="ignore"):
            scores[number] = score(machine, rows)
    return scores
