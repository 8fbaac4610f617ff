"""Rows with grades, or results with counts of clicks, in groups."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from preflearn._utils.checks import as_vector
from preflearn.preferences import Preferences
from preflearn.targets import Groups
from preflearn.tasks._task import Targets, Task


@dataclass(frozen=True)
class Lists(Targets):
    is_grouped_: bool


@dataclass(frozen=True)
class RankingTask(Task):
    equal_groups: bool = False
    click_rule: str = "all"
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
        if options.get("positions") is None:
            weights = {name: options.get(name) for name in ("sample_weight", "group_weight")}
            return Preferences.from_grades(grades, groups, equal_groups=self.equal_groups, costs=self.costs, **weights)
        return Preferences.from_clicks(
            grades,
            options["positions"],
            groups,
            rule=self.click_rule,
            propensity=options["propensities"],
            impressions=options["impressions"],
        )
