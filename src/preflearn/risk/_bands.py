"""Weighted arcs from each head to a range of tails: the shape of every summed risk's curvature."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from preflearn._utils.arrays import expand_ranges, offsets_of, prefix_sums, sum_by
from preflearn._utils.compilation import compiled
from preflearn._utils.types import Floats, Ints, Mask, Matrix
from preflearn.preferences import Blocks
from preflearn.risk._interface import Sketch


@dataclass(frozen=True)
class Bands:
    """Head i meets the tails `first[i]:last[i]`, each with weight `head_weight[i] * tail_weight[j]`.

    As a curvature it is the Laplacian of those arcs, applied in time linear in heads and tails.
    """

    n_nodes: int
    heads: Ints
    head_weight: Floats
    first: Ints
    last: Ints
    tails: Ints
    tail_weight: Floats

    @classmethod
    def of_arcs(cls, n_nodes: int, winners: Ints, losers: Ints, weight: Floats) -> "Bands":
        position = np.arange(len(weight))
        return cls(n_nodes, winners, weight, position, position + 1, losers, np.ones(len(weight)))

    @classmethod
    def of_blocks(cls, blocks: Blocks, n_nodes: int) -> "BlockArcs":
        """Return all arcs of some blocks, weighted by their costs."""
        blocks.check_costs_are_fixed()
        winners = blocks.members(blocks.winners)
        losers = blocks.members(blocks.losers)
        cost = blocks.cost[winners.owner] * winners.weight
        first, last = losers.offsets[winners.owner], losers.offsets[winners.owner + 1]
        return BlockArcs(cls(n_nodes, winners.node, cost, first, last, losers.node, losers.weight), winners.owner)

    @cached_property
    def _tail_sums(self) -> Floats:
        return prefix_sums(self.tail_weight)

    @cached_property
    def n_arcs(self) -> int:
        return int((self.last - self.first).sum())

    def arcs(self, at_most: int) -> Iterator[tuple[Ints, Ints]]:
        """List (head, tail) positions in chunks of about `at_most` arcs."""
        arcs_before = offsets_of(self.last - self.first)[:-1]
        cuts = np.unique(np.searchsorted(arcs_before, np.arange(0, self.n_arcs + at_most, at_most)))
        for start, stop in zip(cuts, [*cuts[1:], len(self.heads)], strict=True):
            if start < stop:
                head, tail = expand_ranges(self.first[start:stop], self.last[start:stop])
                yield head + start, tail

    def apply(self, direction: Floats) -> Floats:
        product = np.zeros(self.n_nodes)
        _apply_laplacian(
            direction,
            self.heads,
            self.head_weight,
            self.first,
            self.last,
            self.tails,
            self.tail_weight,
            self._tail_sums,
            np.zeros((3, len(self.tails) + 1)),
            product,
        )
        return product

    def diagonal(self) -> Floats:
        reach = self._tail_sums[self.last] - self._tail_sums[self.first]
        size = len(self.tails) + 1
        weight_change = sum_by(self.first, self.head_weight, size) - sum_by(self.last, self.head_weight, size)
        at_tails = self.tail_weight * np.maximum(np.cumsum(weight_change[:-1]), 0)
        return sum_by(self.heads, self.head_weight * reach, self.n_nodes) + sum_by(self.tails, at_tails, self.n_nodes)

    def mark_nodes(self, is_used: Mask) -> None:
        is_used[self.heads] = is_used[self.tails] = True

    def sketch(self, n_rows: int, rng: np.random.Generator) -> Sketch:
        return [(self.sample(n_rows, rng),)]

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Ints, Ints, Floats]:
        """Return (head, tail, weight) of all arcs if they are at most `count`, or else of an unbiased sample."""
        if self.n_arcs <= count:
            head, tail = expand_ranges(self.first, self.last)
            return head, tail, self.head_weight[head] * self.tail_weight[tail]
        sums = self._tail_sums
        reach = sums[self.last] - sums[self.first]
        head, total = draw_by_weight(self.head_weight * reach, count, rng)
        point = sums[self.first[head]] + rng.random(count) * reach[head]
        tail = np.clip(np.searchsorted(sums, point) - 1, self.first[head], self.last[head] - 1)
        return head, tail, np.full(count, total / count)

    def sample(self, n_rows: int, rng: np.random.Generator) -> Matrix:
        """Return B with BᵀB the Laplacian, or about it."""
        head, tail, weight = self.draw(n_rows, rng)
        root = np.sqrt(weight)
        return arc_matrix(self.heads[head], self.tails[tail], root, -root, self.n_nodes)


class BlockArcs(NamedTuple):
    bands: Bands
    block: Ints
    """The block of each head."""


def arc_matrix(winner: Ints, loser: Ints, at_winner: Floats, at_loser: Floats, n_nodes: int) -> Matrix:
    """Return a sparse matrix with a row per arc, which has these entries at the arc's two ends."""
    entries = np.column_stack([at_winner, at_loser]).ravel()
    columns = np.column_stack([winner, loser]).ravel()
    starts = 2 * np.arange(len(winner) + 1)
    return sparse.csr_array((entries, columns, starts), shape=(len(winner), n_nodes))


def draw_by_weight(weight: Floats, count: int, rng: np.random.Generator) -> tuple[Ints, float]:
    """Draw indices at even steps along the summed weights, and return them with that sum."""
    sums = np.cumsum(weight)
    points = (np.arange(count) + rng.random(count)) * (sums[-1] / count)
    return np.minimum(np.searchsorted(sums, points), len(weight) - 1), float(sums[-1])


@compiled
def _apply_laplacian(
    direction: Floats,
    heads: Ints,
    head_weight: Floats,
    first: Ints,
    last: Ints,
    tails: Ints,
    tail_weight: Floats,
    tail_sums: Floats,
    work: Floats,
    product: Floats,
) -> None:
    moment = work[0]
    weight_change = work[1]
    moment_change = work[2]
    for j in range(len(tails)):
        moment[j + 1] = moment[j] + tail_weight[j] * direction[tails[j]]
    for i in range(len(heads)):
        start = first[i]
        stop = last[i]
        weight = head_weight[i]
        value = direction[heads[i]]
        reach = tail_sums[stop] - tail_sums[start]
        product[heads[i]] += weight * (value * reach - (moment[stop] - moment[start]))
        weight_change[start] += weight
        weight_change[stop] -= weight
        moment_change[start] += weight * value
        moment_change[stop] -= weight * value
    weight = head_moment = 0.0
    for j in range(len(tails)):
        weight += weight_change[j]
        head_moment += moment_change[j]
        product[tails[j]] += tail_weight[j] * (direction[tails[j]] * weight - head_moment)
