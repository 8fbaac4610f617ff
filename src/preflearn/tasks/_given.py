"""Targets that are preferences already: comparisons of two rows, or `Preferences` themselves."""

from typing import Any, ClassVar

from preflearn._utils.checks import as_weights, check_pairs
from preflearn.preferences import Preferences
from preflearn.tasks._task import Targets, Task


class PairsTask(Task):
    has_target_per_row: ClassVar = False

    def preferences(self, y: Any, targets: Targets, **options: Any) -> Preferences:
        rows, outcome = check_pairs(y, options.get("outcome"))
        cost = as_weights(options.get("pair_weight"), "pair_weight", len(rows), "pair")
        return Preferences.from_pairs(rows, outcome, cost)


class PreferencesTask(Task):
    def preferences(self, y: Any, targets: Targets, **options: Any) -> Preferences:
        if not isinstance(y, Preferences):
            raise TypeError(
                f"preferences must be a Preferences object, not {type(y).__name__}. "
                "Build one with Preferences.from_pairs, from_grades or from_arcs."
            )
        return y
