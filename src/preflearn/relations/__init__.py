"""Rankings from learned binary relations, and from the rankings of neighbours."""

from preflearn.relations._neighbors import NeighborsLabelRanker
from preflearn.relations._pairwise import PairwiseLabelRanker, PairwiseObjectRanker

__all__ = ["NeighborsLabelRanker", "PairwiseLabelRanker", "PairwiseObjectRanker"]
