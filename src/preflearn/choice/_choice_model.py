"""The conditional logit, and its mixture over segments of people."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from preflearn._utils.arrays import offsets_of, sum_by
from preflearn._utils.checks import as_weights
from preflearn._utils.errors import InputError, some_names
from preflearn._utils.estimator import Estimator
from preflearn._utils.private_api import Interval, StrOptions
from preflearn._utils.types import Floats, Ints, MatrixLike
from preflearn.choice._estimation import choose_segments, fit_logit, fit_segments
from preflearn.choice._likelihood import Logit
from preflearn.choice._newton import check_size
from preflearn.choice._sets import ANSWERS, Steps, as_available, check_same_in_set
from preflearn.choice._tables import wald_table
from preflearn.choice._terms import among, design, feature_names, list_terms, option_codes, term_names
from preflearn.risk import softmax_of_runs
from preflearn.targets import Groups, ids_as_series

if TYPE_CHECKING:
    import polars as pl


@dataclass(kw_only=True, repr=False, eq=False)
class ChoiceModel(Estimator):
    """Each option of a set is chosen with a chance proportional to exp(x · coef): McFadden's conditional logit.

    It minimises the softmax loss plus alpha / 2 · ‖coef‖². A term that is constant within every set, collinear or
    separating is refused by name, unless `alpha` is above 0.

    Parameters
    ----------
    alpha : float, default=0
        The precision of a normal prior on each coefficient, in the features' own units.
    n_segments : int or "auto", default=1
        Latent classes of people, each with its own coefficients. "auto" adds them until the BIC rises.
    answers : "chosen", "ranks" or "best-worst", default="chosen"
        "chosen" marks one row of each set with 1. "ranks" count from 1 for the best, with NaN for those below all
        the ranked. "best-worst" marks the best with 1, and with −1 the worst of the rest.
    constants : bool, default=True
        Whether each of the `options` that `fit` is given has a constant.
    by_option : list of feature names, optional
        Features with a coefficient per option, such as traits of the chooser.
    reference : optional
        The option whose constant and traits are 0. By default the first in sorted order.
    omit : list of feature names, optional
        Features that are held at 0, such as one level of each one-hot attribute.
    n_starts : int, default=10
        Segments are fitted from so many random starts.
    random_state : int, RandomState or None, default=0

    Attributes
    ----------
    terms_ : list of names
    coef_, standard_errors_ : arrays of shape (n_terms,), or with segments (n_segments, n_terms)
        These errors are the classical ones.
    clustered_errors_ : array or None
        With `people`, errors that allow for a person's choices being alike. The tables then use them.
    covariance_ : array
        Of `coef_.ravel()`, as the tables use it.
    log_likelihood_, null_log_likelihood_, aic_, bic_ : float
        The null model chooses evenly. The BIC counts people if they are given, or else sets.
    segment_shares_, people_, membership_ : arrays
        `membership_` has each person's chance of each segment, given their choices.
    search_ : DataFrame
        For "auto": each number of segments that was tried, with its log-likelihood and BIC.

    Examples
    --------
    >>> from preflearn import ChoiceModel
    >>> model = ChoiceModel().fit([[1], [0]] * 4, [1, 0, 1, 0, 1, 0, 0, 1], groups=[1, 1, 2, 2, 3, 3, 4, 4])
    >>> model.predict_proba([[1], [0]], groups=[5, 5]).round(2)
    array([0.75, 0.25])
    """

    alpha: float = 0.0
    n_segments: int | str = 1
    answers: str = "chosen"
    constants: bool = True
    by_option: Sequence[str] | None = None
    reference: Any = None
    omit: Sequence[str] | None = None
    n_starts: int = 10
    random_state: int | np.random.RandomState | None = 0

    __metadata_request__fit: ClassVar = {"groups": True}
    __metadata_request__score: ClassVar = {"groups": True}
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "alpha": [Interval(Real, 0, None, closed="left")],
        "n_segments": [Interval(Integral, 1, None, closed="left"), StrOptions({"auto"})],
        "answers": [StrOptions(set(ANSWERS))],
        "constants": ["boolean"],
        "by_option": ["array-like", None],
        "reference": [str, Real, None],
        "omit": ["array-like", None],
        "n_starts": [Interval(Integral, 1, None, closed="left")],
        "random_state": ["random_state"],
    }

    def fit(
        self,
        X: MatrixLike,
        chosen: ArrayLike,
        groups: ArrayLike,
        *,
        options: ArrayLike | None = None,
        people: ArrayLike | None = None,
        available: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        feature_names: Sequence[str] | None = None,
    ) -> Self:
        """Fit to a row per option of each set. `groups` names each row's set, and `people` its chooser.

        A weight counts its set so many times. With segments it counts the person, and must be the same on all their
        rows. `feature_names` is for an X without column names.
        """
        with self._fitting(chosen):
            X = validate_data(self, X, dtype=np.float64)
            sets, weight = Groups.of(groups, len(X)), as_weights(sample_weight, "sample_weight", len(X))
            check_same_in_set(weight, sets, "weight")
            steps = Steps.of(chosen, sets, as_available(available, sets), weight, self.answers)
            self._learn_terms(X, steps, options, feature_names)
            differences = steps.differences(design(X, self.term_sources_, options, self.options_))
            logit = Logit(differences, steps.offsets, weight[steps.winners], float(self.alpha))
            choosers = sets if people is None else Groups.of(people, len(X))
            check_same_in_set(choosers.codes, sets, "person")
            codes, first, person = np.unique(choosers.codes[steps.winners], return_index=True, return_inverse=True)
            self.people_ = choosers.ids[codes if people is not None else []]
            self._estimate(logit, person, logit.weight[first])
        return self

    def predict(self, X: MatrixLike, *, options: ArrayLike | None = None) -> Floats:
        """Return each row's utility, averaged over the segments. Higher is better."""
        return self._utilities(X, options) @ self.segment_shares_

    def predict_proba(
        self,
        X: MatrixLike,
        groups: ArrayLike | None = None,
        *,
        options: ArrayLike | None = None,
        people: ArrayLike | None = None,
        available: ArrayLike | None = None,
    ) -> Floats:
        """Return each row's chance of being chosen from its set. Without `groups`, all rows are one set.

        People who were in the training data choose as their own segments do.
        """
        utilities = self._utilities(X, options)
        sets = Groups.of(groups, len(utilities))
        rows = np.flatnonzero(as_available(available, sets))
        rows = rows[np.argsort(sets.codes[rows], kind="stable")]
        offsets, chances = offsets_of(np.bincount(sets.codes[rows])), np.zeros(utilities.shape)
        for segment, column in enumerate(utilities.T):
            chances[rows, segment] = softmax_of_runs(column[rows], np.ones(len(rows)), offsets)[0]
        return np.sum(chances * self._membership(people, sets), axis=1)

    def shares(
        self,
        X: MatrixLike,
        groups: ArrayLike | None,
        options: ArrayLike,
        *,
        people: ArrayLike | None = None,
        available: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> "pl.DataFrame":
        """Return each option's expected share of the choices in these sets."""
        import polars as pl

        chances = self.predict_proba(X, groups, options=options, people=people, available=available)
        named, weight = Groups.of(options, len(chances)), as_weights(sample_weight, "sample_weight", len(chances))
        check_same_in_set(weight, Groups.of(groups, len(chances)), "weight")
        totals = sum_by(named.codes, weight * chances, len(named))
        return pl.DataFrame({"option": ids_as_series(named.ids), "share": totals / totals.sum()})

    def score(self, X: MatrixLike, chosen: ArrayLike, groups: ArrayLike, **columns: Any) -> float:
        """Return minus the log loss per set. It takes `options`, `people` and `available` as `fit` does."""
        return float(log_chances_of_answers(self, X, chosen, groups, **columns).mean())

    def summary(self, level: float = 0.95) -> "pl.DataFrame":
        """Return each coefficient with its standard error, two-sided p-value and interval."""
        check_is_fitted(self)
        return self._table("coefficient", self.coef_.ravel(), np.sqrt(self.covariance_.diagonal()), level)

    def willingness_to_pay(self, price: str, level: float = 0.95) -> "pl.DataFrame":
        """Return −coef / coef[price] for the other terms, with standard errors and intervals by the delta method.

        Any term may stand for the price, to give other ratios.
        """
        check_is_fitted(self)
        at, coef = int(among([price], self.terms_, "price").argmax()), self.coef_.ravel()
        own = np.arange(len(coef))
        base = own - own % len(self.terms_) + at
        variance, ratio = self.covariance_.diagonal(), -coef / coef[base]
        if (coef[base] ** 2 < 9 * variance[base]).any():
            warnings.warn(
                f"The coefficient of {price!r} is within three standard errors of 0, so ratios to it are less sure "
                "than their intervals say.",
                stacklevel=2,
            )
        spread = variance + 2 * ratio * self.covariance_[own, base] + ratio**2 * variance[base]
        table = self._table("willingness_to_pay", ratio, np.sqrt(np.maximum(spread, 0)) / np.abs(coef[base]), level)
        return table.filter(own != base)

    def _learn_terms(self, X: Floats, steps: Steps, options: Any, given_names: Sequence[str] | None) -> None:
        names = feature_names(self, given_names)
        is_crossed, is_free = among(self.by_option, names, "by_option"), ~among(self.omit, names, "omit")
        if options is None and (is_crossed.any() or self.reference is not None):
            raise InputError("by_option and reference need each row's option. Pass options.")
        self.options_ = np.empty(0) if options is None else Groups.of(options, len(X)).ids
        known = [str(option) for option in self.options_.tolist()]
        if self.reference is not None and str(self.reference) not in known:
            raise InputError(f"The reference {self.reference!r} is no option. They are {some_names(known, 12)}.")
        reference = 0 if self.reference is None else int(option_codes([self.reference], self.options_, 1)[0])
        varies = np.count_nonzero(steps.differences(X), axis=0) > 0 if is_crossed.any() else is_crossed
        self.term_sources_ = list_terms(is_free, is_crossed, varies, len(known), reference, self.constants)
        check_size(len(self.term_sources_))
        self.terms_ = term_names(self.term_sources_, names, self.options_)

    def _estimate(self, logit: Logit, person: Ints, person_weight: Floats) -> None:
        is_clustered, n, rng = len(self.people_) > 0, person_weight.sum(), check_random_state(self.random_state)
        if len(self.people_) == 1:
            raise InputError("Errors by person need at least two people. Check their ids, or leave them out.")
        if self.n_segments != 1 and (person_weight[person] != logit.weight).any():
            raise InputError("With segments a weight counts a person. Give all the sets of each person the same.")
        found = fit_logit(logit, self.terms_, person if is_clustered else None)
        if isinstance(self.n_segments, str):
            import polars as pl

            tried = choose_segments(logit, found, person, n, self.n_starts, rng)
            rows = [(len(one.coef), one.log_likelihood, one.bic(n)) for one in tried]
            self.search_ = pl.DataFrame(rows, schema=["n_segments", "log_likelihood", "bic"], orient="row")
            found = min(tried, key=lambda one: one.bic(n))
        elif self.n_segments > 1:
            found = fit_segments(logit, found, person, self.n_segments, self.n_starts, rng)
        self.coef_ = found.coef[0] if len(found.coef) == 1 else found.coef
        self.covariance_ = found.covariance(is_clustered=is_clustered)
        self.standard_errors_ = np.sqrt(found.covariance(is_clustered=False).diagonal()).reshape(self.coef_.shape)
        errors = np.sqrt(self.covariance_.diagonal()).reshape(self.coef_.shape)
        self.clustered_errors_ = errors if is_clustered else None
        self.segment_shares_, self.membership_ = found.shares, found.membership[: len(self.people_)]
        self.log_likelihood_ = found.log_likelihood
        self.null_log_likelihood_ = -float(logit.weight @ np.log(np.diff(logit.offsets)))
        self.aic_, self.bic_ = 2 * len(found.inverse) - 2 * found.log_likelihood, found.bic(n)

    def _utilities(self, X: MatrixLike, options: Any) -> Floats:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        return design(X, self.term_sources_, options, self.options_) @ np.atleast_2d(self.coef_).T

    def _membership(self, people: Any, sets: Groups) -> Floats:
        if people is None:
            return self.segment_shares_
        check_same_in_set(Groups.of(people, len(sets.codes)).codes, sets, "person")
        return segments_of(self, people)

    def _table(self, name: str, values: Floats, errors: Floats, level: float) -> "pl.DataFrame":
        import polars as pl

        count = len(self.segment_shares_)
        table = wald_table(self.terms_ * count, name, values, errors, level)
        segment = pl.Series("segment", np.arange(1, count + 1).repeat(len(self.terms_)))
        return table if count == 1 else table.insert_column(0, segment)


def log_chances_of_answers(
    model: ChoiceModel,
    X: MatrixLike,
    chosen: ArrayLike,
    groups: ArrayLike,
    *,
    options: ArrayLike | None = None,
    people: ArrayLike | None = None,
    available: ArrayLike | None = None,
) -> Floats:
    """Return the log-probability of each set's answer, in the sorted order of the sets' ids."""
    utilities = model._utilities(X, options)
    sets = Groups.of(groups, len(utilities))
    steps = Steps.of(chosen, sets, as_available(available, sets), np.ones(len(utilities)), model.answers)
    losses = [
        softmax_of_runs(column.copy(), np.ones(len(column)), steps.offsets)[1]
        for column in steps.differences(utilities).T
    ]
    by_set = np.column_stack([sum_by(sets.codes[steps.winners], loss, len(sets)) for loss in losses])
    membership = np.empty(by_set.shape)
    membership[sets.codes] = model._membership(people, sets)
    return logsumexp(-by_set, b=membership, axis=1)


def segments_of(model: ChoiceModel, people: Any) -> Floats:
    """Return each listed person's chance of each segment. A new person has the segments' shares."""
    asked, row_of = Groups.of(people, len(people)), {one: row for row, one in enumerate(model.people_.tolist())}
    rows = np.array([row_of.get(one, -1) for one in asked.ids.tolist()], dtype=np.int64)
    return np.vstack([model.membership_, model.segment_shares_])[rows[asked.codes]]
