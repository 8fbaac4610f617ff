"""Any summed loss, by visiting the arcs a chunk at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from preflearn._utils.types import Floats, Ints, Mask
from preflearn.losses import Loss, Smoothed
from preflearn.preferences import Blocks
from preflearn.risk._bands import Bands
from preflearn.risk._interface import Evaluation, Sketch, Tangents

_CHUNK_ARCS = 1 << 15  # The temporary arrays of a chunk stay in the processor's cache.
_KEPT_ARCS = 1 << 22  # Past this many, arcs are listed anew at each visit, so that memory stays bounded.


class _Chunk(NamedTuple):
    winner: Ints
    loser: Ints
    cost: Floats
    shift: Floats


class ListedRisk:
    """Takes time linear in the arcs, and memory linear in the nodes."""

    def __init__(self, blocks: Blocks, loss: Loss, n_nodes: int) -> None:
        self._loss = loss
        self._arcs, block = Bands.of_blocks(blocks, n_nodes)
        self._shift = blocks.margin[block] - 1
        self._kept = list(self._list_chunks()) if self._arcs.n_arcs <= _KEPT_ARCS else None

    def evaluate(self, values: Floats, width: float) -> Evaluation:
        totals = np.zeros(3)
        gradient = np.zeros(len(values))
        bends = []
        for chunk, margin, loss in self._visit(values, width):
            exact = loss.value if loss.value is loss.minorant else self._loss.value(margin)
            totals += [chunk.cost @ exact, chunk.cost @ loss.value, chunk.cost @ loss.minorant]
            _spread(chunk, chunk.cost * loss.derivative, gradient)
            if self._kept is not None:
                bends.append((chunk, chunk.cost * loss.curvature))

        def revisit() -> Iterable[tuple[_Chunk, Floats]]:
            return bends or ((chunk, chunk.cost * loss.curvature) for chunk, _, loss in self._visit(values, width))

        curvature = _ListedCurvature(self._arcs, revisit)
        return Evaluation(totals[0], totals[1], totals[2], gradient, (curvature,))

    def tangents(self, values: Floats, width: float) -> Iterator[Tangents]:
        for chunk, _, loss in self._visit(values, width):
            yield Tangents(chunk.winner, chunk.loser, -chunk.cost * loss.derivative, chunk.cost * loss.minorant)

    def _list_chunks(self) -> Iterator[_Chunk]:
        arcs = self._arcs
        for head, tail in arcs.arcs(_CHUNK_ARCS):
            cost = arcs.head_weight[head] * arcs.tail_weight[tail]
            yield _Chunk(arcs.heads[head], arcs.tails[tail], cost, self._shift[head])

    def _visit(self, values: Floats, width: float) -> Iterator[tuple[_Chunk, Floats, Smoothed]]:
        for chunk in self._kept or self._list_chunks():
            margin = values[chunk.winner] - values[chunk.loser] - chunk.shift
            yield chunk, margin, self._loss._smoothed(margin, width)


def _spread(chunk: _Chunk, amount: Floats, onto: Floats) -> None:
    np.add.at(onto, chunk.winner, amount)
    np.subtract.at(onto, chunk.loser, amount)


@dataclass(frozen=True)
class _ListedCurvature:
    arcs: Bands
    bends: Callable[[], Iterable[tuple[_Chunk, Floats]]]

    def apply(self, direction: Floats) -> Floats:
        product = np.zeros(len(direction))
        for chunk, bend in self.bends():
            _spread(chunk, bend * (direction[chunk.winner] - direction[chunk.loser]), product)
        return product

    def mark_nodes(self, is_used: Mask) -> None:
        self.arcs.mark_nodes(is_used)

    def sketch(self, n_rows: int, rng: np.random.Generator) -> Sketch:
        share = n_rows / self.arcs.n_arcs
        sketch: Sketch = []
        for chunk, bend in self.bends():
            bent = np.flatnonzero(bend)
            bands = Bands.of_arcs(self.arcs.n_nodes, chunk.winner[bent], chunk.loser[bent], bend[bent])
            sketch += bands.sketch(int(np.ceil(share * len(bend))), rng)
        return sketch
