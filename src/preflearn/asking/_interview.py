"""Asking one person to compare items, one pair after another."""

from pathlib import Path

import polars as pl

from preflearn.asking._answer_sheet import Answer, AnswerSheet
from preflearn.asking._utility import ItemUtility


class Interview:
    """Skips aside, all that it asks and shows follows from the two files, so a restart goes on where it stopped."""

    def __init__(self, utility: ItemUtility, path: Path) -> None:
        self._utility = utility
        self._sheet = AnswerSheet(path, utility.ids, utility.items.path)
        self._skipped: set[frozenset[int]] = set()
        self._model = self._utility.fit(self._sheet.answers)

    @property
    def n_answers(self) -> int:
        return len(self._sheet.answers)

    def answer(self, left: int, right: int, outcome: float) -> None:
        self._sheet.add(Answer(left, right, outcome))
        self._model = self._utility.fit(self._sheet.answers)

    def skip(self, left: int, right: int) -> None:
        self._skipped.add(frozenset((left, right)))

    def undo(self) -> bool:
        """Take back the last answer that has no judge's name. Say whether there was one."""
        undone = self._sheet.undo()
        self._model = self._utility.fit(self._sheet.answers)
        return undone is not None

    def next_pair(self) -> tuple[int, int] | None:
        """Of the pairs not skipped, return the most useful new one, or failing that the most useful one."""
        if self._model is None:
            size = len(self._utility.ids)
            pairs = ((left, left + gap) for gap in range(size - 1, 0, -1) for left in range(size - gap))
            return next((pair for pair in pairs if frozenset(pair) not in self._skipped), None)
        for count in (1, 5, 1 + len(self._skipped)):
            for first, second in self._utility.suggest(self._model, count):
                if frozenset((first, second)) not in self._skipped:
                    return (first, second) if self.n_answers % 2 else (second, first)  # The favourite changes sides.
        return None

    def side_by_side(self, left: int, right: int) -> pl.DataFrame:
        cells = {name: self._utility.items.text(name) for name in self._utility.items.columns}
        sides = {side: [column[row] for column in cells.values()] for side, row in (("left", left), ("right", right))}
        return pl.DataFrame({"": list(cells), **sides}, schema=dict.fromkeys(("", *sides), pl.String))

    def leaders(self, count: int) -> pl.DataFrame | None:
        return None if self._model is None else self._utility.leaders(self._model, count)
