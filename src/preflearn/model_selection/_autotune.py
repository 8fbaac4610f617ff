"""Find the best kind of model on held-out groups."""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from preflearn._utils.errors import InputError
from preflearn._utils.progress import OutOfTime, report_progress
from preflearn._utils.sample import Sample
from preflearn._utils.search_table import SearchRow, search_table
from preflearn._utils.types import Floats, MatrixLike
from preflearn.model_selection._candidates import FittedCandidate, averaged
from preflearn.model_selection._clicks import merging_clicks
from preflearn.model_selection._folds import prepare, split
from preflearn.model_selection._held_out import Tested, adopt, fold_models
from preflearn.model_selection._judge import scores_for, standard_error
from preflearn.model_selection._optimism import optimism_of
from preflearn.model_selection._pipelines import fit_steps, machine_of
from preflearn.model_selection._plan import Plan
from preflearn.model_selection._scoring import Scoring
from preflearn.scorers import Trees

Estimator = TypeVar("Estimator")

_TIME_SHARES = {"linear": 1.0, "kernel": 2.0, "trees": 3.0}
_TIME_TO_FIT = 0.8  # Of the limit. Averaging, measuring and the readout get the rest.
# How many standard errors a simpler kind may trail by. A linear model's weights and duality gap are worth a little.
_NOISE = {"linear": 1.0, "kernel": 0.5, "trees": 0.5, "average": 0.0}
# Once a kind trails the best by so many standard errors, no other model of that kind is tried.
_HOPELESS = {"linear": 4.0, "trees": 6.0}
_FITS_FOR_FOLDS = 10  # With time for fewer fits, only one fold is held out.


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
    plan = Plan(machine, sample, splits, units, scores, losses)
    if cv is None and time_limit is not None and time_limit < _FITS_FOR_FOLDS * plan.least_fit_time:
        plan.keep_one_fold()
    comparison = _Comparison(plan, _NOISE if kinds is None else kinds)
    comparison.run(deadline)
    winner = comparison.winner()
    adopt(machine, winner.validation, winner.fitted, winner.settings)
    best.search_ = machine.search_ = search_table(comparison.rows(winner))
    folds = fold_models(winner.validation, winner.fitted.per_fold, winner.settings) if keeps_folds else []
    return Tested(best, folds, comparison.optimism(winner))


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
    """Runs a plan in the time allowed, and chooses among its models."""

    def __init__(self, plan: Plan, kinds: Collection[str]) -> None:
        self._plan = plan
        self._kinds = kinds
        self._results: list[_Result] = []

    def run(self, deadline: float) -> None:
        entries = [entry for entry in self._plan.entries() if entry.model in self._kinds]
        overrun = 0.0
        may_fall_back = deadline < np.inf and "linear" in self._kinds
        cheapest, least_time = self._plan.cheapest() if may_fall_back else (None, 0.0)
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
                self._plan.skipped[entry.model] = "out of time"
        if cheapest is not None and not self._of_kind(cheapest.model):
            self._measure(cheapest)
        self._results.sort(key=lambda result: list(_NOISE).index(result.model))
        if not self._results:
            reasons = "".join(f"; {model}: {why}" for model, why in self._plan.skipped.items() if model in self._kinds)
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
        return optimism_of(self._plan.judge(winner.validation), winner.marks, tried, self._rule(kinds))

    def rows(self, winner: FittedCandidate) -> list[SearchRow]:
        best = _best(self._results)
        tried = [
            SearchRow(
                one.model, one.candidate.loss, one.candidate.detail, one.score, one.noise(best), one.candidate is winner
            )
            for one in self._results
        ]
        skipped = [model for model in self._plan.skipped if model in self._kinds and not self._of_kind(model)]
        return tried + [SearchRow(model, None, f"skipped: {self._plan.skipped[model]}") for model in skipped]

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

    def _try_average(self) -> None:
        linear = self._of_kind("linear")  # They are too alike to gain from two.
        results = [one for one in self._results if one.model != "linear" or one is _best(linear)]
        members = [one.candidate for one in results if one.candidate.validation is self._plan.validation]
        if (average := averaged(self._plan.judge(self._plan.validation), members)) is not None:
            self._measure(average)

    def _is_hopeless(self, model: str) -> bool:
        if not self._of_kind(model):
            return False
        best = _best(self._results)
        own = _best(self._of_kind(model))
        return best.score - own.score > _HOPELESS[model] * own.noise(best)

    def _measure(self, candidate: FittedCandidate) -> None:
        self._results.append(_Result(candidate, self._plan.judge(candidate.validation).by_part(candidate.predictions)))


def _best(results: list[_Result]) -> _Result:
    return max(results, key=lambda result: result.score)
