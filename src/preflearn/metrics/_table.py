"""Every metric that has a name: which way it points, what has it, and how to say it."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.metrics import f1_score, r2_score, root_mean_squared_error

from preflearn._utils.checks import as_weights
from preflearn._utils.errors import InputError
from preflearn.metrics import _clicks, _grades, _layers, _pairwise, _rankings, _retrieval
from preflearn.targets import check_partial_label_sets, is_missing_value


class NamedMetric(NamedTuple):
    spoken: str
    meaning: str
    function: Callable[..., Any] | None = None
    """Of the targets and an estimator's predictions. Without one, no search can aim at the metric."""
    suits: str = ""
    """The estimators whose predictions the function measures, by the ends of their names."""
    sign: int = 1
    """−1 if less is better."""
    short: str | None = None


def _accuracy(y_true: Any, y_pred: Any, sample_weight: Any = None) -> float:
    """Unlike scikit-learn's, this takes grades with fractions, and several targets with missing values."""
    true = np.reshape(y_true.toarray() if sparse.issparse(y_true) else np.asarray(y_true), (len(y_pred), -1))
    is_known = ~np.vectorize(is_missing_value, otypes=[bool])(true) if true.dtype == object else true == true
    weight = as_weights(sample_weight, "sample_weight", len(true))[:, None] * is_known
    return float(np.average(true == np.reshape(y_pred, true.shape), weights=weight))


def _f1(y_true: Any, y_pred: Any, sample_weight: Any = None, *, average: str) -> float:
    """Unlike scikit-learn's, this takes labels that are unknown, which count for neither side."""
    if np.ndim(y_pred) == 2:
        y_true, unknown = (table.toarray() for table in check_partial_label_sets(y_true, "y"))
        y_pred = y_pred * (1 - unknown)
    return float(f1_score(y_true, y_pred, average=average, sample_weight=sample_weight, zero_division=0))


_LISTS = "InstanceRanker Committee"
_RANKS = "LabelRanker"
_VALUES = "Regressor"
_CLASSES = "PreferenceClassifier GPClassifier MultiLabelClassifier OrdinalRegressor"
_TWO_LAYERS = "How well two layers are told apart. 1 is perfect."

METRICS = {
    "ndcg": NamedMetric(
        "NDCG",
        "How good the top of the list is, such as the top ten for @10. The best gets 1. Higher places count more.",
        _retrieval.ndcg,
        _LISTS,
    ),
    "click_dcg": NamedMetric(
        "click DCG",
        "How high the clicked results are ranked, allowing for how seldom low positions are seen. 1 is the top.",
        _clicks.click_dcg,
        "InstanceRanker",
    ),
    "average_precision": NamedMetric(
        "average precision",
        "How early all the right answers come. It is 1 if they all come first.",
        _retrieval.average_precision,
        _LISTS,
        short="map",
    ),
    "reciprocal_rank": NamedMetric(
        "reciprocal rank",
        "1 over the place of the first right answer.",
        _retrieval.reciprocal_rank,
        _LISTS,
        short="mrr",
    ),
    "precision": NamedMetric("precision", "The share of the top that is relevant.", _retrieval.precision_at_k, _LISTS),
    "recall": NamedMetric(
        "recall", "The share of the relevant rows that is in the top.", _retrieval.recall_at_k, _LISTS
    ),
    "hit_rate": NamedMetric(
        "hit rate",
        "Given as many places as were filled, the share that go to those who got them.",
        _retrieval.hit_rate,
        _LISTS,
    ),
    "pairwise_accuracy": NamedMetric(
        "pairwise accuracy",
        "Of two rows of a group with different grades, how often the better is ranked higher.",
        _pairwise.pairwise_accuracy,
        _LISTS,
    ),
    "auc": NamedMetric("AUC", "How often a relevant row is ranked above another.", _pairwise.auc, _LISTS),
    "kendall_tau": NamedMetric(
        "Kendall's tau",
        "How well the order agrees with the true one, from −1 to 1, by pairs.",
        _rankings.kendall_tau,
        f"{_LISTS} {_RANKS}",
    ),
    "spearman_rho": NamedMetric(
        "Spearman's rho",
        "How well the order agrees with the true one, from −1 to 1, by ranks.",
        _rankings.spearman_rho,
        f"{_LISTS} {_RANKS}",
    ),
    "position_error": NamedMetric(
        "position error", "How many labels are ranked above the right one.", _rankings.position_error, _RANKS, -1
    ),
    "misordered_labels": NamedMetric(
        "misordered labels",
        "How many labels come after one that they should precede.",
        _rankings.misordered_labels,
        _RANKS,
        -1,
    ),
    "mean_absolute_error": NamedMetric(
        "mean absolute error", "How far off an answer is on average.", _grades.mean_absolute_error, _VALUES, -1, "mae"
    ),
    "macro_mean_absolute_error": NamedMetric(
        "macro mean absolute error",
        "How far off an answer is, where every grade counts the same.",
        _grades.macro_mean_absolute_error,
        "OrdinalRegressor",
        -1,
        "macro_mae",
    ),
    "root_mean_squared_error": NamedMetric(
        "root mean squared error",
        "How far off an answer is, where large errors count more.",
        root_mean_squared_error,
        _VALUES,
        -1,
        "rmse",
    ),
    "r2": NamedMetric("R²", "The share of the variance that the model accounts for.", r2_score, _VALUES),
    "accuracy": NamedMetric("accuracy", "The share of the answers that are right.", _accuracy, _CLASSES),
    "micro_f1": NamedMetric(
        "micro F1",
        "The balance of labels found and labels wrongly given, over all labels. 1 is perfect.",
        partial(_f1, average="micro"),
        _CLASSES,
    ),
    "macro_f1": NamedMetric(
        "macro F1",
        "The balance of labels found and labels wrongly given, where rare labels count as much as common ones.",
        partial(_f1, average="macro"),
        _CLASSES,
    ),
    "layered_f1": NamedMetric(
        "layered F1",
        "The mean of the three F1 scores of pairs of layers. 1 is perfect.",
        _layers.layered_f1,
        "LayeredClassifier",
    ),
    "f1_primary_secondary": NamedMetric("F1 of primary against secondary", _TWO_LAYERS),
    "f1_secondary_other": NamedMetric("F1 of secondary against other", _TWO_LAYERS),
    "f1_primary_other": NamedMetric("F1 of primary against other", _TWO_LAYERS),
    "primary_accuracy": NamedMetric("primary accuracy", "The share of the rows whose primary category is right."),
    "level_accuracy": NamedMetric(
        "level accuracy", "The share of the rows whose category is right at a level. @1 is the top."
    ),
    "c_index": NamedMetric("C-index", "Of two rows with different grades, how often the higher has the higher score."),
    "ranking_loss": NamedMetric(
        "ranking loss", "The share of pairs of a right and a wrong label that are in the wrong order.", sign=-1
    ),
    "coverage": NamedMetric("coverage", "How far down the list one must go to have all the right labels.", sign=-1),
    "log_loss": NamedMetric("log loss", "How surprised the model is by what happened.", sign=-1),
    "ranked_probability_score": NamedMetric(
        "ranked probability score", "How far the chances of a win, a draw and a loss are from the result.", sign=-1
    ),
}
_FULL_NAMES = {metric.short: name for name, metric in METRICS.items()}


def full_name(name: str) -> str:
    """Spell "MAP@5" as "average_precision@5"."""
    metric, at, k = name.strip().lower().replace("-", "_").partition("@")
    return _FULL_NAMES.get(metric, metric) + at + k


def of_clicks(name: str | None) -> str:
    """Return the metric that stands for this one on clicks, where only a sum over the clicks can be corrected.

    >>> of_clicks("NDCG@5"), of_clicks(None)
    ('click_dcg@5', 'click_dcg@10')
    """
    metric, _, k = full_name(name or "click_dcg").partition("@")
    if metric not in ("ndcg", "click_dcg"):
        raise InputError(f"On clicks, {name} would favour the order that was shown. Use the metric click_dcg@10.")
    return f"click_dcg@{k or 10}"


def named_metric(name: str) -> NamedMetric:
    """Look up a full name, which may have a cut-off."""
    return METRICS[name.partition("@")[0]]


def spoken(name: str) -> str:
    _, at, k = name.partition("@")
    return named_metric(name).spoken + at + k
