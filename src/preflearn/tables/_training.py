"""Training a problem whose rows have features: encode, hold out, search, calibrate and judge."""

import warnings
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from preflearn import estimators, metrics
from preflearn._utils.errors import InputError
from preflearn._utils.types import Floats, Ints, Matrix
from preflearn.io import Table
from preflearn.preprocessing import TableEncoder
from preflearn.tables._examples import Examples
from preflearn.tables._experiment import Experiment, FoldFit, canonical_order, share_removed
from preflearn.tables._feature_problem import FeatureProblem
from preflearn.tables._fingerprints import kept_fingerprints, row_fingerprints
from preflearn.tables._fitting import configured
from preflearn.tables._held_out import Folds, find_repeats, splits_by_item
from preflearn.tables._ids_and_times import id_columns
from preflearn.tables._recipe import Recipe
from preflearn.tables._requests import Measuring
from preflearn.tables._single_column import likely_columns
from preflearn.tables._trained import SingleColumn, Trained, Training
from preflearn.tables._verdict import Verdict

_SAMPLED_ROWS = 2000
_MOST_CORRELATED_COLUMNS = 500
_TOGETHER = 0.9
_KEPT_PAIRS = 10
_KEPT_IMPORTANCES = 1000
_GIVEAWAY = 0.85  # The share of the baseline's error that one column removes.
_LEAST_FALL = 0.15  # In that share, once the column is left out.
_SECOND_SEARCH_SHARE = 0.2  # Of a time limit.


def train(problem: FeatureProblem, table: Table, recipe: Recipe) -> Trained:
    problem.kind(recipe)  # Settings that clash are refused before the long work.
    examples = problem.examples(table)
    encoder = problem.encoder(examples, recipe)
    return train_encoded(problem, examples, encoder, encoder.fit_transform(examples.feature_rows), recipe)


def train_encoded(
    problem: FeatureProblem, examples: Examples, encoder: TableEncoder, X: Matrix, recipe: Recipe
) -> Trained:
    kind = problem.kind(recipe)
    experiment = _experiment(problem, examples, encoder, X, recipe)
    unfitted = configured(problem.unfitted(recipe, kind), kind, recipe, encoder)
    tested = problem.fit(unfitted, kind, recipe, experiment.searched_sample(unfitted), experiment.folds.splits)
    held_out = [fold[:2] for fold in tested.folds]
    if len(controlled := encoder.controlled_features()):  # From here on the model is measured as it will be used.
        X = _without(experiment.sample.X, controlled)
        experiment = replace(experiment, sample=replace(experiment.sample, X=X))
        held_out = [(machine, replace(sample, X=_without(sample.X, controlled))) for machine, sample in held_out]
    training = _training(tested.estimator, experiment, encoder)
    fits = [FoldFit(fold.machine, fold.rows) for fold in tested.folds]
    if not fits:
        return Trained(tested.estimator, encoder, recipe, None, training)
    with suppress(InputError):  # Not every model's answers have a chance, and predicting says so when asked.
        estimators.fit_calibration(tested.estimator, held_out)
    column, alone = _single_column(problem, experiment, encoder, fits)
    rivals = {} if column is None else {column.title: alone}
    baseline = examples.feature_rows.find(recipe.search.baseline)
    verdict = experiment.verdict(fits, tested.optimism, rivals, baseline)
    training = replace(
        training, single_column=column, notes=problem.learn_from_folds(tested.estimator, experiment, fits)
    )
    if examples.items is not None and experiment.folds.splits is None:
        training = replace(training, notes=[*_new_item_notes(experiment, tested.estimator), *training.notes])
    if column is not None and verdict is not None and _gives_the_answer_away(column, verdict):
        others = replace(
            experiment, sample=replace(experiment.sample, X=_without(experiment.sample.X, column.features))
        )
        limit = recipe.search.time_limit
        hurried = replace(recipe, search=replace(recipe.search, time_limit=limit and limit * _SECOND_SEARCH_SHARE))
        with warnings.catch_warnings(action="ignore"):
            again = problem.fit(unfitted, kind, hurried, others.searched_sample(unfitted), experiment.folds.splits)
        without = others.verdict([FoldFit(fold.machine, fold.rows) for fold in again.folds], again.optimism, {})
        training = replace(training, notes=[*training.notes, *_giveaway_notes(column.name, verdict, without)])
    return Trained(tested.estimator, encoder, recipe, verdict, training)


def _experiment(
    problem: FeatureProblem, examples: Examples, encoder: TableEncoder, X: Matrix, recipe: Recipe
) -> Experiment:
    order = problem.order_of_rows(examples)
    order = canonical_order(examples, X) if order is None else order
    repeats = []
    if recipe.search.cv != 0 and examples.items is None:
        ids = problem.id_columns(examples.table)
        ids += id_columns(examples.table, examples.table.matching(*recipe.features.ignore))
        repeats = find_repeats(
            examples.table, ids, np.zeros((X.shape[0], 0)) if encoder.is_sparse_ else _numbers(X, encoder)
        )
    request = Measuring(metric=recipe.search.metric or problem.headline)
    folds = problem.folds(examples, order, recipe.search.cv, repeats)
    measure = partial(problem.measure, request=request)
    return Experiment(examples, order, examples.sample(X, order), folds, measure, str(request.full_metric))


def _new_item_notes(experiment: Experiment, estimator: Any) -> list[str]:
    """Items have terms of their own, so a score on known items says nothing of their features."""
    folds = Folds(splits_by_item(experiment.sample.y, None), "{count} held-out {noun}, of new items")
    features = np.arange(experiment.sample.X.shape[1])
    fits = []
    for train, test in folds.splits or ():
        with warnings.catch_warnings(action="ignore"), suppress(InputError):
            fits.append(FoldFit(experiment.fit_alone(estimator, features, train), test))
    verdict = replace(experiment, folds=folds).verdict(fits, 0.0, {})
    return [] if verdict is None else verdict.lines()[-1:]


def _single_column(
    problem: FeatureProblem, experiment: Experiment, encoder: TableEncoder, fits: list[FoldFit]
) -> tuple[SingleColumn | None, list[FoldFit]]:
    columns = encoder.features_by_column()
    has_others = len(columns) > 1 or encoder.vectorizers_ or encoder.matches
    names = likely_columns(experiment.sample, columns, experiment.examples.items is not None) if has_others else []
    plain = problem.plain_estimator()
    splits = experiment.splits_of(fits)
    found = {}
    with warnings.catch_warnings(action="ignore"):
        for name in names:
            with suppress(InputError):  # A part may lack what the whole has, such as a second class.
                features = np.array(columns[name])
                found[name] = [
                    FoldFit(experiment.fit_alone(plain, features, train), test, features) for train, test in splits
                ]
        if not found:
            return None, []
        best = next(iter(found)) if len(found) == 1 else max(found, key=lambda name: experiment.merit(found[name]))
        features = np.array(columns[best])
        return SingleColumn(best, features, experiment.fit_alone(plain, features)), found[best]


def _gives_the_answer_away(column: SingleColumn, verdict: Verdict) -> bool:
    return any(
        share_removed(verdict, rival.score) >= _GIVEAWAY for rival in verdict.rivals if rival.name == column.title
    )


def _giveaway_notes(name: str, verdict: Verdict, without: Verdict | None) -> list[str]:
    if without is None or share_removed(verdict, verdict.score) - share_removed(verdict, without.score) < _LEAST_FALL:
        return []
    return [
        f"The column {name!r} gives the answer away: without it, {metrics.spoken(without.metric)} is "
        f"{without.score:.3f}. If it is not known before the answer, pass `ignore={name!r}`."
    ]


def _without(X: Matrix, features: Ints) -> Matrix:
    is_kept = ~np.isin(np.arange(X.shape[1]), features)
    return sparse.csr_array(X * is_kept) if sparse.issparse(X) else X * is_kept


def _training(estimator: Any, experiment: Experiment, encoder: TableEncoder) -> Training:
    """Keep what cannot be read off the estimator itself."""
    X = experiment.sample.X
    kept = kept_fingerprints(row_fingerprints(X)) if experiment.examples.items is None else {}
    if not estimators.is_explainable(estimator):
        return Training(**kept)
    X = X[:: 1 + X.shape[0] // _SAMPLED_ROWS]
    if 1 < len(encoder.means_) <= _MOST_CORRELATED_COLUMNS:
        kept["correlated"] = _correlated(_numbers(X, encoder))
    if not hasattr(estimator, "coef_"):
        shares = estimators.importances(estimator, X)
        largest = np.argsort(-shares, kind="stable")[:_KEPT_IMPORTANCES]
        kept["importances"] = [[int(column), float(shares[column])] for column in largest if shares[column]]
    return Training(**kept)


def _numbers(X: Matrix, encoder: TableEncoder) -> Floats:
    numbers = X[:, : len(encoder.means_)]
    return numbers.toarray() if sparse.issparse(numbers) else numbers


def _correlated(numbers: Floats) -> list[list[Any]]:
    if len(numbers) < 10:
        return []
    with np.errstate(invalid="ignore", divide="ignore"):  # A constant moves with nothing.
        table = np.atleast_2d(np.corrcoef(numbers, rowvar=False))
    pairs = sorted(np.argwhere(np.triu(np.abs(table) >= _TOGETHER, 1)).tolist(), key=lambda pair: -abs(table[*pair]))
    return [[a, b, round(float(table[a, b]), 3)] for a, b in pairs[:_KEPT_PAIRS]]
