"""A far smaller problem with about the same optimum, whose solution saves most of the steps on long lists."""

from dataclasses import replace

import numpy as np

from preflearn._utils.arrays import expand_ranges
from preflearn.preferences import CostMapping
from preflearn.solvers._features import FeatureMatrix
from preflearn.solvers._linear_map import LinearMap
from preflearn.solvers._problem import LinearProblem

_STRIDE = 16
_LARGE_SET = 1000
_ROWS_PER_PARAMETER = 200  # The optimum for fewer rows would lie too far from the true one.


def thinned(problem: LinearProblem) -> LinearProblem | None:
    """Let one node of each large set stand for `_STRIDE` of them. Return None if that would not pay.

    It serves rankers whose arcs are summed: a maximum over a sample is no estimate of the true one.
    """
    linear = problem.linear
    blocks = problem.blocks
    n_rows = linear.features.n_rows
    is_ranker = linear.n_nodes == n_rows and not linear.n_offsets
    if not is_ranker or n_rows < _STRIDE * _ROWS_PER_PARAMETER * linear.n_parameters:
        return None
    if (blocks.mapping != CostMapping.DISAGREEMENT).any():
        return None

    sets = np.vstack([blocks.winners, blocks.losers])
    is_small = blocks.sizes(sets) < _LARGE_SET
    if is_small.all():
        return None
    _, in_small_sets = expand_ranges(sets[is_small, 0], sets[is_small, 1])
    stands_for = np.zeros(len(blocks.nodes))
    stands_for[::_STRIDE] = _STRIDE
    stands_for[in_small_sets] = 1
    is_kept = stands_for > 0
    if is_kept.mean() > 2 / _STRIDE:
        return None

    repeats = stands_for * blocks.repeats if len(blocks.repeats) else stands_for
    sample = replace(blocks, repeats=repeats).among_entries(is_kept)
    rows, nodes = np.unique(sample.nodes, return_inverse=True)
    features = FeatureMatrix(linear.features.matrix[rows])
    return LinearProblem(
        LinearMap(features, 1, blocks.follows, linear.model), replace(sample, nodes=nodes), problem.loss
    )
