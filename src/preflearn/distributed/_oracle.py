"""The risk summed over partitions.

Each question is a task that depends only on a partition and the parameters. So workers keep no state that could be
lost with them, and Dask may spill a partition or compute it again.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from preflearn._utils.types import Floats
from preflearn.distributed._part import Part
from preflearn.distributed._partitions import Delayed, compute, later
from preflearn.losses import Loss
from preflearn.solvers import LabelModel, Line, RiskExpansion, ShardExpansion, Summand, arcs_to_sample

_FAN_IN = 8
_LEAST_SAMPLED = 1000
_EAGER_PARAMETERS = 300  # Up to here, forming a Hessian that may go unused is cheaper than a pass of its own.


@dataclass(frozen=True)
class ClusterOracle:
    parts: list[Delayed]
    model: LabelModel
    loss: Loss

    def __call__(self, theta: Floats, width: float) -> RiskExpansion:
        return _ClusterExpansion(self, theta, width)

    def ask(self, theta: Floats, width: float, questions: tuple[Callable[..., Any], ...], *arguments: Any) -> list:
        """Make one pass. The answers are added up on the workers, always in the same order."""
        n_sampled = max(arcs_to_sample(len(theta)) // len(self.parts), _LEAST_SAMPLED)
        answer = later(_answer, self.model, self.loss, (theta, width, n_sampled), questions, arguments)
        sums = [answer(part) for part in self.parts]
        while len(sums) > 1:
            sums = [later(_add_up)(*sums[start : start + _FAN_IN]) for start in range(0, len(sums), _FAN_IN)]
        return compute(sums)[0]


class _ClusterExpansion(RiskExpansion):
    is_remote = True

    def __init__(self, oracle: ClusterOracle, theta: Floats, width: float) -> None:
        self._oracle = oracle
        self._theta = theta
        self._width = width
        questions: list[Callable[..., Any]] = [
            ShardExpansion.totals,
            ShardExpansion.gradient,
            ShardExpansion.sketch_size,
        ]
        if len(theta) <= _EAGER_PARAMETERS:
            questions.append(ShardExpansion.sketch_gram)
        self._known: dict[Any, Any] = dict(zip(questions, oracle.ask(theta, width, tuple(questions)), strict=True))
        self.totals = self._known[ShardExpansion.totals]

    def sum(self, question: Callable[..., Summand], *arguments: Any) -> Summand:
        if question in self._known:
            return self._known[question]
        return self._oracle.ask(self._theta, self._width, (question,), *arguments)[0]

    def with_width(self, width: float) -> RiskExpansion:
        return self._oracle(self._theta, width)

    def line(self, direction: Floats) -> Line:
        def expansion_at(theta: Floats, length: float) -> tuple[RiskExpansion, float]:
            expansion = self._oracle(theta, self._width)
            has_overflowed = not expansion.totals.smoothed < 1e200
            slope = np.inf if has_overflowed else float(expansion.gradient.by_parameter @ direction)
            return expansion, slope

        return expansion_at


def _answer(
    model: LabelModel,
    loss: Loss,
    place: tuple[Floats, float, int],
    questions: tuple[Callable[..., Any], ...],
    arguments: tuple[Any, ...],
    part: Part,
) -> list[Any]:
    shard = ShardExpansion.at(part.problem(model, loss), *place)
    with np.errstate(over="ignore", invalid="ignore"):  # A line search may overshoot, and then uses only the totals.
        return [question(shard, *arguments) for question in questions]


def _add_up(*answers: list[Any]) -> list[Any]:
    with np.errstate(over="ignore", invalid="ignore"):
        return [reduce(add, column) for column in zip(*answers, strict=True)]
