"""Several judges who answer at once. A thread refits behind them, so that choosing a question takes no model."""

import threading
import time
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import polars as pl

from preflearn._utils.errors import InputError
from preflearn.asking._answer_sheet import Answer, AnswerSheet
from preflearn.asking._arena import Arena
from preflearn.asking._study import Reply, Shown, Turn
from preflearn.asking._utility import ItemUtility

_SHOWN_ITEMS = 200
_ENOUGH = 0.9
_HELD_SECONDS = 120  # For so long an open question keeps its place in the budget.


@dataclass(frozen=True)
class Findings:
    """What a fit to `answers` found."""

    answers: tuple[Answer, ...] = ()
    suggestions: Any = None
    leaders: pl.DataFrame | None = None
    certainty: float = 0.0
    problem: str | None = None


class _Open(NamedTuple):
    rows: Shown
    since: float


class Panel:
    """A `Study` of pairs. Its `with` block runs the refitting."""

    kind: Literal["pair", "choice", "best-worst"] = "pair"

    def __init__(self, utility: ItemUtility | Arena, path: Path, budget: int | None) -> None:
        self._utility: Any = utility
        self._sheet = AnswerSheet(path, utility)
        self._budget = budget
        self.findings = Findings()
        self._open: dict[str, _Open] = {}
        self._skipped: dict[str, set[frozenset[int]]] = defaultdict(set)
        self._last_skips: dict[str, list[Shown]] = defaultdict(list)
        """Those since each judge's last answer."""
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

    def row_keys(self) -> list[str]:
        ids = self._utility.ids
        return list(map(repr, zip(ids, self._utility.prompts or ids, strict=True)))

    def judges(self) -> set[str]:
        return {answer.judge for answer in self.answers}

    def turn(self, judge: str) -> Turn:
        """Return the judge's open question, choosing one if there is none."""
        with self._changed:
            skips = self._last_skips[judge]
            turn = Turn(None, len(self._sheet.by(judge)), len(self.answers), self._budget, None, *skips[-1:])
            if not self._has_room(judge):
                self._open.pop(judge, None)
                return turn._replace(ending="full" if self._is_full() else "waiting")
            rows = self._open[judge].rows if judge in self._open else self._choose(judge)
            if rows is None:
                return turn._replace(ending="skipped" if self._skipped[judge] else "done")
            self._hold(judge, rows)
            return turn._replace(rows=rows)

    def take(self, judge: str, reply: Reply) -> None:
        with self._changed:
            if reply.action == "undo":
                self._undo(judge, reply.n_own)
            elif reply.action == "unskip all":
                self._skipped[judge].clear()
                self._last_skips[judge].clear()
            elif len(set(reply.rows)) != 2 or len(reply.rows) != 2 or not self._is_in_one_group(reply.rows):
                raise InputError("These are not two items to compare. Reload the page.")
            elif reply.action == "answer":
                self._answer(judge, reply)
            else:
                self._skip(judge, reply.rows, is_taken_back=reply.action == "unskip")
            self._changed.notify()

    def results(self) -> dict[str, Any]:
        findings = self.findings
        answers = self.answers
        ids = self._utility.ids
        compared = Counter(ids[row] for answer in answers for row in answer.pair)
        rows = [] if findings.leaders is None else findings.leaders.to_dicts()
        for row in rows:
            row.update(margin=1.96 * row["deviation"], answers=compared[row["item"]])
            row["row"] = ids.index(row["item"]) if self._utility.prompts is None else None
        return {
            "findings": findings,
            "rows": rows,
            "goal": self._utility.goal,
            "n_items": self._utility.n_ranked,
            "budget": self._budget,
            "enough": _ENOUGH,
            "is_behind": answers != findings.answers,
            "reach": max((abs(row["score"]) + row["margin"] for row in rows), default=0) or 1,
            "judges": Counter(answer.judge for answer in answers),
        }

    def leaders(self, count: int) -> pl.DataFrame | None:
        """Fit to all the answers, once the refitting has ended."""
        model = self._utility.fit(self.answers)
        return None if model is None else self._utility.leaders(model, count)

    def _answer(self, judge: str, reply: Reply) -> None:
        if len(reply.picks) > 1:
            raise InputError("Pick one of the two. Reload the page.")
        if any(answer.pair == set(reply.rows) for answer in self._sheet.by(judge)):
            return
        if not self._has_room(judge):
            raise InputError("Other judges have taken the last questions meanwhile, so this answer was not needed.")
        left, right = reply.rows
        self._sheet.add(Answer(left, right, 1.0 - reply.picks[0] if reply.picks else 0.5, judge))
        self._open.pop(judge, None)
        self._last_skips[judge].clear()

    def _undo(self, judge: str, n_own: int) -> None:
        if n_own == len(self._sheet.by(judge)) and (undone := self._sheet.undo(judge)) is not None:
            self._hold(judge, undone[:2])

    def _skip(self, judge: str, rows: Shown, *, is_taken_back: bool) -> None:
        self._last_skips[judge] = [one for one in self._last_skips[judge] if one != rows]
        if is_taken_back:
            self._skipped[judge].discard(frozenset(rows))
            self._hold(judge, rows)
            return
        self._skipped[judge].add(frozenset(rows))
        self._last_skips[judge].append(rows)
        if judge in self._open and self._open[judge].rows == rows:
            del self._open[judge]

    def _hold(self, judge: str, rows: Shown) -> None:
        self._open[judge] = _Open(rows, time.monotonic())

    def _is_full(self) -> bool:
        return self._budget is not None and len(self.answers) >= self._budget

    def _has_room(self, judge: str) -> bool:
        holders = {name for name, own in self._open.items() if time.monotonic() - own.since < _HELD_SECONDS}
        n_held = 0 if judge in holders else len(holders)
        return self._budget is None or len(self.answers) + n_held < self._budget

    def _is_in_one_group(self, rows: Shown) -> bool:
        prompts = self._utility.prompts
        return prompts is None or prompts[rows[0]] == prompts[rows[1]]

    def _choose(self, judge: str) -> Shown | None:
        """Take the best pair that is new to this judge, and if possible open to nobody else. Its sides are random."""
        own = [answer[:2] for answer in self._sheet.by(judge)]
        seen = self._skipped[judge].union(map(frozenset, own))
        held = [question.rows for question in self._open.values()]
        # The fit does not know of these yet, and would suggest them again.
        recent = (Counter(self.answers) - Counter(self.findings.answers)).keys()
        taken = {*map(frozenset, held), *(answer.pair for answer in recent)}
        asked = [*(answer[:2] for answer in self.answers), *held]
        for avoided in (seen | taken, seen):
            for pair in self._utility.candidates(self.findings.suggestions, asked, own, self._rng):
                if frozenset(pair) not in avoided:
                    return tuple(self._rng.permutation(pair).tolist())
        return None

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
        suggestions = utility.suggestions(model, answers)
        return Findings(answers, suggestions, utility.leaders(model, _SHOWN_ITEMS), utility.certainty(model))
