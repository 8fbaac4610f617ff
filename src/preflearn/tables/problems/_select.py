"""Rows that were selected or not, in pools."""

from dataclasses import dataclass

import numpy as np

from preflearn._utils.options import Column
from preflearn._utils.types import Floats
from preflearn.io import Table
from preflearn.tables.problems._rank import Rank


@dataclass(frozen=True, kw_only=True, repr=False)
class Select(Rank):
    """Rows that were selected or not, in pools.

    Learn whom each pool's places went to: hires, admissions, awards. It has the options of `Rank`.
    """

    task = "select"
    headline = "hit_rate"

    target: Column = None
    """Whether the row was selected: yes or no, or 1 or 0."""

    def judged(self, table: Table) -> tuple[Table, Floats]:
        table, grades = super().judged(table)
        name = self.require(table, "target")
        is_odd = ~np.isin(grades, (0, 1) if (grades == 0).any() else (-1, 1))
        if is_odd.any() and self.negative != "unjudged":
            message = f"{name!r} is {{}}, not yes or no (1 or 0). For grades, use the task rank."
            table.refuse(is_odd, message, table.text(name))
        return table, grades

    def default_metrics(self, k: int | None) -> tuple[list[str], str]:
        first, *others = super().default_metrics(k)[0]
        return [first, "hit_rate", *others], "hit_rate"

    def chosen_by(self) -> str:
        return "pairwise_accuracy"
