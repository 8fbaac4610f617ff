"""Choose the fastest way to evaluate each part of the preferences."""

from collections.abc import Iterator
from functools import reduce
from operator import add

import numpy as np

from preflearn._utils.types import Floats
from preflearn.losses import Exponential, Hinge, Logistic, Loss, Perceptron, SquaredHinge
from preflearn.preferences import Blocks
from preflearn.risk._exponential import ExponentialRisk
from preflearn.risk._interface import Derivatives, Evaluation, Risk, Tangents
from preflearn.risk._listed import ListedRisk
from preflearn.risk._logistic import LogisticRisk
from preflearn.risk._maximum import MaximumRisk
from preflearn.risk._smoothing import Smoothing
from preflearn.risk._sorted import SortedRisk


class TotalRisk:
    """Σ over graphs of the largest cost · loss(margin − required margin + 1) in the graph."""

    def __init__(self, blocks: Blocks, loss: Loss, n_nodes: int, *, is_consistent: bool = False) -> None:
        smoothing = Smoothing(loss, is_consistent)
        summed, maximised = blocks.split_by_mapping()
        self._parts: list[Risk] = []
        if len(summed):
            self._parts.append(_summed_risk(summed, smoothing, n_nodes))
        if len(maximised):
            self._parts.append(MaximumRisk(maximised, smoothing))

    def evaluate(self, values: Floats, width: float) -> Evaluation:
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
    summed, maximised = blocks.split_by_mapping()
    if len(summed):
        yield from ListedRisk(summed, Smoothing(loss), len(values)).tangents(values, width)
    if len(maximised):
        yield from MaximumRisk(maximised, Smoothing(loss)).tangents(values, width)


def _summed_risk(blocks: Blocks, smoothing: Smoothing, n_nodes: int) -> Risk:
    kind = type(smoothing.loss)  # The exact type, as a user's subclass may have changed the formula.
    if kind in (Hinge, SquaredHinge, Perceptron):
        return SortedRisk(blocks, smoothing.loss)
    if kind is Exponential:
        return ExponentialRisk(blocks)
    if kind is Logistic:
        return LogisticRisk(blocks)
    return ListedRisk(blocks, smoothing, n_nodes)
