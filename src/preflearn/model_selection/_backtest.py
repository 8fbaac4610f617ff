"""Test on each pool, then train on it."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import check_consistent_length, indexable

from preflearn._utils.checks import as_vector
from preflearn._utils.errors import NoPreferenceError
from preflearn._utils.private_api import take_rows
from preflearn._utils.progress import report_progress
from preflearn._utils.types import MatrixLike
from preflearn.estimators import Committee, InstanceRanker
from preflearn.metrics import pairwise_accuracy
from preflearn.model_selection._scoring import metric_function
from preflearn.targets import Groups, ids_as_series


def backtest(
    estimator: InstanceRanker | Committee,
    X: MatrixLike,
    y: ArrayLike,
    groups: ArrayLike,
    *,
    online: bool = False,
    metrics: Sequence[str] = (),
) -> pl.DataFrame:
    """Replay history: rank each pool with a model of the pools before it, in the order of their first rows.

    A `Committee` grows by `partial_fit`. An `InstanceRanker` is refitted on all the past, or with `online=True`
    updated by `partial_fit`. Each of `metrics`, such as "top_k_overlap" or "ndcg@10", adds a column.

    Returns
    -------
    A Polars frame with a row per pool: `pool`, `rows`, `pairwise_accuracy`, its running mean `cumulative`, and for
    a committee the `experts` that voted. The accuracy is null before anything is learned, and for a pool with no pair.
    """
    if not isinstance(estimator, InstanceRanker | Committee):
        raise TypeError(
            f"backtest takes an InstanceRanker or a Committee, not {type(estimator).__name__}. Encode X first."
        )
    (X,), grades, model = indexable(X), as_vector(y, "y"), clone(estimator)
    check_consistent_length(X, grades)
    pools, is_committee = Groups.of(groups, len(grades)), isinstance(model, Committee)
    if not is_committee:
        model.set_params(warm_start=model.kernel == "linear" and model.scorer is None)
    history, has_learned = pools.rows_in_order(), False
    accuracy: list[Any] = [None] * len(history)
    functions = {name: metric_function(name)[0] for name in metrics}
    further: dict[str, list[Any]] = {name: [None] * len(history) for name in metrics}
    experts: list[list[int]] = [[] for _ in history]
    for time, rows in enumerate(history):
        report_progress("Backtest", time / len(history))
        pool, has_pairs = take_rows(X, rows), bool(np.ptp(grades[rows]))
        if has_learned and has_pairs:
            scores = model.predict(pool)
            accuracy[time] = pairwise_accuracy(grades[rows], scores)
            for name, function in functions.items():
                with suppress(NoPreferenceError):
                    further[name][time] = function(grades[rows] - min(grades.min(), 0), scores)
            experts[time] = model.chosen_experts(pool) if is_committee else []
        if is_committee or online:
            model.partial_fit(pool, grades[rows], pools.codes[rows])
        elif has_pairs and time + 1 < len(history):
            past = np.concatenate(history[: time + 1])
            with suppress(NoPreferenceError):
                model.fit(take_rows(X, past), grades[past], pools.codes[past])
        has_learned |= has_pairs
    if not any(value is not None for value in accuracy):
        raise NoPreferenceError(
            "A backtest needs two pools with both selected and unselected rows. Check y and groups."
        )
    ids, scored = pools.ids[[pools.codes[rows[0]] for rows in history]], pl.Series(accuracy, dtype=pl.Float64)
    columns = {"pool": ids_as_series(ids), "rows": pl.Series(map(len, history)), "pairwise_accuracy": scored}
    columns["cumulative"] = (scored.cum_sum() / scored.cum_count()).forward_fill()
    columns |= {name: pl.Series(values, dtype=pl.Float64) for name, values in further.items()}
    return pl.DataFrame(columns | ({"experts": pl.Series(experts, dtype=pl.List(pl.Int64))} if is_committee else {}))
