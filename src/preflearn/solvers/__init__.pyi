from ._centering import center_of, centered, column_totals, has_far_column
from ._dual import start_from_part
from ._features import FeatureMatrix, is_surely_finite
from ._linear_map import LabelModel, LinearMap, Parameters
from ._loss_table import tabulate, tangent_at
from ._online import Online, OnlineState
from ._oracle import Line, Oracle, RiskExpansion, Summand, local_oracle
from ._problem import LinearProblem, Solution
from ._shard_expansion import ShardExpansion, arcs_to_sample
from ._solve import Solver

SOLVERS: tuple[str, ...]

__all__ = [
    "SOLVERS",
    "FeatureMatrix",
    "LabelModel",
    "Line",
    "LinearMap",
    "LinearProblem",
    "Online",
    "OnlineState",
    "Oracle",
    "Parameters",
    "RiskExpansion",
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
