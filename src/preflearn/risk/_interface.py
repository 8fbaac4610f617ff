"""What a solver may ask of a risk: the summed loss of the graphs, as a function of the node values."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from preflearn._utils.types import Floats, Ints, Mask, Matrix

Sketch: TypeAlias = list[tuple[Matrix, ...]]
"""Products B of sparse matrices, whose BᵀB sum to about the Hessian."""


class Curvature(Protocol):
    """A part of the risk's Hessian over the nodes."""

    def apply(self, direction: Floats) -> Floats: ...

    def diagonal(self) -> Floats: ...

    def mark_nodes(self, is_used: Mask) -> None:
        """Flag the nodes whose rows of the Hessian may be non-zero."""

    def sketch(self, n_rows: int, rng: np.random.Generator) -> Sketch: ...


@dataclass(frozen=True)
class RiskEvaluation:
    """The risk at some node values, and its version smoothed over a width."""

    exact: float
    smoothed: float
    minorant: float
    """The height here of a plane with slope `gradient` that never rises above the exact risk."""
    gradient: Floats
    curvatures: tuple[Curvature, ...]

    @cached_property
    def curved_nodes(self) -> Mask:
        is_used = np.zeros(len(self.gradient), dtype=bool)
        for curvature in self.curvatures:
            curvature.mark_nodes(is_used)
        return is_used

    def hessian_diagonal(self) -> Floats:
        return sum((curvature.diagonal() for curvature in self.curvatures), np.zeros(len(self.gradient)))

    def __add__(self, other: "RiskEvaluation") -> "RiskEvaluation":
        return RiskEvaluation(
            self.exact + other.exact,
            self.smoothed + other.smoothed,
            self.minorant + other.minorant,
            self.gradient + other.gradient,
            self.curvatures + other.curvatures,
        )


class Derivatives(NamedTuple):
    """A smoothed risk, its gradient by the nodes, and its Hessian's diagonal."""

    value: float
    gradient: Floats
    curvature: Floats


class Tangents(NamedTuple):
    """An evaluation's minorant plane is a sum of lines, one in each arc's margin.

    No loss is negative, so the plane stays below the risk if any of these lines is scaled towards 0.
    """

    winner: Ints
    loser: Ints
    flow: Floats
    """Minus the line's slope: the arc's dual coefficient."""
    height: Floats
    """The line's height at the present margin."""


class Risk(Protocol):
    def evaluate(self, values: Floats, width: float) -> RiskEvaluation: ...


class DifferentiableRisk(Protocol):
    def derivatives(self, values: Floats, width: float) -> Derivatives: ...
