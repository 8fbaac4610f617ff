"""A utility with uncertainty, from comparisons of two objects."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from sklearn.gaussian_process.kernels import Kernel, WhiteKernel
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from preflearn._utils.checks import check_count, check_option, check_pairs, check_rows_exist
from preflearn._utils.errors import InputError
from preflearn._utils.items import check_distinct, ids_from_digests, item_numbers, row_digests, split_items
from preflearn._utils.types import Array, Floats, Ints, Mask, MatrixLike
from preflearn.gp._item_kernel import default_item_kernel, learn_item_kernel, with_own_terms
from preflearn.gp._likelihood import Likelihood
from preflearn.gp._prior import evaluate, has_own_terms
from preflearn.gp._process import Compared, PreferenceProcess
from preflearn.gp._questions import GOALS, MAX_CANDIDATES, candidate_rows, choose_pairs
from preflearn.metrics import comparison_accuracy
from preflearn.scorers import fit_own_terms, learn_own_terms
from preflearn.targets import ranks_from_scores
from preflearn.tasks import PairsTask, Targets

_PAIRS_AT_ONCE = 200
_REFERENCE_ROWS = 1000
_ROWS_AT_ONCE = 2000


class _Items(NamedTuple):
    rows: Floats
    """The features, as the kernel sees them."""
    ids: Array
    """Empty where a row has none."""
    numbers: Ints
    """The places in `items_` of those that have an own term, and −1 for the others."""

    def take(self, index: Ints | slice) -> "_Items":
        return _Items(self.rows[index], self.ids[index], self.numbers[index])

    def parts(self) -> list["_Items"]:
        return [self.take(slice(start, start + _ROWS_AT_ONCE)) for start in range(0, len(self.rows), _ROWS_AT_ONCE)]


@dataclass(kw_only=True, repr=False, eq=False)
class GPObjectRanker(PreferenceProcess):
    """Put a Gaussian process on the objects' utility, and learn it from who beat whom. Higher is better.

    Ties (half a win each way), repeated or contradictory comparisons and equal rows are ordinary data.

    Parameters
    ----------
    id_column : str or int, optional
        The name or position of a column of X that holds each item's id. The utility is then a function of the other
        columns plus a term of the item's own, whose variance is the WhiteKernel that ends `kernel_`. An id that was
        never compared gets the features' part, and a wider deviation.
    {shared}
    items_, compared_ : arrays
        The ids of the compared items (without `id_column`, digests of their rows), and the pairs of them that met.
    feature_share_ : float
        The share of the utilities' variance that the features explain, and the own terms do not.
    own_terms_, own_variances_ : arrays or None
        With inducing points, the posterior of each own term. The exact model has them in `mode_` and `covariance_`.

    Examples
    --------
    >>> from sklearn.gaussian_process.kernels import RBF
    >>> from preflearn import GPObjectRanker
    >>> model = GPObjectRanker(RBF(), optimizer=None).fit([[0.0], [50.0]], [(0, 1)])
    >>> model.predict([[0.0], [50.0]]).round(4)
    array([ 0.3578, -0.3578])
    """

    id_column: str | int | None = None

    _parameter_constraints: ClassVar = PreferenceProcess._parameter_constraints | {"id_column": [str, Integral, None]}
    __metadata_request__fit: ClassVar = {"pairs": UNUSED}
    __metadata_request__score: ClassVar = {"pairs": UNUSED}

    def fit(
        self, X: MatrixLike, pairs: ArrayLike, outcome: ArrayLike | None = None, *, pair_weight: ArrayLike | None = None
    ) -> Self:
        """Fit to comparisons, with the arguments of `ObjectRanker.fit`."""
        with self._fitting(pairs):
            preferences = PairsTask().preferences(pairs, Targets(), outcome=outcome, pair_weight=pair_weight)
            features, ids = split_items(self.id_column, X)
            if ids is not None:
                check_distinct(ids)
            compared = self._fit_posterior(features, preferences)
            self.items_ = self._ids(X)[compared.numbers]
            self.compared_ = np.sort(compared.likelihood.rows.T, axis=1).astype(np.int32)
            self.own_terms_: Floats | None = None
            self.own_variances_: Floats | None = None
            self.feature_share_ = 1.0
            if ids is not None:
                if not compared.is_exact:
                    self._add_own_terms(compared)
                explained = float(self._of_features(compared.rows).var())
                self.feature_share_ = explained / (explained + float(self.kernel_.k2.noise_level))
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
        items = self._items(X)
        if return_cov:
            return self._means(items), self._covariance(items)
        return (self._means(items), np.sqrt(self._variances(items))) if return_std else self._means(items)

    def rank(self, X: MatrixLike) -> Ints:
        """Return each row's rank, from 1. Of equal scores the earlier row comes first."""
        return ranks_from_scores(self.predict(X))

    def predict_pair_proba(self, X: MatrixLike, pairs: ArrayLike) -> Floats:
        """Return the probability that the first row of each pair beats the second in a new comparison."""
        items = self._items(X)
        ends = check_pairs(pairs, None, allow_self=True)[0]
        check_rows_exist(ends, len(items.rows))
        chances = []
        for part in np.array_split(ends, 1 + len(ends) // _PAIRS_AT_ONCE):
            used, local = np.unique(part, return_inverse=True)
            mean = self._means(items.take(used))
            covariance = self._covariance(items.take(used))
            first, second = local.reshape(-1, 2).T
            variance = covariance[first, first] + covariance[second, second] - 2 * covariance[first, second]
            chances.append(self._win_probability(mean[first] - mean[second], variance))
        return np.concatenate(chances)

    def suggest_pairs(self, X: MatrixLike, n: int = 1, *, goal: str = "information", repeat: bool = False) -> Ints:
        """Return n different pairs of rows to ask about next, the most useful first, each with its favourite first.

        `goal="information"` chooses the answers expected to tell most about the utility, and `"best"` the
        pairs whose winner is expected to be best. Of over 1,500 rows, that many are considered.
        Pairs that `fit` was given come only when no other is left, unless `repeat` is true, as for a further judge.
        """
        check_count(n, "n")
        check_option(goal, "goal", GOALS)
        items = self._items(X)
        if len(items.rows) < 2:
            raise InputError("A pair needs two rows, but X has one. Pass all the items to choose from.")
        kept = np.arange(len(items.rows))
        if len(kept) > MAX_CANDIDATES:
            kept = candidate_rows(self._means(items), np.sqrt(self._variances(items)), goal)
        items = items.take(kept)
        is_answered = np.zeros((len(kept), len(kept)), dtype=bool) if repeat else self._have_met(self._ids(X)[kept])
        return kept[choose_pairs(self._means(items), self._covariance(items), self.noise, n, goal, is_answered)]

    def score(
        self, X: MatrixLike, pairs: ArrayLike, outcome: ArrayLike | None = None, *, pair_weight: ArrayLike | None = None
    ) -> float:
        """Return the share of comparisons, ties left out, whose winner has the higher mean."""
        return comparison_accuracy(pairs, self.predict(X), outcome=outcome, pair_weight=pair_weight)

    def _learned_kernel(
        self, rows: Floats, inducing: Floats | None, likelihood: Likelihood, rng: np.random.RandomState
    ) -> Kernel:
        if self.id_column is None:
            return super()._learned_kernel(rows, inducing, likelihood, rng)
        if inducing is not None:  # They stand in for their neighbours' features alone, so the own terms come later.
            kernel = super()._learned_kernel(rows, inducing, likelihood, rng)
            return kernel.k1 if has_own_terms(kernel) else kernel
        if self.kernel is None:
            kernel = default_item_kernel(self._typical_length(rows), self.noise)
        else:
            kernel = with_own_terms(self.kernel, self.noise)
        if self.optimizer is None:
            return kernel
        return learn_item_kernel(kernel, rows, likelihood, is_default=self.kernel is None, ard=self.ard)

    def _add_own_terms(self, compared: Compared) -> None:
        """Fit them beside inducing points. Until now they passed for noise, which shrank the features' part."""
        risk = compared.likelihood.risk
        of_features = self._of_features(compared.rows)
        if self.optimizer is None:
            variance = with_own_terms(self.kernel or self.kernel_, self.noise).k2.noise_level
            own = fit_own_terms(risk, of_features, np.sqrt(variance), weights=(1, np.inf))
        else:
            own = learn_own_terms(risk, of_features, weights=(1, np.inf), unit=self.noise)
        self.mode_ = own.weight * self.mode_
        self.covariance_ = own.weight**2 * self.covariance_
        self.kernel_ = self.kernel_ + WhiteKernel(own.deviation**2)
        self.own_terms_ = own.terms
        self.own_variances_ = own.variances

    def _of_features(self, rows: Floats) -> Floats:
        return self._marginals(rows, with_covariance=False)[0][:, 0]

    def _ids(self, X: MatrixLike) -> Array:
        ids = split_items(self.id_column, X)[1]
        return ids_from_digests(row_digests(self._dense(X, reset=False))) if ids is None else ids

    def _have_met(self, ids: Array) -> Mask:
        numbers = item_numbers(self.items_, ids)
        row_of = np.full(len(self.items_), -1)
        row_of[numbers[numbers >= 0]] = np.flatnonzero(numbers >= 0)
        pairs = row_of[self.compared_]
        first, second = pairs[(pairs >= 0).all(axis=1)].T
        have_met = np.zeros((len(ids), len(ids)), dtype=bool)
        have_met[first, second] = True
        return have_met | have_met.T

    def _items(self, X: MatrixLike) -> _Items:
        check_is_fitted(self)
        features, ids = split_items(self.id_column, X)
        rows = self._inputs(features)
        return _nameless(rows) if ids is None else _Items(rows, ids, item_numbers(self.items_, ids))

    def _support(self) -> _Items:
        if self.id_column is None or self.own_terms_ is not None:
            return _nameless(self.support_vectors_)
        return _Items(self.support_vectors_, self.items_, np.arange(len(self.items_)))

    def _own_variances(self, items: _Items) -> Floats:
        """Return the variance of each own term, apart from what `covariance_` says of it."""
        variance = self.kernel_.k2.noise_level
        if self.own_variances_ is None:
            return np.full(len(items.rows), variance)
        return np.append(self.own_variances_, variance)[items.numbers]

    def _prior_covariance(self, first: _Items, second: _Items) -> Floats:
        covariance = evaluate(self.kernel_, first.rows, second.rows)
        if self.id_column is not None:
            codes = item_numbers(first.ids, first.ids)
            codes[first.ids == ""] = -2  # Rows without an id are never the same item.
            rows, columns = np.nonzero(codes[:, None] == item_numbers(first.ids, second.ids))
            covariance[rows, columns] += self._own_variances(first)[rows]
        return covariance

    def _prior_variances(self, items: _Items) -> Floats:
        if self.id_column is None:
            return self.kernel_.diag(items.rows)
        return self.kernel_.k1.diag(items.rows) + self._own_variances(items)

    def _whitened(self, items: _Items) -> Floats:
        covariance = self._prior_covariance(items, self._support())
        return linalg.solve_triangular(self.cholesky_, covariance.T, lower=True, check_finite=False).T

    def _means(self, items: _Items) -> Floats:
        means = np.concatenate([self._whitened(part) @ self.mode_[0] for part in items.parts()])
        return means if self.own_terms_ is None else means + np.append(self.own_terms_, 0.0)[items.numbers]

    def _variances(self, items: _Items) -> Floats:
        variances = []
        for part in items.parts():
            features = self._whitened(part)
            unexplained = np.maximum(self._prior_variances(part) - np.square(features).sum(axis=1), 0)
            variances.append(unexplained + np.einsum("ir,ir->i", features @ self.covariance_, features))
        return np.maximum(np.concatenate(variances), 0)

    def _covariance(self, items: _Items) -> Floats:
        covariance = self._prior_covariance(items, items)
        np.fill_diagonal(covariance, self._prior_variances(items))
        features = self._whitened(items)
        covariance += (features @ self.covariance_ - features) @ features.T
        return (covariance + covariance.T) / 2


def _nameless(rows: Floats) -> _Items:
    return _Items(rows, np.full(len(rows), "", dtype=object), np.full(len(rows), -1))


def relative_deviations(model: GPObjectRanker, X: MatrixLike, reference: MatrixLike = None) -> Floats:
    """Return the deviation of each row's lead over the average of other rows, by default the compared ones."""
    items = model._items(X)
    others = model._support() if reference is None else model._items(reference)
    others = others.take(slice(None, None, 1 + len(others.rows) // _REFERENCE_ROWS))
    center = model._whitened(others).mean(axis=0)
    shrinkage = model.covariance_ @ center - center
    shared = [
        model._prior_covariance(part, others).mean(axis=1) + model._whitened(part) @ shrinkage for part in items.parts()
    ]
    variances = model._variances(items) - 2 * np.concatenate(shared) + model._covariance(others).mean()
    return np.sqrt(np.maximum(variances, 0))
