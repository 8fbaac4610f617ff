"""Learning from preferences: exact, fast and at home in scikit-learn."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from preflearn import consensus, datasets, io, losses, metrics, model_selection, report, text
    from preflearn.choice import ChoiceModel, OrderedLogit
    from preflearn.consensus import BradleyTerry, DynamicRatings, Mallows, PlackettLuce
    from preflearn.estimators import (
        Committee,
        InstanceRanker,
        LabelRanker,
        LayeredClassifier,
        MultiLabelClassifier,
        ObjectRanker,
        OrdinalRegressor,
        PreferenceClassifier,
        PreferenceMachine,
        PreferenceRegressor,
        explain,
    )
    from preflearn.exporters import export
    from preflearn.gp import GPClassifier, GPLabelRanker, GPObjectRanker
    from preflearn.persistence import load, save
    from preflearn.preferences import Preferences, Threshold
    from preflearn.recommenders import Recommender
    from preflearn.relations import NeighborsLabelRanker, PairwiseLabelRanker, PairwiseObjectRanker
    from preflearn.risk import Objective
    from preflearn.scorers import Trees
    from preflearn.targets import orderings_from_ranks, ranks_from_orderings

__version__ = "0.2.0"

__all__ = [
    "BradleyTerry",
    "ChoiceModel",
    "Committee",
    "DynamicRatings",
    "GPClassifier",
    "GPLabelRanker",
    "GPObjectRanker",
    "InstanceRanker",
    "LabelRanker",
    "LayeredClassifier",
    "Mallows",
    "MultiLabelClassifier",
    "NeighborsLabelRanker",
    "ObjectRanker",
    "Objective",
    "OrderedLogit",
    "OrdinalRegressor",
    "PairwiseLabelRanker",
    "PairwiseObjectRanker",
    "PlackettLuce",
    "PreferenceClassifier",
    "PreferenceMachine",
    "PreferenceRegressor",
    "Preferences",
    "Recommender",
    "Threshold",
    "Trees",
    "consensus",
    "datasets",
    "explain",
    "export",
    "io",
    "load",
    "losses",
    "metrics",
    "model_selection",
    "orderings_from_ranks",
    "ranks_from_orderings",
    "report",
    "save",
    "text",
]

# `torch` is not in __all__, where `from preflearn import *` would let it hide PyTorch.
_MODULES = {"consensus", "datasets", "io", "losses", "metrics", "model_selection", "report", "text", "torch"}
_NAMES_IN = {
    "scorers": ("Trees",),
    "choice": ("ChoiceModel", "OrderedLogit"),
    "recommenders": ("Recommender",),
    "targets": ("orderings_from_ranks", "ranks_from_orderings"),
    "consensus": ("BradleyTerry", "DynamicRatings", "Mallows", "PlackettLuce"),
    "relations": ("NeighborsLabelRanker", "PairwiseLabelRanker", "PairwiseObjectRanker"),
    "gp": ("GPClassifier", "GPLabelRanker", "GPObjectRanker"),
    "risk": ("Objective",),
    "exporters": ("export",),
    "persistence": ("load", "save"),
    "preferences": ("Preferences", "Threshold"),
}
_HOMES = {name: module for module, names in _NAMES_IN.items() for name in names}


def __getattr__(name: str) -> Any:
    # Names load on first use, so that `preflearn --help` does not wait for scikit-learn.
    if name in _MODULES:
        return importlib.import_module(f"preflearn.{name}")
    if name in __all__:
        return getattr(importlib.import_module(f"preflearn.{_HOMES.get(name, 'estimators')}"), name)
    raise AttributeError(f"module 'preflearn' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
