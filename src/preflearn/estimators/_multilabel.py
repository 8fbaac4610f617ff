"""Deciding for each label whether a row has it."""

from dataclasses import dataclass
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score, f1_score
from sklearn.utils import Tags

from preflearn._utils.types import Array, Floats, MatrixLike
from preflearn.estimators._label_machine import ClassMachine
from preflearn.estimators._probabilities import LabelProbabilities
from preflearn.targets import check_partial_label_sets
from preflearn.tasks import LabelSetsTask


@dataclass(kw_only=True, repr=False, eq=False)
class MultiLabelClassifier(ClassifierMixin, LabelProbabilities, ClassMachine):
    """Put the scores of each row's labels above 0, and all others below. With one label this is a binary SVM.

    Parameters
    ----------
    {shared}
    classes_ : array
        The column numbers of y, or the two classes of a one-dimensional y.
    is_multilabel_ : bool
        Whether y was a table.

    Examples
    --------
    >>> from preflearn import MultiLabelClassifier
    >>> MultiLabelClassifier().fit([[-3.0], [0.0], [3.0]], [[1, 0], [1, 1], [0, 1]]).predict([[4.0]])
    array([[0, 1]])
    """

    def fit(self, X: MatrixLike, y: Any, *, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to a 0/1 table of shape (n_rows, n_labels), dense or sparse, or to a vector of two classes.

        NaN in a table marks a label that is not known, which gives no preference and is not scored.
        """
        return self._fit(X, y, sample_weight=sample_weight)

    def decision_function(self, X: MatrixLike) -> Floats:
        """Return scores in the shape of y. Positive means that the row has the label."""
        scores = self._scores(X)
        return scores if self.is_multilabel_ else scores[:, 0]

    def predict(self, X: MatrixLike) -> Array:
        """Return a 0/1 table, or a vector of classes if the model was fitted to one."""
        return self._predict(X)

    def score(self, X: MatrixLike, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Return the micro-averaged F1 of a table of labels, or the accuracy of a vector of classes."""
        predicted = self.predict(X)
        if not self.is_multilabel_:
            return float(accuracy_score(y, predicted, sample_weight=sample_weight))
        average = "micro" if predicted.shape[1] > 1 else "binary"
        true, unknown = (table.toarray() for table in check_partial_label_sets(y, "y"))
        predicted = predicted * (1 - unknown) if unknown.shape == predicted.shape else predicted
        return float(f1_score(true, predicted, average=average, sample_weight=sample_weight, zero_division=1.0))

    def _task(self) -> LabelSetsTask:
        return LabelSetsTask()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.classifier_tags.multi_label = tags.target_tags.multi_output = True
        return tags
