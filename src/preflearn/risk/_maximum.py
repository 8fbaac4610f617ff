"""Graphs that cost their worst arc, with each maximum smoothed by a projection on the simplex."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from preflearn._utils.arrays import sum_by
from preflearn._utils.compilation import compiled, frozen
from preflearn._utils.types import Floats, Ints, Matrix
from preflearn.preferences import Blocks, Graphs, node_sets
from preflearn.risk._interface import RiskEvaluation, Tangents
from preflearn.risk._loops import gather, keep_above, largest, node_of, scratch
from preflearn.risk._smoothing import Smoothing
from preflearn.risk._terms import Cliques, TermCurvature, arcs_of_terms, sets_to_margins, with_entries


class _Maxima(NamedTuple):
    """For each set, the maximum over shares p of p·v + width/2 · (1 − ‖p‖²)."""

    exact: Floats
    smoothed: Floats
    mean: Floats
    """p·v"""
    shares: Matrix
    """p, as a sparse row per set."""

    def hessian(self, weight: Floats) -> Cliques:
        """Return that of Σ weight · width · smoothed: each set's support joined to itself."""
        support = with_entries(self.shares, np.ones(self.shares.nnz))
        return Cliques(support, weight / np.diff(support.indptr))


class _SetMaxima:
    def __init__(self, nodes: Ints, sets: Ints, sizes: Ints, sign: Floats, n_labels: int) -> None:
        self._layout = (frozen(nodes), sets, sign, n_labels)
        self._n_sets = len(sets)
        self._n_entries = int(sizes.sum())
        self._scratch = scratch(max(int(sizes.max()), n_labels))

    def __call__(self, values: Floats, width: Floats) -> _Maxima:
        results = np.empty((3, self._n_sets))
        offsets = np.zeros(self._n_sets + 1, dtype=np.int64)
        support = np.empty(self._n_entries, dtype=np.int64)
        shares = np.empty(self._n_entries)
        _project_sets(values, *self._layout, width, *self._scratch, results, offsets, support, shares)
        entries = (shares[: offsets[-1]], support[: offsets[-1]], offsets)
        matrix = sparse.csr_array(entries, shape=(self._n_sets, len(values)))
        return _Maxima(results[0], results[1], results[2], matrix)


class MaximumRisk:
    """Takes time linear in the nodes of each block, for any loss."""

    def __init__(self, blocks: Blocks, smoothing: Smoothing) -> None:
        self._smoothing = smoothing
        self._graphs = graphs = Graphs.of(blocks)
        sizes = graphs.blocks.sizes(graphs.sets)
        self._set_maxima = _SetMaxima(graphs.blocks.nodes, graphs.sets, sizes, graphs.sign, blocks.n_labels)
        starts, stops = graphs.offsets[:-1], graphs.offsets[1:]
        terms = np.arange(len(graphs.cost))
        self._graph_maxima = _SetMaxima(terms, node_sets(starts, stops), stops - starts, np.ones(len(starts)), 1)
        self._graph_scale = np.maximum.reduceat(graphs.cost, starts)
        self._to_margins = sets_to_margins(graphs)

    def tangents(self, values: Floats, width: float) -> Iterator[Tangents]:
        """A term's line is shared among its arcs in proportion to the shares of their two ends."""
        graphs = self._graphs
        sets = self._set_maxima(values, np.full(len(graphs.sets), width))
        leads = self._to_margins @ sets.smoothed
        loss = self._smoothing(leads - (graphs.margin - 1), width)
        weight = self._term_weights(self._graph_maxima(graphs.cost * loss.value, width * self._graph_scale))
        terms = np.flatnonzero(weight * loss.derivative)
        for term, winner, loser, share_of_term in arcs_of_terms(graphs, terms, sets.shares):
            share = weight[term] * share_of_term
            height = loss.minorant[term] + loss.derivative[term] * (values[winner] - values[loser] - leads[term])
            yield Tangents(winner, loser, -share * loss.derivative[term], share * height)

    def _term_weights(self, worst: _Maxima) -> Floats:
        return self._graphs.cost * sum_by(worst.shares.indices, worst.shares.data, len(self._graphs.cost))

    def evaluate(self, values: Floats, width: float) -> RiskEvaluation:
        graphs = self._graphs
        to_margins = self._to_margins
        sets = self._set_maxima(values, np.full(len(graphs.sets), width))
        exact = graphs.total(self._smoothing.loss.value(to_margins @ sets.exact - (graphs.margin - 1)))
        loss = self._smoothing(to_margins @ sets.smoothed - (graphs.margin - 1), width)
        term_losses = graphs.cost * loss.value
        if not np.isfinite(term_losses).all():
            return RiskEvaluation(exact, np.inf, -np.inf, np.zeros(len(values)), ())
        graph_width = width * self._graph_scale
        worst = self._graph_maxima(term_losses, graph_width)

        weight = self._term_weights(worst)
        minorant = weight @ (loss.minorant + loss.derivative * (to_margins @ (sets.mean - sets.smoothed)))
        set_slope = to_margins.T @ (weight * loss.derivative)
        rivals = worst.hessian(1 / graph_width)
        through_terms = TermCurvature(
            to_margins, graphs.sign, sets.shares, weight * loss.curvature, graphs.cost * loss.derivative, rivals
        )
        return RiskEvaluation(
            exact=exact,
            smoothed=float(worst.smoothed.sum()),
            minorant=float(minorant),
            gradient=sets.shares.T @ (graphs.sign * set_slope),
            curvatures=(sets.hessian(set_slope / width).bands(), through_terms),
        )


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
    keys = key_space[0]
    items = item_space[0]
    for index in range(len(sets)):
        width = widths[index]
        count = gather(sets[index], sign[index], values, nodes, False, n_labels, keys, items)
        top = largest(keys, count)
        for i in range(count):
            keys[i] -= top
        # Michelot's method: raise the level until it drops no more keys.
        level = -width
        kept = keep_above(-width, keys, items, count)
        count = -1
        while kept != count:
            count = kept
            total = 0.0
            for i in range(count):
                total += keys[i]
            level = (total - width) / count
            kept = keep_above(level, keys, items, count)
        mean = purity = 0.0
        start = offsets[index]
        for i in range(count):
            share = (keys[i] - level) / width
            support[start + i] = node_of(items[i], nodes)
            shares[start + i] = share
            mean += share * keys[i]
            purity += share * share
        offsets[index + 1] = start + count
        results[0, index] = top
        results[1, index] = top + mean + width / 2 * (1 - purity)
        results[2, index] = top + mean
