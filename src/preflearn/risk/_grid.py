"""Sums of a smooth function of the margin over all arcs of a block, through a grid of scores.

Each node is spread over its six nearest grid points by Lagrange's weights. On the grid a margin depends only on how
far apart two points are, so the sums are a convolution, which is then interpolated back at the nodes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from preflearn._utils.compilation import vectorised
from preflearn._utils.types import Floats

OfMargin = Callable[[Floats], Floats]

_POINTS = 6
_POINTS_BELOW = 2
_WEIGHTS_AT_MIDPOINT = np.array([3, -25, 150, 150, -25, 3]) / 256
# Both ends are interpolated, the second amplifying the first's error by up to 1.39. The rest is a safety factor.
_ERROR_PER_MIDPOINT_ERROR = 4.0


@dataclass(frozen=True)
class Axis:
    """Some scores, and evenly spaced points that reach past them on both sides."""

    scores: Floats
    lowest: float
    step: float
    size: int

    @classmethod
    def over(cls, scores: Floats, lowest: float, highest: float, step: float) -> "Axis":
        return cls(scores, lowest, step, int((highest - lowest) / step) + _POINTS)

    def spread(self, amounts: Floats) -> Floats:
        on_grid = np.zeros(self.size)
        _spread(self.scores, self.lowest, self.step, amounts, on_grid)
        return on_grid

    def interpolate(self, on_grid: Floats) -> Floats:
        found = np.empty(len(self.scores))
        _interpolate(self.scores, self.lowest, self.step, on_grid, found)
        return found


@dataclass(frozen=True)
class Grid:
    winners: Axis
    losers: Axis

    @property
    def margins(self) -> Floats:
        """Every margin between two grid points, from the lowest."""
        steps = np.arange(1 - self.losers.size, self.winners.size)
        return self.winners.lowest - self.losers.lowest + self.winners.step * steps

    def error(self, function: OfMargin) -> float:
        """Return how far off the function may be on any arc, from its error midway between the grid's margins."""
        margins = self.margins
        midpoints = margins[_POINTS_BELOW : _POINTS_BELOW + 1 - _POINTS] + self.winners.step / 2
        errors = np.convolve(function(margins), _WEIGHTS_AT_MIDPOINT, "valid") - function(midpoints)
        return _ERROR_PER_MIDPOINT_ERROR * float(np.abs(errors).max())

    def sums(self, tables: Sequence[Floats], at_winners: Floats, at_losers: Floats) -> list[tuple[Floats, Floats]]:
        """For each table, sum at each winner and each loser its arcs' entries times the amounts at their other ends."""
        winners = self.winners.spread(at_winners)
        losers = self.losers.spread(at_losers)
        return [
            (
                self.winners.interpolate(np.convolve(table, losers, "valid")),
                self.losers.interpolate(np.convolve(table[::-1], winners, "valid")),
            )
            for table in tables
        ]


@vectorised
def _lagrange_weights(x: float) -> tuple[float, float, float, float, float, float]:
    """Return the weights of the points −2 to 3, for x from 0 to 1."""
    left = (x + 2) * (x + 1)
    middle = x * (x - 1)
    right = (x - 2) * (x - 3)
    return (
        (x + 1) * middle * right * (-1 / 120),
        (x + 2) * middle * right * (1 / 24),
        left * (x - 1) * right * (-1 / 12),
        left * x * right * (1 / 12),
        left * middle * (x - 3) * (-1 / 24),
        left * middle * (x - 2) * (1 / 120),
    )


@vectorised
def _spread(scores: Floats, lowest: float, step: float, amounts: Floats, on_grid: Floats) -> None:
    for i in range(len(scores)):
        position = (scores[i] - lowest) / step
        cell = int(position)
        weights = _lagrange_weights(position - cell)
        for point in range(_POINTS):
            on_grid[np.uint64(cell + point)] += amounts[i] * weights[point]


@vectorised
def _interpolate(scores: Floats, lowest: float, step: float, on_grid: Floats, found: Floats) -> None:
    for i in range(len(scores)):
        position = (scores[i] - lowest) / step
        cell = int(position)
        weights = _lagrange_weights(position - cell)
        total = 0.0
        for point in range(_POINTS):
            total += on_grid[np.uint64(cell + point)] * weights[point]
        found[i] = total
