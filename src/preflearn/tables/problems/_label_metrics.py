"""Metrics of tables with a column per label, kept by row so that a resample costs little."""

import numpy as np
from scipy import sparse
from scipy.stats import rankdata

from preflearn._utils.types import Array, Floats, Ints
from preflearn.metrics import labels_ahead
from preflearn.tables._measures import Mean, Metrics


def f1_metrics(true: Array, chosen: Array, weights: Floats | None = None) -> Metrics:
    """The macro average is over the labels that are true or chosen in some row. With none, F1 is 1."""
    weight = np.ones((len(true), 1)) if weights is None else weights[:, None]
    hits = (sparse.csr_array(2 * true * chosen) * weight).tocsr()
    marks = (sparse.csr_array(true + chosen) * weight).tocsr()

    def macro(rows: Ints) -> float:
        total = marks[rows].sum(axis=0)
        return float(np.mean(hits[rows].sum(axis=0)[total > 0] / total[total > 0])) if total.any() else 1.0

    totals = marks.sum(axis=1)
    by_row = np.divide(hits.sum(axis=1), totals, out=np.ones(len(totals)), where=totals > 0)
    return {"micro_f1": Mean(by_row, totals if totals.any() else None), "macro_f1": macro}


def position_errors(is_target: Array, ranks: Array, weights: Floats | None = None) -> Mean:
    """`metrics.position_error`, by row."""
    return Mean(np.where(is_target.any(axis=1), labels_ahead(is_target, ranks), np.nan), weights)


def misordered_labels(true: Floats, ranks: Ints, weights: Floats | None = None) -> Mean:
    """`metrics.misordered_labels` by row, for predictions without ties."""
    predicted = np.take_along_axis(true, np.argsort(ranks, axis=1), axis=1)
    return Mean((predicted < np.fmax.accumulate(predicted, axis=1)).sum(axis=1), weights)


def label_ranking_metrics(true: Array, scores: Floats, weights: Floats | None = None) -> Metrics:
    """Measure how well each row's labels are ranked above the others, as scikit-learn defines it."""
    is_true = true > 0
    place = rankdata(-scores, "max", axis=1)
    place_among_true = rankdata(np.where(is_true, -scores, np.inf), "max", axis=1)
    n_true = is_true.sum(axis=1)
    n_pairs = n_true * (true.shape[1] - n_true)
    precision = (place_among_true / place).sum(axis=1, where=is_true) / np.maximum(n_true, 1)
    return {
        "average_precision": Mean(np.where(n_pairs > 0, precision, 1.0), weights),
        "ranking_loss": Mean((place - place_among_true).sum(axis=1, where=is_true) / np.maximum(n_pairs, 1), weights),
        "coverage": Mean(place.max(axis=1, where=is_true, initial=0), weights),
    }
