"""Blocks from arcs written out by hand."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from preflearn._utils.checks import as_broadcast, as_indices, as_weights, check_count
from preflearn._utils.errors import InputError
from preflearn.preferences._blocks import Blocks, threshold_nodes
from preflearn.targets import Groups


@dataclass(frozen=True)
class Threshold:
    """A learned threshold, as a node in `Preferences.from_arcs`. They count from 0, lowest first."""

    index: int = 0


Node: TypeAlias = int | tuple[int, int] | Threshold


def arc_blocks(
    arcs: Iterable[tuple[Node, Node]],
    graphs: ArrayLike | None,
    cost: ArrayLike | None,
    margin: ArrayLike | None,
    n_labels: int | None,
) -> Blocks:
    ends = [_describe(node) for arc in arcs for node in _two_ends(arc)]
    if not ends:
        raise InputError("There are no arcs, so no preference to learn from. Pass at least one.")
    is_threshold, index, label = as_indices(ends, "arcs").T
    n_labels = int(label.max()) + 1 if n_labels is None else n_labels
    check_count(n_labels, "n_labels")
    if label.max() >= n_labels:
        raise InputError(f"The label {label.max()} is out of range for n_labels={n_labels}. Count from 0.")
    nodes = np.where(is_threshold, threshold_nodes(index), index * n_labels + label)
    is_self = nodes[::2] == nodes[1::2]
    if is_self.any():
        raise InputError(f"Arc {np.argmax(is_self)} prefers a node to itself. Drop such arcs.")
    size = len(is_self)
    return Blocks.of_arcs(
        nodes[::2],
        nodes[1::2],
        cost=as_weights(cost, "cost", size, "arc"),
        margin=as_broadcast(margin, "margin", size, "arc"),
        supervision=Groups.of(graphs, size, "arc").codes,
        n_labels=n_labels,
        follows=np.arange(index[is_threshold == 1].max(initial=-1) + 1) > 0,
    )


def _two_ends(arc: Any) -> Any:
    if not hasattr(arc, "__len__") or len(arc) != 2:
        raise InputError(f"An arc is (winner, loser); got {arc!r}.")
    return arc


def _describe(node: Any) -> tuple[int, int, int]:
    """Return (is a threshold, row or threshold number, label)."""
    if isinstance(node, Threshold):
        return 1, node.index, 0
    if np.shape(node) == ():
        return 0, node, 0
    if np.shape(node) == (2,):
        return 0, node[0], node[1]
    raise InputError(f"A node is a row number, (row, label) or Threshold(index); got {node!r}.")
