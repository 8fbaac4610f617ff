"""One primary category per row, any number of secondary ones, and the rest."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from preflearn._utils.checks import as_weights
from preflearn._utils.types import Array, Floats, Mask
from preflearn.metrics import best_decision_threshold
from preflearn.preferences import Preferences
from preflearn.targets import PRIMARY, SECONDARY, check_layers
from preflearn.tasks._task import Readout, Targets, Task

_MIN_HELD_OUT_SECONDARIES = 5


@dataclass(frozen=True)
class SecondaryCut(Readout):
    decision_threshold_: float

    def moved(self, before: Floats, after: Floats) -> "SecondaryCut":
        return SecondaryCut(float(after[0] + (self.decision_threshold_ - before[0])))


@dataclass(frozen=True)
class LayersTask(Task):
    scheme: str = "one_threshold"
    arcs: str = "adjacent"
    validation_fraction: float = 0.2

    readout_type: ClassVar = SecondaryCut
    readout_decides: ClassVar = True

    def preferences(self, y: Any, targets: Targets, **options: Any) -> Preferences:
        weight = options.get("sample_weight")
        return Preferences.from_layers(y, scheme=self.scheme, arcs=self.arcs, sample_weight=weight)

    def held_out(self, y: Any, rng: np.random.RandomState, **options: Any) -> Mask | None:
        layers = check_layers(y)
        weight = as_weights(options.get("sample_weight"), "sample_weight", layers.shape[0])
        is_held_out = (rng.rand(len(weight)) < self.validation_fraction) & (weight > 0)
        n_secondaries = layers[is_held_out].nnz - np.count_nonzero(is_held_out)
        return is_held_out if n_secondaries >= _MIN_HELD_OUT_SECONDARIES else None

    def plain_readout(self, thresholds: Floats, targets: Targets) -> SecondaryCut:
        return SecondaryCut(float(thresholds[0]))

    def readout(self, scores: Floats, thresholds: Floats, y: Any, targets: Targets, **options: Any) -> SecondaryCut:
        weight = as_weights(options.get("sample_weight"), "sample_weight", len(scores))
        return SecondaryCut(best_decision_threshold(check_layers(y), scores, weight))

    def predict(self, scores: Floats, thresholds: Floats, targets: Targets, readout: SecondaryCut) -> Array:
        return layers_from_scores(scores, readout.decision_threshold_)


def layers_from_scores(scores: Floats, threshold: float | Floats) -> Array:
    layers = (scores > threshold) * np.int8(SECONDARY)
    layers[np.arange(len(scores)), scores.argmax(axis=1)] = PRIMARY
    return layers
