"""The models that `autotune` tries, each fitted to the folds. Only the winner is fitted to all the rows."""

import time
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from preflearn._utils.errors import counted
from preflearn._utils.progress import OutOfTime, until
from preflearn._utils.types import Floats, Ints, Matrix
from preflearn.estimators import LINEAR_SETTINGS, CrossValidation
from preflearn.model_selection._judge import Judge, Marks, Prediction
from preflearn.model_selection._optimism import optimism_of
from preflearn.model_selection._search import SEARCH_RANK, PathSearch
from preflearn.preferences import raw_blocks
from preflearn.scorers import (
    Average,
    CrossFit,
    Fit,
    Limits,
    Linear,
    OnColumns,
    OneHot,
    OneHotEncoding,
    Stack,
    Trees,
    Weighing,
    fit_least_squares,
    with_encoding,
)

_SEARCH_SHARE = 0.7  # Of a candidate's time. The fit to all the rows gets the rest.
_MAX_KERNEL_SCORES = 300_000
_MAX_DENSE_FEATURES = 1000
_MAX_TREE_LABELS = 30
_MANY_LABELS = 200
_MAX_SOLVED_SCORES = 10_000_000
_FEWEST_TREE_ROWS = 40
_LEAST_SHARE = 0.05
_UNITS_TO_SEARCH_ON = 600  # Held-out groups or rows. More would hardly move C or gamma.
_SCORES_TIMES_ROUNDS = 120_000_000  # The most work that one fold's trees get.
_FEWEST_ROUNDS = 100
_FEW_ROUNDS = 400
_RATE_FOR_FEW_ROUNDS = 0.25
_DENSE_SHARE = 0.75  # Of the rows. Hardly a word is in so many.


@dataclass(frozen=True)
class FittedCandidate:
    model: str
    validation: CrossValidation
    settings: dict[str, Any]
    """The machine's parameters that make this model."""
    fitted: CrossFit
    detail: str
    predictions: list[Prediction]
    marks: Marks
    tried: list[Marks]
    """Of all that it was chosen among, itself included. In `reported`, no block has had a say in a model's fit."""

    @property
    def loss(self) -> str:
        return self.validation.loss_name(self.settings)


def searched(judge: Judge, settings: dict[str, Any], deadline: float) -> FittedCandidate:
    """Search a linear or kernel model. The search ends in time for the last fit, which raises `OutOfTime` if late."""
    (validation,) = judge.validations
    is_linear = settings["kernel"] == "linear"
    if not is_linear and validation.machine.n_components == "auto" and _n_labels(validation) == 1:
        settings = settings | {"n_components": SEARCH_RANK}  # One score gains little from more, and takes far longer.
    n_units = np.cumsum([fold.units.max() + 1 for fold in judge.folds])
    search = PathSearch(judge, settings, n_folds=1 + int(np.searchsorted(n_units, _UNITS_TO_SEARCH_ON)))
    now = time.monotonic()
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
        predictions = search.predictions + search.other_folds()
        fitted = CrossFit([one.fitted for one in predictions], partial(scorer.fit, validation.X, objective))
        _finish_in_time(fitted, deadline)
    marks = judge.marks(predictions)
    tried = [trial.marks for trial in search.tried]
    if len(search.predictions) < len(predictions):  # Only the folds that were searched on are flattered.
        was_searched = np.array([fold < len(search.predictions) for fold, _ in judge.blocks])
        optimism = optimism_of(search.judge, search.best.marks, tried)
        tried = [marks._replace(reported=marks.reported - optimism * was_searched)]
    model = "linear" if is_linear else "kernel"
    return FittedCandidate(model, validation, settings, fitted, search.best.detail, predictions, marks, tried)


def least_squares(judge: Judge) -> FittedCandidate:
    """The cheapest model of all, which no deadline stops."""
    (validation,) = judge.validations
    settings = {"kernel": "linear", "loss": "squared_hinge"}
    scorer, objective = validation.scorer_and_objective(settings)
    assert isinstance(scorer, Linear)
    fit = partial(fit_least_squares, validation.X, fit_intercept=scorer.fit_intercept)
    whole = Fit(fit(objective.preferences), n_iter=1)
    fitted = CrossFit([fit(fold.train) for fold in validation.folds], lambda: whole)
    return _judged(judge, "linear", settings, fitted, "least squares")


def untuned(judge: Judge) -> FittedCandidate:
    """The cheapest model of a precomputed kernel."""
    (validation,) = judge.validations
    scorer, objective = validation.scorer_and_objective({})
    fitted = scorer.cross_fit(validation.X, objective, validation.folds)
    return _judged(judge, "kernel", {}, fitted, f"C={validation.machine.C:g}, not tuned")


def boosted(judge: Judge, trees: Trees, deadline: float, to_beat: float) -> FittedCandidate:
    (validation,) = judge.validations
    max_rounds = _SCORES_TIMES_ROUNDS // n_scores(validation)
    if max_rounds < _FEW_ROUNDS and trees.learning_rate == "auto":
        trees = clone(trees).set_params(learning_rate=_RATE_FOR_FEW_ROUNDS)
    settings = with_scorer(validation.machine, trees)
    scorer, objective = validation.scorer_and_objective(settings)
    fitted = scorer.cross_fit(
        validation.X, objective, validation.folds, Limits(deadline, max(max_rounds, _FEWEST_ROUNDS), to_beat)
    )
    _finish_in_time(fitted, deadline)
    details = [f"{trees.n_trees or fitted.n_rounds} rounds"]
    details += ["extra trees"] if trees.extra_trees else []
    details += ["ndcg costs"] if raw_blocks(objective.preferences).follows_positions else []
    return _judged(judge, "trees", settings, fitted, ", ".join(details))


def _finish_in_time(fitted: CrossFit, deadline: float) -> None:
    """Under a time limit, the fit to all the rows cannot wait until the winner is known."""
    if deadline < np.inf:
        _ = fitted.fit


def _judged(judge: Judge, model: str, settings: dict[str, Any], fitted: CrossFit, detail: str) -> FittedCandidate:
    predictions = judge.predict_all(fitted.per_fold, settings)
    marks = judge.marks(predictions)
    others = [judge.marks(judge.predict_all(models, settings)) for models in fitted.passed_over]
    return FittedCandidate(model, judge.validations[0], settings, fitted, detail, predictions, marks, [marks, *others])


def dense_columns(X: Matrix) -> Ints | None:
    """Of sparse features too many for a kernel, return those that most rows have: numbers and embeddings."""
    if not sparse.issparse(X) or X.shape[1] <= _MAX_DENSE_FEATURES:
        return None
    columns = np.flatnonzero(np.bincount(X.indices, minlength=X.shape[1]) > _DENSE_SHARE * X.shape[0])
    return columns if len(columns) > 1 else None


def on_columns(
    validation: CrossValidation, columns: Ints, fit: Callable[[float], FittedCandidate], deadline: float
) -> FittedCandidate:
    """Fit a candidate to some columns, and return it as a model of all."""
    narrow = fit(deadline)
    loss = narrow.settings.get("loss", narrow.validation.machine.loss)
    scorer = OnColumns(narrow.validation.scorer_and_objective(narrow.settings)[0], columns)
    settings = with_scorer(validation.machine, scorer) | {"loss": loss}
    detail = f"{narrow.detail}, {counted(len(columns), 'dense features')}"
    return replace(
        narrow, validation=validation, settings=settings, fitted=scorer.widened(narrow.fitted), detail=detail
    )


def one_hot(validation: CrossValidation, encoding: OneHotEncoding, encoded: FittedCandidate) -> FittedCandidate:
    """Return a candidate that was fitted to encoded features as a model of the rows as they were given."""
    scorer = OneHot(encoded.validation.scorer_and_objective(encoded.settings)[0])
    loss = encoded.settings.get("loss", validation.machine.loss)
    settings = with_scorer(validation.machine, scorer) | {"loss": loss}
    return replace(encoded, validation=validation, settings=settings, fitted=with_encoding(encoded.fitted, encoding))


def averaged(judge: Judge, members: list[FittedCandidate]) -> FittedCandidate | None:
    """Return the best weighted sum, unless that is one of the members alone."""
    if len(members) < 2:
        return None
    (validation,) = judge.validations
    objective = validation.scorer_and_objective(_average_of(validation, members))[1]
    scores = [_scores_of_all_rows(member) for member in members]
    stack = Stack(validation.X, objective, validation.folds, [member.fitted for member in members], scores)
    is_used = np.ones(len(members), dtype=bool)
    weighing = None
    while is_used.sum() > 1:
        weighing = stack.weigh(stack.held_out, is_used, weighing)
        shares = weighing.weights / max(weighing.weights.sum(), 1e-300)
        if shares[is_used].min() >= _LEAST_SHARE:
            break
        is_used[np.where(is_used, shares, np.inf).argmin()] = False
    else:
        return None
    used = np.flatnonzero(is_used).tolist()
    settings = _average_of(validation, [members[number] for number in used])

    def predict(fold: int, weighing: Weighing) -> Prediction:
        scores = stack.scores(fold, weighing.weights)[validation.held_out_rows(fold)]
        return judge.predict(fold, stack.of_fold(fold, weighing, range(len(members))), settings, scores)

    predictions = [predict(fold, weighing) for fold in range(len(judge.folds))]
    marks = judge.marks(predictions)
    # The weights suit the held-out rows too well. Each block is therefore scored again, with weights from the others.
    blocks = stack.held_out
    if len(judge.blocks) > len(blocks):
        pieces = [(fold, validation.held_out[fold][piece]) for fold, piece in judge.blocks]
        blocks = [stack.block(fold, validation.preferences_of(targets)) for fold, targets in pieces]
    as_new = marks.reported.copy()
    for number, (fold, piece) in enumerate(judge.blocks):
        if others := [block for block in blocks if block is not blocks[number] and block[1].preferences.n_arcs]:
            as_new[number] = judge.reported_on(predict(fold, stack.weigh(others, start=weighing)), piece)

    kinds = np.array([member.model for member in members])
    detail = " + ".join(f"{shares[kinds == kind].sum():.0%} {kind}" for kind in dict.fromkeys(kinds[is_used]))
    tried = [marks._replace(reported=as_new)]
    return FittedCandidate(
        "average", validation, settings, stack.cross_fit(weighing, used), detail, predictions, marks, tried
    )


def _average_of(validation: CrossValidation, members: list[FittedCandidate]) -> dict[str, Any]:
    parts = [validation.scorer_and_objective(member.settings) for member in members]
    return with_smooth_scorer(validation.machine, Average([(scorer, objective.loss) for scorer, objective in parts]))


def _scores_of_all_rows(member: FittedCandidate) -> Floats:
    """Return a table for each fold, with 0 for the rows that it does not hold out."""
    validation = member.validation
    scores = np.zeros((len(member.predictions), validation.X.shape[0], _n_labels(validation)))
    for fold, prediction in enumerate(member.predictions):
        scores[fold, validation.held_out_rows(fold)] = prediction.scores
    return scores


def with_scorer(machine: Any, scorer: Any) -> dict[str, Any]:
    """Return the settings that give the machine this scorer, and take back those of linear models."""
    return {field.name: field.default for field in fields(machine) if field.name in LINEAR_SETTINGS} | {
        "scorer": scorer
    }


def with_smooth_scorer(machine: Any, scorer: Any) -> dict[str, Any]:
    """Likewise for a scorer that cannot take the hinge, though the machine's other models do."""
    return with_scorer(machine, scorer) | ({"loss": "auto"} if machine.loss == "hinge" else {})


def why_no_kernel(validation: CrossValidation) -> str | None:
    if sparse.issparse(validation.X) and validation.X.shape[1] > _MAX_DENSE_FEATURES:
        return "sparse features"
    return "too many rows" if n_scores(validation) > _MAX_KERNEL_SCORES else None


def why_no_trees(validation: CrossValidation) -> str | None:
    n_rows, n_features = validation.X.shape
    if validation.machine.kernel == "precomputed":
        return "a precomputed kernel"
    if _n_labels(validation) > _MAX_TREE_LABELS:
        return "too many labels"
    if sparse.issparse(validation.X) and n_features > max(_MAX_DENSE_FEATURES, n_rows / 10):
        return "sparse features"
    return "too few rows" if n_rows < _FEWEST_TREE_ROWS else None


def has_many_labels(validation: CrossValidation) -> bool:
    """A step under a smooth loss then takes far longer than one under the hinge."""
    return _n_labels(validation) > _MANY_LABELS


def needs_closed_form(validation: CrossValidation) -> bool:
    """Whether one solved fit would take minutes, and discriminant analysis can stand in for it."""
    machine = validation.machine
    is_plain = (
        machine.kernel == "linear" and machine.loss == "auto" and str(getattr(machine, "coding", "")) == "one_vs_all"
    )
    is_slow = has_many_labels(validation) and n_scores(validation) > _MAX_SOLVED_SCORES
    has_thresholds = raw_blocks(validation.folds[0].train).n_thresholds > 0
    return is_plain and is_slow and not has_thresholds and validation.X.shape[1] <= _MAX_DENSE_FEATURES


def n_scores(validation: CrossValidation) -> int:
    return validation.X.shape[0] * _n_labels(validation)


def _n_labels(validation: CrossValidation) -> int:
    return validation.folds[0].train.n_labels
