"""Choose the fastest way to evaluate each part of the preferences."""

import warnings
from collections.abc import Iterator
from functools import reduce
from operator import add

import numpy as np

from preflearn._utils.types import Floats, Mask
from preflearn.losses import Exponential, Hinge, Logistic, Loss, Perceptron, Softmax, SquaredHinge
from preflearn.preferences import Blocks
from preflearn.risk._exponential import ExponentialRisk
from preflearn.risk._gridded import GriddedRisk
from preflearn.risk._interface import Derivatives, Risk, RiskEvaluation, Tangents
from preflearn.risk._listed import ListedRisk
from preflearn.risk._logistic import LogisticRisk
from preflearn.risk._maximum import MaximumRisk
from preflearn.risk._smoothing import Smoothing
from preflearn.risk._softmax import SoftmaxRisk
from preflearn.risk._sorted import SortedRisk

# A grid pays once a block has this many arcs, plus so many per node. The logistic loss lists arcs far faster.
_GRID_COST = (20_000, 4)
_LOGISTIC_GRID_COST = (400_000, 40)
_SLOW_ARCS = 200_000_000


class TotalRisk:
    """Σ over graphs of the largest cost · loss(margin − required margin + 1) in the graph."""

    def __init__(self, blocks: Blocks, loss: Loss, n_nodes: int, *, is_consistent: bool = False) -> None:
        self._parts = list(_parts(blocks, Smoothing(loss, is_consistent), n_nodes))

    def evaluate(self, values: Floats, width: float) -> RiskEvaluation:
        # The compiled sorts index by value, so they must never meet a NaN.
        if not np.isfinite(values.sum()):
            raise FloatingPointError("The scores overflowed. Scale the features, or lower C.")
        # A line search may overshoot into an infinite loss, and backs off from there.
        with np.errstate(over="ignore", invalid="ignore"):
            return reduce(add, (part.evaluate(values, width) for part in self._parts))

    def derivatives(self, values: Floats, width: float) -> Derivatives:
        evaluation = self.evaluate(values, width)
        return Derivatives(evaluation.smoothed, evaluation.gradient, evaluation.hessian_diagonal())


def list_tangents(blocks: Blocks, loss: Loss, values: Floats, width: float) -> Iterator[Tangents]:
    """List, in chunks, the lines that make up the minorant plane of these blocks. Flat ones may be left out."""
    if isinstance(loss, Softmax):
        if len(blocks):
            yield from SoftmaxRisk(blocks).tangents(values, width)
        return
    summed, maximised = blocks.split_by_mapping()
    if len(summed):
        yield from ListedRisk(summed, Smoothing(loss), len(values)).tangents(values, width)
    if len(maximised):
        yield from MaximumRisk(maximised, Smoothing(loss)).tangents(values, width)


def _parts(blocks: Blocks, smoothing: Smoothing, n_nodes: int) -> Iterator[Risk]:
    if isinstance(smoothing.loss, Softmax):
        yield SoftmaxRisk(blocks)
        return
    summed, maximised = blocks.split_by_mapping()
    if len(summed):
        yield from _summed_parts(summed, smoothing, n_nodes)
    if len(maximised):
        yield MaximumRisk(maximised, smoothing)


def _summed_parts(blocks: Blocks, smoothing: Smoothing, n_nodes: int) -> Iterator[Risk]:
    kind = type(smoothing.loss)  # The exact type, as a user's subclass may have changed the formula.
    if kind in (Hinge, SquaredHinge, Perceptron):
        yield SortedRisk(blocks, smoothing.loss)
    elif kind is Exponential:
        yield ExponentialRisk(blocks)
    else:
        is_gridded = _suits_grid(blocks, smoothing)
        if is_gridded.any():
            yield GriddedRisk(blocks.subset(is_gridded), smoothing)
        if not is_gridded.all():
            small = blocks.subset(~is_gridded)
            # With far fewer arcs than nodes, as in single pairs, an exponential per node saves nothing.
            is_compiled = kind is Logistic and small.arc_counts.sum() > 0.8 * small.member_counts.sum()
            yield LogisticRisk(small) if is_compiled else ListedRisk(small, smoothing, n_nodes)


def _suits_grid(blocks: Blocks, smoothing: Smoothing) -> Mask:
    """Flag the large blocks, unless they join labels: balancing the intercepts needs each arc's exact flow."""
    per_block, per_node = _LOGISTIC_GRID_COST if type(smoothing.loss) is Logistic else _GRID_COST
    is_large = (blocks.arc_counts > per_block + per_node * blocks.member_counts) & (blocks.n_labels == 1)
    if not is_large.any() or not smoothing.has_kinks:
        return is_large
    n_arcs = blocks.arc_counts.sum()
    if n_arcs > _SLOW_ARCS:
        warnings.warn(
            f"{type(smoothing.loss).__name__} has a kink, so every step visits all {n_arcs:,} arcs, which will take "
            'very long. A smooth loss, loss="hinge" or solver="online" takes time linear in the rows.',
            stacklevel=2,
        )
    return np.zeros(len(blocks), dtype=bool)
