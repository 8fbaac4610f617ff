"""The margin machines: each joins a task to a linear, behind scikit-learn's interface."""

from preflearn.estimators._classifier import PreferenceClassifier
from preflearn.estimators._cluster import check_cluster_settings
from preflearn.estimators._committee import Committee
from preflearn.estimators._explain import explain
from preflearn.estimators._instance_ranker import InstanceRanker
from preflearn.estimators._label_machine import LabelMachine
from preflearn.estimators._label_ranker import LabelRanker
from preflearn.estimators._layered import LayeredClassifier
from preflearn.estimators._margin_machine import MarginMachine
from preflearn.estimators._multilabel import MultiLabelClassifier
from preflearn.estimators._object_ranker import ObjectRanker
from preflearn.estimators._ordinal import OrdinalRegressor
from preflearn.estimators._preference_machine import PreferenceMachine
from preflearn.estimators._regressor import PreferenceRegressor

__all__ = [
    "Committee",
    "InstanceRanker",
    "LabelMachine",
    "LabelRanker",
    "LayeredClassifier",
    "MarginMachine",
    "MultiLabelClassifier",
    "ObjectRanker",
    "OrdinalRegressor",
    "PreferenceClassifier",
    "PreferenceMachine",
    "PreferenceRegressor",
    "check_cluster_settings",
    "explain",
]
