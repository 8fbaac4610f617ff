"""Several models' answers to each of many prompts. They are compared blind, within a prompt, to rank the models."""

import itertools
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit

from preflearn._utils.ids import places_of
from preflearn._utils.types import Floats, Ints
from preflearn.asking._answer_file import as_typed
from preflearn.asking._answer_sheet import Answer
from preflearn.asking._utility import Pair, certainty_of
from preflearn.consensus import BradleyTerry
from preflearn.io import FileError, Table, is_id_by_name, item_pairs, read_as
from preflearn.tables import id_columns
from preflearn.targets import Groups

_MOST_NAMES = 1000
_FEWEST_CLUSTERS = 5


class Standings(NamedTuple):
    """For every name, whether it has been judged or not."""

    scores: Floats
    covariance: Floats
    answers: Sequence[Answer]


class Arena:
    def __init__(self, items: Table, group: str, name: str, hidden: Sequence[str], goal: str) -> None:
        group = items.require(group)
        name = items.require(name)
        self.items = items
        self.goal = goal
        self.ids: list[str] = items.names(name).to_list()
        self.prompts: list[str] | None = items.names(group).to_list()
        self._names = Groups.of(self.ids, len(items))
        self._groups = Groups.of(self.prompts, len(items))
        if len(self._names) > _MOST_NAMES:
            raise FileError(items.path, f"{name!r} has over {_MOST_NAMES:,} values. Name the column of the models.")
        is_repeat = ~pl.Series(self._groups.codes * len(self._names) + self._names.codes).is_first_distinct()
        items.refuse(is_repeat, f"{{}} has another row for this {group!r}. Keep one, or give each a group.", self.ids)
        self._row_of = np.full((len(self._groups), len(self._names)), -1)
        self._row_of[self._groups.codes, self._names.codes] = np.arange(len(items))
        if self._groups.sizes.max() < 2:
            raise FileError(items.path, f"no {group!r} has two rows to compare. Check `group`.")
        self.hidden = self._telling_columns(name, hidden)
        self.shared = [column for column in items.columns if column not in self.hidden and self._follows(column, group)]
        shown = {"shown": [column for column in items.columns if column not in self.hidden]}
        reasons = {"hidden, as it could give the name away": self.hidden}
        self.read_as = read_as(items, {"group": group, "name": name}, shown, reasons, noun="answers")

    @property
    def n_ranked(self) -> int:
        return len(self._names)

    def rows_of(self, answers: Table) -> Ints:
        named = np.column_stack([answers.ids("left"), answers.ids("right")])
        names = item_pairs(answers, named, self._names.ids.tolist(), self.items.path)
        groups = places_of(as_typed(answers.names("prompt")), as_typed(pl.Series(self._groups.ids.tolist())))
        rows = self._row_of[groups[:, None], names]
        message = f"{self.items.path} lacks these two answers to {{}}. Add them there, or name another file."
        answers.refuse((groups < 0) | (rows < 0).any(axis=1), message, answers.text("prompt"))
        return rows

    def fit(self, answers: Sequence[Answer]) -> Standings | None:
        """Like `leaderboard` on the answers' file, it allows for prompts and judges once there are a few."""
        if not answers:
            return None
        rows = np.array([answer[:2] for answer in answers])
        alike = (self._groups.codes[rows[:, 0]], np.unique([one.judge for one in answers], return_inverse=True)[1])
        clusters = [codes for codes in alike if _FEWEST_CLUSTERS <= len(set(codes)) < len(answers)]
        with warnings.catch_warnings(action="ignore"):  # Early on, some names never lose.
            model = BradleyTerry().fit(
                self._names.codes[rows],
                [answer.outcome for answer in answers],
                clusters=np.column_stack(clusters) if clusters else None,
            )
        scores = np.zeros(len(self._names))
        scores[model.items_] = model.scores_
        covariance = np.eye(len(scores)) * max(model.spread_ or 1, 1) ** 2
        covariance[np.ix_(model.items_, model.items_)] = model.covariance()
        return Standings(scores, covariance, answers)

    def suggestions(self, model: Standings, answers: Sequence[Answer]) -> Standings:
        return model

    def candidates(
        self, found: Standings | None, asked: Sequence[Pair], own: Sequence[Pair], rng: np.random.Generator
    ) -> Iterator[Pair]:
        """Yield all pairs of rows: the names that are least sure first, each on the prompts that were least used."""
        rows = np.array(asked, dtype=int).reshape(-1, 2)
        times_asked = Counter(map(frozenset, asked))
        load = np.bincount(self._groups.codes[rows[:, 0]], minlength=len(self._groups)) + rng.random(len(self._groups))
        n_seen = np.bincount(self._groups.codes[[pair[0] for pair in own]], minlength=len(load))
        order = np.lexsort((load, n_seen))
        is_fresh = n_seen[order] == n_seen.min()  # A judge gets every prompt once before any comes again.
        tiers = (self._row_of[order[is_fresh]], self._row_of[order[~is_fresh]])
        name_pairs = self._least_sure(found, self._names.codes[rows], rng)
        for may_repeat, tier, names in itertools.product((False, True), tiers, name_pairs):
            pairs = tier[:, names]
            for left, right in pairs[(pairs >= 0).all(axis=1)].tolist():
                if may_repeat == (frozenset((left, right)) in times_asked):
                    yield left, right

    def in_turn(self, model: Standings | None, n_skipped: int) -> Iterator[Pair]:
        asked = [] if model is None else [answer[:2] for answer in model.answers]
        rng = np.random.default_rng(len(asked))
        return (pair[::-1] if rng.integers(2) else pair for pair in self.candidates(model, asked, asked, rng))

    def leaders(self, model: Standings, count: int) -> pl.DataFrame:
        best = np.argsort(-model.scores, kind="stable")[:count]
        columns = {"rank": np.arange(1, len(best) + 1), "item": self._names.ids[best].tolist()}
        return pl.DataFrame(
            columns | {"score": model.scores[best], "deviation": model.covariance.diagonal()[best] ** 0.5}
        )

    def certainty(self, model: Standings) -> float:
        return certainty_of(model.scores, model.covariance, self.goal)

    def _least_sure(self, found: Standings | None, asked: Ints, rng: np.random.Generator) -> Ints:
        """Order the pairs of names by what one more answer would tell, counting those that the fit has not seen."""
        size = len(self._names)
        scores, covariance, answers = found or (np.zeros(size), np.eye(size), ())
        first, second = np.triu_indices(size, 1)
        pending = np.bincount(asked[len(answers) :].ravel(), minlength=size)
        variance = covariance[first, first] + covariance[second, second] - 2 * covariance[first, second]
        variance = 1 / (1 / np.maximum(variance, 1e-9) + (pending[first] + pending[second]) / 8)
        chance = expit(scores[first] - scores[second])
        value = variance * chance * (1 - chance) * rng.uniform(0.8, 1, len(first))
        if self.goal == "best":
            hope = scores + 2 * np.sqrt(covariance.diagonal())
            value *= np.where(np.minimum(hope[first], hope[second]) >= scores.max(), 1, 0.01)
        return np.column_stack([first, second])[np.argsort(-value)]

    def _telling_columns(self, name: str, hidden: Sequence[str]) -> list[str]:
        """Return the name, the ids, and what follows from the name, such as a model's maker."""
        columns = self.items.columns
        ids = {name, *hidden, *id_columns(self.items, columns), *filter(is_id_by_name, columns)}
        has_repeats = len(self._names) < len(self.items)
        follow = [
            one for one in columns if has_repeats and self._follows(one, name) and self.items.text(one).n_unique() > 1
        ]
        return [column for column in columns if column in ids or column in follow]

    def _follows(self, column: str, key: str) -> bool:
        keys = self.items.names(key).alias("key")
        return pl.DataFrame([keys, self.items.text(column).alias("value")]).n_unique() == keys.n_unique()
