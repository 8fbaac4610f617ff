"""Losses: non-increasing functions of a preference's margin, the winner's score minus the loser's."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import expit

from preflearn._utils.checks import check_option
from preflearn._utils.errors import InputError
from preflearn._utils.types import Floats

__all__ = ["Exponential", "Hinge", "Logistic", "Loss", "Perceptron", "Sigmoid", "Softmax", "SquaredHinge"]


class Loss(ABC):
    """Base class for your own loss: define `value` and `derivative` on arrays of margins.

    The loss must be non-negative and non-increasing. It may have kinks; there, either one-sided
    derivative will do. Set `convex = False` if it is not convex: the fit then starts from the
    hinge's solution, finds a local minimum, and reports no duality gap.
    """

    convex: ClassVar[bool] = True

    @abstractmethod
    def value(self, margin: Floats) -> Floats:
        """Return the loss at each margin."""

    @abstractmethod
    def derivative(self, margin: Floats) -> Floats:
        """Return the loss's derivative at each margin."""


class SmoothLoss(Loss):
    """A loss with no kink, which therefore needs no smoothing."""

    @abstractmethod
    def second_derivative(self, margin: Floats) -> Floats:
        """Return the loss's second derivative at each margin."""


def _check_positive(value: float, name: str) -> None:
    if not 0 < value < np.inf:
        raise InputError(f"{name} must be a finite number above 0; got {value!r}.")


@dataclass(frozen=True)
class Hinge(Loss):
    """The β-margin loss, max(0, beta − margin)."""

    beta: float = 1.0

    def __post_init__(self) -> None:
        _check_positive(self.beta, "beta")

    def value(self, margin: Floats) -> Floats:
        return np.maximum(self.beta - margin, 0.0)

    def derivative(self, margin: Floats) -> Floats:
        return np.where(margin < self.beta, -1.0, 0.0)


@dataclass(frozen=True)
class Perceptron(Loss):
    """max(0, −margin), with a step at margin 0 too. Its batch optimum is w = 0, so it always trains online."""

    def value(self, margin: Floats) -> Floats:
        return np.maximum(-margin, 0.0)

    def derivative(self, margin: Floats) -> Floats:
        return np.where(margin <= 0, -1.0, 0.0)


@dataclass(frozen=True)
class SquaredHinge(SmoothLoss):
    """max(0, beta − margin)²."""

    beta: float = 1.0

    def __post_init__(self) -> None:
        _check_positive(self.beta, "beta")

    def value(self, margin: Floats) -> Floats:
        return np.maximum(self.beta - margin, 0.0) ** 2

    def derivative(self, margin: Floats) -> Floats:
        return -2 * np.maximum(self.beta - margin, 0.0)

    def second_derivative(self, margin: Floats) -> Floats:
        return np.where(margin < self.beta, 2.0, 0.0)


@dataclass(frozen=True)
class Logistic(SmoothLoss):
    """log(1 + exp(−margin))."""

    def value(self, margin: Floats) -> Floats:
        return np.maximum(-margin, 0.0) + np.log1p(np.exp(-np.abs(margin)))

    def derivative(self, margin: Floats) -> Floats:
        return -expit(-margin)

    def second_derivative(self, margin: Floats) -> Floats:
        tail = np.exp(-np.abs(margin))
        return tail / (1 + tail) ** 2


@dataclass(frozen=True)
class Softmax(Logistic):
    """Charges a graph log(1 + Σ over its arcs of exp(−margin)), a smooth form of its worst arc.

    On one arc that is the logistic loss, so the disagreement mapping is taken as domination. This gives multinomial
    logistic regression for classes, the conditional logit for choices, and the Plackett-Luce likelihood for rankings.
    """


@dataclass(frozen=True)
class Exponential(SmoothLoss):
    """exp(−margin)."""

    def value(self, margin: Floats) -> Floats:
        return np.exp(-margin)

    def derivative(self, margin: Floats) -> Floats:
        return -np.exp(-margin)

    def second_derivative(self, margin: Floats) -> Floats:
        return np.exp(-margin)


@dataclass(frozen=True)
class Sigmoid(SmoothLoss):
    """1 / (1 + exp(slope · (margin − center))): close to the 0-1 loss, and not convex."""

    slope: float = 1.0
    center: float = 0.0
    convex: ClassVar[bool] = False

    def __post_init__(self) -> None:
        _check_positive(self.slope, "slope")
        if not np.isfinite(self.center):
            raise InputError(f"center must be a finite number; got {self.center!r}.")

    def value(self, margin: Floats) -> Floats:
        return expit(self.slope * (self.center - margin))

    def derivative(self, margin: Floats) -> Floats:
        value = self.value(margin)
        return -self.slope * value * (1 - value)

    def second_derivative(self, margin: Floats) -> Floats:
        value = self.value(margin)
        return self.slope**2 * value * (1 - value) * (1 - 2 * value)


NAMED_LOSSES: dict[str, type[Loss]] = {
    "hinge": Hinge,
    "squared_hinge": SquaredHinge,
    "logistic": Logistic,
    "softmax": Softmax,
    "exponential": Exponential,
    "sigmoid": Sigmoid,
    "perceptron": Perceptron,
}


def resolve_loss(loss: str | Loss) -> Loss:
    """Look up a loss by name, or check a user's own against what the solvers assume."""
    if not isinstance(loss, Loss):
        check_option(loss, "loss", tuple(NAMED_LOSSES))
        return NAMED_LOSSES[loss]()
    if type(loss) not in NAMED_LOSSES.values():
        _check_own_loss(loss)
    return loss


def _check_own_loss(loss: Loss) -> None:
    margins = np.linspace(-8.0, 8.0, 1601)
    values = np.asarray(loss.value(margins))
    slopes = np.asarray(loss.derivative(margins))
    name = type(loss).__name__
    if isinstance(loss, Softmax):
        raise InputError(f"Softmax is a loss of whole graphs, which {name} cannot change. Subclass Loss instead.")
    if values.shape != margins.shape or slopes.shape != margins.shape:
        raise InputError(f"{name}.value and .derivative must return one number per margin in the array.")
    if not np.isfinite(values + slopes).all() or (values < 0).any() or (slopes > 0).any():
        raise InputError(f"{name} must be finite, non-negative and non-increasing in the margin.")
    secants = np.diff(values) / np.diff(margins)
    slack = 1e-7 * (1 + np.abs(secants))
    if loss.convex and (np.diff(secants) < -slack[1:]).any():
        raise InputError(f"{name} is not convex. Set its class attribute convex = False.")
    if not loss.convex:
        slack += 0.05 * np.abs(secants).max()
    lowest = np.minimum(slopes[:-1], slopes[1:])
    highest = np.maximum(slopes[:-1], slopes[1:])
    is_off = (secants < lowest - slack) | (secants > highest + slack)
    if is_off.any():
        raise InputError(
            f"{name}.derivative is not the derivative of {name}.value "
            f"near the margin {margins[np.argmax(is_off)]:.2f}. Correct one of the two."
        )
