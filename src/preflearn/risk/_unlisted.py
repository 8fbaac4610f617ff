"""The curvature of blocks whose arcs are never listed."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from preflearn._utils.arrays import expand_ranges, sum_by
from preflearn._utils.types import Floats, Ints, Mask
from preflearn.preferences import Members
from preflearn.risk._bands import Bands
from preflearn.risk._interface import Sketch

_CANDIDATES = 3  # Arcs drawn for each one that a sketch keeps.


@dataclass(frozen=True)
class UnlistedCurvature(ABC):
    """The Laplacian of the arcs from each block's heads to its tails. A member's degree sums its arcs' weights."""

    n_nodes: int
    heads: Members
    tails: Members
    head_degree: Floats
    tail_degree: Floats

    @abstractmethod
    def arc_weights(self, head: Ints, tail: Ints) -> Floats:
        """Return the weights of the arcs between these members."""

    @abstractmethod
    def neighbor_sums(self, at_heads: Floats, at_tails: Floats) -> tuple[Floats, Floats]:
        """For each head and each tail, sum its arcs' weights times the amounts at their other ends."""

    def apply(self, direction: Floats) -> Floats:
        at_heads = direction[self.heads.node]
        at_tails = direction[self.tails.node]
        from_tails, from_heads = self.neighbor_sums(at_heads, at_tails)
        return self._by_node(self.head_degree * at_heads - from_tails, self.tail_degree * at_tails - from_heads)

    def diagonal(self) -> Floats:
        return self._by_node(self.head_degree, self.tail_degree)

    def mark_nodes(self, is_used: Mask) -> None:
        is_used[self.heads.node] = is_used[self.tails.node] = True

    def sketch(self, n_rows: int, rng: np.random.Generator) -> Sketch:
        head, tail, multiplier = self._candidates(_CANDIDATES * n_rows, rng)
        weight = multiplier * self.arc_weights(head, tail)
        kept = np.flatnonzero(weight > 0)
        arcs = Bands.of_arcs(self.n_nodes, self.heads.node[head[kept]], self.tails.node[tail[kept]], weight[kept])
        return arcs.sketch(n_rows, rng)

    def _candidates(self, count: int, rng: np.random.Generator) -> tuple[Ints, Ints, Floats]:
        """Draw arcs by the degrees of their ends, and return how many arcs each stands for."""
        heads = self.heads
        tails = self.tails
        first, last = tails.offsets[heads.owner], tails.offsets[heads.owner + 1]
        if (last - first).sum() <= count:
            head, tail = expand_ranges(first, last)
            return head, tail, np.ones(len(head))
        head_weight = np.maximum(self.head_degree, 1e-100)
        tail_weight = np.maximum(self.tail_degree, 1e-100)
        tail_weight /= np.add.reduceat(tail_weight, tails.offsets[:-1])[tails.owner]
        proposal = Bands(self.n_nodes, heads.node, head_weight, first, last, tails.node, tail_weight)
        head, tail, weight = proposal.draw(count, rng)
        return head, tail, weight / (head_weight[head] * tail_weight[tail])

    def _by_node(self, at_heads: Floats, at_tails: Floats) -> Floats:
        return sum_by(self.heads.node, at_heads, self.n_nodes) + sum_by(self.tails.node, at_tails, self.n_nodes)
