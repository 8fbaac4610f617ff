"""Search C, and gamma, by cross-validation along warm starts."""

import inspect
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from preflearn._utils.errors import InputError, NoPreferenceError
from preflearn._utils.private_api import check_parameters
from preflearn._utils.progress import report_progress
from preflearn._utils.sample import Sample
from preflearn._utils.types import MatrixLike
from preflearn.distributed import is_partitioned
from preflearn.estimators import InstanceRanker, LabelMachine, MarginMachine
from preflearn.model_selection._folds import split
from preflearn.preferences import Preferences
from preflearn.solvers import Solution

Estimator = TypeVar("Estimator")
Scoring = Callable[..., float]

_C_STEP, _GAMMA_STEP = 10**0.5, 3.0
_SEARCH_ITERATIONS = 40
_LABEL_KERNEL_REACH = 6  # Steps of C. Past them, one dual fit of a kernel with many labels takes minutes.
_LABEL_SMOOTHING = 9  # Where few rows make the scores noisy, a search ends near its start, and smooth is safer.
# The gap to solve to, and the share by which a score must rise. With a kernel, each step up in C costs
# several times the last, so a gain within the noise is not worth following.
_LINEAR_EFFORT, _KERNEL_EFFORT = (3e-3, 1e-9), (2e-2, 1e-3)


def tune(
    estimator: Estimator,
    X: MatrixLike,
    y: Any,
    groups: ArrayLike | None = None,
    *,
    scoring: Scoring | None = None,
    cv: int | None = None,
    **fit_options: Any,
) -> Estimator:
    """Return a copy of the estimator with the best C, refitted on all the data.

    The search starts from a C that suits the data's scale and moves by half powers of ten while the
    held-out score improves. A kernel's gamma is searched too, unless it is set to a number. Groups
    are never cut apart, and no metadata routing is needed.

    Parameters
    ----------
    estimator : a margin machine that has `score`, or a Pipeline that ends in one
    X, y, groups
        As for `fit`. For `ObjectRanker`, y holds the pairs and `groups` one id per pair.
    scoring : function, optional
        Called as `scoring(y, predictions)`, with `groups=` for an `InstanceRanker` that has them;
        higher is better. By default the estimator's `score`.
    cv : int, optional
        The number of folds. By default 5 up to 2,000 rows (300 with a kernel), 3 up to 25,000,
        and then one held-out quarter.
    **fit_options
        Further arguments of `fit`, such as `sample_weight` or `outcome`.
    """
    best = clone(estimator)
    steps, machine = _steps_and_machine(best)
    check_parameters(machine)
    if isinstance(y, Preferences):
        raise TypeError("tune cannot split ready-made Preferences by row. Pass the ranks, sets or grades themselves.")
    if is_partitioned(X):
        raise TypeError(
            "tune needs its rows in memory. Tune on a sample of whole groups, then fit on Dask with that C."
        )
    options = {name: value for name, value in fit_options.items() if value is not None}
    if isinstance(machine, InstanceRanker):
        groups = machine._split_ids(X, groups, is_required=False)[1]
        options.update({} if groups is None else {"groups": groups})
    folds = [_encode(steps, *parts) for parts in split(machine, Sample(X, y, options), groups, cv)]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # The last fit gives any warning that matters, once.
        machine.set_params(**_Search(machine, folds, scoring).run())
    del folds
    if steps is not None:
        X = steps.fit_transform(X, y)
        best.steps[:-1] = steps.steps
    machine.fit(X, y, **options)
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


class _Fold:
    """One fold's preferences and kernel features, built once for all values of C."""

    def __init__(self, machine: Any, train: Sample, test: Sample) -> None:
        self.machine, self._test = machine, test
        self.training = machine._prepare(train.X, train.y, **train.options)
        self._solutions: dict[float, Solution] = {}

    @property
    def natural_step(self) -> int:
        return round(np.log(self.training.natural_C) / np.log(_C_STEP))

    def score(self, C: float, scoring: Scoring | None) -> float:
        self.machine.C = C
        nearest = min(self._solutions, key=lambda other: abs(np.log(other / C)), default=C)
        self._solutions[C] = self.machine._solve(self.training, self._solutions.get(nearest))
        test = self._test
        self.machine._prepare_to_score(test.X, test.y)
        if scoring is not None:
            groups = {name: value for name, value in test.options.items() if name == "groups"}
            return scoring(test.y, self.machine.predict(test.X), **groups)
        accepted = inspect.signature(self.machine.score).parameters
        return self.machine.score(
            test.X, test.y, **{name: test.options[name] for name in test.options if name in accepted}
        )


class _Search:
    def __init__(self, machine: Any, samples: list[tuple[Sample, Sample]], scoring: Scoring | None) -> None:
        self._samples, self._scoring = samples, scoring
        tol, self._min_gain = _LINEAR_EFFORT if machine.kernel == "linear" else _KERNEL_EFFORT
        self._machine = clone(machine).set_params(
            tol=max(machine.tol, tol), max_iter=min(machine.max_iter, _SEARCH_ITERATIONS)
        )
        self._n_tried, self._highest = 0, np.inf

    def run(self) -> dict[str, float]:
        folds = self._folds(self._machine.gamma)
        if self._machine.kernel not in ("rbf", "poly") or self._machine.gamma != "scale":
            return {"C": _rounded(_C_STEP ** self._best_C(folds, folds[0].natural_step, 3)[0])}

        scale = folds[0].machine.gamma_
        if isinstance(self._machine, LabelMachine):
            scale /= _LABEL_SMOOTHING
            folds = self._folds(_rounded(scale))
        if folds[0].training.problem.linear.n_codes > 1:
            self._highest = folds[0].natural_step + _LABEL_KERNEL_REACH
        found = {0: self._best_C(folds, folds[0].natural_step, 2)}
        del folds

        def score_at(step: int) -> float:
            if step not in found:
                neighbour = found[step - 1 if step > 0 else step + 1]
                found[step] = self._best_C(self._folds(_rounded(scale * _GAMMA_STEP**step)), neighbour[0], 2)
            return found[step][1]

        step, _ = _climb(score_at, 0, reach=5, patience=1, min_gain=self._min_gain)
        return {"C": _rounded(_C_STEP ** found[step][0]), "gamma": _rounded(scale * _GAMMA_STEP**step)}

    def _folds(self, gamma: float | str) -> list[_Fold]:
        folds = []
        for train, test in self._samples:
            with suppress(NoPreferenceError):
                folds.append(_Fold(clone(self._machine).set_params(gamma=gamma), train, test))
        if not folds:
            raise NoPreferenceError("No training fold has a preference to learn from. Check the target and groups.")
        return folds

    def _best_C(self, folds: list[_Fold], start: int, patience: int) -> tuple[int, float]:
        def score_at(step: int) -> float:
            if step > self._highest:
                return -np.inf
            C, scores = _rounded(_C_STEP**step), []
            report_progress("Tuning", self._n_tried / (self._n_tried + 4), f"C={C:g}")
            self._n_tried += 1
            for fold in folds:
                with suppress(NoPreferenceError):
                    scores.append(fold.score(C, self._scoring))
            if not scores:
                raise NoPreferenceError("No held-out fold has a preference to score. Set C yourself, or lower cv.")
            if np.isnan(scores).any():
                raise InputError("scoring returned NaN on a held-out fold. Use a metric that is defined there.")
            return float(np.mean(scores))

        return _climb(score_at, start, reach=10, patience=patience, min_gain=self._min_gain)


def _climb(
    score_at: Callable[[int], float], start: int, reach: int, patience: int, min_gain: float
) -> tuple[int, float]:
    """Step up, and if that does not help down, until `patience` steps in a row bring nothing better."""
    best, best_score = start, score_at(start)
    for direction in (1, -1):
        step = start
        while abs(step - best) < patience and abs(step - start) < reach:
            step += direction
            score = score_at(step)
            if score > best_score + min_gain * abs(best_score):
                best, best_score = step, score
            elif score < best_score - 0.01 * abs(best_score) and abs(step - best) > 1:
                break
        if best != start:
            break
    return best, best_score


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")
