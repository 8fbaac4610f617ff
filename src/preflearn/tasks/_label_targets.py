"""The forms in which estimators take labels: rankings, label sets, partial orders and classes."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.multiclass import check_classification_targets

from preflearn._utils.errors import InputError
from preflearn._utils.types import Array, Floats, Ints, Matrix
from preflearn.metrics import kendall_tau
from preflearn.preferences import Preferences, training_blocks
from preflearn.targets import check_label_sets, check_ranks, is_missing_value


def is_label_sets(Y: Any) -> bool:
    return sparse.issparse(Y) or np.asarray(Y).dtype == bool


def sets_as_ranks(Y: Any) -> Floats:
    return 2.0 - check_label_sets(Y).toarray()


def as_ranks(Y: Any, n_rows: int) -> Floats:
    """Return ranks or label sets as ranks, for the estimators that take no other form."""
    ranks = sets_as_ranks(Y) if is_label_sets(Y) else check_ranks(Y)
    training_blocks(Preferences.from_label_ranks(ranks), n_rows)
    return ranks


def label_preferences(Y: Any, sample_weight: ArrayLike | None) -> Preferences:
    if isinstance(Y, Preferences):
        if sample_weight is not None:
            raise InputError("sample_weight does not apply to ready-made Preferences. Pass it where they are built.")
        return Y
    if not sparse.issparse(Y) and np.asarray(Y).ndim == 3:
        return Preferences.from_partial_orders(Y, sample_weight=sample_weight)
    build = Preferences.from_label_sets if is_label_sets(Y) else Preferences.from_label_ranks
    return build(Y, sample_weight=sample_weight)


def as_class_array(y: Any) -> Array:
    """Return class labels with no gaps. A single column counts as a vector."""
    labels = y.toarray() if sparse.issparse(y) else np.asarray(y)
    if labels.ndim == 2 and labels.shape[1] == 1:
        warnings.warn("A column-vector y was passed when a 1d array was expected.", DataConversionWarning, stacklevel=6)
        labels = labels[:, 0]
    if labels.dtype == object and (gaps := [i for i, label in enumerate(labels.flat) if is_missing_value(label)]):
        raise InputError(f"y has no label in row {gaps[0] * len(labels) // labels.size}. Fill in or drop such rows.")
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
                f"Row {row} has {counts[row]} labels, but row 0 has {counts[0]}. Use MultiLabelClassifier."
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


def label_ranking_score(Y: Any, predicted: Ints, sample_weight: ArrayLike | None) -> float:
    if isinstance(Y, Preferences):
        arcs = Y.mapped("disagreement")
        return 1 - 2 * arcs.cost(-predicted) / arcs.cost(np.zeros(predicted.shape))
    if np.ndim(Y) == 3:
        return label_ranking_score(Preferences.from_partial_orders(Y, sample_weight=sample_weight), predicted, None)
    return kendall_tau(sets_as_ranks(Y) if is_label_sets(Y) else Y, predicted, sample_weight=sample_weight)
