"""A differentiable stand-in for any loss. docs/solvers.md derives it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from preflearn._utils.types import Floats
from preflearn.losses import Loss, SmoothLoss

_DIFFERENCE_STEP = 1e-5
_SUBWINDOWS = 32


class Smoothed(NamedTuple):
    """The stand-in at some margins."""

    value: Floats
    derivative: Floats
    curvature: Floats
    minorant: Floats
    """The height here of a line with slope `derivative` that never rises above the true loss."""


@dataclass(frozen=True)
class Smoothing:
    """Averages a loss over a window of margins, unless it is known to be smooth."""

    loss: Loss
    is_consistent: bool = False
    """Whether value, derivative and curvature must be those of one function.

    A solver needs less, and something else: a true minorant, and a curvature that is never negative.
    """

    def __call__(self, margin: Floats, width: float) -> Smoothed:
        if isinstance(self.loss, SmoothLoss) or (self.is_consistent and not self.has_kinks):
            value = self.loss.value(margin)
            return Smoothed(value, self.loss.derivative(margin), self.curvature(margin), value)
        if not self.is_consistent:
            average = _window_average(self.loss, margin, width)
            return average._replace(curvature=np.abs(average.curvature))
        # Two tangents miss a part of any curve between them, and far less of it in a narrow window.
        step = width / _SUBWINDOWS
        centers = (np.arange(_SUBWINDOWS) + 0.5) * step - width / 2
        total = sum(np.array(_window_average(self.loss, margin + center, step)) for center in centers)
        return Smoothed(*np.divide(total, _SUBWINDOWS))

    def curvature(self, margin: Floats) -> Floats:
        """Return that of the loss itself, if it has no kinks."""
        if isinstance(self.loss, SmoothLoss):
            curvature = self.loss.second_derivative(margin)
        else:
            rise = self.loss.derivative(margin + _DIFFERENCE_STEP) - self.loss.derivative(margin - _DIFFERENCE_STEP)
            curvature = rise / (2 * _DIFFERENCE_STEP)
        return curvature if self.is_consistent else np.maximum(curvature, 0.0)

    @cached_property
    def has_kinks(self) -> bool:
        """Whether the derivative jumps. Bisection follows the larger change, which only a jump keeps from vanishing."""
        if isinstance(self.loss, SmoothLoss):
            return False
        edges = np.sinh(np.linspace(-10.0, 10.0, 2000))
        low, high = edges[:-1], edges[1:]
        with np.errstate(all="ignore"):
            at_low = self.loss.derivative(low)
            at_high = self.loss.derivative(high)
            noticeable = 1e-6 * (np.abs(at_low) + np.abs(self.loss.derivative(np.array([-1.0]))))
            for _ in range(30):
                middle = (low + high) / 2
                at_middle = self.loss.derivative(middle)
                goes_left = np.abs(at_middle - at_low) > np.abs(at_high - at_middle)
                low, at_low = np.where(goes_left, [low, at_low], [middle, at_middle])
                high, at_high = np.where(goes_left, [middle, at_middle], [high, at_high])
            return bool((np.abs(at_high - at_low) > noticeable).any())


def _window_average(loss: Loss, margin: Floats, width: float) -> Smoothed:
    """Average the loss over a window, taking it there as the higher of the two end tangents."""
    half = width / 2
    left_slope = loss.derivative(margin - half)
    right_slope = loss.derivative(margin + half)
    left_value = loss.value(margin - half)
    right_value = loss.value(margin + half)
    slope_change = right_slope - left_slope
    excess = right_slope - (right_value - left_value) / width
    left_share = np.divide(excess, slope_change, out=np.zeros_like(slope_change), where=slope_change != 0)
    left_share = np.clip(left_share, 0, 1)
    left_tangent = left_value + half * left_slope
    right_tangent = right_value - half * right_slope
    minorant = right_tangent + left_share * (left_tangent - right_tangent)
    return Smoothed(
        value=minorant + half * slope_change * left_share * (1 - left_share),
        derivative=right_slope - left_share * slope_change,
        curvature=slope_change / width,
        minorant=minorant,
    )
