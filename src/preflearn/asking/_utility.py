"""What the answers so far say about the items."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl
from scipy.special import ndtr

from preflearn._utils.arrays import components
from preflearn._utils.items import with_ids
from preflearn._utils.types import Floats, Ints
from preflearn.asking._answer_sheet import Answer
from preflearn.gp import GPObjectRanker, relative_deviations
from preflearn.io import FileError, Table, item_id_column, item_ids, item_pairs, read_as
from preflearn.preprocessing import NoFeatureError
from preflearn.tables import Features, encoder_for, id_columns, ignoring

_RELEARN_EVERY = 10
_FEW_ANSWERS = 320
_SAMPLED_ITEMS = 300
_DRAWS = 2000
_QUEUED_PAIRS = 60

Pair = tuple[int, int]


class ItemUtility:
    """A Gaussian process over the items of a table. The same answers always give the same model."""

    def __init__(
        self, items: Table, id_column: str | None, features: Features, goal: str, picture_column: str | None = None
    ) -> None:
        if len(items) < 2:
            raise FileError(items.path, "there is only one item, and nothing to compare it with. Add more rows.")
        id_column = item_id_column(items, id_column)
        self.items = items
        self.ids = item_ids(items, id_column)
        self.n_ranked = len(self.ids)
        self.prompts: list[str] | None = None
        self.hidden: list[str] = []
        self.shared: list[str] = []
        self.goal = goal
        items = ignoring(items, features)
        named = items.matching(*features.category, *features.text, *features.number, *features.columns)
        other_ids = id_columns(items, items.free_columns([id_column, picture_column, *named]))
        encoder = encoder_for(features, items, [id_column, picture_column, *other_ids])
        try:
            with warnings.catch_warnings(action="ignore"):  # Names and notes are for the person, not the model.
                X = encoder.fit_transform(items)
        except NoFeatureError:
            X = np.zeros((len(items), 1))
        roles = {"id": id_column, "image": picture_column}
        self.read_as = read_as(items, roles, encoder.columns_by_kind(), {"only shown": items.columns}, noun="items")
        self._X = with_ids(X, np.arange(len(items)))
        self._learned: tuple[Sequence[Answer], Any] = ((), None)

    def rows_of(self, answers: Table) -> Ints:
        return item_pairs(
            answers, np.column_stack([answers.ids("left"), answers.ids("right")]), self.ids, self.items.path
        )

    def fit(self, answers: Sequence[Answer]) -> GPObjectRanker | None:
        self._n_fitted = len(answers)
        if not answers:
            return None
        rows = np.array([answer[:3] for answer in answers])
        # Learning the kernel takes as long as ten fits or more, and each further answer changes it less.
        every = _RELEARN_EVERY << (len(answers) // _FEW_ANSWERS).bit_length()
        count = len(answers) // every * every
        if self._learned[0] != answers[:count]:
            learner = GPObjectRanker(id_column=-1)
            kernel = learner.fit(self._X, rows[:count, :2], rows[:count, 2]).kernel_ if count else None
            self._learned = (answers[:count], kernel)
        model = GPObjectRanker(self._learned[1], id_column=-1, optimizer=None, standardize=True)
        return model.fit(self._X, rows[:, :2], rows[:, 2])

    def suggest(
        self, model: GPObjectRanker, count: int, rows: Ints | None = None, *, repeat: bool = False
    ) -> list[list[int]]:
        """Return the most useful pairs among these rows, by default all, each with its favourite first."""
        rows = np.arange(len(self.ids)) if rows is None else rows
        return rows[model.suggest_pairs(self._X[rows], count, goal=self.goal, repeat=repeat)].tolist()

    def suggestions(self, model: GPObjectRanker, answers: Sequence[Answer]) -> list[list[int]]:
        rows = self.sample(model, np.random.default_rng(len(answers)))
        # What one judge has answered is still new to the others.
        return self.suggest(model, _QUEUED_PAIRS, rows, repeat=len({answer.judge for answer in answers}) > 1)

    def candidates(
        self, suggestions: list[list[int]] | None, asked: Sequence[Pair], own: Sequence[Pair], rng: np.random.Generator
    ) -> Iterator[Pair]:
        """Yield all pairs, the most useful first, without a model. Those that join two separate groups go first."""
        ends = np.array(asked, dtype=int).reshape(-1, 2)
        last = len(self.ids) - 1
        groups = components(np.append(ends[:, 0], last), np.append(ends[:, 1], last))
        order = np.argsort(np.bincount(ends.ravel(), minlength=len(self.ids)) + rng.random(len(self.ids)))
        for must_be_apart in (True, False) if self.goal != "best" and groups.any() else (False,):
            for left, right in suggestions or ():
                if not must_be_apart or groups[left] != groups[right]:
                    yield left, right
            for place, left in enumerate(order.tolist()):
                others = order[place + 1 :]
                for right in (others[groups[others] != groups[left]] if must_be_apart else others).tolist():
                    yield left, right

    def in_turn(self, model: GPObjectRanker | None, n_skipped: int) -> Iterator[Pair]:
        """Yield pairs for one person, who waits for the model."""
        if model is None:
            size = len(self.ids)
            yield from ((left, left + gap) for gap in range(size - 1, 0, -1) for left in range(size - gap))
            return
        for count in (1, 5, 1 + n_skipped):
            for first, second in self.suggest(model, count):
                yield (first, second) if self._n_fitted % 2 else (second, first)  # The favourite changes sides.

    def sample(self, model: GPObjectRanker, rng: np.random.Generator) -> Ints:
        """Return few enough rows to work on quickly: the most promising if the goal is the best, or else any."""
        if self.goal == "best":
            mean, deviation = model.predict(self._X, return_std=True)
            return np.argsort(-mean - 2 * deviation, kind="stable")[:_SAMPLED_ITEMS]
        return rng.permutation(len(self.ids))[:_SAMPLED_ITEMS]

    def leaders(self, model: GPObjectRanker, count: int) -> pl.DataFrame:
        """Return the best items. Scores and deviations are relative to the average item."""
        scores: Floats = model.predict(self._X)
        best = np.argsort(-scores, kind="stable")[:count]
        return pl.DataFrame(
            {
                "rank": np.arange(1, len(best) + 1),
                "item": [self.ids[row] for row in best],
                "score": scores[best] - scores.mean(),
                "deviation": relative_deviations(model, self._X[best], self._X),
            }
        )

    def certainty(self, model: GPObjectRanker) -> float:
        rows = self.sample(model, np.random.default_rng(0))
        mean, covariance = model.predict(self._X[rows], return_cov=True)
        return certainty_of(mean, covariance, self.goal)


def certainty_of(mean: Floats, covariance: Floats, goal: str) -> float:
    """Return the chance that the leader is the best, or the expected share of pairs that are ordered rightly."""
    if goal == "best":
        draws = np.random.default_rng(0).multivariate_normal(
            mean, covariance, _DRAWS, check_valid="ignore", method="eigh"
        )
        return float(np.mean(draws.argmax(axis=1) == mean.argmax()))
    first, second = np.triu_indices(len(mean), 1)
    variance = covariance[first, first] + covariance[second, second] - 2 * covariance[first, second]
    return float(ndtr(np.abs(mean[first] - mean[second]) / np.sqrt(np.maximum(variance, 1e-12))).mean())
