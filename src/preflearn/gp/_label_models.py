"""Label ranking and classification with one Gaussian process per label."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_ndtr, logsumexp, ndtri, softmax
from scipy.stats import qmc
from sklearn.base import ClassifierMixin

from preflearn._utils.errors import InputError
from preflearn._utils.types import Array, Floats, Ints, MatrixLike
from preflearn.gp._process import PreferenceProcess
from preflearn.targets import ranks_from_scores
from preflearn.tasks import ClassificationTask, LabelRankingTask, as_class_array, label_ranking_score

_DRAWS = 512


@dataclass(kw_only=True, repr=False, eq=False)
class GPLabelRanker(PreferenceProcess):
    """Rank each row's labels by their posterior mean utility, with probabilities for each pair of labels.

    Parameters
    ----------
    {shared}
    """

    def fit(self, X: MatrixLike, Y: Any, *, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to ranks, label sets, partial orders or `Preferences`, as `LabelRanker.fit` does.

        Every arc is one comparison, counted as often as its cost. Graphs and required margins play no part.
        """
        with self._fitting(Y):
            self._fit(X, LabelRankingTask(), Y, sample_weight=sample_weight)
        return self

    def decision_function(self, X: MatrixLike, return_std: bool = False) -> Any:
        """Return mean utilities of shape (n_rows, n_labels), and on request their deviations."""
        means, covariances = self._marginals(self._inputs(X), with_covariance=return_std)
        return (means, np.sqrt(np.maximum(covariances.diagonal(0, 1, 2), 0))) if return_std else means

    def predict(self, X: MatrixLike) -> Ints:
        """Return each label's rank, from 1."""
        return ranks_from_scores(self.decision_function(X))

    def predict_pair_proba(self, X: MatrixLike) -> Floats:
        """Return, at [row, a, b], the probability that label a beats label b."""
        return _pair_probabilities(self, *self._marginals(self._inputs(X)))

    def score(self, X: MatrixLike, Y: Any, *, sample_weight: ArrayLike | None = None) -> float:
        """Return the mean Kendall's τ."""
        return label_ranking_score(Y, self.predict(X), sample_weight)


@dataclass(kw_only=True, repr=False, eq=False)
class GPClassifier(ClassifierMixin, PreferenceProcess):
    """Classify by preferring each row's class to every other, with probabilities.

    Parameters
    ----------
    {shared}
    classes_ : array
        Sorted.
    """

    def fit(self, X: MatrixLike, y: ArrayLike, *, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to one class per row."""
        with self._fitting(y):
            labels = as_class_array(y)
            if labels.ndim != 1:
                raise InputError(
                    f"y must hold one class per row; got shape {labels.shape}. Use GPLabelRanker for sets."
                )
            self.classes_ = self._fit(X, ClassificationTask(), labels, sample_weight=sample_weight).classes_
        return self

    def predict_proba(self, X: MatrixLike) -> Floats:
        """Return the probability that each class has the highest utility, noise included.

        It is exact for two classes, and otherwise a quasi-Monte Carlo integral on fixed points.
        """
        means, covariances = self._marginals(self._inputs(X))
        n_labels = means.shape[1]
        if n_labels == 2:
            return _pair_probabilities(self, means, covariances)[:, [0, 1], [1, 0]]
        draws = ndtri(qmc.Sobol(n_labels + 1, seed=0).random(_DRAWS).clip(1e-12, 1 - 1e-12))
        variances, axes = np.linalg.eigh(covariances)
        roots = axes * np.sqrt(np.maximum(variances, 0))[:, None, :] @ axes.transpose(0, 2, 1)
        log_chances = np.empty(means.shape)
        for row, (mean, root) in enumerate(zip(means, roots, strict=True)):
            utility = (mean + draws[:, 1:] @ root) / self.noise
            # Given the utilities and one class's noise, the other classes fall short independently.
            beaten = log_ndtr(utility[:, :, None] + draws[:, :1, None] - utility[:, None, :])
            log_chances[row] = logsumexp(beaten.sum(axis=2) - beaten.diagonal(0, 1, 2), axis=0)
        return softmax(log_chances, axis=1)

    def predict(self, X: MatrixLike) -> Array:
        """Return the most probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


def _pair_probabilities(model: PreferenceProcess, means: Floats, covariances: Floats) -> Floats:
    own = covariances.diagonal(0, 1, 2)
    return model._win_probability(
        means[:, :, None] - means[:, None, :], own[:, :, None] + own[:, None, :] - 2 * covariances
    )
