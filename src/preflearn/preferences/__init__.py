"""Preferences over scores and thresholds, their builders, and the cost mappings."""

from preflearn.preferences._arcs import Threshold
from preflearn.preferences._preferences import Preferences

__all__ = ["Preferences", "Threshold"]
