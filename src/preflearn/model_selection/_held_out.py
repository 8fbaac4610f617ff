"""The models that a fit leaves behind on its folds. They say how good it is, and how sure."""

import warnings
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from preflearn._utils.errors import InputError, NoPreferenceError
from preflearn._utils.progress import report_progress
from preflearn._utils.sample import Sample, n_bytes_of
from preflearn._utils.types import Ints
from preflearn.estimators import CrossValidation, MarginMachine
from preflearn.model_selection._clicks import merging_clicks
from preflearn.model_selection._folds import Split, compares_pairs, split, units_of
from preflearn.model_selection._judge import Judge, scores_for
from preflearn.model_selection._optimism import optimism_of
from preflearn.model_selection._scoring import Scoring
from preflearn.scorers import CrossFit, FittedScorer, Trees

FEW_TARGETS = 500
"""One fold of so few says too little, and any fit to them is quick."""
_CHEAP_BYTES = 2 << 20


class FoldModel(NamedTuple):
    machine: Any
    held_out: Sample
    rows: Ints
    """The numbers of the held-out targets."""


class Tested(NamedTuple):
    estimator: Any
    folds: list[FoldModel]
    optimism: float
    """How much the choices that were made on the folds flatter their score. Take it off, where higher is better."""


def fold_models(validation: CrossValidation, fitted: list[FittedScorer], settings: dict[str, Any]) -> list[FoldModel]:
    machines = validation.of_folds(fitted, settings)
    return [
        FoldModel(own, validation.take(rows), rows) for own, rows in zip(machines, validation.held_out, strict=True)
    ]


def adopt(machine: Any, validation: CrossValidation, fitted: CrossFit, settings: dict[str, Any]) -> None:
    """Make the machine the fit to all the rows."""
    vars(machine).update(vars(validation.of_all(fitted, settings)))
    if fitted.fit.warning is not None:
        warnings.warn(fitted.fit.warning, stacklevel=3)


@merging_clicks
def fit_as_set(machine: Any, sample: Sample, cv: Any, reported: Scoring = None) -> Tested:
    """Fit this very machine. It gets no models of the folds if there is too little to hold out.

    Trees that stop early have such models anyway. Others are fitted anew: unless `cv` is given, to one fold only
    where fits are slow.
    """
    options = dict(sample.options)
    groups = options.get("groups") if has_fit_parameter(machine, "groups") else options.pop("groups", None)
    sample = replace(sample, options=options)
    units = units_of(machine, sample.y, options.get("queries", groups))
    try:
        splits = split(units, sample.y, cv)
    except NoPreferenceError:
        if cv is not None:
            raise
        splits = []
    if _stops_early(machine) and (validation := CrossValidation(machine, sample, splits)).folds:
        return _stopped_early(machine, validation, units, reported)
    machine.fit(sample.X, sample.y, **sample.options)
    is_cheap = isinstance(machine, MarginMachine) and machine.kernel == "linear" and n_bytes_of(sample.X) < _CHEAP_BYTES
    takes_all = is_cheap or cv is not None or len(units) <= FEW_TARGETS
    return Tested(machine, _refitted(machine, sample, splits if takes_all else splits[:1]), 0.0)


def _stops_early(machine: Any) -> bool:
    scorer = getattr(machine, "scorer", None)
    return scorer == "trees" or (isinstance(scorer, Trees) and scorer.n_trees is None)


def _stopped_early(machine: Any, validation: CrossValidation, units: Ints, reported: Scoring) -> Tested:
    scorer, objective = validation.scorer_and_objective({})
    fitted = scorer.cross_fit(validation.X, objective, validation.folds)
    adopt(machine, validation, fitted, {})
    optimism = 0.0
    if fitted.passed_over and hasattr(machine, "score"):
        judge = Judge([validation], [units], *scores_for(machine, reported, None))
        tried = [judge.marks(judge.predict_all(models, {})) for models in (fitted.per_fold, *fitted.passed_over)]
        optimism = optimism_of(judge, tried[0], tried)
    return Tested(machine, fold_models(validation, fitted.per_fold, {}), optimism)


def _refitted(machine: Any, sample: Sample, splits: list[Split]) -> list[FoldModel]:
    X = sample.X if compares_pairs(machine) else None
    models = []
    for number, (train, test) in enumerate(splits):
        report_progress("Testing", number / len(splits))
        known = sample.take(train, X)
        # A part may lack what the whole has, such as a second class. The whole has given its warnings.
        with suppress(InputError), warnings.catch_warnings(action="ignore"):
            models.append(FoldModel(clone(machine).fit(known.X, known.y, **known.options), sample.take(test, X), test))
    return models
