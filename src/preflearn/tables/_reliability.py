"""Whether a leaderboard is worth anything."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from preflearn._utils.errors import counted
from preflearn.io import listed
from preflearn.tables._verdict import SIGNIFICANCE

ENOUGH = 0.8


@dataclass(frozen=True, kw_only=True, eq=False)
class Reliability:
    """How much of a leaderboard's order is real. Reliabilities run from 0 to 1, and 0.8 is commonly taken as enough."""

    p_of_chance: float
    """How often coin tosses would give results that are so consistent."""
    separation: float
    """The share of the scores' variance that is not error."""
    split_half: float | None = None
    """How well the scores from two halves agree, stepped up to the whole. Adaptive questions do not inflate it."""
    halves_of: str = "games"
    n_games: float | None
    """None for ratings over time, which more games need not settle."""
    items: pl.DataFrame | None = None
    """Each item's infit, the worst first."""
    judges: pl.DataFrame | None = None

    @property
    def is_chance(self) -> bool:
        return self.p_of_chance >= SIGNIFICANCE

    @property
    def lowest(self) -> float:
        return self.separation if self.split_half is None else min(self.separation, self.split_half)

    @property
    def n_more(self) -> int | None:
        """About how many more games would reach 0.8, by Spearman and Brown's formula. None if nothing tells."""
        if self.is_chance or self.lowest < 0.05 or self.n_games is None:
            return None
        factor = ENOUGH / (1 - ENOUGH) * (1 - self.lowest) / self.lowest
        return int(float(f"{max(math.ceil(self.n_games * (factor - 1)), 0):.2g}"))

    def chance_lines(self) -> list[str]:
        if not self.is_chance:
            return []
        return [f"This board cannot be told from chance (p = {self.p_of_chance:.2f}): coin tosses often look like it."]

    def lines(self, noun: str) -> list[str]:
        figures = f"The board's reliability is {self.separation:.2f} by separation"
        if self.split_half is not None:
            figures += f", and {self.split_half:.2f} between two halves of the {self.halves_of}"
        lines = [f"{figures}."]
        if self.n_more:
            lines[0] += f" About {counted(self.n_more, f'more {noun}')} would reach {ENOUGH}."
        for name, table in self.misfits().items():
            if len(table):
                lines.append(f"These {name} have erratic results, by their infit: {listed(table[:, 0])}.")
        return lines

    def misfits(self) -> dict[str, pl.DataFrame]:
        tables = {"judges": self.judges, "items": self.items}
        return {name: table.filter("fits_badly") for name, table in tables.items() if table is not None}

    def to_dict(self) -> dict[str, Any]:
        names = ("p_of_chance", "is_chance", "separation", "split_half", "halves_of", "n_more")
        misfits = {f"misfit_{name}": table.drop("fits_badly").to_dicts() for name, table in self.misfits().items()}
        return {name: getattr(self, name) for name in names} | misfits


def separation_of(board: pl.DataFrame, critical: float, *, is_shrunk: bool) -> float:
    """Scores that a prior has shrunk vary less than the true ones by their error, and others vary more by it."""
    error = np.mean(((board["upper"] - board["lower"]).to_numpy() / (2 * critical)) ** 2)
    variance = board["score"].to_numpy().var()
    if not variance:
        return 0.0
    return float(variance / (variance + error) if is_shrunk else max(1 - error / variance, 0))
