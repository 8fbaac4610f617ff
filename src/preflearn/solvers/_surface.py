"""The risk as a function of the parameters, summed over shares of the groups. Newton's method sees nothing else."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from typing import Protocol, TypeVar

from preflearn._utils.threads import Team, team
from preflearn._utils.types import Floats
from preflearn.solvers._problem import Problem
from preflearn.solvers._spot import Slope, Spot, Totals, arcs_to_sample

Summand = TypeVar("Summand")
Line = Callable[[Floats, float], tuple["Reading", float]]
"""Takes the parameters at some length along a direction. Returns the reading there, and the risk's slope."""


class Reading(ABC):
    """The risk at one value of the parameters and one smoothing width."""

    totals: Totals
    is_remote = False
    """Whether each `sum` costs far more than forming and solving a Hessian."""

    @abstractmethod
    def sum(self, question: Callable[..., Summand], *arguments: Floats) -> Summand:
        """Add up what a method of `Spot` returns for each share."""

    @abstractmethod
    def with_width(self, width: float) -> "Reading": ...

    @abstractmethod
    def line(self, direction: Floats) -> Line: ...

    @cached_property
    def slope(self) -> Slope:
        return self.sum(Spot.slope)


class Surface(Protocol):
    def __call__(self, theta: Floats, width: float) -> Reading: ...


@contextmanager
def local_surface(problem: Problem) -> Iterator[Surface]:
    """Give each of the problem's shares to a thread."""
    shares = problem.shares
    n_sampled = arcs_to_sample(problem.scorer.n_parameters) // len(shares)
    with team(len(shares)) as run:
        yield lambda theta, width: _LocalReading.of(run, lambda share: Spot.at(share, theta, width, n_sampled), shares)


@dataclass
class _LocalReading(Reading):
    """Keeps the node values, so that a line search reads the features once."""

    run: Team
    spots: list[Spot]
    totals: Totals

    @classmethod
    def of(cls, run: Team, find: Callable[..., Spot], *columns: list) -> "_LocalReading":
        found = run(lambda *arguments: (spot := find(*arguments), spot.totals()), *columns)
        return cls(run, [spot for spot, _ in found], reduce(add, (totals for _, totals in found)))

    def sum(self, question: Callable[..., Summand], *arguments: Floats) -> Summand:
        return reduce(add, self.run(lambda spot: question(spot, *arguments), self.spots))

    def with_width(self, width: float) -> Reading:
        return self.of(self.run, lambda spot: Spot(spot.problem, spot.values, width, spot.n_sampled), self.spots)

    def line(self, direction: Floats) -> Line:
        changes = self.run(lambda spot: spot.problem.scorer.values(direction), self.spots)

        def reading_at(theta: Floats, length: float) -> tuple[Reading, float]:
            def moved(spot: Spot, change: Floats) -> Spot:
                return Spot(spot.problem, spot.values + length * change, spot.width, spot.n_sampled)

            reading = self.of(self.run, moved, self.spots, changes)
            return reading, sum(map(Spot.slope_along, reading.spots, changes))

        return reading_at
