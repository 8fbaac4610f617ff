"""Minimise ½‖w‖² + C · risk, and prove how close the result is. Nothing here is public."""

from preflearn.solvers._dual import start_from_part
from preflearn.solvers._features import Features, is_surely_finite
from preflearn.solvers._linear_map import LabelModel, LinearScorer, Parameters
from preflearn.solvers._loss_table import tabulate, tangent_at
from preflearn.solvers._online import Experience, Online
from preflearn.solvers._problem import Problem, Solution
from preflearn.solvers._solve import SOLVERS, solve
from preflearn.solvers._spot import Spot, arcs_to_sample
from preflearn.solvers._surface import Line, Reading, Summand, Surface, local_surface

__all__ = [
    "SOLVERS",
    "Experience",
    "Features",
    "LabelModel",
    "Line",
    "LinearScorer",
    "Online",
    "Parameters",
    "Problem",
    "Reading",
    "Solution",
    "Spot",
    "Summand",
    "Surface",
    "arcs_to_sample",
    "is_surely_finite",
    "local_surface",
    "solve",
    "start_from_part",
    "tabulate",
    "tangent_at",
]
