"""F1 measures for primary, secondary and other categories."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from preflearn._utils.arrays import run_ids, sum_by
from preflearn._utils.checks import as_weights
from preflearn._utils.errors import InputError
from preflearn._utils.types import Floats, Matrix
from preflearn.targets import PRIMARY, SECONDARY, check_layers

_LAYER_PAIRS = {
    "primary_secondary": (PRIMARY, SECONDARY),
    "secondary_other": (SECONDARY, 0),
    "primary_other": (PRIMARY, 0),
}
_WEIGHTS = (0.25, 0.25, 0.5)
_CANDIDATES_PER_ROW = 5


def layer_pair_f1(y_true: Any, y_pred: Any, *, sample_weight: ArrayLike | None = None) -> dict[str, float]:
    """Return the micro-averaged F1 of "primary_secondary", "secondary_other" and "primary_other".

    Each looks only at the (row, category) cells whose true and predicted layers are both among its two,
    and takes the higher layer as positive. With no positive on either side it is 1.
    """
    values = _pair_f1(layer_confusion(y_true, y_pred, sample_weight))
    return dict(zip(_LAYER_PAIRS, map(float, values), strict=True))


def layered_f1(
    y_true: Any, y_pred: Any, *, weights: Sequence[float] = _WEIGHTS, sample_weight: ArrayLike | None = None
) -> float:
    """Return F1³, the weighted mean of the three values of `layer_pair_f1`.

    This is a reconstruction: Aiolli and Sperduti report the measure without defining it. The default
    weights reproduce the last column of their Table 5 from the other three.
    """
    values = _pair_f1(layer_confusion(y_true, y_pred, sample_weight))
    return float(np.average(values, weights=as_weights(weights, "weights", 3, "layer pair")))


def layer_confusion(y_true: Any, y_pred: Any, sample_weight: ArrayLike | None = None) -> Floats:
    """Return the number of cells at [true layer, predicted layer]."""
    true, predicted = check_layers(y_true, "y_true"), check_layers(y_pred, "y_pred")
    if true.shape != predicted.shape:
        raise InputError(f"y_true has shape {true.shape}, but y_pred {predicted.shape}. Use the same rows and labels.")
    weight = as_weights(sample_weight, "sample_weight", true.shape[0])
    cells = 3 * true + predicted  # Each cell's place in the flattened table. Those at [0, 0] stay unstored.
    counts = sum_by(cells.data, weight[run_ids(cells.indptr)], 9)
    counts[0] = weight.sum() * true.shape[1] - counts.sum()
    return counts.reshape(3, 3)


def best_decision_threshold(true: Matrix, scores: Floats, weight: Floats) -> float:
    """Return the score above which to call categories secondary, for the highest F1³ on these rows."""
    n_rows, n_labels = scores.shape
    layer, flat = true.toarray().ravel(), scores.flatten()
    primary = scores.argmax(axis=1) + n_labels * np.arange(n_rows)
    flat[primary] = -np.inf
    count = min(_CANDIDATES_PER_ROW * n_rows, n_rows * (n_labels - 1))
    cell = np.argpartition(-flat, count)[:count]
    cell = cell[np.argsort(-flat[cell])]

    # One table of counts for each number of cells called secondary, from none up.
    tables = np.zeros((count + 1, 3, 3))
    tables[:, :, PRIMARY] = sum_by(layer[primary], weight, 3)
    tables[1:, :, SECONDARY] = np.cumsum((layer[cell, None] == np.arange(3)) * weight[cell // n_labels, None], axis=0)
    tables[:, :, 0] = sum_by(true.data, weight[run_ids(true.indptr)], 3) - tables.sum(axis=2)
    edges = np.concatenate([[scores.max() + 1], flat[cell], [flat[cell[-1]] - 1e-9]]) if count else np.array([1.0, 0.0])
    quality = np.where(edges[:-1] > edges[1:], np.dot(_WEIGHTS, _pair_f1(tables)), -1)
    best = np.argmax(quality)
    return float(edges[best] + edges[best + 1]) / 2


def _pair_f1(counts: Floats) -> list[Floats]:
    values = []
    for high, low in _LAYER_PAIRS.values():
        hits = 2 * counts[..., high, high]
        total = np.asarray(hits + counts[..., high, low] + counts[..., low, high])
        values.append(np.divide(hits, total, out=np.ones_like(total), where=total > 0))
    return values
