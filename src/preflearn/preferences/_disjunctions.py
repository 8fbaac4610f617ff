"""Disjunctions: sets of single arcs, of which at least one should hold."""

from dataclasses import dataclass

import numpy as np

from preflearn._utils.arrays import run_offsets
from preflearn._utils.types import Floats, Ints
from preflearn.preferences._blocks import Blocks, CostMapping


@dataclass(frozen=True)
class Disjunctions:
    block: Ints
    """The blocks that are alternatives, one disjunction after another."""
    offsets: Ints
    winner: Ints
    loser: Ints

    @classmethod
    def of(cls, blocks: Blocks) -> "Disjunctions":
        block = np.flatnonzero(blocks.mapping == CostMapping.ANY)
        block = block[np.argsort(blocks.supervision[block], kind="stable")]
        winner = blocks.nodes[blocks.winners[block, 0]]
        loser = blocks.nodes[blocks.losers[block, 0]]
        return cls(block, run_offsets(blocks.supervision[block]), winner, loser)

    def leads(self, values: Floats) -> Floats:
        return values[self.winner] - values[self.loser]

    def least(self, per_arc: Floats) -> Floats:
        return np.minimum.reduceat(per_arc, self.offsets[:-1]) if len(self.block) else per_arc
