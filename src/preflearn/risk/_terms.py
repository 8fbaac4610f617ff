"""What the hard and the soft maximum over a graph share. Both see the nodes through each set's shares of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from preflearn._utils.arrays import expand_ranges, run_ids, sum_by
from preflearn._utils.types import Floats, Ints, Mask, Matrix
from preflearn.preferences import Graphs
from preflearn.risk._bands import Bands, arc_matrix, draw_by_weight
from preflearn.risk._interface import Sketch

_CHUNK_ARCS = 1 << 16


def sets_to_margins(graphs: Graphs) -> Matrix:
    """Return the matrix that takes the signed maxima of the sets to the margins of the terms."""
    minus_ones = -np.ones(len(graphs.cost))
    return arc_matrix(graphs.winner_set, graphs.loser_set, minus_ones, minus_ones, len(graphs.sets))


def with_entries(matrix: Matrix, entries: Floats) -> Matrix:
    """Return a CSR matrix with other entries. SciPy's own functions of the entries sort each row in place."""
    return sparse.csr_array((entries, matrix.indices, matrix.indptr), shape=matrix.shape)


def arcs_of_terms(graphs: Graphs, terms: Ints, shares: Matrix) -> Iterator[tuple[Ints, Ints, Ints, Floats]]:
    """List (term, winner, loser, share) in chunks. An arc's share of its term is the product of its ends' shares."""
    starts = shares.indptr
    nodes = shares.indices
    winners = graphs.winner_set[terms]
    owner, entry = expand_ranges(starts[winners], starts[winners + 1])
    losers = graphs.loser_set[terms[owner]]
    arcs = Bands(
        shares.shape[1], nodes[entry], shares.data[entry], starts[losers], starts[losers + 1], nodes, shares.data
    )
    for head, tail in arcs.arcs(_CHUNK_ARCS):
        yield terms[owner[head]], arcs.heads[head], nodes[tail], arcs.head_weight[head] * shares.data[tail]


class Cliques(NamedTuple):
    """The Hessian of smoothed maxima: row r joins its columns i and j by weight[r] · members[r, i] · members[r, j]."""

    members: Matrix
    weight: Floats

    def bands(self) -> Bands:
        offsets = self.members.indptr.astype(np.int64)
        nodes = self.members.indices.astype(np.int64)
        owner = run_ids(offsets)
        head_weight = self.weight[owner] * self.members.data
        last = offsets[1:][owner]
        has_tails = np.arange(1, len(nodes) + 1) < last
        head = np.flatnonzero((head_weight > 0) & has_tails)
        n_nodes = self.members.shape[1]
        return Bands(n_nodes, nodes[head], head_weight[head], head + 1, last[head], nodes, self.members.data)


@dataclass(frozen=True)
class TermCurvature:
    """The curvature that comes through the terms' margins: each term's own, and that between a graph's terms."""

    to_margins: Matrix
    sign: Floats
    shares: Matrix
    """Each set's shares of the nodes."""
    curvature: Floats
    slope: Floats
    """Takes a change in a term's margin to one in what its graph takes the maximum of."""
    rivals: Cliques

    @cached_property
    def _rival_bands(self) -> Bands:
        return self.rivals.bands()

    @cached_property
    def _to_sets(self) -> Matrix:
        return with_entries(self.shares, np.repeat(self.sign, np.diff(self.shares.indptr)) * self.shares.data)

    def apply(self, direction: Floats) -> Floats:
        change = self.to_margins @ (self._to_sets @ direction)
        per_term = self.curvature * change + self.slope * self._rival_bands.apply(self.slope * change)
        return self._to_sets.T @ (self.to_margins.T @ per_term)

    def diagonal(self) -> Floats:
        squared_shares = with_entries(self.shares, self.shares.data**2)
        in_term = -self.to_margins
        own = (self.curvature @ in_term) @ squared_shares
        members, weight = self.rivals
        weight = np.where(np.diff(members.indptr) > 1, weight, 0.0)
        if not weight.any():
            return own
        # A clique's Laplacian is a diagonal matrix less an outer product.
        term_degree = (weight * members.sum(axis=1)) @ members
        from_diagonal = ((term_degree * self.slope**2) @ in_term) @ squared_shares
        graph_to_sets = members @ sparse.diags_array(self.slope) @ self.to_margins
        # Multiplying out a set that many graphs share would take quadratic time. But it shares no node with the other
        # sets of such a graph, so its squares simply add.
        is_shared = sum_by(in_term.indices, in_term.data, len(self.sign)) > 1
        from_shared = (is_shared * (weight @ graph_to_sets.power(2))) @ squared_shares
        private = np.flatnonzero(~is_shared)
        from_private = weight @ (graph_to_sets[:, private] @ self._to_sets[private]).power(2)
        return own + np.maximum(from_diagonal - from_shared - from_private, 0)

    def mark_nodes(self, is_used: Mask) -> None:
        is_used[self.shares.indices] = True

    def sketch(self, n_rows: int, rng: np.random.Generator) -> Sketch:
        term = np.flatnonzero(self.curvature)
        weight = self.curvature[term]
        if len(term) > n_rows:
            term, total = draw_by_weight(self.curvature, n_rows, rng)
            weight = np.full(n_rows, total / n_rows)
        own = sparse.diags_array(np.sqrt(weight)) @ self.to_margins[term]
        rivals = self._rival_bands.sample(n_rows, rng) @ sparse.diags_array(self.slope) @ self.to_margins
        rows = sparse.vstack([own, rivals], format="csr")
        # The product of the two would repeat a large set's shares in every row.
        used = np.unique(rows.indices)
        return [(rows[:, used], self._to_sets[used])]
