"""Graphs that cost their worst arc, with each maximum smoothed by a projection on the simplex."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from preflearn._utils.arrays import expand_ranges, run_ids, sum_by
from preflearn._utils.compilation import compiled, frozen
from preflearn._utils.types import Floats, Ints, Mask, Matrix
from preflearn.losses import Loss
from preflearn.preferences import Blocks, Graphs, node_sets
from preflearn.risk._bands import Bands, draw_by_weight
from preflearn.risk._interface import Evaluation, Sketch, Tangents
from preflearn.risk._loops import gather, keep_above, largest, node_of, scratch

_CHUNK_ARCS = 1 << 16


class _Maxima(NamedTuple):
    """For each set, the maximum over shares p of p·v + width/2 · (1 − ‖p‖²)."""

    exact: Floats
    smoothed: Floats
    mean: Floats
    """p·v"""
    shares: Matrix
    """p, as a sparse row per set."""

    def bands(self, weight: Floats) -> Bands:
        """Return the Hessian of Σ weight · width · smoothed: each set's support joined to itself."""
        offsets, nodes = self.shares.indptr.astype(np.int64), self.shares.indices.astype(np.int64)
        owner = run_ids(offsets)
        head_weight = (weight / np.diff(offsets))[owner]
        head = np.flatnonzero((head_weight > 0) & (np.arange(len(nodes)) + 1 < offsets[owner + 1]))
        last, ones = offsets[owner[head] + 1], np.ones(len(nodes))
        return Bands(self.shares.shape[1], nodes[head], head_weight[head], head + 1, last, nodes, ones)


class _SetMaxima:
    def __init__(self, nodes: Ints, sets: Ints, sizes: Ints, sign: Floats, n_labels: int) -> None:
        self._layout = (frozen(nodes), sets, sign, n_labels)
        self._n_sets, self._n_entries = len(sets), int(sizes.sum())
        self._scratch = scratch(max(int(sizes.max()), n_labels))

    def __call__(self, values: Floats, width: Floats) -> _Maxima:
        results, offsets = np.empty((3, self._n_sets)), np.zeros(self._n_sets + 1, dtype=np.int64)
        support, shares = np.empty(self._n_entries, dtype=np.int64), np.empty(self._n_entries)
        _project_sets(values, *self._layout, width, *self._scratch, results, offsets, support, shares)
        entries = (shares[: offsets[-1]], support[: offsets[-1]], offsets)
        matrix = sparse.csr_array(entries, shape=(self._n_sets, len(values)))
        return _Maxima(results[0], results[1], results[2], matrix)


class MaximumRisk:
    """Takes time linear in the nodes of each block, for any loss."""

    def __init__(self, blocks: Blocks, loss: Loss) -> None:
        self._loss = loss
        self._graphs = graphs = Graphs.of(blocks)
        sizes = graphs.blocks.sizes(graphs.sets)
        self._set_maxima = _SetMaxima(graphs.blocks.nodes, graphs.sets, sizes, graphs.sign, blocks.n_labels)
        starts, stops = graphs.offsets[:-1], graphs.offsets[1:]
        terms = np.arange(len(graphs.cost))
        self._graph_maxima = _SetMaxima(terms, node_sets(starts, stops), stops - starts, np.ones(len(starts)), 1)
        self._graph_scale = np.maximum.reduceat(graphs.cost, starts)
        # Takes the signed maxima of the sets to the margins of the terms.
        term_sets = np.column_stack([graphs.winner_set, graphs.loser_set]).ravel()
        self._to_margins = sparse.csr_array(
            (-np.ones(len(term_sets)), term_sets, 2 * np.arange(len(terms) + 1)), shape=(len(terms), len(sizes))
        )

    def tangents(self, values: Floats, width: float) -> Iterator[Tangents]:
        """A term's line is shared among its arcs in proportion to the shares of their two ends."""
        graphs = self._graphs
        sets = self._set_maxima(values, np.full(len(graphs.sets), width))
        leads = self._to_margins @ sets.smoothed
        loss = self._loss._smoothed(leads - (graphs.margin - 1), width)
        weight = self._term_weights(self._graph_maxima(graphs.cost * loss.value, width * self._graph_scale))
        terms = np.flatnonzero(weight * loss.derivative)
        starts, nodes, shares = sets.shares.indptr, sets.shares.indices, sets.shares.data
        owner, head = expand_ranges(starts[graphs.winner_set[terms]], starts[graphs.winner_set[terms] + 1])
        losers = graphs.loser_set[terms[owner]]
        arcs = Bands(len(values), nodes[head], shares[head], starts[losers], starts[losers + 1], nodes, shares)
        for head, tail in arcs.arcs(_CHUNK_ARCS):
            term, winner, loser = terms[owner[head]], arcs.heads[head], nodes[tail]
            share = weight[term] * arcs.head_weight[head] * shares[tail]
            height = loss.minorant[term] + loss.derivative[term] * (values[winner] - values[loser] - leads[term])
            yield Tangents(winner, loser, -share * loss.derivative[term], share * height)

    def _term_weights(self, worst: _Maxima) -> Floats:
        return self._graphs.cost * sum_by(worst.shares.indices, worst.shares.data, len(self._graphs.cost))

    def evaluate(self, values: Floats, width: float) -> Evaluation:
        graphs, to_margins = self._graphs, self._to_margins
        sets = self._set_maxima(values, np.full(len(graphs.sets), width))
        exact = graphs.total(self._loss.value(to_margins @ sets.exact - (graphs.margin - 1)))
        loss = self._loss._smoothed(to_margins @ sets.smoothed - (graphs.margin - 1), width)
        term_losses = graphs.cost * loss.value
        if not np.isfinite(term_losses).all():
            return Evaluation(exact, np.inf, -np.inf, np.zeros(len(values)), ())
        graph_width = width * self._graph_scale
        worst = self._graph_maxima(term_losses, graph_width)

        weight = self._term_weights(worst)
        minorant = weight @ (loss.minorant + loss.derivative * (to_margins @ (sets.mean - sets.smoothed)))
        set_slope = to_margins.T @ (weight * loss.derivative)
        through_terms = _TermCurvature(
            to_margins, graphs.sign, sets, weight * loss.curvature, graphs.cost * loss.derivative, worst, graph_width
        )
        return Evaluation(
            exact=exact,
            smoothed=float(worst.smoothed.sum()),
            minorant=float(minorant),
            gradient=sets.shares.T @ (graphs.sign * set_slope),
            curvatures=(sets.bands(set_slope / width), through_terms),
        )


@dataclass(frozen=True)
class _TermCurvature:
    """The curvature that the loss, and the maximum over each graph, add through the terms' margins."""

    to_margins: Matrix
    sign: Floats
    sets: _Maxima
    bend: Floats
    slope: Floats
    worst: _Maxima
    graph_width: Floats

    @cached_property
    def _rivals(self) -> Bands:
        return self.worst.bands(1 / self.graph_width)

    @cached_property
    def _to_sets(self) -> Matrix:
        return sparse.diags_array(self.sign) @ self.sets.shares

    def apply(self, direction: Floats) -> Floats:
        change = self.to_margins @ (self._to_sets @ direction)
        per_term = self.bend * change + self.slope * self._rivals.apply(self.slope * change)
        return self._to_sets.T @ (self.to_margins.T @ per_term)

    def mark_nodes(self, is_used: Mask) -> None:
        is_used[self.sets.shares.indices] = True

    def sketch(self, n_rows: int, rng: np.random.Generator) -> Sketch:
        term = np.flatnonzero(self.bend)
        weight = self.bend[term]
        if len(term) > n_rows:
            term, total = draw_by_weight(self.bend, n_rows, rng)
            weight = np.full(n_rows, total / n_rows)
        bent = sparse.diags_array(np.sqrt(weight)) @ self.to_margins[term]
        rivals = self._rivals.sample(n_rows, rng) @ sparse.diags_array(self.slope) @ self.to_margins
        rows = sparse.vstack([bent, rivals], format="csr")
        # The product of the two would repeat a large set's shares in every row.
        used = np.unique(rows.indices)
        return [(rows[:, used], self._to_sets[used])]


@compiled
def _project_sets(
    values: Floats,
    nodes: Ints,
    sets: Ints,
    sign: Floats,
    n_labels: int,
    widths: Floats,
    key_space: Floats,
    item_space: Ints,
    results: Floats,
    offsets: Ints,
    support: Ints,
    shares: Floats,
) -> None:
    keys, items = key_space[0], item_space[0]
    for index in range(len(sets)):
        width = widths[index]
        count = gather(sets[index], sign[index], values, nodes, False, n_labels, keys, items)
        top = largest(keys, count)
        for i in range(count):
            keys[i] -= top
        # Michelot's method: raise the level until it drops no more keys.
        level, kept = -width, keep_above(-width, keys, items, count)
        count = -1
        while kept != count:
            count, total = kept, 0.0
            for i in range(count):
                total += keys[i]
            level = (total - width) / count
            kept = keep_above(level, keys, items, count)
        mean = purity = 0.0
        start = offsets[index]
        for i in range(count):
            share = (keys[i] - level) / width
            support[start + i], shares[start + i] = node_of(items[i], nodes), share
            mean += share * keys[i]
            purity += share * share
        offsets[index + 1] = start + count
        results[0, index] = top
        results[1, index] = top + mean + width / 2 * (1 - purity)
        results[2, index] = top + mean
