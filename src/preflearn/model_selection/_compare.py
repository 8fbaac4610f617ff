"""Tell whether one model beats another on the same rows."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from sklearn.utils import check_consistent_length, indexable

from preflearn._utils.errors import InputError, NoPreferenceError
from preflearn._utils.private_api import take_rows
from preflearn._utils.types import Floats, Ints
from preflearn.distributed import n_rows_of
from preflearn.model_selection._resampling import Difference, holm
from preflearn.model_selection._scoring import Scoring, metric_function
from preflearn.targets import Groups

COMPARISON_COLUMNS = (
    {"model": pl.String}
    | dict.fromkeys(("value", "difference", "lower", "upper", "p_value"), pl.Float64)
    | dict.fromkeys(("wins", "losses", "ties"), pl.Int64)
)


def compare(
    y: Any, predictions: Mapping[Any, Any] | Sequence[Any], groups: ArrayLike | None = None, scoring: Scoring = None
) -> pl.DataFrame:
    """Measure several models' predictions for the same rows, and test each against the first.

    The test is paired, and goes by group, or without groups by row: Student's for a metric that is a mean over
    groups, and otherwise with the bootstrap's standard error. It speaks of these fitted models, not of how another
    training set would turn out. The p-values have Holm's correction for the number of rivals.

    Parameters
    ----------
    y : the true grades, labels or values
    predictions : mapping from names to what each model's `predict` gave, or a list of those
    groups : array of shape (n_rows,), optional
    scoring : str or function, optional
        A name for `get_scorer`, or `scoring(y, predictions)`, of which more is better. By default "pairwise_accuracy"
        for scores with groups, and "accuracy" for labels.

    Returns
    -------
    A Polars frame with a row per `model`: its `value`, its `difference` from the first, the 95% bounds `lower` and
    `upper` of that, and the `p_value`. For a mean over groups, `wins`, `losses` and `ties` count the groups.

    Examples
    --------
    >>> scores = {"old": [1, 2, 1, 2, 2, 1], "new": [2, 1, 2, 1, 2, 1]}
    >>> compare([1, 0, 1, 0, 1, 0], scores, list("aabbcc"), "mrr").select("model", "wins", "ties").row(1)
    ('new', 2, 1)
    """
    named = dict(predictions if isinstance(predictions, Mapping) else enumerate(predictions))
    if len(named) < 2:
        raise InputError("A comparison needs the predictions of two or more models.")
    y, *tables = indexable(y, *named.values())
    check_consistent_length(y, *tables)
    scoring = _default_scoring(tables[0], groups) if scoring is None else scoring
    function, sign = metric_function(scoring) if isinstance(scoring, str) else (scoring, 1)
    units = Groups.of(np.arange(n_rows_of(y)) if groups is None else groups, n_rows_of(y))
    parameters = inspect.signature(function).parameters
    differences: list[Difference]
    if "per_group" in parameters and (groups is not None or np.ndim(y) == 2):
        ids = {} if groups is None else {"groups": units.codes}
        per_unit = [_in_order(function(y, table, per_group=True, **ids), len(units)) for table in tables]
        values = [float(np.nanmean(own)) for own in per_unit]
        differences = [Difference.of_means(own, per_unit[0], sign) for own in per_unit[1:]]
    else:
        if "k" in parameters:
            raise InputError("The top of one list is a single observation, so it has no interval. Pass groups=.")
        takes_groups = groups is not None and "groups" in parameters
        members = None if groups is None else units.rows_in_order()
        metrics = [partial(_on_units, function, y, table, members, takes_groups) for table in tables]
        values = [metric(np.arange(len(units))) for metric in metrics]
        differences = [Difference.of_metrics(own, metrics[0], len(units)) for own in metrics[1:]]
    return comparison_table(list(map(str, named)), values, differences)


def comparison_table(names: list[str], values: list[float], differences: list[Difference]) -> pl.DataFrame:
    """There is a difference for each model but the first."""
    p_values = holm([difference.p_value for difference in differences])
    corrected = [one._replace(p_value=p_value) for one, p_value in zip(differences, p_values, strict=True)]
    found = [(None,) * len(Difference._fields), *corrected]
    rows = [(name, value, *own) for name, value, own in zip(names, values, found, strict=True)]
    return pl.DataFrame(rows, schema=COMPARISON_COLUMNS, orient="row")


def _default_scoring(predicted: Any, groups: Any) -> str:
    values = np.asarray(predicted)
    if values.ndim == 1 and values.dtype.kind == "f" and groups is not None:
        return "pairwise_accuracy"
    if values.ndim == 1 and values.dtype.kind != "f" and (groups is None or values.dtype.kind not in "iu"):
        return "accuracy"
    raise InputError('These predictions suit several metrics. Name one, as in scoring="mae" or "ndcg@10".')


def _in_order(by_unit: Any, n_units: int) -> Floats:
    if not by_unit:
        raise NoPreferenceError("No group has a preference to measure. Check y and the groups.")
    return np.array([by_unit.get(unit, np.nan) for unit in range(n_units)])


def _on_units(
    function: Callable[..., float], y: Any, predicted: Any, members: list[Ints] | None, takes_groups: bool, units: Ints
) -> float:
    if members is None:
        return float(function(_rows(y, units), _rows(predicted, units)))
    drawn = [members[unit] for unit in units]
    rows = np.concatenate(drawn)
    # A group that is drawn twice counts as two groups.
    ids = {"groups": np.arange(len(drawn)).repeat(list(map(len, drawn)))} if takes_groups else {}
    return float(function(_rows(y, rows), _rows(predicted, rows), **ids))


def _rows(table: Any, rows: Ints) -> Any:
    """For a small array, `take_rows` would take longer than the metric."""
    return table[rows] if isinstance(table, np.ndarray) else take_rows(table, rows)
