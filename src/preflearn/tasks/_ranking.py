"""Rows with grades or clicks, in groups."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from preflearn._utils.checks import as_vector
from preflearn._utils.errors import InputError
from preflearn.preferences import Preferences
from preflearn.targets import Groups
from preflearn.tasks._task import Targets, Task


@dataclass(frozen=True)
class Lists(Targets):
    is_grouped_: bool


@dataclass(frozen=True)
class RankingTask(Task):
    equal_groups: bool = False
    click_rule: str = "unclicked"
    position_bias: float = 1.0
    costs: str = "unit"

    targets_type: ClassVar = Lists
    may_gather: ClassVar = False

    def describe(self, y: Any, known: Lists | None = None, **options: Any) -> Lists:
        return Lists(options.get("groups") is not None)

    def merge(self, parts: Sequence[Lists]) -> Lists:
        return Lists(any(part.is_grouped_ for part in parts))

    def groups(self, n_rows: int, **options: Any) -> Groups:
        return Groups.of(options.get("groups"), n_rows)

    def preferences(self, y: Any, targets: Lists, **options: Any) -> Preferences:
        grades = as_vector(y, "y")
        groups = options.pop("groups", None)
        positions = options.pop("positions", None)
        if positions is None:
            return Preferences.from_grades(grades, groups, equal_groups=self.equal_groups, costs=self.costs, **options)
        if self.equal_groups or self.costs != "unit" or any(weight is not None for weight in options.values()):
            raise InputError(
                "Clicks are weighed by position_bias alone. Drop the weights and costs, or use Preferences.from_clicks."
            )
        return Preferences.from_clicks(grades, positions, groups, rule=self.click_rule, propensity=self.position_bias)
