"""Blocks from supervision that compares scores with thresholds. Each row is one supervision."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from preflearn._utils.arrays import run_ids
from preflearn._utils.types import Floats, Ints, Matrix
from preflearn.preferences._blocks import Blocks, node_sets, single_nodes, threshold_nodes
from preflearn.preferences._labels import member_nodes

ARCS = ("all", "adjacent")
SCHEMES = ("one_threshold", "ordinal")


def ordinal_blocks(steps: Floats, n_grades: int, weight: Floats, arcs: str, is_shared: bool) -> Blocks:
    """A score at step z lies above the z lowest thresholds of its scale, and below the others."""
    n_labels = steps.shape[1]
    per_scale = n_grades - 1
    scores = np.flatnonzero(~np.isnan(steps))
    row, label = np.divmod(scores, n_labels)
    first = len(scores) + (0 if is_shared else per_scale) * label
    cut = first + steps.ravel()[scores].astype(np.int64)
    last = first + per_scale
    if arcs == "adjacent":
        first, last = np.maximum(first, cut - 1), np.minimum(last, cut + 1)
    own = _each(len(scores))
    follows = np.tile(np.arange(per_scale) > 0, 1 if is_shared else n_labels)
    sides = [(own, node_sets(first, cut)), (node_sets(cut, last), own)]
    return _assemble(scores, sides, row, weight, n_labels, follows)


def value_blocks(values: Floats, epsilon: float, weight: Floats) -> Blocks:
    """A score lies above its value − ε and below its value + ε."""
    scores = np.flatnonzero(~np.isnan(values))
    own = _each(len(scores))
    threshold = _fixed(len(scores), len(scores))
    margin = np.concatenate([values.ravel()[scores], -values.ravel()[scores]]) - epsilon
    n_labels = values.shape[1]
    sides = [(own, threshold), (threshold, own)]
    blocks = _assemble(scores, sides, scores // n_labels, weight, n_labels, [False], margin)
    return replace(blocks, learns_thresholds=False)


def membership_blocks(table: Matrix, unknown: Matrix, weight: Floats) -> Blocks:
    """A row's labels lie above 0, and the other labels below it, except the unknown ones."""
    marks = 2 * table + unknown
    nodes, listed, others = member_nodes(marks)
    nodes = nodes[np.lexsort((-marks.data, run_ids(marks.indptr)))]  # The members come first in their row.
    members = node_sets(listed[:, 0], listed[:, 0] + np.diff(table.indptr))
    threshold = _fixed(len(weight), len(nodes))
    rows = np.arange(len(weight))
    blocks = _assemble(nodes, [(members, threshold), (threshold, others)], rows, weight, table.shape[1], [False])
    return replace(blocks, learns_thresholds=False)


def layer_blocks(table: Matrix, weight: Floats, scheme: str, arcs: str) -> Blocks:
    """The two models of Aiolli and Sperduti's section 3.2."""
    nodes, members, others = member_nodes(table)
    nodes = nodes[np.lexsort((-table.data, run_ids(table.indptr)))]  # The primary comes first in its row.
    starts = members[:, 0]
    stops = members[:, 1]
    size = len(weight)
    primary = single_nodes(starts)
    secondaries = node_sets(starts + 1, stops)
    lower = _fixed(size, len(nodes))
    upper = _fixed(size, len(nodes) + 1)
    if scheme == "ordinal":
        pairs = [(primary, upper), (upper, secondaries), (secondaries, lower), (lower, others)]
        pairs += [(primary, lower), (upper, others)] if arcs == "all" else []
    elif arcs == "all":
        pairs = [(primary, secondaries), (members, lower), (lower, others), (primary, others)]
    else:
        last_layer = np.where((stops - starts > 1)[:, None], secondaries, primary)
        pairs = [(primary, secondaries), (last_layer, lower), (lower, others)]
    follows = [False, True] if scheme == "ordinal" else [False]
    return _assemble(nodes, pairs, np.arange(size), weight, table.shape[1], follows)


def _each(size: int) -> Ints:
    return single_nodes(np.arange(size))


def _fixed(size: int, position: int) -> Ints:
    return single_nodes(np.full(size, position))


def _assemble(
    scores: Ints,
    pairs: Sequence[tuple[Ints, Ints]],
    row: Ints,
    weight: Floats,
    n_labels: int,
    follows: ArrayLike,
    margin: ArrayLike = 1.0,
) -> Blocks:
    """Build from (winners, losers) that hold one set per entry of `row`. The thresholds follow the scores."""
    rows = np.tile(row, len(pairs))
    return Blocks.build(
        np.concatenate([scores, threshold_nodes(np.arange(np.size(follows)))]),
        np.vstack([winners for winners, _ in pairs]),
        np.vstack([losers for _, losers in pairs]),
        supervision=rows,
        cost=weight[rows],
        margin=margin,
        n_labels=n_labels,
        follows=follows,
    )
