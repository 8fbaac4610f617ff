"""Several judges who answer at once. A thread refits behind them, so that choosing a question takes no model."""

import itertools
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from preflearn._utils.types import Ints
from preflearn.asking._answer_sheet import Answer, AnswerSheet
from preflearn.asking._utility import ItemUtility

Pair = tuple[int, int]
_QUEUED_PAIRS = 60
_SHOWN_ITEMS = 200


@dataclass(frozen=True)
class Findings:
    """What a fit to `answers` found."""

    answers: tuple[Answer, ...] = ()
    suggestions: list[list[int]] = field(default_factory=list)
    leaders: pl.DataFrame | None = None
    certainty: float = 0.0
    problem: str | None = None


class Turn(NamedTuple):
    """What a judge sees. `pair` is None once the budget is reached, or the judge has seen every pair."""

    pair: Pair | None
    n_own: int
    n_answers: int


class Panel:
    """Use it in a `with` block, which runs the refitting. Any thread may call its methods.

    A reply names how many answers its judge had given, `n_own`. One that arrives twice, even across a restart, no
    longer matches the file and is dropped.
    """

    def __init__(self, utility: ItemUtility, path: Path, budget: int | None) -> None:
        self._utility = utility
        self._sheet = AnswerSheet(path, utility.ids, utility.items.path)
        self.ids = utility.ids
        self.goal = utility.goal
        self.budget = budget
        self.findings = Findings()
        self._open: dict[str, Pair] = {}
        self._skipped: dict[str, set[frozenset[int]]] = defaultdict(set)
        self._rng = np.random.default_rng()
        self._changed = threading.Condition()
        self._is_closed = False
        self._refitter = threading.Thread(target=self._keep_refitting, daemon=True)

    def __enter__(self) -> Self:
        self._refitter.start()
        return self

    def __exit__(self, *details: object) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify()
        self._refitter.join()

    @property
    def answers(self) -> tuple[Answer, ...]:
        return self._sheet.answers

    def turn(self, judge: str) -> Turn:
        """Return the judge's open question, choosing one if there is none."""
        with self._changed:
            if self.budget is not None and len(self.answers) >= self.budget:
                self._open.pop(judge, None)
            elif judge not in self._open and (pair := self._choose(judge)) is not None:
                self._open[judge] = pair if self._rng.integers(2) else (pair[1], pair[0])
            return Turn(self._open.get(judge), len(self._sheet.by(judge)), len(self.answers))

    def answer(self, answer: Answer, n_own: int) -> None:
        with self._changed:
            if n_own == len(self._sheet.by(answer.judge)):
                self._sheet.add(answer)
                self._open.pop(answer.judge, None)
                self._changed.notify()

    def undo(self, judge: str, n_own: int) -> None:
        """Take back the judge's last answer, and ask that question again."""
        with self._changed:
            if n_own == len(self._sheet.by(judge)) and (undone := self._sheet.undo(judge)) is not None:
                self._open[judge] = undone.left, undone.right
                self._changed.notify()

    def skip(self, judge: str, pair: Pair) -> None:
        with self._changed:
            self._skipped[judge].add(frozenset(pair))
            if frozenset(self._open.get(judge, ())) == frozenset(pair):
                del self._open[judge]

    def leaders(self, count: int) -> pl.DataFrame | None:
        """Fit to all the answers, once the refitting has ended."""
        model = self._utility.fit(self.answers)
        return None if model is None else self._utility.leaders(model, count)

    def _choose(self, judge: str) -> Pair | None:
        """Take the best pair that is new to this judge, and if possible open to nobody else."""
        seen = self._skipped[judge] | {answer.pair for answer in self._sheet.by(judge)}
        # The fit does not know of these yet, and would suggest them again.
        recent = (Counter(self.answers) - Counter(self.findings.answers)).keys()
        taken = {*map(frozenset, self._open.values()), *(answer.pair for answer in recent)}
        ends = np.array([*(answer[:2] for answer in self.answers), *self._open.values()], dtype=int).reshape(-1, 2)
        groups = _connected_groups(ends, len(self.ids))
        must_join = self.goal != "best" and bool(groups.any())
        for must_be_free, must_be_apart in ((True, must_join), (True, False), (False, False)):
            for left, right in itertools.chain(
                self.findings.suggestions, self._least_asked(ends, groups, must_be_apart)
            ):
                pair = frozenset((left, right))
                if pair in seen or (must_be_free and pair in taken):
                    continue
                if not must_be_apart or groups[left] != groups[right]:
                    return left, right
        return None

    def _least_asked(self, ends: Ints, groups: Ints, must_be_apart: bool) -> Iterator[Pair]:
        """Yield all pairs, those of the least asked items first, for when no suggestion will do."""
        counts = np.bincount(ends.ravel(), minlength=len(self.ids))
        order = np.argsort(counts + self._rng.random(len(counts)))
        for place, left in enumerate(order.tolist()):
            others = order[place + 1 :]
            for right in (others[groups[others] != groups[left]] if must_be_apart else others).tolist():
                yield left, right

    def _keep_refitting(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._is_closed or self.answers != self.findings.answers)
                if self._is_closed:
                    return
                answers = self.answers
            try:
                self.findings = self._find(answers)
            except Exception as error:  # Judges can go on without a model, and the results page says what happened.
                self.findings = Findings(answers, problem=f"{type(error).__name__}: {error}")

    def _find(self, answers: tuple[Answer, ...]) -> Findings:
        utility = self._utility
        model = utility.fit(answers)
        if model is None:
            return Findings()
        rows = utility.sample(model, np.random.default_rng(len(answers)))
        # What one judge has answered is still new to the others.
        has_several_judges = len({answer.judge for answer in answers}) > 1
        suggestions = utility.suggest(model, _QUEUED_PAIRS, rows, repeat=has_several_judges)
        return Findings(answers, suggestions, utility.leaders(model, _SHOWN_ITEMS), utility.certainty(model))


def _connected_groups(ends: Ints, n_items: int) -> Ints:
    graph = sparse.csr_array((np.ones(len(ends)), (ends[:, 0], ends[:, 1])), shape=(n_items, n_items))
    return connected_components(graph, directed=False)[1]
