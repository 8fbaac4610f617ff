"""Preferences over scores and thresholds, their builders, and the cost mappings."""

from preflearn.preferences._arcs import Threshold
from preflearn.preferences._blocks import COSTS, LISTED, MAPPING_NAMES, Blocks, Costing, CostMapping, Members, node_sets
from preflearn.preferences._clicks import CLICK_RULES
from preflearn.preferences._disjunctions import Disjunctions
from preflearn.preferences._gain_costs import TRUNCATION, GradedLists, at_positions
from preflearn.preferences._graphs import Graphs, number_graphs
from preflearn.preferences._instances import GroupValues
from preflearn.preferences._preferences import (
    Preferences,
    blocks_of,
    node_values,
    raw_blocks,
    training_blocks,
    with_graph_per_winner,
)
from preflearn.preferences._subsets import among_rows, linked_rows, matchups, of_blocks
from preflearn.preferences._thresholds import ARCS, SCHEMES, membership_blocks, ordinal_blocks, value_blocks

__all__ = [
    "ARCS",
    "CLICK_RULES",
    "COSTS",
    "LISTED",
    "MAPPING_NAMES",
    "SCHEMES",
    "TRUNCATION",
    "Blocks",
    "CostMapping",
    "Costing",
    "Disjunctions",
    "GradedLists",
    "Graphs",
    "GroupValues",
    "Members",
    "Preferences",
    "Threshold",
    "among_rows",
    "at_positions",
    "blocks_of",
    "linked_rows",
    "matchups",
    "membership_blocks",
    "node_sets",
    "node_values",
    "number_graphs",
    "of_blocks",
    "ordinal_blocks",
    "raw_blocks",
    "training_blocks",
    "value_blocks",
    "with_graph_per_winner",
]
