"""Training on a user's data: in memory, a part at a time, or on a cluster."""

from dataclasses import replace
from typing import Any

from preflearn._utils.errors import InputError
from preflearn.io import Data, Reading, Table, as_table, paths_of, stacked_tables
from preflearn.tables._experiment import warn_if_no_better
from preflearn.tables._fingerprints import file_fingerprints
from preflearn.tables._long_logs import train_if_long_log
from preflearn.tables._preparing import prepared
from preflearn.tables._problem import Problem, SelfTrainedProblem
from preflearn.tables._recipe import Cluster, Recipe
from preflearn.tables._trained import Trained, Training
from preflearn.tables._training import train


def train_from_data(
    given: Problem, data: Data, items: Data, valid: Data, reading: Reading, recipe: Recipe, cluster: Cluster
) -> tuple[Problem, Trained, Reading]:
    """Return the resolved problem, its model, and how later files are to be read."""
    options = [*recipe.given(), *reading.of_tasks(), *cluster.given()]
    options += [name for name, table in {"items": items, "valid": valid}.items() if table is not None]
    given.refuse_others(options, given.takes)
    items = None if items is None else as_table(items, reading)
    problem, trained, table = _train(given, data, items, valid, reading, recipe, cluster)
    training = replace(
        trained.training,
        n_rows=trained.training.n_rows or len(table),
        files=file_fingerprints([*paths_of(data), *paths_of(valid)]),
        read_as=problem.read_as(replace(trained, training=Training()), table),
    )
    warn_if_no_better(trained.held_out)
    return problem, replace(trained, training=training), _remembered(problem, trained, table)


def _train(
    given: Any, data: Data, items: Table | None, valid: Data, reading: Reading, recipe: Recipe, cluster: Cluster
) -> tuple[Problem, Trained, Table]:
    if cluster.given():
        from preflearn.tables._cluster import train_on_cluster

        if valid is not None:
            raise InputError("A cluster holds no rows out. Leave out `valid`, and run evaluate afterwards.")
        return train_on_cluster(given, paths_of(data), items, reading, recipe, cluster)
    if valid is None and (found := train_if_long_log(given, paths_of(data), reading, recipe)):
        return found
    if valid is None:
        table = as_table(data, reading, multilabel=given.has_label_sets)
    else:
        table = stacked_tables(data, valid, reading, multilabel=given.has_label_sets)
    table = replace(table, items=items, ends_with_validation=valid is not None)
    problem, table = prepared(given, table, recipe.features)
    if isinstance(problem, SelfTrainedProblem):
        return problem, problem.train(table, recipe), table
    return problem, train(problem, table, recipe), table


def _remembered(problem: Problem, trained: Trained, table: Table) -> Reading:
    encoder = trained.table_encoder
    dates = [] if encoder is None else [name for name, kind in encoder.kinds_.items() if kind == "dates"]
    time = problem.find(table, "time")
    source = table if table.items is None or encoder is None else table.items
    return source.remembered_reading([*dates, time] if time and table.holds_dates(time) else dates)
