"""Search C, and gamma, by cross-validation along warm starts."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from preflearn._utils.errors import InputError
from preflearn._utils.private_api import take_rows
from preflearn._utils.sample import Sample, stacked
from preflearn._utils.types import MatrixLike
from preflearn.estimators import CrossValidation
from preflearn.model_selection._folds import Split, compares_pairs, prepare, split
from preflearn.model_selection._held_out import FoldModel, fold_models
from preflearn.model_selection._pipelines import fit_steps, machine_of, steps_of
from preflearn.model_selection._scoring import HeldOutScore, Scoring
from preflearn.model_selection._search import Search

Estimator = TypeVar("Estimator")
_MIN_HELD_OUT = 200  # On fewer rows a trial often trails by chance, and its other folds cost little.


def tune(
    estimator: Estimator,
    X: MatrixLike,
    y: Any,
    groups: ArrayLike | None = None,
    *,
    scoring: Scoring = None,
    cv: Any = None,
    **fit_options: Any,
) -> Estimator:
    """Return a copy of the estimator with the best C, refitted on all the data.

    The search starts from a C that suits the data's scale and moves by half powers of ten while the
    held-out score improves. A kernel's gamma is searched too, unless it is set to a number,
    on 300 support rows. Groups are never cut apart, and no metadata routing is needed.
    All that was tried is left in `search_`, a Polars frame.

    Parameters
    ----------
    estimator : a margin machine that has `score`, or a Pipeline that ends in one
    X, y, groups
        As for `fit`. For `ObjectRanker`, y holds the pairs and `groups` one id per pair.
    scoring : str, function or scorer, optional
        A name for `get_scorer` such as "ndcg@10", one of scikit-learn's names or scorers, or a function
        `scoring(y, predictions)`. Each gets `groups=` for an `InstanceRanker` that has them, and higher is better.
        By default the estimator's `score`.
    cv : int or splitter, optional
        The number of folds. By default 5 up to 2,000 rows (300 with a kernel), 3 up to 25,000,
        and then one held-out quarter.
    **fit_options
        Further arguments of `fit`, such as `sample_weight` or `outcome`.
    """
    return tune_with_folds(estimator, Sample(X, y, fit_options | {"groups": groups}), scoring, cv)[0]


def tune_with_folds(
    estimator: Any, given: Sample, scoring: Scoring, cv: Any, losses: Sequence[str] | None = None
) -> tuple[Any, list[FoldModel]]:
    """Also return the best settings' models of the folds, unless the estimator is a Pipeline.

    `losses` are searched in place of the estimator's own. Of equal scores the earlier wins.
    """
    best = clone(estimator)
    steps, machine = steps_of(best), machine_of(best)
    if machine.scorer is not None:
        raise InputError(
            "An estimator with a scorer has no C to tune. Leave scorer at None, which is linear or follows kernel. "
            "For trees, call fit or autotune."
        )
    sample, units = prepare(machine, given)
    score, splits = HeldOutScore(machine, scoring), split(units, sample.y, cv, is_slow=machine.kernel != "linear")
    winners, rows = [], []
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # The last fit gives any that matters, once.
        validations = _validations(steps, machine, sample, splits)
        for loss in losses or [machine.loss]:
            search = Search(validations, score, {"loss": loss}, _MIN_HELD_OUT)
            trial = search.run()
            winners.append((trial.score, trial.settings | {"loss": loss}, trial.per_fold))
            rows += [{"loss": str(loss), **tried} for tried in search.tried]
        _, settings, per_fold = max(winners, key=lambda winner: winner[0])
        folds = list(fold_models(validations[0], per_fold, settings)) if steps is None else []
    del validations, search, trial  # The last fit needs their memory.
    machine.set_params(**settings)
    machine.fit(fit_steps(best, given.X, given.y), given.y, **sample.options)
    schema = {"loss": pl.String} | dict.fromkeys(("C", "gamma", "score"), pl.Float64)
    best.search_ = machine.search_ = pl.DataFrame(rows, schema=schema)
    return best, folds


def _validations(steps: Pipeline | None, machine: Any, sample: Sample, splits: list[Split]) -> list[CrossValidation]:
    """A pipeline's steps are fitted anew for each fold, so then the folds share nothing."""
    if steps is None:
        return [CrossValidation(machine, sample, splits)]
    if compares_pairs(machine):  # Every fold has all the objects.
        return [CrossValidation(machine, replace(sample, X=clone(steps).fit_transform(sample.X)), splits)]
    validations = []
    for train, test in splits:
        own, known = clone(steps), sample.take(train)
        X = stacked([own.fit_transform(known.X, known.y), own.transform(take_rows(sample.X, test))])
        parts = np.arange(len(train)), len(train) + np.arange(len(test))
        validations.append(CrossValidation(machine, sample.take(np.append(train, test), X), [parts]))
    return validations
