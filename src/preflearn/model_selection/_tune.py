"""Search C, and gamma, by cross-validation along warm starts."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from preflearn._utils.errors import InputError
from preflearn._utils.private_api import take_rows
from preflearn._utils.sample import Sample, stacked
from preflearn._utils.search_table import SearchRow, search_table
from preflearn._utils.types import Ints, MatrixLike
from preflearn.estimators import CrossValidation, loss_setting
from preflearn.model_selection._clicks import merging_clicks
from preflearn.model_selection._folds import Split, compares_pairs, prepare, split
from preflearn.model_selection._held_out import Tested, fold_models
from preflearn.model_selection._judge import Judge, scores_for, standard_error
from preflearn.model_selection._optimism import optimism_of
from preflearn.model_selection._pipelines import fit_steps, machine_of, steps_of
from preflearn.model_selection._scoring import Scoring
from preflearn.model_selection._search import PathSearch, Trial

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
    All that was tried is left in `search_`, a Polars frame with the columns of `autotune`'s.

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
    return choose_C(estimator, Sample(X, y, fit_options | {"groups": groups}), cv, scoring).estimator


@merging_clicks
def choose_C(
    estimator: Any,
    given: Sample,
    cv: Any,
    scoring: Scoring,
    reported: Scoring = None,
    losses: Sequence[str] | None = None,
) -> Tested:
    """A Pipeline gets no models of the folds. Of `losses` with equal scores the earlier wins."""
    best = clone(estimator)
    steps = steps_of(best)
    machine = machine_of(best)
    if machine.scorer is not None:
        raise InputError(
            "An estimator with a scorer has no C to tune. Leave scorer at None, which is linear or follows kernel. "
            "For trees, call fit or autotune."
        )
    sample, units = prepare(machine, given)
    scores = scores_for(machine, scoring, reported)
    splits = split(units, sample.y, cv, is_slow=machine.kernel != "linear")
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # The last fit gives any that matters, once.
        judge = Judge(*_validations(steps, machine, sample, units, splits), *scores)
        tried_losses: Sequence[Any] = losses or [machine.loss]
        searches = {loss: PathSearch(judge, {"loss": loss}, _MIN_HELD_OUT) for loss in tried_losses}
        winners = {loss: search.run() for loss, search in searches.items()}
        best_loss = max(winners, key=lambda loss: winners[loss].marks.score)
        winner = winners[best_loss]
        settings = winner.settings | {"loss": best_loss}
        per_fold = [prediction.fitted for prediction in searches[best_loss].predictions]
        folds = fold_models(judge.validations[0], per_fold, settings) if steps is None else []
    tried = [(loss, trial) for loss, search in searches.items() for trial in search.tried]
    optimism = optimism_of(judge, winner.marks, [trial.marks for _, trial in tried])
    del judge, searches  # The last fit needs their memory.
    machine.set_params(**settings)
    machine.fit(fit_steps(best, given.X, given.y), given.y, **sample.options)
    best.search_ = machine.search_ = search_table(_row(machine, loss, trial, winner) for loss, trial in tried)
    return Tested(best, folds, optimism)


def _row(machine: Any, loss: Any, trial: Trial, winner: Trial) -> SearchRow:
    kind = "linear" if machine.kernel == "linear" else "kernel"
    name = str(loss_setting(machine) if loss == machine.loss else loss)
    noise = standard_error(winner.marks.by_block - trial.marks.by_block)
    return SearchRow(kind, name, trial.detail, trial.marks.score, noise, trial is winner)


def _validations(
    steps: Pipeline | None, machine: Any, sample: Sample, units: Ints, splits: list[Split]
) -> tuple[list[CrossValidation], list[Ints]]:
    """Also return the units of each. A pipeline's steps are fitted anew for each fold, so those folds share nothing."""
    if steps is None:
        return [CrossValidation(machine, sample, splits)], [units]
    if compares_pairs(machine):  # Every fold has all the objects.
        return [CrossValidation(machine, replace(sample, X=clone(steps).fit_transform(sample.X)), splits)], [units]
    validations = []
    for train, test in splits:
        own_steps = clone(steps)
        known = sample.take(train)
        X = stacked([own_steps.fit_transform(known.X, known.y), own_steps.transform(take_rows(sample.X, test))])
        parts = np.arange(len(train)), len(train) + np.arange(len(test))
        validations.append(CrossValidation(machine, sample.take(np.append(train, test), X), [parts]))
    return validations, [units[np.append(train, test)] for train, test in splits]
