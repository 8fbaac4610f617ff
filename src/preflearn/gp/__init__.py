"""Chu and Ghahramani's Gaussian-process preference learning, by Laplace's approximation."""

from preflearn.gp._label_models import GPClassifier, GPLabelRanker
from preflearn.gp._object_ranker import GPObjectRanker, relative_deviations

__all__ = ["GPClassifier", "GPLabelRanker", "GPObjectRanker", "relative_deviations"]
