"""Parts of some preferences, on the same rows and thresholds, for holding data out."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from preflearn._utils.types import Ints, Mask
from preflearn.preferences._blocks import LISTED
from preflearn.preferences._preferences import Preferences, raw_blocks


def among_rows(preferences: Preferences, is_kept: Mask) -> Preferences:
    """Keep the arcs that touch only the flagged rows."""
    blocks = raw_blocks(preferences)
    stays = (blocks.nodes < 0) | is_kept[np.maximum(blocks.nodes, 0) // blocks.n_labels]
    blocks = blocks.among_entries(stays)
    rest_of_row = np.maximum(blocks.winners[:, 2], blocks.losers[:, 2])
    is_left = (blocks.arc_counts > 0) & ((rest_of_row == LISTED) | is_kept[rest_of_row])
    return replace(preferences, _blocks=blocks.subset(is_left))


def of_blocks(preferences: Preferences, is_kept: Mask) -> Preferences:
    return replace(preferences, _blocks=raw_blocks(preferences).subset(is_kept))


def linked_rows(preferences: Preferences, n_rows: int) -> Ints:
    """Number the sets of rows that arcs connect, such as queries. Thresholds connect nothing."""
    blocks = raw_blocks(preferences)
    sets = np.vstack([blocks.winners, blocks.losers])
    is_listed = sets[:, 2] == LISTED
    members = blocks.members(sets[is_listed])
    is_score = members.node >= 0
    block = np.flatnonzero(is_listed)[members.owner[is_score]] % len(blocks)
    edges = (np.ones(len(block), dtype=bool), (members.node[is_score] // blocks.n_labels, n_rows + block))
    graph = sparse.coo_array(edges, shape=(n_rows + len(blocks),) * 2)
    return sparse.csgraph.connected_components(graph, directed=False)[1][:n_rows].astype(np.int64)


def matchups(preferences: Preferences) -> Ints:
    """Number blocks of single arcs by their two ends, whichever wins."""
    blocks = raw_blocks(preferences)
    ends = np.sort([blocks.nodes[blocks.winners[:, 0]], blocks.nodes[blocks.losers[:, 0]]], axis=0)
    return np.unique(ends, axis=1, return_inverse=True)[1].ravel()
