"""Blocks from supervision that compares the labels of a row. Each row is one supervision."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from preflearn._utils.arrays import run_ids
from preflearn._utils.checks import as_floats
from preflearn._utils.errors import InputError
from preflearn._utils.types import Floats, Ints, Matrix
from preflearn.preferences._blocks import Blocks, node_sets
from preflearn.preferences._instances import halve_levels


def rank_blocks(ranks: Floats, weight: Floats) -> Blocks:
    n_labels = ranks.shape[1]
    best_first = np.argsort(ranks, axis=1, kind="stable")
    nodes = (best_first + n_labels * np.arange(len(ranks))[:, None]).ravel()
    nodes = nodes[~np.isnan(ranks.ravel()[nodes])]
    winners, losers, row = halve_levels(nodes // n_labels, ranks.ravel()[nodes])
    return Blocks.build(nodes, winners, losers, supervision=row, cost=weight[row], n_labels=n_labels)


def member_nodes(table: Matrix) -> tuple[Ints, Ints, Ints]:
    """Return the nodes of a sparse table's entries, and per row the set of those and the set of the others."""
    offsets = table.indptr.astype(np.int64)
    nodes = run_ids(offsets) * table.shape[1] + table.indices
    starts, stops = offsets[:-1], offsets[1:]
    return nodes, node_sets(starts, stops), node_sets(starts, stops, np.arange(len(starts)))


def label_set_blocks(table: Matrix, weight: Floats) -> Blocks:
    nodes, members, others = member_nodes(table)
    return Blocks.build(
        nodes, members, others, supervision=np.arange(len(weight)), cost=weight, n_labels=table.shape[1]
    )


def costed_label_blocks(table: Matrix, costs: ArrayLike, weight: Floats) -> Blocks:
    """Each member beats each other label at the cost `costs[member, other]`."""
    n_labels = table.shape[1]
    entries = table.tocoo()
    costs = as_floats(costs, "costs")
    if costs.shape != (n_labels, n_labels) or (costs < 0).any():
        raise InputError(
            f"costs must be a {n_labels} by {n_labels} matrix of numbers from 0 up; got shape {costs.shape}. "
            "If the training rows lack a class, name all of them with classes=."
        )
    entry, other = np.nonzero(table.toarray()[entries.row] == 0)
    row = entries.row[entry].astype(np.int64)
    member = entries.col[entry]
    return _single_arcs(row, member, other, weight[row] * costs[member, other], n_labels)


def check_partial_orders(relation: ArrayLike) -> Any:
    """Return the transitive closure of each row's relation, without the diagonal."""
    beats = np.asarray(relation)
    if beats.ndim != 3 or beats.shape[1] != beats.shape[2] or not np.isin(beats, (0, 1)).all():
        raise InputError(
            "Partial orders must be booleans of shape (n_rows, n_labels, n_labels), "
            f"true at [row, a, b] where a beats b; got shape {beats.shape}."
        )
    is_apart = ~np.eye(beats.shape[1], dtype=bool)
    beats = (beats != 0) & is_apart
    for middle in range(beats.shape[1]):
        beats |= beats[:, :, middle, None] & beats[:, None, middle, :]
    return beats & is_apart


def partial_order_blocks(beats: Any, weight: Floats) -> Blocks:
    row, winner, loser = np.nonzero(beats)
    return _single_arcs(row, winner, loser, weight[row], beats.shape[1])


def _single_arcs(row: Ints, winner: Ints, loser: Ints, cost: Floats, n_labels: int) -> Blocks:
    first = n_labels * row
    return Blocks.of_arcs(first + winner, first + loser, supervision=row, cost=cost, n_labels=n_labels)
