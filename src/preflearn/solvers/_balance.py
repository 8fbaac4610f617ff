"""Make a dual point exactly feasible where thresholds or intercepts go unpenalised.

An arc's dual coefficient flows from its winner's offset to its loser's. The point is feasible if as much flows into
each offset as out of it. Lowering coefficients keeps them within their bounds, so each surplus is cancelled along
paths to the offsets that fall short. docs/solvers.md has the derivation.
"""

import numpy as np
from scipy import sparse

from preflearn._utils.compilation import compiled
from preflearn._utils.types import Floats, Ints, Matrix
from preflearn.solvers._linear_map import LinearMap

_ROUNDING = 1e-12  # As a share of all the flow: what summing it may get wrong.


def flows_between_offsets(linear: LinearMap, winner: Ints, loser: Ints, flow: Floats) -> Matrix:
    """Sum the arcs' flows by the offsets of their two ends."""
    size = linear.n_offsets + 1
    ends = linear.offset_of(winner), linear.offset_of(loser)
    matrix = sparse.coo_array((flow, ends), shape=(size, size))
    # Summing into a small dense matrix saves sorting the arcs.
    return sparse.csr_array(matrix.toarray() if size**2 <= len(flow) else matrix)


def shares_to_cancel(linear: LinearMap, flows: Matrix, offset_gradient: Floats, total_flow: float) -> Matrix | None:
    """Return the share of each flow to cancel, or None if these flows are too few to balance the offsets.

    `offset_gradient` is that of the whole dual point, of which `flows` may be a part.
    """
    surplus = -linear.gradient_by_offset(offset_gradient)
    surplus = np.append(surplus, -surplus.sum())
    negligible = _ROUNDING * total_flow
    # The constraint that keeps two thresholds in order has a multiplier, which can take any surplus upwards.
    upper = linear.n_intercepts + np.flatnonzero(linear.follows)
    in_order = sparse.csr_array((np.full(len(upper), np.inf), (upper - 1, upper)), shape=flows.shape)
    _send(in_order, surplus, negligible)
    capacity = flows + in_order
    sent = _send(capacity, surplus, negligible)
    if (surplus > negligible).any():
        return None
    return sparse.csr_array((sent / capacity.data, capacity.indices, capacity.indptr), shape=flows.shape)


def share_per_arc(linear: LinearMap, shares: Matrix, winner: Ints, loser: Ints) -> Floats:
    if not len(winner):
        return np.zeros(0)
    table = shares.toarray() if shares.shape[0] ** 2 <= len(winner) else shares
    return table[linear.offset_of(winner), linear.offset_of(loser)]


def _send(capacity: Matrix, surplus: Floats, negligible: float) -> Floats:
    """Move surpluses to shortfalls, in place, as far as the capacities allow. Return what went along each edge."""
    sent = np.zeros(capacity.nnz)
    if capacity.nnz:
        starts = capacity.indptr.astype(np.int64)
        ends = capacity.indices.astype(np.int64)
        work = np.full((4, len(surplus)), -1)
        _augment(starts, ends, capacity.data.copy(), surplus, negligible, sent, work)
    return sent


@compiled
def _augment(
    starts: Ints, ends: Ints, room: Floats, surplus: Floats, negligible: float, sent: Floats, work: Ints
) -> None:
    """Ford and Fulkerson's method, by breadth-first search. What is left of a flow is a flow, so none is sent back."""
    queue = work[0]
    parent = work[1]
    edge_to = work[2]
    reached_in = work[3]
    search = 0
    for source in range(len(surplus)):
        while surplus[source] > negligible:
            search += 1
            queue[0] = source
            reached_in[source] = search
            n_visited = 0
            n_queued = 1
            sink = -1
            while n_visited < n_queued and sink < 0:
                node = queue[n_visited]
                n_visited += 1
                for edge in range(starts[node], starts[node + 1]):
                    end = ends[edge]
                    if room[edge] > 0 and reached_in[end] != search:
                        queue[n_queued] = end
                        parent[end] = node
                        edge_to[end] = edge
                        reached_in[end] = search
                        n_queued += 1
                        if surplus[end] < 0:
                            sink = end
                            break
            if sink < 0:
                break
            amount = min(surplus[source], -surplus[sink])
            node = sink
            while node != source:
                amount = min(amount, room[edge_to[node]])
                node = parent[node]
            node = sink
            while node != source:
                room[edge_to[node]] -= amount
                sent[edge_to[node]] += amount
                node = parent[node]
            surplus[source] -= amount
            surplus[sink] += amount
