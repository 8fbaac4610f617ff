"""Find the best kind of model on held-out groups."""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import clone

from preflearn._utils.errors import InputError, NoPreferenceError
from preflearn._utils.items import split_items
from preflearn._utils.progress import OutOfTime, report_progress
from preflearn._utils.sample import Sample
from preflearn._utils.search_table import SearchRow, search_table
from preflearn._utils.types import Floats, Ints, MatrixLike
from preflearn.estimators import CrossValidation, InstanceRanker, ObjectRanker, split_ids
from preflearn.model_selection._candidates import (
    FittedCandidate,
    averaged,
    boosted,
    dense_columns,
    has_many_labels,
    least_squares,
    n_scores,
    needs_closed_form,
    on_columns,
    one_hot,
    searched,
    untuned,
    why_no_kernel,
    why_no_trees,
    with_scorer,
    with_smooth_scorer,
)
from preflearn.model_selection._clicks import merging_clicks
from preflearn.model_selection._folds import Split, prepare, split
from preflearn.model_selection._held_out import Tested, adopt, fold_models
from preflearn.model_selection._judge import Judge, scores_for, standard_error
from preflearn.model_selection._optimism import optimism_of
from preflearn.model_selection._pipelines import fit_steps, machine_of
from preflearn.model_selection._scoring import HeldOutScore, Scoring
from preflearn.scorers import OneHot, OneHotEncoding, Trees, check_numbers, dense_part

Estimator = TypeVar("Estimator")

_TIME_SHARES = {"linear": 1.0, "kernel": 2.0, "trees": 3.0}
_TIME_TO_FIT = 0.8  # Of the limit. Averaging, measuring and the readout get the rest.
# How many standard errors a simpler kind may trail by. A linear model's weights and duality gap are worth a little.
_NOISE = {"linear": 1.0, "kernel": 0.5, "trees": 0.5, "average": 0.0}
# Once a kind trails the best by so many standard errors, no other model of that kind is tried.
_HOPELESS = {"linear": 4.0, "trees": 6.0}
_FITTED_SCORES_PER_SECOND = 2_000_000  # Rows times labels. A fit takes many passes over them, and is hardly faster.
_FITS_FOR_FOLDS = 10  # With time for fewer fits, only one fold is held out.
_NOISY_ROWS = 100_000
_SMOOTHER_TREES = {"extra_trees": True, "n_leaves": 16}
_MANY_SCORES = 500_000  # Rows times labels. Past so many, each kind gets one try.


def autotune(
    estimator: Estimator,
    X: MatrixLike,
    y: Any,
    groups: ArrayLike | None = None,
    *,
    scoring: Scoring = None,
    cv: Any = None,
    time_limit: float | None = None,
    **fit_options: Any,
) -> Estimator:
    """Return a copy of the estimator with the best kind of model, fitted to all the data.

    It compares linear models under two losses, an RBF kernel, boosted trees and a weighted average of these, all on
    the same held-out groups, and skips those that cannot suit the data or win. The simplest kind that is level with the
    best wins: a linear model within one standard error, the others within half of one. `search_`, a Polars frame,
    shows them all. Its scores chose the model, and so flatter it.

    A loss, a kernel or `Trees` that the estimator already has are kept: with `scorer=Trees(monotone=...)`, only such
    trees are tried. The kernel needs scaled features. If X has categories or missing values, trees take them as they
    are, and the other models get standardised numbers and a feature per category. Of over 1,000 sparse features, such
    as words beside an embedding, the kernel and the trees see only those that most rows have.

    Parameters
    ----------
    estimator, X, y, groups, scoring, **fit_options
        As for `tune`. The earlier steps of a Pipeline are fitted once, to all the rows.
    cv : int or splitter, optional
        By default 5 folds up to 2,000 rows, 3 up to 25,000, and then one held-out quarter.
    time_limit : float, optional
        In seconds. A rough model by least squares is fitted first, however long it takes, so there is always a result.
        The others are cut short or skipped to keep the limit, so the result then depends on the machine.

    Examples
    --------
    >>> from preflearn import InstanceRanker
    >>> from preflearn.datasets import make_queries
    >>> X, grades, queries = make_queries(40, 10, 3, noise=0.3)
    >>> autotune(InstanceRanker(), X, grades, queries).search_.filter("chosen")["model"].item()
    'linear'
    """
    sample = Sample(X, y, fit_options | {"groups": groups})
    return choose_model(estimator, sample, cv, scoring, time_limit=time_limit, keeps_folds=False).estimator


@merging_clicks
def choose_model(
    estimator: Any,
    given: Sample,
    cv: Any,
    scoring: Scoring,
    reported: Scoring = None,
    losses: Sequence[str] | None = None,
    kinds: Collection[str] | None = None,
    time_limit: float | None = None,
    *,
    keeps_folds: bool = True,
) -> Tested:
    if time_limit is not None and not (isinstance(time_limit, Real) and time_limit > 0):
        raise InputError(f"time_limit must be a number of seconds above 0, or None; got {time_limit!r}.")
    deadline = time.monotonic() + _TIME_TO_FIT * (time_limit or np.inf)
    best = clone(estimator)
    machine = machine_of(best)
    if not (machine.scorer in (None, "trees") or isinstance(machine.scorer, Trees)):
        raise InputError(
            f"autotune chooses the scorer, and would drop this {type(machine.scorer).__name__}. "
            "Leave scorer at None, or give it Trees."
        )
    sample, units = prepare(machine, given)
    sample = replace(sample, X=fit_steps(best, sample.X, sample.y))
    scores = scores_for(machine, scoring, reported)
    splits = split(units, sample.y, cv)
    comparison = _Comparison(machine, sample, splits, units, scores, losses, _NOISE if kinds is None else kinds)
    if cv is None and time_limit is not None and time_limit < _FITS_FOR_FOLDS * comparison.least_fit_time:
        comparison.keep_one_fold()
    comparison.run(deadline)
    winner = comparison.winner()
    adopt(machine, winner.validation, winner.fitted, winner.settings)
    best.search_ = machine.search_ = search_table(comparison.rows(winner))
    folds = fold_models(winner.validation, winner.fitted.per_fold, winner.settings) if keeps_folds else []
    return Tested(best, folds, comparison.optimism(winner))


def make_plain(machine: Any, sample: Sample) -> None:
    """Set the machine to its simplest model that takes these rows."""
    if machine.scorer is not None or _has_only_numbers(machine, sample.X):
        return
    X = _as_trees_take(machine, sample, []).X
    if not sparse.issparse(X):
        encoded = replace(sample, X=OneHotEncoding.fit(X).transform(X))
        scorer = CrossValidation(_without_id_columns(machine), encoded, []).scorer_and_objective({})[0]
        machine.set_params(**with_scorer(machine, OneHot(scorer)))


def _as_trees_take(machine: Any, sample: Sample, splits: list[Split]) -> CrossValidation:
    return CrossValidation(clone(machine).set_params(**with_smooth_scorer(machine, Trees())), sample, splits)


class _Entry(NamedTuple):
    model: str
    fit: Callable[[float], FittedCandidate]
    """Takes a deadline."""


class _Result(NamedTuple):
    candidate: FittedCandidate
    by_part: Floats

    @property
    def model(self) -> str:
        return self.candidate.model

    @property
    def score(self) -> float:
        return self.candidate.marks.score

    def noise(self, other: "_Result") -> float:
        return standard_error(self.by_part - other.by_part)


class _Comparison:
    def __init__(
        self,
        machine: Any,
        sample: Sample,
        splits: list[Split],
        units: Ints,
        scores: tuple[HeldOutScore, HeldOutScore],
        losses: Sequence[str] | None,
        kinds: Collection[str],
    ) -> None:
        self._sample = sample
        self._splits = splits
        self._units = units
        self._scores = scores
        self._given_losses = losses
        self._kinds = kinds
        self._results: list[_Result] = []
        self._skipped: dict[str, str] = {}
        self._encoding: OneHotEncoding | None = None
        self._for_weights: CrossValidation | None = None
        """What linear and kernel models are tried on, if they can be."""
        if machine.scorer is not None:
            self._skipped = dict.fromkeys(("linear", "kernel"), "a scorer was given")
            self._validation = CrossValidation(machine, sample, splits)
        elif _has_only_numbers(machine, sample.X):
            self._validation = self._for_weights = CrossValidation(machine, sample, splits)
        else:
            self._validation = _as_trees_take(machine, sample, splits)
            self._encode(machine)
        if not self._validation.folds:
            raise NoPreferenceError("There is too little data to hold any out. Fit one model, or lower `cv`.")

    @property
    def least_fit_time(self) -> float:
        return n_scores(self._validation) / _FITTED_SCORES_PER_SECOND

    def keep_one_fold(self) -> None:
        self._splits = self._validation.splits[:1]
        for validation in filter(None, (self._validation, self._for_weights)):
            validation.keep_one_fold()

    def run(self, deadline: float) -> None:
        entries = [entry for entry in self._entries() if entry.model in self._kinds]
        overrun = 0.0
        cheapest, least_time = (None, 0.0) if deadline == np.inf else self._cheapest()
        for number, entry in enumerate(entries):
            if self._is_hopeless(entry.model):
                continue
            report_progress("Comparing", number / (len(entries) + 1), entry.model)
            share = _TIME_SHARES[entry.model] / sum(_TIME_SHARES[later.model] for later in entries[number:])
            now = time.monotonic()
            left = deadline - now - overrun  # Fits end late, the last about as much as the one before.
            allowed = max(share * left, least_time)
            try:
                if (self._results or cheapest) and left <= least_time:
                    raise OutOfTime
                self._measure(entry.fit(now + allowed))
                overrun = max(0.0, time.monotonic() - now - allowed)
            except OutOfTime:
                self._skipped[entry.model] = "out of time"
        if cheapest is not None and not self._of_kind(cheapest.model):
            self._measure(cheapest)
        self._results.sort(key=lambda result: list(_NOISE).index(result.model))
        if not self._results:
            reasons = "".join(f"; {model}: {why}" for model, why in self._skipped.items() if model in self._kinds)
            raise InputError(f"None of the kinds of model that are allowed suits this data{reasons}. Allow others.")
        if "average" in self._kinds:
            report_progress("Comparing", len(entries) / (len(entries) + 1), "average")
            self._try_average()

    def winner(self) -> FittedCandidate:
        scores = np.array([result.score for result in self._results])
        return self._results[self._rule([result.model for result in self._results])(scores)].candidate

    def optimism(self, winner: FittedCandidate) -> float:
        kinds = [result.model for result in self._results for _ in result.candidate.tried]
        tried = [marks for result in self._results for marks in result.candidate.tried]
        return optimism_of(self._judge(winner.validation), winner.marks, tried, self._rule(kinds))

    def rows(self, winner: FittedCandidate) -> list[SearchRow]:
        best = _best(self._results)
        tried = [
            SearchRow(
                one.model, one.candidate.loss, one.candidate.detail, one.score, one.noise(best), one.candidate is winner
            )
            for one in self._results
        ]
        skipped = [model for model in self._skipped if model in self._kinds and not self._of_kind(model)]
        return tried + [SearchRow(model, None, f"skipped: {self._skipped[model]}") for model in skipped]

    def _rule(self, kinds: list[str]) -> Callable[[Floats], int]:
        """Return the choice among scores of models of these kinds: the best of the simplest kind that is level."""
        leaders = [_best(results) for model in _NOISE if (results := self._of_kind(model))]
        allowed = np.array([[_NOISE[one.model] * one.noise(other) for one in leaders] for other in leaders])
        is_of_kind = np.array([[kind == leader.model for kind in kinds] for leader in leaders])

        def choose(scores: Floats) -> int:
            by_kind = np.where(is_of_kind, scores, -np.inf)
            tops = by_kind.max(axis=1)
            is_level = tops.max() - tops <= allowed[tops.argmax()]
            return int(by_kind[is_level.argmax()].argmax())

        return choose

    def _of_kind(self, model: str) -> list[_Result]:
        return [result for result in self._results if result.model == model]

    def _judge(self, validation: CrossValidation) -> Judge:
        return Judge([validation], [self._units], *self._scores)

    def _try_average(self) -> None:
        linear = self._of_kind("linear")  # They are too alike to gain from two.
        results = [one for one in self._results if one.model != "linear" or one is _best(linear)]
        members = [one.candidate for one in results if one.candidate.validation is self._validation]
        if (average := averaged(self._judge(self._validation), members)) is not None:
            self._measure(average)

    def _encode(self, machine: Any) -> None:
        """Make numbers of categories and missing values, for the models that take neither."""
        X = self._validation.X
        if sparse.issparse(X):
            self._skipped = dict.fromkeys(("linear", "kernel"), "sparse features with missing values")
            return
        machine = _without_id_columns(machine)
        self._encoding = OneHotEncoding.fit(X)
        self._for_weights = CrossValidation(machine, replace(self._sample, X=self._encoding.transform(X)), self._splits)

    def _cheapest(self) -> tuple[FittedCandidate | None, float]:
        """Return a model to fall back on, and the least time that another will take. Trees need none: they stop."""
        validation = self._for_weights
        if validation is None or "linear" not in self._kinds:
            return None, 0.0
        if validation.machine.kernel == "precomputed":
            return untuned(self._judge(validation)), 0.0
        least_time = (len(validation.folds) + 1) * self.least_fit_time
        return self._as_given(least_squares(self._judge(validation))), least_time

    def _as_given(self, candidate: FittedCandidate) -> FittedCandidate:
        return candidate if self._encoding is None else one_hot(self._validation, self._encoding, candidate)

    def _entries(self) -> list[_Entry]:
        """List what to try: one model of each kind, the simplest first, and then the others."""
        validation = self._for_weights
        if validation is None:
            return self._tree_entries(self._validation)
        curved = self._curved_entries(validation)
        if needs_closed_form(validation):
            return [_Entry("linear", lambda _: self._as_given(least_squares(self._judge(validation)))), *curved]
        losses = [] if validation.machine.kernel == "precomputed" else self._losses(validation)[::-1]
        if n_scores(validation) > _MANY_SCORES:
            losses = losses[-1:] if has_many_labels(validation) else losses[:1]
        linear = [self._searching("linear", validation, {"kernel": "linear", "loss": loss}) for loss in losses]
        return linear[:1] + curved + linear[1:]

    def _curved_entries(self, validation: CrossValidation) -> list[_Entry]:
        machine = validation.machine
        columns = dense_columns(validation.X) if self._encoding is None and machine.kernel == "linear" else None
        if columns is None:
            return self._kernel_entries(validation) + self._tree_entries(self._validation)
        sample = replace(self._sample, X=dense_part(validation.X, columns))
        dense = CrossValidation(_without_id_columns(machine), sample, self._splits)
        return [
            _Entry(model, partial(on_columns, validation, columns, fit))
            for model, fit in self._kernel_entries(dense) + self._tree_entries(dense)
        ]

    def _searching(self, model: str, validation: CrossValidation, settings: dict[str, Any]) -> _Entry:
        return _Entry(model, lambda deadline: self._as_given(searched(self._judge(validation), settings, deadline)))

    def _kernel_entries(self, validation: CrossValidation) -> list[_Entry]:
        kernel = validation.machine.kernel
        if kernel == "linear" and (why := why_no_kernel(validation)):
            self._skipped["kernel"] = why
            return []
        settings = {"kernel": "rbf" if kernel == "linear" else kernel, "loss": self._losses(validation)[-1]}
        return [self._searching("kernel", validation, settings)]

    def _tree_entries(self, validation: CrossValidation) -> list[_Entry]:
        if self._for_weights is not None and self._for_weights.machine.loss == "hinge":
            self._skipped["trees"] = "they need a smooth loss"
            return []
        if self._for_weights is not None and (why := why_no_trees(validation)):
            self._skipped["trees"] = why
            return []
        machine = validation.machine
        trees = machine.scorer if isinstance(machine.scorer, Trees) else Trees()
        tries = [(validation, trees)]
        if not trees.extra_trees and validation.X.shape[0] <= _NOISY_ROWS:
            tries.append((validation, clone(trees).set_params(**_SMOOTHER_TREES)))
        if validation is self._validation and self._may_gain_from_ndcg_costs():
            tries.append((CrossValidation(clone(machine).set_params(costs="ndcg"), self._sample, self._splits), trees))
        if n_scores(validation) > _MANY_SCORES:
            tries = tries[-1:] if tries[-1][0] is not validation else tries[:1]
        values_to_beat: dict[CrossValidation, float] = {}

        def fit(own: CrossValidation, scorer: Trees, deadline: float) -> FittedCandidate:
            candidate = boosted(self._judge(own), scorer, deadline, values_to_beat.get(own, np.inf))
            values_to_beat[own] = candidate.fitted.held_out_value
            return candidate

        return [_Entry("trees", partial(fit, own, scorer)) for own, scorer in tries]

    def _losses(self, validation: CrossValidation) -> Sequence[Any]:
        if self._given_losses:
            return self._given_losses
        machine = validation.machine
        has_own_loss = machine.loss != type(machine).loss or machine.solver == "dual"
        if has_own_loss or machine.loss == validation.smooth_loss:
            return [machine.loss]
        return [machine.loss, validation.smooth_loss]

    def _is_hopeless(self, model: str) -> bool:
        if not self._of_kind(model):
            return False
        best = _best(self._results)
        own = _best(self._of_kind(model))
        return best.score - own.score > _HOPELESS[model] * own.noise(best)

    def _may_gain_from_ndcg_costs(self) -> bool:
        machine = self._validation.machine
        options = self._sample.options
        if not isinstance(machine, InstanceRanker) or not self._scores[0].weighs_the_top:
            return False
        is_plain = (machine.costs, machine.mapping, machine.loss) == ("unit", "disagreement", "auto")
        return is_plain and "positions" not in options and np.min(self._sample.y) >= 0

    def _measure(self, candidate: FittedCandidate) -> None:
        self._results.append(_Result(candidate, self._judge(candidate.validation).by_part(candidate.predictions)))


def _best(results: list[_Result]) -> _Result:
    return max(results, key=lambda result: result.score)


def _without_id_columns(machine: Any) -> Any:
    """Return the machine for features whose ids were already split off."""
    if isinstance(machine, InstanceRanker):
        return clone(machine).set_params(group_column=None)
    return clone(machine).set_params(id_column=None) if isinstance(machine, ObjectRanker) else machine


def _has_only_numbers(machine: Any, X: MatrixLike) -> bool:
    features = split_items(getattr(machine, "id_column", None), X)[0]
    try:
        check_numbers(split_ids(getattr(machine, "group_column", None), features)[0])
    except (ValueError, TypeError):
        return False
    return True
