"""Measures of a ranking's quality. Scores and grades are higher for better."""

import lazy_loader

__getattr__, __dir__, _ = lazy_loader.attach_stub(__name__, __file__)
__all__ = [
    "auc",
    "average_precision",
    "c_index",
    "click_dcg",
    "comparison_accuracy",
    "hit_rate",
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
    "trec_measures",
]
