"""A utility with uncertainty, from comparisons of two objects."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metadata_routing import UNUSED

from preflearn._utils.checks import check_count, check_option, check_pairs, check_rows_exist
from preflearn._utils.errors import InputError
from preflearn._utils.types import Floats, Ints, MatrixLike
from preflearn.gp._prior import evaluate
from preflearn.gp._process import PreferenceProcess
from preflearn.gp._questions import GOALS, MAX_CANDIDATES, candidate_rows, choose_pairs
from preflearn.metrics import comparison_accuracy
from preflearn.targets import ranks_from_scores
from preflearn.tasks import PairsTask

_PAIRS_AT_ONCE, _REFERENCE_ROWS = 200, 1000


@dataclass(kw_only=True, repr=False, eq=False)
class GPObjectRanker(PreferenceProcess):
    """Put a Gaussian process on the objects' utility, and learn it from who beat whom. Higher is better.

    Ties (half a win each way), repeated or contradictory comparisons and equal rows are ordinary data.

    Parameters
    ----------
    {shared}

    Examples
    --------
    >>> from sklearn.gaussian_process.kernels import RBF
    >>> from preflearn import GPObjectRanker
    >>> model = GPObjectRanker(RBF(), optimizer=None).fit([[0.0], [50.0]], [(0, 1)])
    >>> model.predict([[0.0], [50.0]]).round(4)
    array([ 0.3578, -0.3578])
    """

    __metadata_request__fit: ClassVar = {"pairs": UNUSED}
    __metadata_request__score: ClassVar = {"pairs": UNUSED}

    def fit(
        self, X: MatrixLike, pairs: ArrayLike, outcome: ArrayLike | None = None, *, pair_weight: ArrayLike | None = None
    ) -> Self:
        """Fit to comparisons, with the arguments of `ObjectRanker.fit`."""
        with self._fitting(pairs):
            self._fit(X, PairsTask(), pairs, outcome=outcome, pair_weight=pair_weight)
        return self

    def predict(self, X: MatrixLike, return_std: bool = False, return_cov: bool = False) -> Any:
        """Return the posterior mean utilities, and on request their deviations or their covariance matrix.

        Comparisons never tell the utility's overall level, so the deviations include that shared doubt.
        Use `predict_pair_proba` or the covariance to compare two objects.
        """
        if return_std and return_cov:
            raise InputError(
                "Ask for return_std or return_cov, not both. The deviations are the covariance's diagonal."
            )
        rows = self._inputs(X)
        if return_cov:
            return self._joint(rows)
        means, variances = self._marginals(rows, with_covariance=return_std)
        return (means[:, 0], np.sqrt(np.maximum(variances.ravel(), 0))) if return_std else means[:, 0]

    def rank(self, X: MatrixLike) -> Ints:
        """Return each row's rank, from 1. Of equal scores the earlier row comes first."""
        return ranks_from_scores(self.predict(X))

    def predict_pair_proba(self, X: MatrixLike, pairs: ArrayLike) -> Floats:
        """Return the probability that the first row of each pair beats the second in a new comparison."""
        rows, ends = self._inputs(X), check_pairs(pairs, None, allow_self=True)[0]
        check_rows_exist(ends, len(rows))
        chances = []
        for part in np.array_split(ends, 1 + len(ends) // _PAIRS_AT_ONCE):
            used, local = np.unique(part, return_inverse=True)
            mean, covariance = self._joint(rows[used])
            first, second = local.reshape(-1, 2).T
            variance = covariance[first, first] + covariance[second, second] - 2 * covariance[first, second]
            chances.append(self._win_probability(mean[first] - mean[second], variance))
        return np.concatenate(chances)

    def suggest_pairs(self, X: MatrixLike, n: int = 1, *, goal: str = "information") -> Ints:
        """Return n different pairs of rows to ask about next, the most useful first, each with its favourite first.

        `goal="information"` chooses the answers expected to tell most about the utility, and `"best"` the
        pairs whose winner is expected to be best. Of over 1,500 rows, that many are considered.
        """
        check_count(n, "n")
        check_option(goal, "goal", GOALS)
        rows = self._inputs(X)
        if len(rows) < 2:
            raise InputError("A pair needs two rows, but X has one. Pass all the items to choose from.")
        kept = np.arange(len(rows))
        if len(rows) > MAX_CANDIDATES:
            mean, deviation = self.predict(X, return_std=True)
            kept = candidate_rows(mean, deviation, goal)
        return kept[choose_pairs(*self._joint(rows[kept]), self.noise, n, goal)]

    def score(
        self, X: MatrixLike, pairs: ArrayLike, outcome: ArrayLike | None = None, *, pair_weight: ArrayLike | None = None
    ) -> float:
        """Return the share of comparisons, ties left out, whose winner has the higher mean."""
        return comparison_accuracy(pairs, self.predict(X), outcome=outcome, pair_weight=pair_weight)


def relative_deviations(model: GPObjectRanker, X: MatrixLike, reference: MatrixLike = None) -> Floats:
    """Return the deviation of each row's lead over the average of other rows, by default the compared ones."""
    rows, others = model._inputs(X), model.support_vectors_ if reference is None else model._inputs(reference)
    others = others[:: 1 + len(others) // _REFERENCE_ROWS]
    center = model._features(others).mean(axis=0)
    shrinkage = model.covariance_ @ center - center
    parts = np.array_split(rows, 1 + len(rows) // 2000)
    shared = [evaluate(model.kernel_, part, others).mean(axis=1) + model._features(part) @ shrinkage for part in parts]
    variances = model._marginals(rows)[1].ravel() - 2 * np.concatenate(shared) + model._joint(others)[1].mean()
    return np.sqrt(np.maximum(variances, 0))
