"""Asking one person to compare items, one pair after another."""

from pathlib import Path
from typing import Any

import polars as pl

from preflearn.asking._answer_sheet import Answer, AnswerSheet
from preflearn.asking._arena import Arena
from preflearn.asking._utility import ItemUtility, Pair


class Interview:
    """Skips aside, all that it asks and shows follows from the two files, so a restart goes on where it stopped."""

    def __init__(self, utility: ItemUtility | Arena, path: Path) -> None:
        self._utility = utility
        self._sheet = AnswerSheet(path, utility)
        self._skipped: set[frozenset[int]] = set()
        self._last_skips: list[frozenset[int]] = []
        self._model: Any = self._utility.fit(self._sheet.answers)

    @property
    def n_answers(self) -> int:
        return len(self._sheet.answers)

    @property
    def is_blind(self) -> bool:
        """Whether the standings would give away whose rows were just compared."""
        return self._utility.prompts is not None

    def answer(self, left: int, right: int, outcome: float) -> None:
        self._sheet.add(Answer(left, right, outcome))
        self._last_skips.clear()
        self._model = self._utility.fit(self._sheet.answers)

    def skip(self, left: int, right: int) -> None:
        self._last_skips.append(frozenset((left, right)))
        self._skipped.add(self._last_skips[-1])

    def undo(self) -> bool:
        """Take back the last skip, or else the last answer that has no judge's name. Say whether there was one."""
        if self._last_skips:
            self._skipped.remove(self._last_skips.pop())
            return True
        undone = self._sheet.undo()
        self._model = self._utility.fit(self._sheet.answers)
        return undone is not None

    def next_pair(self) -> Pair | None:
        """Of the pairs not skipped, return the most useful new one, or failing that the most useful one."""
        for first, second in self._utility.in_turn(self._model, len(self._skipped)):
            if frozenset((first, second)) not in self._skipped:
                return first, second
        return None

    def shared_texts(self, row: int) -> list[str]:
        return [f"{name}: {self._utility.items.text(name)[row] or ''}" for name in self._utility.shared]

    def side_by_side(self, left: int, right: int) -> pl.DataFrame:
        utility = self._utility
        names = [name for name in utility.items.columns if name not in (*utility.hidden, *utility.shared)]
        cells = [utility.items.text(name) for name in names]
        sides = {side: [column[row] for column in cells] for side, row in (("left", left), ("right", right))}
        return pl.DataFrame({"": names, **sides}, schema=dict.fromkeys(("", *sides), pl.String))

    def leaders(self, count: int) -> pl.DataFrame | None:
        return None if self._model is None else self._utility.leaders(self._model, count)
