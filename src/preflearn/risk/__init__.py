"""Node values, preferences and a loss give a value, a gradient and a curvature. Only `Objective` is public."""

from preflearn.risk._bands import Bands
from preflearn.risk._interface import Sketch, Tangents
from preflearn.risk._loops import softmax_of_runs
from preflearn.risk._objective import Objective
from preflearn.risk._total import TotalRisk, list_tangents
from preflearn.risk._worst_arcs import Arcs, WorstArcs

__all__ = [
    "Arcs",
    "Bands",
    "Objective",
    "Sketch",
    "Tangents",
    "TotalRisk",
    "WorstArcs",
    "list_tangents",
    "softmax_of_runs",
]
