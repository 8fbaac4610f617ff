"""Metrics of tables with a column per label, kept by row so that a resample costs little."""

import numpy as np
from scipy import sparse
from scipy.stats import rankdata

from preflearn._utils.types import Array, Floats, Ints
from preflearn.jobs._evaluation import Mean, Metrics
from preflearn.metrics import labels_ahead


def f1_metrics(true: Array, chosen: Array) -> Metrics:
    """The macro average is over the labels that are true or chosen in some row. With none, F1 is 1."""
    hits, marks = sparse.csr_array(2 * true * chosen), sparse.csr_array(true + chosen)

    def micro(rows: Ints) -> float:
        total = marks[rows].sum()
        return float(hits[rows].sum() / total) if total else 1.0

    def macro(rows: Ints) -> float:
        found, total = hits[rows].sum(axis=0), marks[rows].sum(axis=0)
        return float(np.mean(found[total > 0] / total[total > 0])) if total.any() else 1.0

    return {"micro_f1": micro, "macro_f1": macro}


def position_errors(is_target: Array, ranks: Array) -> Mean:
    """`metrics.position_error`, by row."""
    return Mean(np.where(is_target.any(axis=1), labels_ahead(is_target, ranks), np.nan))


def misordered_labels(true: Floats, ranks: Ints) -> Mean:
    """`metrics.misordered_labels` by row, for predictions without ties."""
    predicted = np.take_along_axis(true, np.argsort(ranks, axis=1), axis=1)
    return Mean((predicted < np.fmax.accumulate(predicted, axis=1)).sum(axis=1))


def label_ranking_metrics(true: Array, scores: Floats) -> Metrics:
    """Measure how well each row's labels are ranked above the others, as scikit-learn defines it."""
    is_true = true > 0
    place = rankdata(-scores, "max", axis=1)
    place_among_true = rankdata(np.where(is_true, -scores, np.inf), "max", axis=1)
    n_true = is_true.sum(axis=1)
    n_pairs = n_true * (true.shape[1] - n_true)
    precision = (place_among_true / place).sum(axis=1, where=is_true) / np.maximum(n_true, 1)
    return {
        "average_precision": Mean(np.where(n_pairs > 0, precision, 1.0)),
        "ranking_loss": Mean((place - place_among_true).sum(axis=1, where=is_true) / np.maximum(n_pairs, 1)),
        "coverage": Mean(place.max(axis=1, where=is_true, initial=0)),
    }
