"""The answers so far, kept equal to their file."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from preflearn.asking._answer_file import ANONYMOUS, read_answers, write_answers
from preflearn.io import FileError, item_pairs


class Answer(NamedTuple):
    left: int
    right: int
    outcome: float
    judge: str = ANONYMOUS

    @property
    def pair(self) -> frozenset[int]:
        return frozenset((self.left, self.right))


class AnswerSheet:
    """`answers` changes only once the change is on disk. It is a new tuple each time, so a thread may keep one."""

    def __init__(self, path: Path, ids: list[str], items_path: str) -> None:
        self.path = path
        self._ids = ids
        self._version = self._file_version()
        self.answers: tuple[Answer, ...] = ()
        if (found := read_answers(path)) is not None:
            table, outcomes, judges = found
            pairs = item_pairs(table, np.column_stack([table.ids("left"), table.ids("right")]), ids, items_path)
            self.answers = tuple(map(Answer, *pairs.T.tolist(), outcomes.tolist(), judges))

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
        if self._file_version() != self._version:
            raise FileError(
                self.path, "another program has changed this file, so nothing was written over it. Start ask again."
            )
        rows = [(self._ids[left], self._ids[right], outcome, judge) for left, right, outcome, judge in answers]
        write_answers(self.path, rows)
        self.answers = answers
        self._version = self._file_version()

    def _file_version(self) -> bytes | None:
        return self.path.read_bytes() if self.path.is_file() else None
