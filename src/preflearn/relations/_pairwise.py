"""Learn "a beats b" with any classifier, then turn that relation into a ranking."""

import itertools
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted, has_fit_parameter, validate_data

from preflearn._utils.checks import as_weights, check_pairs, check_rows_exist
from preflearn._utils.errors import InputError
from preflearn._utils.estimator import Estimator
from preflearn._utils.private_api import HasMethods, StrOptions
from preflearn._utils.types import Floats, Ints, Matrix, MatrixLike
from preflearn.consensus import cheapest_order, reported, shared_ranks
from preflearn.metrics import comparison_accuracy
from preflearn.targets import ranks_from_scores
from preflearn.tasks import as_ranks, label_ranking_score

_TIME_LIMIT = 60.0
_PAIRS_AT_ONCE = 100_000


@dataclass(kw_only=True, repr=False, eq=False)
class _PairwiseRanker(Estimator):
    estimator: Any = field(default=None, kw_only=False)
    aggregation: str = "weighted_voting"

    _shared_docs: ClassVar[str] = """\
    estimator : a scikit-learn classifier, optional
        By default `LogisticRegression()`. The relation is its probability, or else the logistic function of
        its decision function, or else its prediction. A tie is half an example each way, or is left out if the
        classifier takes no weights.
    aggregation : str, default="weighted_voting"
        "weighted_voting" sums each one's probabilities of winning, and "voting" its predicted wins. "kemeny"
        finds the order that contradicts the relation least, and "bucket_order" the nearest order with ties."""
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "estimator": [HasMethods(["fit", "predict"]), None],
        "aggregation": [StrOptions({"weighted_voting", "voting", "kemeny", "bucket_order"})],
    }

    def _features(self, X: MatrixLike, *, reset: bool) -> Matrix:
        if not reset:
            check_is_fitted(self)
        X = validate_data(self, X, reset=reset, accept_sparse="csr", dtype=[np.float64, np.float32])
        return sparse.csr_array(X) if sparse.issparse(X) else X

    def _learn(self, X: Matrix, outcome: Floats, weight: Floats) -> Any:
        """Return a classifier, or a constant where the examples allow no other answer."""
        classifier = LogisticRegression() if self.estimator is None else clone(self.estimator)
        takes_weights = has_fit_parameter(classifier, "sample_weight")
        if not takes_weights and len(np.unique(weight[weight > 0])) > 1:
            raise InputError(f"{type(classifier).__name__} takes no sample_weight. Drop the weights, or use another.")
        if not takes_weights:  # A tie would need half a weight on each side.
            weight = np.where(outcome == 0.5, 0.0, weight)
        share = np.column_stack([1 - outcome, outcome]) * weight[:, None]
        row, has_won = np.nonzero(share > 0)
        if len(set(has_won)) < 2 or (outcome[row] == 0.5).all():
            return float(has_won.mean()) if len(row) else 0.5
        if not takes_weights or (share[row, has_won] == 1).all():
            return classifier.fit(X[row], has_won)
        return classifier.fit(X[row], has_won, sample_weight=share[row, has_won])

    def _aggregate(self, relation: Floats) -> Floats:
        """Return scores from relations of shape (..., n, n)."""
        if self.aggregation == "weighted_voting":
            return relation.sum(axis=-1) - 0.5
        if self.aggregation == "voting":
            return (np.sign(relation - 0.5).sum(axis=-1) + relation.shape[-1] - 1) / 2
        if relation.ndim > 2:
            return np.array([self._aggregate(one) for one in relation])
        tied = np.abs(relation - 0.5) if self.aggregation == "bucket_order" else None
        return -reported(cheapest_order(1 - relation, tied, _TIME_LIMIT)).ranks.astype(np.float64)

    def _ranks(self, scores: Floats) -> Ints:
        return shared_ranks(scores) if self.aggregation == "bucket_order" else ranks_from_scores(scores)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.required = True
        return tags


def _chance(classifier: Any, X: Matrix) -> Floats:
    if isinstance(classifier, float):
        return np.full(X.shape[0], classifier)
    if hasattr(classifier, "predict_proba"):
        return classifier.predict_proba(X)[:, 1].astype(np.float64)
    if hasattr(classifier, "decision_function"):
        return expit(classifier.decision_function(X))
    return classifier.predict(X).astype(np.float64)


@dataclass(kw_only=True, repr=False, eq=False)
class PairwiseLabelRanker(_PairwiseRanker):
    """Ranking by pairwise comparison: one classifier for each pair of labels.

    Parameters
    ----------
    {shared}

    Attributes
    ----------
    estimators_ : list
        For the pairs (0, 1), (0, 2), ... A pair that training only ever saw one way has a constant.
    n_labels_ : int
    """

    def fit(self, X: MatrixLike, Y: Any, *, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to ranks, which may be tied and incomplete, or to label sets."""
        with self._fitting(Y):
            X = self._features(X, reset=True)
            ranks = as_ranks(Y, X.shape[0])
            weight = as_weights(sample_weight, "sample_weight", X.shape[0])
            self.n_labels_ = ranks.shape[1]
            self.estimators_ = []
            for first, second in itertools.combinations(ranks.T, 2):
                outcome = (np.sign(np.nan_to_num(second - first)) + 1) / 2
                self.estimators_.append(self._learn(X, outcome, weight * ~np.isnan(second - first)))
        return self

    def predict_relation(self, X: MatrixLike) -> Floats:
        """Return, at [row, a, b], the degree from 0 to 1 to which label a beats b. It may have cycles."""
        X = self._features(X, reset=False)
        relation = np.full((X.shape[0], self.n_labels_, self.n_labels_), 0.5)
        for (a, b), classifier in zip(itertools.combinations(range(self.n_labels_), 2), self.estimators_, strict=True):
            relation[:, a, b] = _chance(classifier, X)
            relation[:, b, a] = 1 - relation[:, a, b]
        return relation

    def decision_function(self, X: MatrixLike) -> Floats:
        """Return each label's votes, or minus its rank. Higher is better."""
        return self._aggregate(self.predict_relation(X))

    def predict(self, X: MatrixLike) -> Ints:
        """Return each label's rank, from 1. Only a bucket order has ties."""
        return self._ranks(self.decision_function(X))

    def score(self, X: MatrixLike, Y: Any, *, sample_weight: ArrayLike | None = None) -> float:
        """Return the mean Kendall's τ."""
        return label_ranking_score(Y, self.predict(X), sample_weight)


@dataclass(kw_only=True, repr=False, eq=False)
class PairwiseObjectRanker(_PairwiseRanker):
    """One classifier that sees two objects, as their difference and their mean, and says which wins.

    A non-linear classifier can learn cycles such as rock, paper, scissors. Ranking n objects compares all
    their pairs, so an object's score depends on the others passed with it.

    Parameters
    ----------
    {shared}

    Attributes
    ----------
    estimator_ : the fitted classifier
    """

    __metadata_request__fit: ClassVar = {"pairs": UNUSED}
    __metadata_request__score: ClassVar = {"pairs": UNUSED}

    def fit(
        self, X: MatrixLike, pairs: ArrayLike, outcome: ArrayLike | None = None, *, pair_weight: ArrayLike | None = None
    ) -> Self:
        """Fit to comparisons, with the arguments of `ObjectRanker.fit`. Each is shown in both orders."""
        with self._fitting(pairs):
            X = self._features(X, reset=True)
            rows, outcomes = check_pairs(pairs, outcome)
            check_rows_exist(rows, X.shape[0])
            weight = np.tile(as_weights(pair_weight, "pair_weight", len(rows), "pair"), 2)
            both_orders = np.vstack([rows, rows[:, ::-1]])
            self.estimator_ = self._learn(_together(X, both_orders), np.append(outcomes, 1 - outcomes), weight)
        return self

    def predict_pair_proba(self, X: MatrixLike, pairs: ArrayLike) -> Floats:
        """Return the degree from 0 to 1 to which the first row of each pair beats the second."""
        X = self._features(X, reset=False)
        rows = check_pairs(pairs, None, allow_self=True)[0]
        check_rows_exist(rows, X.shape[0])
        leads = [
            _chance(self.estimator_, _together(X, part)) - _chance(self.estimator_, _together(X, part[:, ::-1]))
            for part in np.array_split(rows, 1 + len(rows) // _PAIRS_AT_ONCE)
        ]
        return (np.concatenate(leads) + 1) / 2

    def predict_relation(self, X: MatrixLike) -> Floats:
        """Return `predict_pair_proba` for all pairs of rows, as a matrix. It may have cycles."""
        size = self._features(X, reset=False).shape[0]
        first, second = np.triu_indices(size)
        relation = np.empty((size, size))
        relation[first, second] = self.predict_pair_proba(X, np.column_stack([first, second]))
        relation[second, first] = 1 - relation[first, second]
        return relation

    def predict(self, X: MatrixLike) -> Floats:
        """Return each row's votes against the other rows, or minus its rank. Higher is better."""
        return self._aggregate(self.predict_relation(X))

    def rank(self, X: MatrixLike) -> Ints:
        """Return each row's rank, from 1. Only a bucket order has ties."""
        return self._ranks(self.predict(X))

    def score(
        self, X: MatrixLike, pairs: ArrayLike, outcome: ArrayLike | None = None, *, pair_weight: ArrayLike | None = None
    ) -> float:
        """Return the share of comparisons, ties left out, that the relation gets right."""
        chance = self.predict_pair_proba(X, pairs)
        sides = np.column_stack([chance, 1 - chance]).ravel()
        ends = np.arange(2 * len(chance)).reshape(-1, 2)
        return comparison_accuracy(ends, sides, outcome=outcome, pair_weight=pair_weight)


def _together(X: Matrix, pairs: Ints) -> Matrix:
    first = X[pairs[:, 0]]
    second = X[pairs[:, 1]]
    parts = [first - second, (first + second) / 2]
    return sparse.hstack(parts, format="csr") if sparse.issparse(X) else np.hstack(parts)
