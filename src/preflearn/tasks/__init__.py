"""One thin estimator per task: each builds preferences and reads scores."""

from preflearn.tasks._classifier import PreferenceClassifier
from preflearn.tasks._committee import Committee
from preflearn.tasks._explain import explain
from preflearn.tasks._instance_ranker import InstanceRanker
from preflearn.tasks._label_ranker import LabelRanker
from preflearn.tasks._layered import LayeredClassifier
from preflearn.tasks._multilabel import MultiLabelClassifier
from preflearn.tasks._object_ranker import ObjectRanker
from preflearn.tasks._ordinal import OrdinalRegressor
from preflearn.tasks._preference_machine import PreferenceMachine
from preflearn.tasks._recommender import Recommender
from preflearn.tasks._regressor import PreferenceRegressor

__all__ = [
    "Committee",
    "InstanceRanker",
    "LabelRanker",
    "LayeredClassifier",
    "MultiLabelClassifier",
    "ObjectRanker",
    "OrdinalRegressor",
    "PreferenceClassifier",
    "PreferenceMachine",
    "PreferenceRegressor",
    "Recommender",
    "explain",
]
