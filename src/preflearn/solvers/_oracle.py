"""The risk as a function of the parameters, summed over shards of the groups. Newton's method sees nothing else."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from typing import Any, Protocol, TypeVar

from preflearn._utils.threads import Team, team
from preflearn._utils.types import Floats
from preflearn.solvers._problem import LinearProblem
from preflearn.solvers._shard_expansion import Gradient, ShardExpansion, Totals, arcs_to_sample

Summand = TypeVar("Summand")
Line = Callable[[Floats, float], tuple["RiskExpansion", float]]
"""Takes the parameters at some length along a direction. Returns the expansion there, and the risk's slope."""


class RiskExpansion(ABC):
    """The risk at one value of the parameters and one smoothing width."""

    totals: Totals
    is_remote = False
    """Whether each `sum` costs far more than forming and solving a Hessian."""

    @abstractmethod
    def sum(self, question: Callable[..., Summand], *arguments: Any) -> Summand:
        """Add up what a method of `ShardExpansion` returns for each shard."""

    @abstractmethod
    def with_width(self, width: float) -> "RiskExpansion": ...

    @abstractmethod
    def line(self, direction: Floats) -> Line: ...

    @cached_property
    def gradient(self) -> Gradient:
        return self.sum(ShardExpansion.gradient)


class Oracle(Protocol):
    def __call__(self, theta: Floats, width: float) -> RiskExpansion: ...


@contextmanager
def local_oracle(problem: LinearProblem) -> Iterator[Oracle]:
    """Give each of the problem's shards to a thread."""
    shards = problem.shards
    linear = problem.linear
    # A finer Hessian saves steps, and from this many arcs it still costs less than a pass over the rows.
    affordable = 2 * linear.features.n_rows // max(linear.n_parameters, 64)
    n_sampled = max(arcs_to_sample(linear.n_parameters), affordable) // len(shards)
    with team(len(shards)) as run:

        def expansion_at(theta: Floats, width: float) -> RiskExpansion:
            return _LocalExpansion.of(run, lambda shard: ShardExpansion.at(shard, theta, width, n_sampled), shards)

        yield expansion_at


@dataclass
class _LocalExpansion(RiskExpansion):
    """Keeps the node values, so that a line search reads the features once."""

    run: Team
    shards: list[ShardExpansion]
    totals: Totals

    @classmethod
    def of(cls, run: Team, find: Callable[..., ShardExpansion], *columns: list) -> "_LocalExpansion":
        def with_totals(*arguments: Any) -> tuple[ShardExpansion, Totals]:
            shard = find(*arguments)
            return shard, shard.totals()

        shards, totals = zip(*run(with_totals, *columns), strict=True)
        return cls(run, list(shards), reduce(add, totals))

    def sum(self, question: Callable[..., Summand], *arguments: Any) -> Summand:
        return reduce(add, self.run(lambda shard: question(shard, *arguments), self.shards))

    def with_width(self, width: float) -> RiskExpansion:
        def resmoothed(shard: ShardExpansion) -> ShardExpansion:
            return ShardExpansion(shard.problem, shard.values, width, shard.n_sampled)

        return self.of(self.run, resmoothed, self.shards)

    def line(self, direction: Floats) -> Line:
        changes = self.run(lambda shard: shard.problem.linear.values(direction), self.shards)

        def expansion_at(theta: Floats, length: float) -> tuple[RiskExpansion, float]:
            def moved(shard: ShardExpansion, change: Floats) -> ShardExpansion:
                return ShardExpansion(shard.problem, shard.values + length * change, shard.width, shard.n_sampled)

            expansion = self.of(self.run, moved, self.shards, changes)
            return expansion, sum(map(ShardExpansion.slope_along, expansion.shards, changes))

        return expansion_at
