"""The metrics of ranked lists."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from preflearn import estimators, metrics, model_selection
from preflearn._utils.errors import InputError, NoPreferenceError
from preflearn._utils.types import Floats
from preflearn.io import Table
from preflearn.tables._examples import Examples
from preflearn.tables._measures import Mean, Measures, Metrics, on_rows
from preflearn.tables._requests import Measuring
from preflearn.targets import Groups, ids_as_series

_WORST_GROUPS = 10


def measure_lists(
    examples: Examples, scores: Floats, calibration: Any, names: list[str], request: Measuring
) -> Measures:
    table = examples.table
    lists = Groups.of(examples.groups, len(table))
    scale = examples.y if examples.y_of_all is None else examples.y_of_all  # So that all folds are measured alike.
    zero = min(scale.min(), 0)
    grades = examples.y - zero
    accuracy = metrics.pairwise_accuracy(grades, scores, groups=lists.codes, per_group=True)
    if not accuracy:
        raise NoPreferenceError("No group has two different grades to compare. Check the target and the groups.")
    functions = _functions(names, scale - zero, request)

    def measure(scores: Floats) -> Metrics:
        if len(lists) == 1:
            return {name: on_rows(function, grades, scores) for name, function in functions.items()}
        return {
            name: Mean.by_id(function(grades, scores, groups=lists.codes, per_group=True), np.arange(len(lists)))
            for name, function in functions.items()
        }

    def worst_groups() -> dict[str, pl.DataFrame]:
        rows = pl.DataFrame({"group": ids_as_series(lists.ids)[list(accuracy)], "pairwise_accuracy": accuracy.values()})
        return {"The worst groups": rows.sort("pairwise_accuracy", maintain_order=True).head(_WORST_GROUPS)}

    answers = None
    if calibration is not None:
        answers = metrics.Answers.of_each(calibration.of(scores, lists), examples.y > calibration.lowest_grade)
    found = partial(
        Measures,
        {"rows": len(table), "groups": len(lists), "groups_with_preferences": len(accuracy)},
        metrics=measure(scores),
        rules=lambda: {"a random order": measure(np.zeros(len(table)))},  # Metrics average over the orders of ties.
        of_column=lambda name: [measure(end) for end in both_ends(table, name)],
        answers=answers,
    )
    if len(lists) > 1:
        return found(len(lists), ids=ids_as_series(lists.ids), tables=worst_groups)
    # The top of one list is a single observation, however long the list.
    return found(len(table), without_interval=[name for name in functions if "@" in name or name == "reciprocal_rank"])


def both_ends(table: Table, name: str) -> list[Floats]:
    """Return a column as scores with its highest first, and with its lowest. Missing values go last."""
    values = table.numbers(name, allow_missing=True)
    return [np.nan_to_num(sign * values, nan=np.nanmin(sign * values, initial=0) - 1) for sign in (1, -1)]


def _functions(names: list[str], grades: Floats, request: Measuring) -> dict[str, Callable[..., Any]]:
    if (wanted := request.full_metric) is not None:
        model_selection.get_scorer(wanted).check(estimators.InstanceRanker())
        if wanted.startswith("click_dcg"):
            raise InputError("The metric click_dcg is for clicks. Name their `position`, or use ndcg.")
        names = [wanted]
    given = request.given("empty", "gain", "relevant")
    options = {"gain": metrics.usual_gain(grades), "relevant": grades[grades > 0].min()} | given
    functions: dict[str, Callable[..., Any]] = {}
    unused = set(given)
    for name in names:
        function = model_selection.metric_function(name)[0]
        taken = options.keys() & inspect.signature(function).parameters.keys()
        functions[name] = partial(function, **{option: options[option] for option in taken})
        unused -= taken
    if unused:
        raise InputError(f"`{min(unused)}` does not apply to the metric {wanted}. Leave it out.")
    return functions
