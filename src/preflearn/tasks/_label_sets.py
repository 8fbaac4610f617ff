"""Any number of labels for each row, or one of two classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from preflearn._utils.checks import as_weights
from preflearn._utils.errors import InputError, NoPreferenceError
from preflearn._utils.types import Array, Floats, Matrix
from preflearn.preferences import Preferences, membership_blocks
from preflearn.targets import check_partial_label_sets
from preflearn.tasks._classes import as_class_array, class_table
from preflearn.tasks._task import Readout, Targets, Task

_NOT_BINARY = "Only binary classification is supported for a vector y. Use PreferenceClassifier."


@dataclass(frozen=True)
class LabelSets(Targets):
    classes_: Array
    is_multilabel_: bool
    seen: frozenset[Any] = frozenset()
    """What the rows that have a weight hold: a vector's classes, or of a table's 0 and 1."""


class LabelSetsTask(Task):
    targets_type: ClassVar = LabelSets

    def describe(self, y: Any, known: LabelSets | None = None, **options: Any) -> LabelSets:
        classes, table, unknown = _as_table(y, options.get("classes") if known is None else known.classes_)
        weight = as_weights(options.get("sample_weight"), "sample_weight", table.shape[0])
        n_known = np.count_nonzero(weight) * table.shape[1] - unknown[weight > 0].nnz
        n_present = table[weight > 0].nnz
        values = [0, 1] if _is_table(y) else classes.tolist()
        return LabelSets(classes, _is_table(y), frozenset(compress(values, (n_present < n_known, n_present > 0))))

    def merge(self, parts: Sequence[LabelSets]) -> LabelSets:
        if len(frozenset().union(*(part.seen for part in parts))) < 2:
            raise NoPreferenceError("y holds one class only: every label is absent, or every label present. Check it.")
        classes = np.unique(np.concatenate([part.classes_ for part in parts]))
        if len(classes) > 2 and not parts[0].is_multilabel_:
            raise InputError(_NOT_BINARY)
        return LabelSets(classes, parts[0].is_multilabel_)

    def preferences(self, y: Any, targets: LabelSets, **options: Any) -> Preferences:
        _, table, unknown = _as_table(y, targets.classes_)
        weight = as_weights(options.get("sample_weight"), "sample_weight", table.shape[0])
        return Preferences(membership_blocks(table, unknown, weight), table.shape[0])

    def predict(self, scores: Floats, thresholds: Floats, targets: LabelSets, readout: Readout) -> Array:
        is_member = (scores > 0).astype(np.int64)
        return is_member if targets.is_multilabel_ else targets.classes_[is_member[:, 0]]


def _is_table(y: Any) -> bool:
    return sparse.issparse(y) or np.asarray(y).ndim > 1


def _as_table(y: Any, declared: Any) -> tuple[Array, Matrix, Matrix]:
    """Return the classes, and tables of the labels and of the unknown ones. Of two classes, the second is the label."""
    if _is_table(y):
        table, unknown = check_partial_label_sets(y, "y")
        return np.arange(table.shape[1]), table, unknown
    classes, table = class_table(as_class_array(y), declared)
    if len(classes) > 2:
        raise InputError(_NOT_BINARY)
    return classes, *check_partial_label_sets(table.indices[:, None], "y")
