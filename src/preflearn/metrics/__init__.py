"""Measures of a ranking's quality. Scores and grades are higher for better."""

from preflearn.metrics._pairwise import auc, c_index, comparison_accuracy, pairwise_accuracy
from preflearn.metrics._retrieval import (
    average_precision,
    ndcg,
    precision_at_k,
    precision_at_recall,
    recall_at_k,
    reciprocal_rank,
    top_k_overlap,
)

__all__ = [
    "auc",
    "average_precision",
    "c_index",
    "comparison_accuracy",
    "ndcg",
    "pairwise_accuracy",
    "precision_at_k",
    "precision_at_recall",
    "recall_at_k",
    "reciprocal_rank",
    "top_k_overlap",
]
