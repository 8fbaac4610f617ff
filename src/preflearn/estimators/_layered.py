"""One primary category per row, any number of secondary ones, and the rest."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, Self

from numpy.typing import ArrayLike

from preflearn._utils.private_api import Interval, StrOptions
from preflearn._utils.types import Array, Floats, MatrixLike
from preflearn.estimators._label_machine import LabelMachine
from preflearn.estimators._probabilities import LabelProbabilities
from preflearn.losses import Loss
from preflearn.metrics import layered_f1
from preflearn.preferences import ARCS, SCHEMES
from preflearn.tasks import LayersTask


@dataclass(kw_only=True, repr=False, eq=False)
class LayeredClassifier(LabelProbabilities, LabelMachine):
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
        return self._scores(X)

    def predict(self, X: MatrixLike) -> Array:
        """Return a table of layers like Y."""
        return self._predict(X)

    def score(self, X: MatrixLike, Y: Any, *, sample_weight: ArrayLike | None = None) -> float:
        """Return F1³."""
        return layered_f1(Y, self.predict(X), sample_weight=sample_weight)

    def _task(self) -> LayersTask:
        return LayersTask(self.scheme, self.arcs, self.validation_fraction)
