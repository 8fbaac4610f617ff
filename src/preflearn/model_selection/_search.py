"""Climb along a scorer's path, and along a kernel's gamma, by the score on held-out folds."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from preflearn._utils.errors import InputError, NoPreferenceError
from preflearn._utils.progress import report_progress
from preflearn._utils.sample import Sample
from preflearn.estimators import FitPath, LabelMachine, MarginMachine, split_ids
from preflearn.model_selection._folds import Fold
from preflearn.model_selection._scoring import HeldOutScore
from preflearn.scorers import check_numbers, scale_gamma

_GAMMA_STEP = 3.0
_SEARCH_ITERATIONS = 40
_LABEL_SMOOTHING = 9  # Where few rows make the scores noisy, a search ends near its start, and smooth is safer.
# The gap to solve to, and the share by which a score must rise. With a kernel, each step up in C costs
# several times the last, so a gain within the noise is not worth following.
_LINEAR_EFFORT, _KERNEL_EFFORT = (3e-3, 1e-9), (2e-2, 1e-3)


@dataclass(frozen=True)
class Trial:
    settings: dict[str, Any]
    score: float


class Search:
    """Keeps all that it tries in `trials`."""

    def __init__(self, machine: MarginMachine, folds: list[Fold], score: HeldOutScore) -> None:
        self._folds, self._score = folds, score
        tol, self._min_gain = _LINEAR_EFFORT if machine.kernel == "linear" else _KERNEL_EFFORT
        self._machine = clone(machine).set_params(
            tol=max(machine.tol, tol), max_iter=min(machine.max_iter, _SEARCH_ITERATIONS)
        )
        self.trials: list[Trial] = []

    def run(self) -> Trial:
        machine = self._machine
        if machine.kernel not in ("rbf", "poly") or machine.gamma != "scale":
            return self._along_path({}, None, patience=3)[1]
        features = split_ids(getattr(machine, "group_column", None), self._folds[0][0].X)[0]
        scale = scale_gamma(check_numbers(features)) / (_LABEL_SMOOTHING if isinstance(machine, LabelMachine) else 1)
        found: dict[int, tuple[int, Trial]] = {}

        def score_at(step: int) -> float:
            start = found[step - np.sign(step)][0] if step else None
            found[step] = self._along_path({"gamma": float(f"{scale * _GAMMA_STEP**step:.3g}")}, start, patience=2)
            return found[step][1].score

        return found[_climb(score_at, 0, reach=5, patience=1, min_gain=self._min_gain)[0]][1]

    def _along_path(self, settings: dict[str, Any], start: int | None, patience: int) -> tuple[int, Trial]:
        paths, tried = self._paths(settings), dict[int, Trial]()
        lead = paths[0][0]
        if start is None:  # A kernel's limit on C holds for every gamma.
            start, self._steps = lead.first, lead.steps

        def score_at(step: int) -> float:
            if step not in self._steps:
                return -np.inf
            tried[step] = self._trial(paths, step, lead.settings(step) | settings)
            return tried[step].score

        best = _climb(score_at, start, reach=10, patience=patience, min_gain=self._min_gain)[0]
        return best, tried[best]

    def _paths(self, settings: dict[str, Any]) -> list[tuple[FitPath, Sample]]:
        paths = []
        for train, test in self._folds:
            with suppress(NoPreferenceError):
                paths.append((FitPath(clone(self._machine).set_params(**settings), train), test))
        if not paths:
            raise NoPreferenceError("No training fold has a preference to learn from. Check the target and groups.")
        return paths

    def _trial(self, paths: list[tuple[FitPath, Sample]], step: int, settings: dict[str, Any]) -> Trial:
        detail = ", ".join(f"{name}={value}" for name, value in settings.items())
        report_progress("Tuning", len(self.trials) / (len(self.trials) + 4), detail)
        scores = []
        for path, test in paths:
            with suppress(NoPreferenceError):
                scores.append(self._score(path.fit(step, test, calibrate=self._score.may_use_probabilities), test))
        if not scores:
            raise NoPreferenceError("No held-out fold has a preference to score. Set C yourself, or lower cv.")
        if np.isnan(scores).any():
            raise InputError("scoring returned NaN on a held-out fold. Use a metric that is defined there.")
        self.trials.append(Trial(settings, float(np.mean(scores))))
        return self.trials[-1]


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
