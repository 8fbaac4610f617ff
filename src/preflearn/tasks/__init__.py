"""A task says which preferences its targets mean, and how scores are read."""

from preflearn.tasks._label_targets import as_class_array, as_ranks, class_table, label_preferences, label_ranking_score

__all__ = ["as_class_array", "as_ranks", "class_table", "label_preferences", "label_ranking_score"]
