"""The margin machines: each joins a task to a linear, behind scikit-learn's interface."""

from preflearn.estimators._calibration import chance_of_prediction, fit_calibration, refit_readout
from preflearn.estimators._classifier import PreferenceClassifier
from preflearn.estimators._committee import Committee
from preflearn.estimators._cross_validation import CrossValidation
from preflearn.estimators._explain import explain, importances, is_explainable
from preflearn.estimators._instance_ranker import HOW_TO_PASS_IDS, InstanceRanker, split_ids
from preflearn.estimators._label_machine import LabelMachine
from preflearn.estimators._label_ranker import LabelRanker
from preflearn.estimators._layered import LayeredClassifier
from preflearn.estimators._margin_machine import (
    LINEAR_SETTINGS,
    MarginMachine,
    check_cluster_settings,
    fit_partitions,
    label_scores,
    loss_setting,
)
from preflearn.estimators._multilabel import MultiLabelClassifier
from preflearn.estimators._object_ranker import ObjectRanker
from preflearn.estimators._ordinal import OrdinalRegressor
from preflearn.estimators._preference_machine import PreferenceMachine
from preflearn.estimators._regressor import PreferenceRegressor

__all__ = [
    "HOW_TO_PASS_IDS",
    "LINEAR_SETTINGS",
    "Committee",
    "CrossValidation",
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
    "chance_of_prediction",
    "check_cluster_settings",
    "explain",
    "fit_calibration",
    "fit_partitions",
    "importances",
    "is_explainable",
    "label_scores",
    "loss_setting",
    "refit_readout",
    "split_ids",
]
