from ._bands import Bands
from ._interface import Sketch, Tangents
from ._loops import softmax_of_runs
from ._objective import Objective
from ._total import TotalRisk, list_tangents
from ._worst_arcs import Arcs, WorstArcs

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
