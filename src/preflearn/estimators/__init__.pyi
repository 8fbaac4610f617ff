from ._calibration import chance_of_prediction, fit_calibration, refit_readout
from ._classifier import PreferenceClassifier
from ._click_logs import click_score, is_raw_log, merged_log
from ._committee import Committee
from ._cross_validation import CrossValidation
from ._explain import explain, importances, is_explainable
from ._instance_ranker import HOW_TO_PASS_IDS, InstanceRanker, split_ids
from ._label_machine import LabelMachine
from ._label_ranker import LabelRanker
from ._layered import LayeredClassifier
from ._margin_machine import (
    LINEAR_SETTINGS,
    MarginMachine,
    check_cluster_settings,
    fit_partitions,
    label_scores,
    loss_setting,
)
from ._multilabel import MultiLabelClassifier
from ._object_ranker import ObjectRanker
from ._ordinal import OrdinalRegressor
from ._preference_machine import PreferenceMachine
from ._regressor import PreferenceRegressor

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
    "click_score",
    "explain",
    "fit_calibration",
    "fit_partitions",
    "importances",
    "is_explainable",
    "is_raw_log",
    "label_scores",
    "loss_setting",
    "merged_log",
    "refit_readout",
    "split_ids",
]
