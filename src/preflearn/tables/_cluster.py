"""Training on Parquet files that only the workers read in full."""

import copy
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone

from preflearn import distributed
from preflearn._utils.errors import InputError, NoPreferenceError
from preflearn._utils.progress import report_progress
from preflearn._utils.sample import Sample
from preflearn.distributed import ROW_NUMBERS, Delayed, Partitions, among_compared, compute, later
from preflearn.estimators import check_cluster_settings, fit_partitions
from preflearn.io import Piece, Reading, Source, Table, joined_table, pieces_of
from preflearn.preprocessing import TableEncoder
from preflearn.tables._feature_problem import FeatureProblem
from preflearn.tables._features import Features
from preflearn.tables._fitting import configured
from preflearn.tables._preparing import prepared
from preflearn.tables._recipe import Cluster, Recipe
from preflearn.tables._trained import Trained, Training
from preflearn.tables.problems._clicks import suited_to

_SAMPLE_ROWS = 100_000
_SAMPLE_VALUES = 10_000_000


def train_on_cluster(
    given: FeatureProblem,
    paths: Sequence[Path],
    items: Table | None,
    options: Reading,
    recipe: Recipe,
    cluster: Cluster,
) -> tuple[FeatureProblem, Trained, Table]:
    """Return the resolved problem, its model, and the sample from which the encoding was learned."""
    kind = _kind(given, recipe)
    if not paths:
        raise InputError("A cluster reads Parquet files. Pass their paths, or fit an estimator to a Dask frame.")
    pieces = pieces_of(paths)
    with distributed.cluster(cluster.scheduler, cluster.workers, cluster.worker_memory):
        return _train_on_pieces(given, kind, pieces, items, options, recipe)


def _train_on_pieces(
    given: FeatureProblem, kind: str | None, pieces: list[Piece], items: Table | None, options: Reading, recipe: Recipe
) -> tuple[FeatureProblem, Trained, Table]:
    """Learn the encoding, and C unless it is given, on a sample from every piece; then fit to all rows."""
    n_rows = sum(len(piece.rows) for piece in pieces)
    report_progress("Sampling", 0.0)
    share = min(_SAMPLE_ROWS, _SAMPLE_VALUES // pieces[0].n_columns) / n_rows
    sources = compute([later(_sampled, piece, options, share, given, recipe.features)() for piece in pieces])
    report_progress("Sampling", 1.0)
    problem, table = prepared(given, replace(joined_table(tuple(sources)), items=items, is_part=True), recipe.features)
    table = replace(table, skipped=())  # A sample's count would mislead.
    examples = problem.examples(table)
    encoder = problem.encoder(examples, recipe).set_params(numbers_items=False, id_column=None)
    X = encoder.fit_transform(examples.feature_rows)
    estimator = configured(problem.unfitted(recipe, kind), kind, recipe, encoder)
    if "id_column" in estimator.get_params():
        estimator.set_params(id_column=None)
    check_cluster_settings(estimator)
    if kind in ("linear", "kernel") and recipe.hyperparameters.C is None:
        try:
            splits = problem.folds(examples, np.arange(len(examples.table)), None, ()).splits
            estimator = clone(problem.fit(estimator, kind, recipe, examples.sample(X), splits).estimator)
        except NoPreferenceError:
            warnings.warn(f"The sample has no preference to tune C on, so it is {estimator.C:g}.", stacklevel=2)
    shared = [_sent_once(value) for value in (problem, encoder, items)]
    samples = [later(_encoded, piece, options)(*shared) for piece in pieces]
    estimator = fit_partitions(estimator, Partitions(samples, tuple(examples.options)))
    return problem, Trained(estimator, encoder, recipe, None, Training(n_rows=n_rows)), table


def _kind(problem: FeatureProblem, recipe: Recipe) -> str | None:
    if recipe.search.given("cv", "time_limit", "baseline"):
        name = min(recipe.search.given("cv", "time_limit", "baseline"))
        raise InputError(f"A cluster holds no rows out. Leave out `{name}`, and run evaluate afterwards.")
    kind = recipe.kind([kind for kind in problem.kinds if kind != "auto"])
    if kind == "gp" or getattr(problem, "committee", False):
        raise InputError("`committee` and `model='gp'` do not run on a cluster. Train them on one machine.")
    if "control_length" in problem.given():
        raise InputError("A cluster does not fit the effect of length. Leave out `control_length`, or train here.")
    if kind == "trees" and problem.task not in ("rank", "select", "pairs"):
        raise InputError(f"On a cluster, trees only rank rows. Drop them, or train {problem.task} on one machine.")
    return kind


def _sent_once(value: Any) -> Delayed:
    """A table of items or a vocabulary is too large to send with every piece."""
    return later(copy.copy, value)()


def _sampled(piece: Piece, options: Reading, share: float, problem: FeatureProblem, features: Features) -> Source:
    """Take the lists with the lowest hashes, so that every piece favours the same ones."""
    table = piece.read(options)
    order = np.random.default_rng(0).permutation(len(table))
    if (lists := suited_to(problem, table, features).lists(table)) is not None:
        order = order[np.argsort(pl.Series(lists).hash(0).to_numpy()[order], kind="stable")]
    is_kept = np.zeros(len(table), dtype=bool)
    is_kept[order[: int(np.ceil(share * len(table)))]] = True
    is_kept[problem.required_rows(table)] = True
    return table.filter(is_kept).sources[0]


def _encoded(piece: Piece, options: Reading, problem: FeatureProblem, encoder: TableEncoder, items: Any) -> Sample:
    table = replace(piece.read(options), items=items, is_part=True)
    examples = problem.examples(problem.usable_rows(table, Features(), Trained(None, encoder)))
    if items is not None:
        numbers, pairs = among_compared(examples.y)
        compared = items.filter(np.isin(np.arange(len(items)), numbers))
        examples = replace(examples, items=compared, y=pairs, options=examples.options | {ROW_NUMBERS: numbers})
    with warnings.catch_warnings(action="ignore"):  # One piece may well lack every known category.
        return examples.sample(encoder.transform(examples.feature_rows))
