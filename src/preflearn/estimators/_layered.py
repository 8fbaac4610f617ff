"""One primary category per row, any number of secondary ones, and the rest."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from preflearn._utils.checks import as_weights
from preflearn._utils.private_api import Interval, StrOptions
from preflearn._utils.types import Array, Floats, Matrix, MatrixLike
from preflearn.estimators._label_machine import LabelMachine
from preflearn.estimators._training import Training
from preflearn.losses import Loss
from preflearn.metrics import best_decision_threshold, layered_f1
from preflearn.preferences import ARCS, SCHEMES, Preferences
from preflearn.solvers import Solution, start_from_part
from preflearn.targets import PRIMARY, SECONDARY, check_layers

_MIN_HELD_OUT_SECONDARIES = 5
_HELD_OUT_TOL = 0.03


@dataclass(kw_only=True, repr=False, eq=False)
class LayeredClassifier(LabelMachine):
    """Take the best category as primary, and the others above a threshold as secondary.

    The default loss is the squared hinge, which here is both faster and more accurate than the hinge.

    Parameters
    ----------
    scheme : "one_threshold" or "ordinal", default="one_threshold"
        Which of Aiolli and Sperduti's two models to train. See `Preferences.from_layers`.
    arcs : "adjacent" or "all", default="adjacent"
        The paper's arcs, or also those that skip a layer.
    validation_fraction : float, default=0.2
        The share of rows held out from a first fit to choose the decision threshold by F1³. The model is
        then fitted to all rows. With 0, or with under five secondaries held out, the learned threshold serves.
    {shared}
    decision_threshold_ : float

    Examples
    --------
    >>> import numpy as np
    >>> from preflearn import LayeredClassifier
    >>> LayeredClassifier(C=10).fit(np.eye(3), [[2, 1, 0], [0, 2, 0], [1, 0, 2]]).predict([[1, 0, 0]])
    array([[2, 1, 0]], dtype=int8)
    """

    loss: str | Loss = "squared_hinge"
    scheme: str = "one_threshold"
    arcs: str = "adjacent"
    validation_fraction: float = 0.2

    _parameter_constraints: ClassVar = {
        **LabelMachine._parameter_constraints,
        "scheme": [StrOptions(set(SCHEMES))],
        "arcs": [StrOptions(set(ARCS))],
        "validation_fraction": [Interval(Real, 0, 0.5, closed="both")],
    }

    def fit(self, X: MatrixLike, Y: Any, *, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to a table, dense or sparse, of 2 for each row's primary category, 1 for secondary ones, else 0."""
        return self._fit(X, Y, sample_weight=sample_weight)

    def partial_fit(self, X: MatrixLike, Y: Any, *, sample_weight: ArrayLike | None = None) -> Self:
        """Make one online pass over a further chunk, also after `fit` or `load`. A refused chunk changes nothing."""
        return self._partial_fit(X, Y, sample_weight=sample_weight)

    def decision_function(self, X: MatrixLike) -> Floats:
        """Return scores of shape (n_rows, n_labels), on the scale of `decision_threshold_`."""
        return self._label_scores(X)

    def predict(self, X: MatrixLike) -> Array:
        """Return a table of layers like Y."""
        return layers_from_scores(self._label_scores(X), self.decision_threshold_)

    def score(self, X: MatrixLike, Y: Any, *, sample_weight: ArrayLike | None = None) -> float:
        """Return F1³."""
        return layered_f1(Y, self.predict(X), sample_weight=sample_weight)

    def _supervise(self, X: MatrixLike, y: Any, **options: Any) -> tuple[Matrix, Preferences]:
        preferences = Preferences.from_layers(
            y, scheme=self.scheme, arcs=self.arcs, sample_weight=options.get("sample_weight")
        )
        return self._check_features(X, reset=True), preferences

    def _train(self, training: Training, start: Solution | None, X: MatrixLike, y: Any, **options: Any) -> Solution:
        layers = check_layers(y)
        weight = as_weights(options.get("sample_weight"), "sample_weight", layers.shape[0])
        is_held_out = check_random_state(self.random_state).rand(len(weight)) < self.validation_fraction
        is_held_out &= weight > 0
        held_out, shift = layers[is_held_out], 0.0
        if held_out.nnz - held_out.shape[0] >= _MIN_HELD_OUT_SECONDARIES:
            is_kept = ~is_held_out[training.problem.blocks.supervision]
            first = self._solve(training.restricted(is_kept), start, tol=max(self.tol, _HELD_OUT_TOL))
            scores = training.scores(first)[is_held_out] - training.problem.linear.unpack(first.theta).thresholds[0]
            shift = best_decision_threshold(held_out, scores, weight[is_held_out])
            start = start_from_part(first, training.problem.blocks, is_kept)
        solution = self._solve(training, start)
        self.decision_threshold_ = float(self.thresholds_[0] + shift)
        return solution

    def _after_chunk(self, before: dict[str, Any]) -> None:
        shift = before["decision_threshold_"] - before["thresholds_"][0] if "thresholds_" in before else 0.0
        self.decision_threshold_ = float(self.thresholds_[0] + shift)

    def _prepare_to_score(self, X: MatrixLike, y: Any) -> None:
        layers = check_layers(y)
        self.decision_threshold_ = best_decision_threshold(layers, self._label_scores(X), np.ones(layers.shape[0]))


def layers_from_scores(scores: Floats, threshold: float | Floats) -> Array:
    layers = (scores > threshold) * np.int8(SECONDARY)
    layers[np.arange(len(scores)), scores.argmax(axis=1)] = PRIMARY
    return layers
