"""A search on clicks runs on the log's distinct results, with one curve of position bias for all that it tries."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.base import clone

from preflearn._utils.private_api import take_rows
from preflearn._utils.sample import Sample
from preflearn.distributed import is_partitioned
from preflearn.estimators import InstanceRanker, is_raw_log, merged_log
from preflearn.model_selection._pipelines import fit_steps, last_step

Search = TypeVar("Search", bound=Callable[..., Any])


def merging_clicks(search: Search) -> Search:
    @wraps(search)
    def on_results(estimator: Any, sample: Sample, cv: Any, *more: Any, **options: Any) -> Any:
        machine = last_step(estimator)
        if not isinstance(machine, InstanceRanker) or not is_raw_log(sample) or is_partitioned(sample.X):
            return search(estimator, sample, cv, *more, **options)
        X = fit_steps(clone(estimator), sample.X, sample.y)
        results, rows, examination = merged_log(machine, Sample(X, sample.y, sample.options))
        if isinstance(cv, list):
            cv = [tuple(np.flatnonzero(np.isin(rows, side)) for side in split) for split in cv]
        tested = search(estimator, Sample(take_rows(sample.X, rows), results.y, results.options), cv, *more, **options)
        last_step(tested.estimator).examination_ = examination
        return tested

    return cast(Search, on_results)
