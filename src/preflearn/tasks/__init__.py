"""One thin estimator per task: each builds preferences and reads scores."""

from preflearn.tasks._instance_ranker import InstanceRanker
from preflearn.tasks._object_ranker import ObjectRanker
from preflearn.tasks._preference_machine import PreferenceMachine

__all__ = ["InstanceRanker", "ObjectRanker", "PreferenceMachine"]
