"""Asking a person to compare items, one pair after another."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.gaussian_process.kernels import RBF, ConstantKernel

from preflearn._utils.types import Floats
from preflearn.gp import GPObjectRanker, relative_deviations
from preflearn.io import FileError, Table, read_answers, write_answers
from preflearn.jobs._pairs import PairsJob, item_pairs
from preflearn.jobs._settings import Settings
from preflearn.preprocessing import NoFeatureError

_ANSWERS_TO_LEARN_KERNEL = 20
_RELEARN_EVERY = 10


class Interview:
    """Everything that it asks and shows follows from the two files alone, so a restart goes on where it stopped."""

    def __init__(self, items: Table, path: Path, settings: Settings, goal: str) -> None:
        if len(items) < 2:
            raise FileError(items.path, "there is only one item, and nothing to compare it with. Add more rows.")
        job = PairsJob("pairs", settings, items=items)
        self._items, self._path, self._goal = items, path, goal
        self.ids = job.item_ids()
        self._has_features = True
        try:
            with warnings.catch_warnings(action="ignore"):  # Names and notes are for the person, not the model.
                self._X = job.encode(items, job.settings.id)[1]
        except NoFeatureError:
            self._X = 10.0 * np.arange(len(items))[:, None]  # So far apart that each item stands for itself.
            self._has_features = False
        self.answers: list[tuple[int, int, float]] = []
        if (found := read_answers(path)) is not None:
            table, outcome = found
            pairs = item_pairs(table, np.column_stack([table.ids("left"), table.ids("right")]), self.ids, items.path)
            self.answers = [
                (left, right, won) for (left, right), won in zip(pairs.tolist(), outcome.tolist(), strict=True)
            ]
        self._kernels: dict[int, Any] = {}
        self._model = self._fit()

    def answer(self, left: int, right: int, outcome: float) -> None:
        self._store([*self.answers, (left, right, outcome)])

    def undo(self) -> None:
        self._store(self.answers[:-1])

    def next_pair(self) -> tuple[int, int]:
        """Return the most useful pair that has not been asked, or failing that the most useful one."""
        if self._model is None:
            return 0, len(self.ids) - 1
        asked = {frozenset(answer[:2]) for answer in self.answers}
        for count in (1, 5, 50):
            pairs = self._model.suggest_pairs(self._X, count, goal=self._goal).tolist()
            if fresh := [pair for pair in pairs if frozenset(pair) not in asked]:
                break
        first, second = (fresh or pairs)[0]
        return (first, second) if len(self.answers) % 2 else (second, first)  # The favourite changes sides.

    def side_by_side(self, left: int, right: int) -> pl.DataFrame:
        cells = {name: self._items.text(name) for name in self._items.columns}
        sides = {side: [column[row] for column in cells.values()] for side, row in (("left", left), ("right", right))}
        return pl.DataFrame({"": list(cells), **sides}, schema=dict.fromkeys(("", *sides), pl.String))

    def leaders(self, count: int) -> pl.DataFrame | None:
        """Return the best items. Scores and deviations are relative to the average item."""
        if self._model is None:
            return None
        scores: Floats = self._model.predict(self._X)
        best = np.argsort(-scores, kind="stable")[:count]
        deviation = relative_deviations(self._model, self._X[best], self._X)
        ids = [self.ids[row] for row in best]
        return pl.DataFrame(
            {
                "rank": np.arange(1, len(best) + 1),
                "item": ids,
                "score": scores[best] - scores.mean(),
                "deviation": deviation,
            }
        )

    def _store(self, answers: list[tuple[int, int, float]]) -> None:
        write_answers(self._path, [(self.ids[left], self.ids[right], outcome) for left, right, outcome in answers])
        self._kernels = {count: kernel for count, kernel in self._kernels.items() if count <= len(answers)}
        self.answers = answers
        self._model = self._fit()

    def _fit(self) -> GPObjectRanker | None:
        if not self.answers:
            return None
        answers = np.array(self.answers)
        # A handful of answers cannot tell a length scale, and learning one at every answer would be slow.
        count = len(answers) // _RELEARN_EVERY * _RELEARN_EVERY
        if self._has_features and count >= _ANSWERS_TO_LEARN_KERNEL and count not in self._kernels:
            self._kernels[count] = GPObjectRanker().fit(self._X, answers[:count, :2], answers[:count, 2]).kernel_
        kernel = self._kernels.get(count, ConstantKernel(4.0) * RBF(np.sqrt(self._X.shape[1])))
        model = GPObjectRanker(kernel, optimizer=None, standardize=self._has_features)
        return model.fit(self._X, answers[:, :2], answers[:, 2])
