"""Measures of a ranking's quality. Scores and grades are higher for better."""

from preflearn.metrics._answers import Acceptance as Acceptance, Answers as Answers
from preflearn.metrics._direction import is_less_better as is_less_better
from preflearn.metrics._grades import macro_mean_absolute_error, mean_absolute_error
from preflearn.metrics._layers import (
    best_decision_threshold as best_decision_threshold,
    layer_confusion as layer_confusion,
    layer_pair_f1,
    layered_f1,
)
from preflearn.metrics._pairwise import auc, c_index, comparison_accuracy, pairwise_accuracy
from preflearn.metrics._rankings import (
    kendall_tau,
    labels_ahead as labels_ahead,
    misordered_labels,
    position_error,
    spearman_rho,
)
from preflearn.metrics._retrieval import (
    average_precision,
    ndcg,
    precision_at_k,
    precision_at_recall,
    recall_at_k,
    reciprocal_rank,
    top_k_overlap,
)
from preflearn.metrics._trec import trec_measures, trec_measures_by_query as trec_measures_by_query

__all__ = [
    "auc",
    "average_precision",
    "c_index",
    "comparison_accuracy",
    "kendall_tau",
    "layer_pair_f1",
    "layered_f1",
    "macro_mean_absolute_error",
    "mean_absolute_error",
    "misordered_labels",
    "ndcg",
    "pairwise_accuracy",
    "position_error",
    "precision_at_k",
    "precision_at_recall",
    "recall_at_k",
    "reciprocal_rank",
    "spearman_rho",
    "top_k_overlap",
    "trec_measures",
]
