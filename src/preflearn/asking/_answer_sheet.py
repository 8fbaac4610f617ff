"""The answers to pairs so far, kept equal to their file: left, right, winner, and perhaps judge and prompt."""

from pathlib import Path
from typing import NamedTuple, Protocol

import polars as pl

from preflearn._utils.types import Ints
from preflearn.asking._answer_file import ANONYMOUS, AnswerFile, judge_name
from preflearn.io import Contest, Table

WINNERS = {1.0: "left", 0.5: "tie", 0.0: "right"}
_COLUMNS = ["left", "right", "winner", "judge", "prompt"]


class Answer(NamedTuple):
    left: int
    right: int
    outcome: float
    judge: str = ANONYMOUS

    @property
    def pair(self) -> frozenset[int]:
        return frozenset((self.left, self.right))


class Rows(Protocol):
    """How the file names the rows of the table of items."""

    ids: list[str]
    prompts: list[str] | None

    def rows_of(self, answers: Table) -> Ints: ...


class AnswerSheet:
    """`answers` changes only once the change is on disk. It is a new tuple each time, so a thread may keep one."""

    def __init__(self, path: Path, rows: Rows) -> None:
        self._file = AnswerFile(path)
        self._rows = rows
        self.answers: tuple[Answer, ...] = ()
        table = self._file.read(*([_COLUMNS[:3], _COLUMNS[:4]] if rows.prompts is None else [_COLUMNS]))
        if table is not None:
            typed = table.text("judge").to_list() if table.find("judge") else [None] * len(table)
            judges = [judge_name(judge or "") or ANONYMOUS for judge in typed]
            outcomes = Contest.find(table, ("left", "right"), "winner", None).comparisons(table).outcome
            self.answers = tuple(map(Answer, *rows.rows_of(table).T.tolist(), outcomes.tolist(), judges))

    def by(self, judge: str) -> list[Answer]:
        return [answer for answer in self.answers if answer.judge == judge]

    def add(self, answer: Answer) -> None:
        self._store((*self.answers, answer))

    def undo(self, judge: str = ANONYMOUS) -> Answer | None:
        """Take back this judge's last answer, if there is one."""
        rows = [row for row, answer in enumerate(self.answers) if answer.judge == judge]
        if not rows:
            return None
        undone = self.answers[rows[-1]]
        self._store(self.answers[: rows[-1]] + self.answers[rows[-1] + 1 :])
        return undone

    def _store(self, answers: tuple[Answer, ...]) -> None:
        ids = self._rows.ids
        rows = [(ids[left], ids[right], WINNERS[outcome], judge) for left, right, outcome, judge in answers]
        table = pl.DataFrame(rows, schema=dict.fromkeys(_COLUMNS[:4], pl.String), orient="row")
        if (prompts := self._rows.prompts) is not None:
            table = table.with_columns(prompt=pl.Series([prompts[answer.left] for answer in answers], dtype=pl.String))
        elif (table["judge"] == ANONYMOUS).all():
            table = table.drop("judge")
        self._file.write(table)
        self.answers = answers
