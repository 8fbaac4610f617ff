"""Search C, and gamma, by cross-validation along warm starts."""

import warnings
from collections.abc import Sequence
from typing import Any, TypeVar

import polars as pl
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from preflearn._utils.private_api import check_parameters
from preflearn._utils.sample import Sample
from preflearn._utils.types import MatrixLike
from preflearn.distributed import is_partitioned
from preflearn.estimators import InstanceRanker, MarginMachine, split_ids
from preflearn.losses import Loss
from preflearn.model_selection._folds import split
from preflearn.model_selection._scoring import HeldOutScore, Scoring
from preflearn.model_selection._search import Search
from preflearn.preferences import Preferences

Estimator = TypeVar("Estimator")


def tune(
    estimator: Estimator,
    X: MatrixLike,
    y: Any,
    groups: ArrayLike | None = None,
    *,
    scoring: Scoring = None,
    cv: Any = None,
    losses: Sequence[str | Loss] | None = None,
    **fit_options: Any,
) -> Estimator:
    """Return a copy of the estimator with the best C, refitted on all the data.

    The search starts from a C that suits the data's scale and moves by half powers of ten while the
    held-out score improves. A kernel's gamma is searched too, unless it is set to a number. Groups
    are never cut apart, and no metadata routing is needed. All that was tried is left in `search_`, a Polars frame.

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
    losses : sequence, optional
        Search with each of these, in place of the estimator's own loss. Of equal scores the earlier wins.
    **fit_options
        Further arguments of `fit`, such as `sample_weight` or `outcome`.
    """
    best = clone(estimator)
    steps, machine = _steps_and_machine(best)
    check_parameters(machine)
    score = HeldOutScore(machine, scoring)
    if isinstance(y, Preferences):
        raise TypeError("tune cannot split ready-made Preferences by row. Pass the ranks, sets or grades themselves.")
    if is_partitioned(X):
        raise TypeError(
            "tune needs its rows in memory. Tune on a sample of whole groups, then fit on Dask with that C."
        )
    options = {name: value for name, value in fit_options.items() if value is not None}
    if isinstance(machine, InstanceRanker):
        groups = split_ids(machine.group_column, X, groups)[1]
        options.update({} if groups is None else {"groups": groups})
    folds = [_encode(steps, *parts) for parts in split(machine, Sample(X, y, options), groups, cv)]
    winners, rows = [], []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # The last fit gives any warning that matters, once.
        for loss in losses or [machine.loss]:
            search = Search(machine.set_params(loss=loss), folds, score)
            winners.append((search.run(), loss))
            rows += [{"loss": str(loss), "gamma": None, **one.settings, "score": one.score} for one in search.trials]
    del folds, search
    trial, loss = max(winners, key=lambda winner: winner[0].score)
    machine.set_params(loss=loss, **trial.settings)
    if steps is not None:
        X = steps.fit_transform(X, y)
        best.steps[:-1] = steps.steps
    machine.fit(X, y, **options)
    schema = {"loss": pl.String} | dict.fromkeys(("C", "gamma", "score"), pl.Float64)
    best.search_ = machine.search_ = pl.DataFrame(rows, schema=schema)
    return best


def _steps_and_machine(estimator: Any) -> tuple[Pipeline | None, Any]:
    is_pipeline = isinstance(estimator, Pipeline)
    machine = estimator[-1] if is_pipeline else estimator
    if not isinstance(machine, MarginMachine) or not hasattr(machine, "score"):
        raise TypeError(
            f"tune needs one of preflearn's task estimators with a C, not {type(machine).__name__}. "
            "Use GridSearchCV for others."
        )
    return (estimator[:-1] if is_pipeline and len(estimator) > 1 else None), machine


def _encode(steps: Pipeline | None, train: Sample, test: Sample) -> tuple[Sample, Sample]:
    if steps is None:
        return train, test
    steps = clone(steps)
    features = steps.fit_transform(train.X, train.y)
    return Sample(features, train.y, train.options), Sample(steps.transform(test.X), test.y, test.options)
