"""Targets that are preferences already: comparisons of two rows, or `Preferences` themselves."""

from typing import Any, ClassVar

from preflearn._utils.checks import as_weights, check_pairs
from preflearn._utils.errors import InputError
from preflearn.losses import Loss, Softmax
from preflearn.preferences import Preferences
from preflearn.tasks._task import Targets, Task


class PairsTask(Task):
    has_target_per_row: ClassVar = False

    def check_partitions(self, mapping: str | None, loss: Loss) -> None:
        if mapping not in (None, "disagreement") or isinstance(loss, Softmax):
            raise InputError(
                "The softmax loss, and every mapping but disagreement, join pairs into graphs that a cluster would "
                "cut apart. Use the logistic loss or the hinge, with the default mapping."
            )

    def preferences(self, y: Any, targets: Targets, **options: Any) -> Preferences:
        rows, outcome = check_pairs(y, options.get("outcome"))
        cost = as_weights(options.get("pair_weight"), "pair_weight", len(rows), "pair")
        return Preferences.from_pairs(rows, outcome, cost)


class PreferencesTask(Task):
    def check_partitions(self, mapping: str | None, loss: Loss) -> None:
        raise InputError("Preferences have no partitions. On a cluster, use the estimator that takes your targets.")

    def preferences(self, y: Any, targets: Targets, **options: Any) -> Preferences:
        if not isinstance(y, Preferences):
            raise TypeError(
                f"preferences must be a Preferences object, not {type(y).__name__}. "
                "Build one with Preferences.from_pairs, from_grades or from_arcs."
            )
        return y
