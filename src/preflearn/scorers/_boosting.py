"""Grow trees on an objective's gradient and curvature, and stop by the value on held-out preferences."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import sparse

from preflearn._utils.errors import NoPreferenceError
from preflearn._utils.progress import report_progress
from preflearn._utils.types import Floats, Ints, Mask, Matrix
from preflearn.preferences import raw_blocks
from preflearn.scorers._folds import rows_in
from preflearn.scorers._forest import Forest
from preflearn.scorers._lightgbm import import_lightgbm, read_forest
from preflearn.scorers._scorer import NO_LIMITS, Limits

if TYPE_CHECKING:
    from preflearn.risk import Objective

ROUNDS_PER_CHECK = 10
_PATIENCE = 40
_ROUNDS_TO_CATCH_UP = 120  # At the pace of the last rounds, which only slows.
_LEAST_SCALE = 0.1
_MIN_GAIN = 2e-4  # Of the held-out value, for a check to count as progress.
_SHRINKING = 0.92
_INTERCEPT_STEPS = 8
_FIRST_RATE = 0.05
_LAST_RATE = 0.3
_ROUNDS_TO_DOUBLE = 40


class Boosted(NamedTuple):
    forest: Forest
    intercept: Floats
    thresholds: Floats


class Booster:
    """One LightGBM model in training. It sees only the rows that its objective speaks of."""

    def __init__(
        self,
        X: Matrix,
        objective: Objective,
        held_out: Objective | None,
        settings: dict[str, Any],
        mean_curvature: float | None = None,
    ) -> None:
        self._objective = objective
        self._held_out = held_out
        self._n_labels = objective.preferences.n_labels
        n_rows = X.shape[0]
        self._rows = np.flatnonzero(rows_in(objective.preferences, n_rows))
        self._scores = np.zeros((n_rows, self._n_labels))
        margins = raw_blocks(objective.preferences).margin
        self._max_step = 4 * max(1.0, float(np.abs(margins).mean()))
        self._has_own_margins = bool((margins != 1).any())
        self._scale = 1.0
        self._start_from_constants()
        start = objective(self._scores + self._intercept, self._thresholds).damped(self._max_step)
        # LightGBM's limits on a leaf are absolute, so costs are scaled to give a row the weight that it has there.
        self._weight = 0.25 / (mean_curvature or start.curvature[self._rows].mean())
        self._n_rounds = 0
        self._history = {0: self._thresholds}

        lightgbm = import_lightgbm()
        settings = settings | {"num_class": self._n_labels}
        self._learning_rate = settings["learning_rate"]
        settings["learning_rate"] = 1.0
        categories = settings.pop("categorical_feature")
        train = lightgbm.Dataset(_take(X, self._rows), categorical_feature=categories, params=settings)
        self._model = lightgbm.Booster(settings, train)
        if not any(map(train.feature_num_bin, range(X.shape[1]))):
            raise NoPreferenceError("No feature varies among the rows with preferences, so no tree can split. Check X.")
        if held_out is not None:
            self._held_out_rows = np.flatnonzero(rows_in(held_out.preferences, n_rows))
            self._model.add_valid(train.create_valid(_take(X, self._held_out_rows), params=train.params), "held out")

    def boost(self, n_rounds: int) -> float:
        """Add a tree per label in each round, and return the held-out value."""
        for _ in range(n_rounds):
            self._model.update(fobj=self._derivatives)
            self._n_rounds += 1
        self._history[self._n_rounds] = self._thresholds
        return 0.0 if self._held_out is None else self._model.eval_valid(self._held_out_value)[0][2]

    def results(self, *round_counts: int) -> list[Boosted]:
        """Return the model as it was after each of these numbers of rounds."""
        whole = read_forest(self._model.model_to_string(num_iteration=max(round_counts)), self._n_labels)
        forests = [whole.first(n_rounds * self._n_labels) for n_rounds in round_counts]
        return [
            Boosted(forest, self._intercept + forest.baseline(self._n_labels), self._history[n_rounds])
            for forest, n_rounds in zip(forests, round_counts, strict=True)
        ]

    def result(self, n_rounds: int) -> Boosted:
        return self.results(n_rounds)[0]

    def leave_network(self) -> None:
        self._model.free_network()

    def _start_from_constants(self) -> None:
        """Fit the thresholds and each label's intercept, which trees would reach only slowly."""
        objective = self._objective
        self._intercept = np.zeros(self._n_labels)
        self._thresholds = objective.best_thresholds(self._scores)
        has_intercepts = self._n_labels > 1 or not raw_blocks(objective.preferences).learns_thresholds
        for _ in range(_INTERCEPT_STEPS if has_intercepts else 0):
            result = objective(self._scores + self._intercept, self._thresholds)
            slope = result.gradient.sum(axis=0)
            curvature = result.curvature.sum(axis=0)
            self._intercept -= slope / (2 * np.maximum(curvature, np.abs(slope) / self._max_step + 1e-16))
            self._thresholds = objective.best_thresholds(self._scores + self._intercept, self._thresholds, tol=1e-3)

    def _derivatives(self, scores: Floats, data: Any) -> tuple[Floats, Floats]:
        self._place(self._rows, scores)
        result = self._objective(self._scores, self._thresholds).damped(self._max_step)
        if len(self._thresholds):  # Half a Newton step, as neighbours and scores move at the same time.
            moved = self._thresholds - result.threshold_gradient / (2 * result.threshold_curvature)
            self._thresholds = in_order(moved, raw_blocks(self._objective.preferences).follows)
        gradient, curvature = (self._weight * part[self._rows] for part in (result.gradient, result.curvature))
        return self._rate * gradient.reshape(scores.shape), curvature.reshape(scores.shape)

    @property
    def _rate(self) -> float:
        """Noisy data stops after few rounds, and wants them small. A strong signal goes on, and bears larger ones."""
        if self._learning_rate != "auto":
            return self._learning_rate
        return min(_FIRST_RATE * (1 + self._n_rounds / _ROUNDS_TO_DOUBLE), _LAST_RATE)

    def _held_out_value(self, scores: Floats, data: Any) -> tuple[str, float, bool]:
        """Trees grow too sure long before their order gets worse. So the scores count at the scale that suits them."""
        assert self._held_out is not None
        self._place(self._held_out_rows, scores)
        scales = [self._scale] if self._has_own_margins else [self._scale, self._scale * _SHRINKING]
        values = [self._held_out(scale * self._scores, scale * self._thresholds).value for scale in scales]
        self._scale = scales[np.argmin(values)]
        return "value", min(values), False

    def _place(self, rows: Ints, scores: Floats) -> None:
        self._scores[rows] = scores.reshape(len(rows), -1) + self._intercept


def best_number_of_rounds(boost: Callable[[int], float], limits: Limits = NO_LIMITS) -> int:
    """Call `boost` until the held-out value that it returns has stopped falling."""
    best_values = {0: np.inf}  # So far, by the number of rounds.
    best_rounds = last_gain = 0
    for n_rounds in range(ROUNDS_PER_CHECK, min(limits.max_rounds, NO_LIMITS.max_rounds) + 1, ROUNDS_PER_CHECK):
        value = boost(ROUNDS_PER_CHECK)
        before = best_values[n_rounds - ROUNDS_PER_CHECK]
        best_values[n_rounds] = min(value, before)
        # Without noise the value falls towards 0 for ever, so a gain must also matter beside where it began.
        if value < before - _MIN_GAIN * max(value, _LEAST_SCALE * best_values[ROUNDS_PER_CHECK]):
            last_gain = n_rounds
        if value < before:
            best_rounds = n_rounds
        report_progress("Trees", n_rounds / (last_gain + 2 * _PATIENCE + 100), f"{n_rounds} rounds")
        pace = (best_values[max(0, n_rounds - _PATIENCE)] - best_values[n_rounds]) / _PATIENCE
        is_hopeless = best_values[n_rounds] - pace * _ROUNDS_TO_CATCH_UP > limits.to_beat
        if n_rounds - last_gain >= _PATIENCE or is_hopeless or time.monotonic() > limits.deadline:
            break
    return best_rounds


def _take(X: Matrix, rows: Ints) -> Matrix:
    part = X if len(rows) == X.shape[0] else X[rows]
    return sparse.csr_matrix(part) if sparse.issparse(part) else part


def in_order(thresholds: Floats, follows: Mask) -> Floats:
    """Steps are short, so thresholds that cross need only change places."""
    return thresholds[np.lexsort((thresholds, np.cumsum(~follows)))]
