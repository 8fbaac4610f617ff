"""Minimise ½‖w‖² + C · risk, and prove how close the result is. Nothing here is public."""

from preflearn.solvers._centering import center_of, centered, column_totals, has_far_column
from preflearn.solvers._dual import start_from_part
from preflearn.solvers._features import Features, is_surely_finite
from preflearn.solvers._linear_map import LabelModel, LinearMap, Parameters
from preflearn.solvers._loss_table import tabulate, tangent_at
from preflearn.solvers._online import Online, OnlineState
from preflearn.solvers._oracle import Expansion, Line, Oracle, Summand, local_oracle
from preflearn.solvers._problem import Problem, Solution
from preflearn.solvers._shard_expansion import ShardExpansion, arcs_to_sample
from preflearn.solvers._solve import SOLVERS, Solver

__all__ = [
    "SOLVERS",
    "Expansion",
    "Features",
    "LabelModel",
    "Line",
    "LinearMap",
    "Online",
    "OnlineState",
    "Oracle",
    "Parameters",
    "Problem",
    "ShardExpansion",
    "Solution",
    "Solver",
    "Summand",
    "arcs_to_sample",
    "center_of",
    "centered",
    "column_totals",
    "has_far_column",
    "is_surely_finite",
    "local_oracle",
    "start_from_part",
    "tabulate",
    "tangent_at",
]
