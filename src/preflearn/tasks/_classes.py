"""One class for each row, or a fixed number of them."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.multiclass import check_classification_targets

from preflearn._utils.checks import as_floats
from preflearn._utils.errors import InputError, counted
from preflearn._utils.types import Array, Floats, Ints, Matrix
from preflearn.preferences import Preferences
from preflearn.targets import check_label_sets, is_missing_value
from preflearn.tasks._task import Readout, Targets, Task


@dataclass(frozen=True)
class Classes(Targets):
    classes_: Array
    q_: int


@dataclass(frozen=True)
class ClassificationTask(Task):
    costs: ArrayLike | None = None
    classes: ArrayLike | None = None
    """All of them, in the order of the rows of `costs`, and of the columns of a 0/1 table."""

    targets_type: ClassVar = Classes
    smooth_loss: ClassVar = "softmax"

    def describe(self, y: Any, known: Classes | None = None, **options: Any) -> Classes:
        declared = options.get("classes") if self.classes is None else self.classes
        classes, table = class_table(as_class_array(y), declared if known is None else known.classes_)
        return Classes(classes, int(table.indptr[1]))

    def merge(self, parts: Sequence[Classes]) -> Classes:
        if len(counts := sorted({part.q_ for part in parts})) > 1:
            raise InputError(
                f"The rows of one partition have {counted(counts[0], 'labels')}, and those of another {counts[-1]}. "
                "Use MultiLabelClassifier, or the task multilabel."
            )
        return Classes(np.unique(np.concatenate([part.classes_ for part in parts])), counts[0])

    def preferences(self, y: Any, targets: Classes, **options: Any) -> Preferences:
        declared = targets.classes_ if self.classes is None else self.classes
        with warnings.catch_warnings(action="ignore", category=DataConversionWarning):  # `describe` has said so.
            table = class_table(as_class_array(y), declared)[1]
        costs = None if self.costs is None else as_floats(self.costs, "costs")
        if costs is not None and costs.shape == (len(targets.classes_),) * 2:
            costs = costs[np.ix_(self.declared_rows(targets), self.declared_rows(targets))]
        return Preferences.from_label_sets(table, costs=costs, sample_weight=options.get("sample_weight"))

    def predict(self, scores: Floats, thresholds: Floats, targets: Classes, readout: Readout) -> Array:
        if targets.q_ == 1:
            return targets.classes_[scores.argmax(axis=1)]
        return targets.classes_[np.argsort(-scores, axis=1, kind="stable")[:, : targets.q_]]

    def declared_rows(self, targets: Classes) -> Ints:
        """Return where each sorted class stands in the user's matrices."""
        return np.unique(targets.classes_ if self.classes is None else np.asarray(self.classes), return_index=True)[1]


def as_class_array(y: Any) -> Array:
    """Return class labels of which none is missing. A single column counts as a vector."""
    labels = y.toarray() if sparse.issparse(y) else np.asarray(y)
    if labels.ndim == 2 and labels.shape[1] == 1:
        warnings.warn("A column-vector y was passed when a 1d array was expected.", DataConversionWarning, stacklevel=6)
        labels = labels[:, 0]
    if labels.dtype == object and (missing := [i for i, label in enumerate(labels.flat) if is_missing_value(label)]):
        raise InputError(f"y has no label in row {missing[0] * len(labels) // labels.size}. Fill in or drop such rows.")
    with np.errstate(invalid="ignore"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")
        check_classification_targets(labels.ravel())
    return labels


def class_table(labels: Array, declared: ArrayLike | None) -> tuple[Array, Matrix]:
    """Return the sorted classes, and a sparse table of the q classes of each row."""
    if labels.ndim == 2 and labels.shape[1] > 2 and np.isin(labels, (0, 1)).all():
        table = check_label_sets(labels, "y")
        counts = np.diff(table.indptr)
        if (counts != counts[0]).any():
            row = int(np.argmax(counts != counts[0]))
            raise InputError(
                f"Row {row} has {counted(counts[row], 'labels')}, but row 0 has {counts[0]}. Use MultiLabelClassifier."
            )
        labels = table.indices.reshape(len(labels), -1)
        labels = labels if declared is None else np.asarray(declared)[labels]
        declared = np.arange(table.shape[1]) if declared is None else declared
    classes = np.unique(labels if declared is None else np.asarray(declared))
    if not (is_known := np.isin(labels, classes)).all():
        raise InputError(
            f"y has the label {labels[~is_known].tolist()[0]!r}, an unknown class. Name all with classes=."
        )
    columns = np.sort(np.searchsorted(classes, labels).reshape(len(labels), -1), axis=1)
    if (is_repeated := (np.diff(columns, axis=1) == 0).any(axis=1)).any():
        raise InputError(f"Row {np.argmax(is_repeated)} of y lists a label twice. List q different labels per row.")
    entries = (np.ones(columns.size, dtype=np.int8), columns.ravel(), columns.shape[1] * np.arange(len(columns) + 1))
    return classes, sparse.csr_array(entries, shape=(len(columns), len(classes)))
