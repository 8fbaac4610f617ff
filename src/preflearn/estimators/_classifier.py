"""Classification as a preference for the right labels over the others."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from preflearn._utils.checks import as_weights, check_count
from preflearn._utils.errors import InputError, counted
from preflearn._utils.types import Array, Floats, MatrixLike
from preflearn.estimators._label_machine import ClassMachine
from preflearn.estimators._probabilities import LabelProbabilities
from preflearn.tasks import Classes, ClassificationTask, as_class_array, class_table


@dataclass(kw_only=True, repr=False, eq=False)
class PreferenceClassifier(ClassifierMixin, LabelProbabilities, ClassMachine):
    """Choose one label, or a fixed number q of them, for each row.

    The default mapping gives Weston and Watkins' multiclass SVM; `mapping="identity"` with
    `fit_intercept=False` gives Crammer and Singer's.

    Parameters
    ----------
    costs : array of shape (n_classes, n_classes), optional
        `costs[a, b]` is the cost of scoring class b above the true class a. The diagonal is not used.
    classes : array, optional
        All classes, in the order of the rows of `costs` and `coding`, even those that y lacks. By
        default the sorted classes of y.
    {shared}
    classes_ : array
        Sorted.
    q_ : int
        The number of labels per row.

    Examples
    --------
    >>> from preflearn import PreferenceClassifier
    >>> model = PreferenceClassifier().fit([[0.0], [4.0], [8.0]], ["low", "mid", "high"])
    >>> model.predict_top([[9.0]], 2).tolist()
    [['high', 'mid']]
    """

    costs: ArrayLike | None = None
    classes: ArrayLike | None = None

    _parameter_constraints: ClassVar = {
        **ClassMachine._parameter_constraints,
        "costs": ["array-like", None],
        "classes": ["array-like", None],
    }

    def fit(self, X: MatrixLike, y: ArrayLike, *, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to labels of shape (n_rows,) or (n_rows, q), or to a 0/1 table with q ones in each row."""
        return self._fit(X, y, sample_weight=sample_weight)

    def decision_function(self, X: MatrixLike) -> Floats:
        """Return a score per class; for two classes, as in scikit-learn, the second's lead over the first."""
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict(self, X: MatrixLike) -> Array:
        """Return the best label of each row, or for q labels a row of them, best first."""
        return self._predict(X)

    def predict_top(self, X: MatrixLike, q: int) -> Array:
        """Return the q best labels of each row, best first."""
        check_count(q, "q")
        best = np.argsort(-self._scores(X), axis=1, kind="stable")
        return self.classes_[best[:, :q]]

    def score(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the share of the true labels that are predicted: for one label a row, the accuracy."""
        predicted = self.predict(X)
        seen, table = class_table(as_class_array(y), None)
        if table.shape[0] != len(predicted):
            raise InputError(f"y has {counted(table.shape[0], 'rows')}, but X has {len(predicted)}. Pass one per row.")
        true = seen[table.indices].reshape(len(predicted), -1, 1)
        hits = (true == predicted.reshape(len(predicted), 1, -1)).any(axis=2).mean(axis=1)
        return float(np.average(hits, weights=as_weights(sample_weight, "sample_weight", len(hits))))

    def _task(self) -> ClassificationTask:
        return ClassificationTask(self.costs, self.classes)

    def _scorer_settings(self, targets: Classes) -> dict[str, Any]:
        settings = super()._scorer_settings(targets)
        if np.shape(self.coding)[:1] == targets.classes_.shape:
            settings["coding"] = np.asarray(self.coding)[self._task().declared_rows(targets)]
        return settings
