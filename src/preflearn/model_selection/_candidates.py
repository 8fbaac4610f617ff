"""The models that `autotune` tries, each fitted to the folds and to all the rows."""

import time
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
from scipy import sparse

from preflearn._utils.errors import counted
from preflearn._utils.progress import OutOfTime, until
from preflearn._utils.types import Ints, Matrix
from preflearn.estimators import LINEAR_SETTINGS, CrossValidation
from preflearn.model_selection._scoring import HeldOutScore
from preflearn.model_selection._search import SEARCH_RANK, Search
from preflearn.preferences import raw_blocks
from preflearn.scorers import (
    Average,
    CrossFit,
    Fit,
    Linear,
    OnColumns,
    OneHot,
    OneHotEncoding,
    Trees,
    fit_least_squares,
    stack,
    with_encoding,
)

_SEARCH_SHARE = 0.7  # Of a candidate's time. The fit to all the rows gets the rest.
_MAX_KERNEL_SCORES, _MAX_DENSE_FEATURES, _MAX_TREE_LABELS, _FEWEST_TREE_ROWS = 300_000, 1000, 30, 40
_LEAST_SHARE = 0.05
_DENSE_SHARE = 0.75  # Of the rows. Hardly a word is in so many.


@dataclass(frozen=True)
class Candidate:
    model: str
    validation: CrossValidation
    settings: dict[str, Any]
    """The machine's parameters that make this model."""
    fitted: CrossFit
    detail: str

    @property
    def loss(self) -> str:
        loss = self.settings.get("loss", self.validation.machine.loss)
        scorer = self.settings.get("scorer")
        is_smoothed = loss == "hinge" and scorer is not None and scorer.needs_smooth_loss
        return self.validation.smooth_loss if is_smoothed else str(loss)


def searched(validation: CrossValidation, score: HeldOutScore, settings: dict[str, Any], deadline: float) -> Candidate:
    """Search a linear or kernel model. The search ends in time for the last fit, which raises `OutOfTime` if late."""
    is_linear = settings["kernel"] == "linear"
    if not is_linear and validation.machine.n_components == "auto" and _n_labels(validation) == 1:
        settings = settings | {"n_components": SEARCH_RANK}  # One score gains little from more, and takes far longer.
    search, now = Search([validation], score, settings), time.monotonic()
    try:
        with until(now + _SEARCH_SHARE * (deadline - now)):
            search.run()
    except OutOfTime:
        if search.best is None:
            raise
    assert search.best is not None
    settings = settings | search.best.settings
    scorer, objective = validation.scorer_and_objective(settings)
    with until(np.inf if is_linear else deadline + (deadline - now) / 2):
        fit = scorer.fit(validation.X, objective)
    detail = ", ".join(f"{name}={value:g}" for name, value in search.best.settings.items())
    return Candidate(
        "linear" if is_linear else "kernel", validation, settings, CrossFit(fit, search.best.per_fold), detail
    )


def least_squares(validation: CrossValidation) -> Candidate:
    """The cheapest model of all, which no deadline stops."""
    settings = {"kernel": "linear", "loss": "squared_hinge"}
    scorer, objective = validation.scorer_and_objective(settings)
    assert isinstance(scorer, Linear)
    fit = partial(fit_least_squares, validation.X, fit_intercept=scorer.fit_intercept)
    fitted = CrossFit(Fit(fit(objective.preferences), n_iter=1), [fit(fold.train) for fold in validation.folds])
    return Candidate("linear", validation, settings, fitted, "least squares")


def untuned(validation: CrossValidation) -> Candidate:
    """The cheapest model of a precomputed kernel."""
    scorer, objective = validation.scorer_and_objective({})
    fitted = scorer.cross_fit(validation.X, objective, validation.folds)
    return Candidate("kernel", validation, {}, fitted, f"C={validation.machine.C:g}, not tuned")


def boosted(validation: CrossValidation, trees: Trees, deadline: float) -> Candidate:
    settings = with_scorer(validation.machine, trees)
    scorer, objective = validation.scorer_and_objective(settings)
    fitted = scorer.cross_fit(validation.X, objective, validation.folds, deadline)
    details = [f"{fitted.fit.n_iter} rounds"]
    details += ["extra trees"] if trees.extra_trees else []
    details += ["ndcg costs"] if raw_blocks(objective.preferences).follows_positions else []
    return Candidate("trees", validation, settings, fitted, ", ".join(details))


def dense_columns(X: Matrix) -> Ints | None:
    """Of sparse features too many for a kernel, return those that most rows have: numbers and embeddings."""
    if not sparse.issparse(X) or X.shape[1] <= _MAX_DENSE_FEATURES:
        return None
    columns = np.flatnonzero(np.bincount(X.indices, minlength=X.shape[1]) > _DENSE_SHARE * X.shape[0])
    return columns if len(columns) > 1 else None


def on_columns(
    validation: CrossValidation, columns: Ints, fit: Callable[[float], Candidate], deadline: float
) -> Candidate:
    """Fit a candidate to some columns, and return it as a model of all."""
    narrow = fit(deadline)
    scorer = OnColumns(narrow.validation.scorer_and_objective(narrow.settings)[0], columns)
    settings = with_scorer(validation.machine, scorer) | {"loss": narrow.settings.get("loss", validation.machine.loss)}
    detail = f"{narrow.detail}, {counted(len(columns), 'dense features')}"
    return Candidate(narrow.model, validation, settings, scorer.widened(narrow.fitted), detail)


def one_hot(validation: CrossValidation, encoding: OneHotEncoding, encoded: Candidate) -> Candidate:
    """Return a candidate that was fitted to encoded features as a model of the rows as they were given."""
    scorer = OneHot(encoded.validation.scorer_and_objective(encoded.settings)[0])
    loss = encoded.settings.get("loss", validation.machine.loss)
    settings = with_scorer(validation.machine, scorer) | {"loss": loss}
    return Candidate(encoded.model, validation, settings, with_encoding(encoded.fitted, encoding), encoded.detail)


def averaged(members: list[Candidate]) -> Candidate | None:
    """Return the best weighted sum, unless that is one of the members alone."""
    if len(members) < 2:
        return None
    validation = members[0].validation
    parts = [validation.scorer_and_objective(member.settings) for member in members]
    settings = with_scorer(validation.machine, Average([(scorer, objective.loss) for scorer, objective in parts]))
    objective = validation.scorer_and_objective(settings)[1]
    fitted, shares = stack(validation.X, objective, validation.folds, [member.fitted for member in members])
    if shares.min() < _LEAST_SHARE:
        return averaged(list(compress(members, np.arange(len(members)) != shares.argmin())))
    kinds = np.array([member.model for member in members])
    detail = " + ".join(f"{shares[kinds == kind].sum():.0%} {kind}" for kind in dict.fromkeys(kinds))
    return Candidate("average", validation, settings, fitted, detail)


def with_scorer(machine: Any, scorer: Any) -> dict[str, Any]:
    """Return the settings that give the machine this scorer, and take back those of linear models."""
    return {field.name: field.default for field in fields(machine) if field.name in LINEAR_SETTINGS} | {
        "scorer": scorer
    }


def why_no_kernel(validation: CrossValidation) -> str | None:
    if sparse.issparse(validation.X) and validation.X.shape[1] > _MAX_DENSE_FEATURES:
        return "sparse features"
    return "too many rows" if validation.X.shape[0] * _n_labels(validation) > _MAX_KERNEL_SCORES else None


def why_no_trees(validation: CrossValidation) -> str | None:
    n_rows, n_features = validation.X.shape
    if validation.machine.kernel == "precomputed":
        return "a precomputed kernel"
    if _n_labels(validation) > _MAX_TREE_LABELS:
        return "too many labels"
    if sparse.issparse(validation.X) and n_features > max(_MAX_DENSE_FEATURES, n_rows / 10):
        return "sparse features"
    return "too few rows" if n_rows < _FEWEST_TREE_ROWS else None


def _n_labels(validation: CrossValidation) -> int:
    return validation.folds[0].train.n_labels
