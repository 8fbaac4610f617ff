"""Any smooth summed loss of large blocks, in time linear in their nodes.

A block whose scores spread too widely for one grid is cut by score into tiles. Far from the loss's curved part a
coarse grid is accurate, and tiles that become small are listed.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from preflearn._utils.arrays import sum_by
from preflearn._utils.types import Floats, Ints
from preflearn.preferences import Blocks
from preflearn.risk._grid import Axis, Grid
from preflearn.risk._interface import RiskEvaluation
from preflearn.risk._smoothing import Smoothing
from preflearn.risk._unlisted import UnlistedCurvature

_TOLERANCE = 1e-10
_CELL_COUNTS = (64, 512, 2048)
_LISTED_ARCS = 1 << 14


class _TileSide(NamedTuple):
    """The winners or the losers of a tile."""

    members: Ints | slice
    scores: Floats
    lowest: float
    highest: float

    @classmethod
    def of(cls, members: Ints | slice, scores: Floats) -> "_TileSide":
        return cls(members, scores, float(scores.min()), float(scores.max()))

    @property
    def span(self) -> float:
        return self.highest - self.lowest

    def axis(self, step: float) -> Axis:
        return Axis.over(self.scores, self.lowest, self.highest, step)

    def halves(self) -> list["_TileSide"]:
        members = np.r_[self.members]
        is_low = self.scores - self.lowest < self.span / 2
        return [_TileSide.of(members[half], self.scores[half]) for half in (is_low, ~is_low)]


@dataclass(frozen=True)
class _Tile:
    winners: _TileSide
    losers: _TileSide
    grid: Grid | None = None
    """None if the arcs are listed."""
    error: float = 0.0
    """The most that an arc's loss, or its slope, may be off."""

    @property
    def margins(self) -> Floats:
        return np.subtract.outer(self.winners.scores, self.losers.scores) if self.grid is None else self.grid.margins

    def sums(self, tables: list[Floats], at_winners: Floats, at_losers: Floats) -> list[tuple[Floats, Floats]]:
        """As `Grid.sums`, for tables at `margins` and amounts at all members."""
        at_winners = at_winners[self.winners.members]
        at_losers = at_losers[self.losers.members]
        if self.grid is not None:
            return self.grid.sums(tables, at_winners, at_losers)
        shape = len(at_winners), len(at_losers)
        return [(table.reshape(shape) @ at_losers, at_winners @ table.reshape(shape)) for table in tables]


class GriddedRisk:
    """The exact risk and the minorant that it returns lie on the safe sides of the grid's error."""

    def __init__(self, blocks: Blocks, smoothing: Smoothing) -> None:
        self._smoothing = smoothing
        self._loss = smoothing.loss
        self._winners = blocks.members(blocks.winners)
        self._losers = blocks.members(blocks.losers)
        self._winners.weight[:] *= blocks.cost[self._winners.owner]
        self._shift = (blocks.margin - 1)[self._winners.owner]
        self._typical_loss = float(self._loss.value(np.array([-1.0]))[0])

    def evaluate(self, values: Floats, width: float) -> RiskEvaluation:
        winners = self._winners
        losers = self._losers
        loss = self._loss
        winner_scores = values[winners.node] - self._shift
        loser_scores = values[losers.node]
        at_winners = np.zeros((2, len(winners.node)))
        at_losers = np.zeros((2, len(losers.node)))
        total = value_error = minorant_error = 0.0
        tiles = []
        for tile in self._tiles(winner_scores, loser_scores, width):
            if tile is None:
                return RiskEvaluation(np.inf, np.inf, -np.inf, np.zeros(len(values)), ())
            tiles.append(tile)
            margins = tile.margins.ravel()
            own = tile.winners.members
            others = tile.losers.members
            tables = [loss.value(margins), self._slopes(tile, margins), self._smoothing.curvature(margins)]
            (losses, _), *derivatives = tile.sums(tables, winners.weight, losers.weight)
            total += float(winners.weight[own] @ losses)
            for order, (for_winners, for_losers) in enumerate(derivatives):
                at_winners[order, own] += for_winners
                at_losers[order, others] += for_losers
            error = tile.error * float(winners.weight[own].sum() * losers.weight[others].sum())
            value_error += error
            minorant_error += error * (1 + 2 * (tile.winners.span + tile.losers.span))

        at_winners *= winners.weight
        at_losers *= losers.weight
        gradient = sum_by(winners.node, at_winners[0], len(values)) - sum_by(losers.node, at_losers[0], len(values))
        curvature = _GriddedCurvature(
            len(values),
            winners,
            losers,
            at_winners[1],
            at_losers[1],
            self._smoothing,
            winner_scores,
            loser_scores,
            tiles,
        )
        return RiskEvaluation(total + value_error, total, total - minorant_error, gradient, (curvature,))

    def _slopes(self, tile: _Tile, margins: Floats) -> Floats:
        """Pull the slopes in by the grid's error, so that each interpolated one is that of a true tangent."""
        slopes = self._loss.derivative(margins)
        if not (tile.error and self._loss.convex):
            return slopes
        steepest, flattest = self._loss.derivative(_margin_range(tile.winners, tile.losers))
        pull = tile.error / max((flattest - steepest) / 2, tile.error)
        return slopes + pull * ((steepest + flattest) / 2 - slopes)

    def _tiles(self, winner_scores: Floats, loser_scores: Floats, width: float) -> Iterator[_Tile | None]:
        """Cover every arc once. None says that the loss overflows."""
        by_block = _sides(winner_scores, self._winners.offsets), _sides(loser_scores, self._losers.offsets)
        pending = list(zip(*by_block, strict=True))
        while pending:
            winners, losers = pending.pop()
            largest, smallest = self._loss.value(_margin_range(winners, losers))
            # A solver narrows the width when the error holds up its duality gap, as on nearly separable data.
            tolerance = _TOLERANCE * (smallest + self._typical_loss * min(width, 1.0) ** 2)
            if not np.isfinite(largest):
                yield None
            elif len(winners.scores) * len(losers.scores) <= _LISTED_ARCS:
                yield _Tile(winners, losers)
            elif tile := self._on_grid(winners, losers, tolerance):
                yield tile
            elif winners.span > losers.span:
                pending += [(half, losers) for half in winners.halves()]
            else:
                pending += [(winners, half) for half in losers.halves()]

    def _on_grid(self, winners: _TileSide, losers: _TileSide, tolerance: float) -> _Tile | None:
        """Return the coarsest grid that is accurate enough."""
        span = winners.span + losers.span
        for n_cells in _CELL_COUNTS:
            step = max(span / n_cells, 1e-300)
            grid = Grid(winners.axis(step), losers.axis(step))
            if step == 1e-300:  # All margins are equal, so there is nothing to interpolate.
                return _Tile(winners, losers, grid)
            error = max(grid.error(self._loss.value), grid.error(self._loss.derivative))
            if error <= tolerance:
                return _Tile(winners, losers, grid, error)
        return None


def _sides(scores: Floats, offsets: Ints) -> list[_TileSide]:
    return [_TileSide.of(members, scores[members]) for members in map(slice, offsets[:-1], offsets[1:])]


def _margin_range(winners: _TileSide, losers: _TileSide) -> Floats:
    return np.array([winners.lowest - losers.highest, winners.highest - losers.lowest])


@dataclass(frozen=True)
class _GriddedCurvature(UnlistedCurvature):
    """The heads are the winners."""

    smoothing: Smoothing
    winner_scores: Floats
    loser_scores: Floats
    tiles: list[_Tile]

    def arc_weights(self, head: Ints, tail: Ints) -> Floats:
        curvature = self.smoothing.curvature(self.winner_scores[head] - self.loser_scores[tail])
        return self.heads.weight[head] * self.tails.weight[tail] * curvature

    def neighbor_sums(self, at_heads: Floats, at_tails: Floats) -> tuple[Floats, Floats]:
        at_heads = self.heads.weight * at_heads
        at_tails = self.tails.weight * at_tails
        from_tails = np.zeros(len(at_heads))
        from_heads = np.zeros(len(at_tails))
        for tile in self.tiles:
            [(for_heads, for_tails)] = tile.sums([self.smoothing.curvature(tile.margins.ravel())], at_heads, at_tails)
            from_tails[tile.winners.members] += for_heads
            from_heads[tile.losers.members] += for_tails
        return self.heads.weight * from_tails, self.tails.weight * from_heads
