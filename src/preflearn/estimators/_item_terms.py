"""How much a margin machine's features count, and what each compared item adds of its own."""

import warnings
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from preflearn._utils.errors import NoPreferenceError
from preflearn._utils.types import Floats, Ints
from preflearn.preferences import among_rows, raw_blocks
from preflearn.risk import Objective
from preflearn.scorers import (
    Average,
    FittedAverage,
    FittedKernel,
    FittedLinear,
    FittedOnColumns,
    FittedOneHot,
    FittedScorer,
    FittedTrees,
    OnColumns,
    Scorer,
    Trees,
    dense_part,
    fit_own_terms,
    fold_numbers,
    learn_own_terms,
)

_ITEM_FOLDS = 5
_ROUNDS = 50  # Enough to tell how useful the features are.
_LEAST_WEIGHT = 0.01  # In log odds. Features that seem useless are still all that can order new items.


class ItemTerms(NamedTuple):
    scorer: FittedScorer
    """The features' part, in log odds."""
    rows: Ints
    """The compared rows."""
    terms: Floats
    feature_share: float


def fit_item_terms(
    scorer: Scorer, fitted: FittedScorer, X: Any, objective: Objective, rng: np.random.RandomState
) -> ItemTerms:
    """Fit log odds = weight · the fitted scores + own terms.

    A scorer partly learns its items by heart, so its own scores would flatter the features. The weight and the terms'
    deviation therefore come from scores that each item gets from a fit without it.
    """
    logistic = Objective(objective.preferences, "logistic")

    def logistic_risk(scores: Floats) -> tuple[float, Floats, Floats]:
        result = logistic(scores)
        return result.value, result.gradient, result.curvature

    rows = np.flatnonzero(raw_blocks(objective.preferences).cost_per_row(X.shape[0]) > 0)
    as_new = _scores_as_new(scorer, fitted, X, objective, rows, rng)
    learned = learn_own_terms(logistic_risk, as_new, (_LEAST_WEIGHT, np.inf))
    scores = fitted.scores(X)[:, 0]
    factor = learned.weight / _spread(scores[rows])
    terms = fit_own_terms(logistic_risk, scores, learned.deviation, (factor, factor)).terms
    share = learned.weight**2 / (learned.weight**2 + learned.deviation**2)
    return ItemTerms(_scaled(fitted, factor), rows, terms[rows], share)


def _scores_as_new(
    scorer: Scorer, fitted: FittedScorer, X: Any, objective: Objective, rows: Ints, rng: np.random.RandomState
) -> Floats:
    """Return standardised scores of these rows, each from a fit to comparisons among other rows."""
    standardised = np.zeros(X.shape[0])
    numbers = fold_numbers(rows, _ITEM_FOLDS, rng)
    for number in np.unique(numbers):
        held_out = rows[numbers == number]
        known = among_rows(objective.preferences, ~np.isin(np.arange(X.shape[0]), held_out))
        # A fold may be left with nothing to learn from. The fit to all the rows has given any warning.
        with suppress(NoPreferenceError), warnings.catch_warnings(action="ignore"):
            scores = _refitted_scores(scorer, fitted, X, Objective(known, objective.loss))
            standardised[held_out] = (scores[held_out] - scores[rows].mean()) / _spread(scores[rows])
    return standardised


def _refitted_scores(scorer: Scorer, fitted: FittedScorer, X: Any, objective: Objective) -> Floats:
    """Fit the scorer to other preferences, without the folds of its own that would make that many times slower."""
    if isinstance(scorer, Average) and isinstance(fitted, FittedAverage):
        parts = [
            _refitted_scores(member, fitted_member, X, Objective(objective.preferences, loss))
            for (member, loss), fitted_member in zip(scorer.members, fitted.members, strict=True)
        ]
        return fitted.weights @ parts
    if isinstance(scorer, OnColumns) and isinstance(fitted, FittedOnColumns):
        return _refitted_scores(scorer.member, fitted.member, dense_part(X, scorer.columns), objective)
    if isinstance(scorer, Trees) and scorer.n_trees is None:
        scorer = clone(scorer).set_params(n_trees=_ROUNDS)
    return scorer.fit(X, objective).scorer.scores(X)[:, 0]


def _spread(scores: Floats) -> float:
    """Scores that differ by no more than rounding are left as they are."""
    return float(scores.std()) if scores.std() > 1e-9 * np.abs(scores).max() else 1.0


def _scaled(fitted: FittedScorer, factor: float) -> FittedScorer:
    """Multiply the scores, and keep the kind of model, so that its weights can still be read and exported."""
    intercept = factor * fitted.intercept
    match fitted:
        case FittedLinear():
            return replace(fitted, intercept=intercept, coef=factor * fitted.coef)
        case FittedKernel():
            return replace(fitted, intercept=intercept, dual_coef=factor * fitted.dual_coef)
        case FittedTrees():
            forest = replace(fitted.forest, value=factor * fitted.forest.value)
            return replace(fitted, intercept=intercept, forest=forest)
        case FittedAverage():
            return replace(fitted, intercept=intercept, weights=factor * fitted.weights)
        case FittedOnColumns() | FittedOneHot():
            return replace(fitted, intercept=intercept, member=_scaled(fitted.member, factor))
    return FittedAverage(
        members=[fitted], weights=np.array([factor]), intercept=intercept, thresholds=fitted.thresholds
    )
