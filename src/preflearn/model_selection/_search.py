"""Climb along a scorer's path, and along a kernel's gamma, by the score on held-out folds."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from preflearn._utils.errors import NoPreferenceError
from preflearn._utils.progress import report_progress
from preflearn.estimators import LabelMachine
from preflearn.model_selection._judge import Judge, Marks, Prediction
from preflearn.scorers import Path, scale_gamma

SEARCH_RANK = 300
_GAMMA_STEP = 3.0
_SEARCH_ITERATIONS = 40
_LABEL_SMOOTHING = 9  # Where few rows make the scores noisy, a search ends near its start, and smooth is safer.


class _Effort(NamedTuple):
    tol: float
    min_gain: float
    """The share by which a score must rise to be followed."""
    hopeless: float
    """The share by which it may trail the best on the folds so far, before the other folds are skipped."""


# With a kernel, each step up in C costs several times the last, so a gain within the noise is not worth following.
_LINEAR_EFFORT = _Effort(3e-3, 1e-9, np.inf)
_KERNEL_EFFORT = _Effort(2e-2, 1e-3, 0.02)


@dataclass(frozen=True)
class Trial:
    settings: dict[str, Any]
    marks: Marks

    @property
    def detail(self) -> str:
        return ", ".join(f"{name}={value:g}" for name, value in self.settings.items())


class PathSearch:
    """Searches C, and a kernel's gamma, with the machine's other `settings` fixed.

    No trial is given up before it has been scored on `min_held_out` targets. With `n_folds`, only so many of the first
    folds are searched on, and `other_folds` then fits the best trial to the rest.
    """

    def __init__(
        self, judge: Judge, settings: dict[str, Any], min_held_out: int = 0, n_folds: int | None = None
    ) -> None:
        self._whole_judge = judge
        self.judge = judge.first(n_folds or len(judge.folds))
        self._min_held_out = min_held_out
        self._given = given = judge.validations[0].machine.get_params() | settings
        self._effort = _LINEAR_EFFORT if given["kernel"] == "linear" else _KERNEL_EFFORT
        rough = {
            "tol": max(given["tol"], self._effort.tol),
            "max_iter": min(given["max_iter"], _SEARCH_ITERATIONS),
            "n_components": SEARCH_RANK if given["n_components"] == "auto" else given["n_components"],
        }
        self._settings: dict[str, Any] = settings | rough
        self._steps = range(0)
        self.tried: list[Trial] = []
        """Those that went through all folds."""
        self.best: Trial | None = None
        self.predictions: list[Prediction] = []
        """Of the best trial."""
        self._best_paths: list[Path] = []
        self._best_step = 0

    def run(self) -> Trial:
        if self._given["kernel"] not in ("rbf", "poly") or self._given["gamma"] != "scale":
            _climb(*self._line({}), 1, self._effort.min_gain, reach=10, patience=3)
        else:
            self._along_gamma()
        assert self.best is not None
        return self.best

    def other_folds(self) -> list[Prediction]:
        assert self.best is not None
        settings = self._settings | self.best.settings
        return [
            self._whole_judge.predict(number, path.fit(self._best_step).scorer, settings)
            for number, path in enumerate(self._best_paths)
            if number >= len(self.judge.folds)
        ]

    def _along_gamma(self) -> None:
        """Each fit is slow, so C moves by two steps at a time until gamma is settled."""
        first = self.judge.validations[0]
        scale = scale_gamma(first.X) / (_LABEL_SMOOTHING if isinstance(first.machine, LabelMachine) else 1)
        best_steps: dict[int, int] = {}
        lines: list[tuple[int, Callable[[int], float]]] = []

        def score_at(step: int) -> float:
            score_of, natural = self._line({"gamma": float(f"{scale * _GAMMA_STEP**step:.3g}")})
            # A narrower kernel needs a lower C.
            start, stride = (best_steps[step - np.sign(step)], -2 * np.sign(step)) if step else (natural, 2)
            before = self.best
            best_steps[step], score = _climb(score_of, start, stride, self._effort.min_gain, reach=10, patience=1)
            if self.best is not before:
                lines[:] = [(best_steps[step], score_of)]
            return score

        _climb(score_at, 0, 1, self._effort.min_gain, reach=5, patience=1)
        step, score_of = lines[0]
        _climb(score_of, step, -1, self._effort.min_gain, reach=1, patience=1)

    def _line(self, settings: dict[str, Any]) -> tuple[Callable[[int], float], int]:
        """Return the score as a function of the step along C, and the step to start from."""
        paths = self._paths(settings)
        lead = paths[0]
        self._steps = self._steps or lead.steps  # A kernel's limit on C holds for every gamma.

        @functools.cache
        def score_at(step: int) -> float:
            return self._try(paths, step, lead.settings(step) | settings) if step in self._steps else -np.inf

        return score_at, lead.first

    def _paths(self, settings: dict[str, Any]) -> list[Path]:
        """The folds of one validation share their features, and so a kernel's factor."""
        paths = []
        for validation in self.judge.validations:
            scorer, objective = validation.scorer_and_objective(self._settings | settings)
            whole = scorer.path(validation.X, objective)
            paths += [whole.restricted(fold.train) for fold in validation.folds]
        if not paths:
            raise NoPreferenceError("No fold has preferences both to learn from and to score. Set `C`, or lower `cv`.")
        return paths

    def _try(self, paths: list[Path], step: int, settings: dict[str, Any]) -> float:
        detail = ", ".join(f"{name}={value}" for name, value in settings.items())
        report_progress("Tuning", len(self.tried) / (len(self.tried) + 4), detail)
        best_score = -np.inf if self.best is None else self.best.marks.score
        predictions: list[Prediction] = []
        for number, path in enumerate(paths[: len(self.judge.folds)]):
            lead = self._lead(predictions)
            if -lead > self._effort.hopeless * abs(best_score):
                return best_score + lead
            predictions.append(self.judge.predict(number, path.fit(step).scorer, self._settings | settings))
        trial = Trial(settings, self.judge.marks(predictions))
        self.tried.append(trial)
        if self.best is None or trial.marks.score > best_score + self._effort.min_gain * abs(best_score):
            self.best = trial
            self.predictions = predictions
            self._best_paths = paths
            self._best_step = step
        return trial.marks.score

    def _lead(self, predictions: list[Prediction]) -> float:
        """Return a trial's lead over the best on the folds so far, or NaN if these are too few to tell."""
        n_held_out = sum(len(fold.units) for fold in self.judge.folds[: len(predictions)])
        leads = [own.score - best.score for own, best in zip(predictions, self.predictions, strict=False)]
        return np.nan if n_held_out < self._min_held_out or np.isnan(leads).all() else float(np.nanmean(leads))


def _climb(
    score_at: Callable[[int], float], start: int, stride: int, min_gain: float, *, reach: int, patience: int
) -> tuple[int, float]:
    """Go by `stride`, and if that does not help the other way, until `patience` moves in a row bring nothing better."""
    best = start
    best_score = score_at(start)
    for move in (int(stride), -int(stride)):
        n_idle = 0
        for step in range(start + move, start + np.sign(move) * (reach + 1), move):
            score = score_at(step)
            n_idle = n_idle + 1
            if score > best_score + min_gain * abs(best_score):
                best = step
                best_score = score
                n_idle = 0
            is_falling = n_idle > 1 and score < best_score - 0.01 * abs(best_score)
            if n_idle == patience or is_falling:
                break
        if best != start:
            break
    return best, best_score
