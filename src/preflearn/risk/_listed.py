"""Any summed loss, by visiting the arcs a chunk at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from preflearn._utils.types import Floats, Ints, Mask
from preflearn.preferences import Blocks
from preflearn.risk._bands import Bands
from preflearn.risk._interface import RiskEvaluation, Sketch, Tangents
from preflearn.risk._smoothing import Smoothed, Smoothing

_CHUNK_ARCS = 1 << 15  # The temporary arrays of a chunk stay in the processor's cache.
_KEPT_ARCS = 1 << 22  # Past this many, arcs are listed anew at each visit, so that memory stays bounded.


class _Chunk(NamedTuple):
    winner: Ints
    loser: Ints
    cost: Floats
    shift: Floats


class ListedRisk:
    """Takes time linear in the arcs, and memory linear in the nodes."""

    def __init__(self, blocks: Blocks, smoothing: Smoothing, n_nodes: int) -> None:
        self._smoothing = smoothing
        self._arcs, block = Bands.of_blocks(blocks, n_nodes)
        self._shift = blocks.margin[block] - 1
        self._kept = list(self._list_chunks()) if self._arcs.n_arcs <= _KEPT_ARCS else None

    def evaluate(self, values: Floats, width: float) -> RiskEvaluation:
        totals = np.zeros(3)
        gradient = np.zeros(len(values))
        curvatures = []
        for chunk, margin, loss in self._visit(values, width):
            exact = loss.value if loss.value is loss.minorant else self._smoothing.loss.value(margin)
            totals += [chunk.cost @ exact, chunk.cost @ loss.value, chunk.cost @ loss.minorant]
            _spread(chunk, chunk.cost * loss.derivative, gradient)
            if self._kept is not None:
                curvatures.append((chunk, chunk.cost * loss.curvature))

        def revisit() -> Iterable[tuple[_Chunk, Floats]]:
            return curvatures or ((chunk, chunk.cost * loss.curvature) for chunk, _, loss in self._visit(values, width))

        curvature = _ListedCurvature(self._arcs, revisit)
        return RiskEvaluation(totals[0], totals[1], totals[2], gradient, (curvature,))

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
            yield chunk, margin, self._smoothing(margin, width)


def _spread(chunk: _Chunk, amount: Floats, onto: Floats) -> None:
    np.add.at(onto, chunk.winner, amount)
    np.subtract.at(onto, chunk.loser, amount)


@dataclass(frozen=True)
class _ListedCurvature:
    arcs: Bands
    curvatures: Callable[[], Iterable[tuple[_Chunk, Floats]]]

    def apply(self, direction: Floats) -> Floats:
        product = np.zeros(len(direction))
        for chunk, curvature in self.curvatures():
            _spread(chunk, curvature * (direction[chunk.winner] - direction[chunk.loser]), product)
        return product

    def diagonal(self) -> Floats:
        diagonal = np.zeros(self.arcs.n_nodes)
        for chunk, curvature in self.curvatures():
            np.add.at(diagonal, chunk.winner, curvature)
            np.add.at(diagonal, chunk.loser, curvature)
        return diagonal

    def mark_nodes(self, is_used: Mask) -> None:
        self.arcs.mark_nodes(is_used)

    def sketch(self, n_rows: int, rng: np.random.Generator) -> Sketch:
        share = n_rows / self.arcs.n_arcs
        sketch: Sketch = []
        for chunk, curvature in self.curvatures():
            curved = np.flatnonzero(curvature)
            bands = Bands.of_arcs(self.arcs.n_nodes, chunk.winner[curved], chunk.loser[curved], curvature[curved])
            sketch += bands.sketch(int(np.ceil(share * len(curvature))), rng)
        return sketch
