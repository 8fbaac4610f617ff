"""Test on each pool, then train on it."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import check_consistent_length, indexable

from preflearn._utils.checks import as_vector
from preflearn._utils.errors import InputError, NoPreferenceError
from preflearn._utils.private_api import take_rows
from preflearn._utils.progress import report_progress
from preflearn._utils.sample import Sample
from preflearn._utils.types import Ints, MatrixLike
from preflearn.estimators import Committee, InstanceRanker
from preflearn.metrics import pairwise_accuracy, usual_gain
from preflearn.model_selection._fitting import fit_and_test
from preflearn.model_selection._folds import forward_splits
from preflearn.model_selection._scoring import metric_function
from preflearn.targets import Groups, ids_as_series

_FEWEST_TO_CHOOSE = 8
_GROWTH_TO_CHOOSE = 1.5
# A fit after every pool would take time in the square of their number.
_GROWTH_TO_FIT = 1.02
_GROWTH_TO_FIT_LINEAR = 1.005


def backtest(
    estimator: InstanceRanker | Committee,
    X: MatrixLike,
    y: ArrayLike,
    groups: ArrayLike,
    *,
    online: bool = False,
    metrics: Sequence[str] = (),
    autotune: bool = False,
    **columns: ArrayLike,
) -> pl.DataFrame:
    """Replay history: rank each pool with a model of the pools before it, in the order of their first rows.

    A `Committee` grows by `partial_fit`. An `InstanceRanker` is refitted on all the past, or with `online=True`
    updated by `partial_fit`. Each of `metrics`, such as "hit_rate" or "ndcg@10", adds a column. NDCG has the linear
    gain if a grade exceeds 10.

    With `autotune=True`, the kind of model is chosen anew on the latest pools whenever the past has grown by half. A
    linear model is refitted once the past has grown by 0.5%, and any other once it has grown by 2%.

    Further keywords, such as `sample_weight` and `positions`, have a value per row, and go to the fits.

    Returns
    -------
    A Polars frame with a row per pool: `pool`, `rows`, `pairwise_accuracy`, its running mean `cumulative`, and for
    a committee the `experts` that voted. The accuracy is null before anything is learned, and for a pool with no pair.
    """
    if not isinstance(estimator, InstanceRanker | Committee):
        raise TypeError(
            f"backtest takes an InstanceRanker or a Committee, not {type(estimator).__name__}. Encode X first."
        )
    if "positions" in columns:
        raise InputError("A backtest would take clicks for grades. Train on earlier showings, and evaluate on later.")
    (X,) = indexable(X)
    grades = as_vector(y, "y")
    check_consistent_length(X, grades)
    pools = Groups.of(groups, len(grades))
    history = pools.rows_in_order()
    is_committee = isinstance(estimator, Committee)
    options = {name: np.asarray(column) for name, column in columns.items()} | {"groups": pools.codes}
    learner = _Learner(estimator, Sample(X, grades, options), online or is_committee, autotune)
    functions = {name: metric_function(name)[0] for name in metrics}
    functions |= {name: partial(one, gain=usual_gain(grades)) for name, one in functions.items() if "ndcg" in name}
    accuracy: list[Any] = [None] * len(history)
    further: dict[str, list[Any]] = {name: [None] * len(history) for name in metrics}
    experts: list[list[int]] = [[] for _ in history]
    n_rows = np.cumsum([len(rows) for rows in history]).tolist()
    has_learned = False
    for time, rows in enumerate(history):
        report_progress("Backtest", time / len(history))
        has_pairs = bool(np.ptp(grades[rows]))
        if has_learned and has_pairs and learner.is_fitted:
            pool = take_rows(X, rows)
            scores = learner.model.predict(pool)
            accuracy[time] = pairwise_accuracy(grades[rows], scores)
            for name, function in functions.items():
                with suppress(NoPreferenceError):
                    further[name][time] = function(grades[rows] - min(grades.min(), 0), scores)
            experts[time] = learner.model.chosen_experts(pool) if is_committee else []
        if learner.is_online or (has_pairs and time + 1 < len(history)):
            learner.learn(history[: time + 1], n_rows[time])
        has_learned |= has_pairs
    if not any(value is not None for value in accuracy):
        raise NoPreferenceError(
            "A backtest needs two pools with both selected and unselected rows. Check y and groups."
        )
    ids = pools.ids[[pools.codes[rows[0]] for rows in history]]
    scored = pl.Series(accuracy, dtype=pl.Float64)
    found = {"pool": ids_as_series(ids), "rows": pl.Series(map(len, history)), "pairwise_accuracy": scored}
    found["cumulative"] = (scored.cum_sum() / scored.cum_count()).forward_fill()
    found |= {name: pl.Series(values, dtype=pl.Float64) for name, values in further.items()}
    return pl.DataFrame(found | ({"experts": pl.Series(experts, dtype=pl.List(pl.Int64))} if is_committee else {}))


class _Learner:
    """Keeps a model up to date with the pools so far."""

    def __init__(self, estimator: Any, sample: Sample, is_online: bool, chooses: bool) -> None:
        self.model = clone(estimator)
        self.is_online = is_online
        self._estimator = estimator
        self._sample = sample
        self._chooses = chooses
        self._rows_at_fit = 0
        self._rows_at_choice = 0

    @property
    def is_fitted(self) -> bool:
        return self.is_online or self._rows_at_fit > 0

    def learn(self, pools: list[Ints], n_rows: int) -> None:
        """`pools` are all so far, and have so many rows."""
        if self.is_online:
            newest = self._sample.take(pools[-1])
            self.model.partial_fit(newest.X, newest.y, **newest.options)
        elif self._chooses and len(pools) >= _FEWEST_TO_CHOOSE and n_rows >= _GROWTH_TO_CHOOSE * self._rows_at_choice:
            self._choose(pools)
            self._rows_at_choice = n_rows
            self._rows_at_fit = n_rows
        else:
            self._refit(pools, n_rows)

    def _choose(self, pools: list[Ints]) -> None:
        past = self._sample.take(np.concatenate(pools))
        times = np.repeat(np.arange(float(len(pools))), [len(rows) for rows in pools])
        splits = forward_splits(times, None, None)
        with warnings.catch_warnings(action="ignore"):  # That a short past is too little to choose on is no news.
            self.model = fit_and_test(self._estimator, past, splits, search="auto").estimator

    def _refit(self, pools: list[Ints], n_rows: int) -> None:
        is_linear = self.model.kernel == "linear" and self.model.scorer is None
        if n_rows >= (_GROWTH_TO_FIT_LINEAR if is_linear else _GROWTH_TO_FIT) * self._rows_at_fit:
            past = self._sample.take(np.concatenate(pools))
            with suppress(NoPreferenceError):
                self.model.set_params(warm_start=is_linear).fit(past.X, past.y, **past.options)
                self._rows_at_fit = n_rows
