"""The conditional logit, for all people alike, for segments of them, or for each."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy.special import logsumexp
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from preflearn._utils.arrays import offsets_of, sum_by
from preflearn._utils.checks import as_weights
from preflearn._utils.errors import InputError, some_names
from preflearn._utils.estimator import Estimator
from preflearn._utils.ids import places_of
from preflearn._utils.private_api import Interval, StrOptions
from preflearn._utils.sandwich import sum_by_cluster
from preflearn._utils.types import Floats, Ints, Mask, MatrixLike
from preflearn.choice._checks import check_cells, check_size
from preflearn.choice._estimation import ChoiceEstimate, Choosers, choose_segments, fit_logit, fit_segments, sandwich_of
from preflearn.choice._likelihood import Logit, step_losses
from preflearn.choice._people import chances_of_random, fit_of_people, p_of_shared_tastes
from preflearn.choice._sets import ANSWERS, Steps, as_available, check_same_in_set
from preflearn.choice._tables import median_ratios, posterior_columns, ratio_columns, wald_table
from preflearn.choice._tastes import Tastes
from preflearn.choice._terms import (
    among,
    constants_of_empty_options,
    design,
    feature_names,
    list_terms,
    option_codes,
    term_names,
)
from preflearn.choice._weights import effective_scale, read_weights
from preflearn.targets import Groups, ids_as_series

_FEWEST_PEOPLE = 10
_FEWEST_SETS = 3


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
    tastes : "shared" or "individual", default="shared"
        "individual" gives each of the `people` their own coefficients, from a normal population (hierarchical Bayes).
    independent : bool, default=False
        For individual tastes: take the coefficients to be uncorrelated in the population.
    signs : mapping from term to 1 or −1, optional
        For individual tastes: coefficients that have this sign for everybody, as in {"price": -1}.
    max_rounds : int, optional
        For individual tastes: four chains run until R-hat is below 1.05, or for so many rounds. By default 20,000.
    answers : "chosen", "ranks" or "best-worst", default="chosen"
        "chosen" marks one row of each set with 1. "ranks" count from 1 for the best, with NaN for those below all
        the ranked. "best-worst" marks the best with 1, and with −1 the worst of the rest.
    constants : bool, default=True
        Whether each of the `options` that `fit` is given has a constant. One whose attributes are all 0, such as
        "none", has a constant in any case.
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
        These errors take the sets as independent.
    clustered_errors_ : array or None
        With `people`, errors that allow for a person's choices being alike. The tables then use them.
    covariance_ : array
        Of `coef_.ravel()`, as the tables use it. With `people` or unequal weights it is a sandwich estimate.
    degrees_of_freedom_ : array or None
        For a sandwich estimate: those of Student's t, for each of `coef_.ravel()`.
    log_likelihood_, null_log_likelihood_, aic_, bic_ : float
        The null model chooses evenly. The BIC counts people if they are given, or else sets. Weights are scaled to
        sum to the effective sample size, (Σ w)² / Σ w².
    segment_shares_, people_, membership_ : arrays
        `membership_` has each person's chance of each segment, given their choices.
    tastes_ : Tastes or None
        For individual tastes: draws of each person's coefficients as `of_people`, and the chains' `r_hat`. `coef_`
        is then the population's mean. The log-likelihood, the AIC and the BIC stay those of one logit.
    person_fit_, chance_of_random_ : arrays of shape (n_people,)
        For individual tastes: the geometric mean chance of a person's picks, and the chance that they were guesses.
    p_of_shared_tastes_ : float or None
        For one logit with `people`: it is small if their choices show that they differ.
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
    tastes: str = "shared"
    independent: bool = False
    signs: Mapping[str, int] | None = None
    max_rounds: int | None = None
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
        "tastes": [StrOptions({"shared", "individual"})],
        "independent": ["boolean"],
        "signs": [Mapping, None],
        "max_rounds": [Interval(Integral, 20, None, closed="left"), None],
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
        counts: ArrayLike | None = None,
        feature_names: Sequence[str] | None = None,
    ) -> Self:
        """Fit to a row per option of each set. `groups` names each row's set, and `people` its chooser.

        `sample_weight` is a set's sampling weight, whose scale changes nothing. With segments it must be the same on
        all the rows of a person. `counts` says how often a set occurred, and gives the fit of repeating it so many
        times. `feature_names` is for an X without column names.
        """
        with self._fitting(chosen):
            X = validate_data(self, X, dtype=np.float64)
            sets = Groups.of(groups, len(X))
            weight, count = read_weights(sample_weight, counts, len(X))
            check_same_in_set(weight, sets, "weight")
            check_same_in_set(count, sets, "count")
            steps = Steps.of(chosen, sets, as_available(available, sets), weight * count, self.answers)
            self._learn_terms(X, steps, options, feature_names)
            row_per_set = steps.winners[np.unique(sets.codes[steps.winners], return_index=True)[1]]
            weight = weight * effective_scale(weight[row_per_set], count[row_per_set])
            differences = steps.differences(design(X, self.term_sources_, options, self.options_))
            logit = Logit(differences, steps.offsets, (weight * count)[steps.winners], float(self.alpha))
            choosers = self._learn_choosers(people, sets, steps, weight, count)
            self._check_tastes(choosers, sets.codes[steps.winners])
            found = self._estimate(logit, choosers)
            self._keep(found, logit, choosers)
            if self.tastes == "individual":
                self._learn_tastes(Logit(differences, steps.offsets, count[steps.winners], logit.alpha), choosers)
            self.p_of_shared_tastes_ = None
            if people is not None and self.n_segments == 1 and self.tastes == "shared":
                own_sets = np.unique(sets.codes[steps.winners], return_inverse=True)[1]
                self.p_of_shared_tastes_ = p_of_shared_tastes(
                    logit, found.coef[0], found.inverse, choosers.of_step, own_sets
                )
        return self

    def predict(self, X: MatrixLike, *, options: ArrayLike | None = None) -> Floats:
        """Return each row's utility, averaged over the people. Higher is better."""
        return design_of(self, X, options) @ np.atleast_2d(self.coef_).T @ self.segment_shares_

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

        People who were in the training data choose as their own segments or tastes do.
        """
        terms = design_of(self, X, options)
        sets = Groups.of(groups, len(terms))
        is_available = as_available(available, sets)
        chances = np.zeros(len(terms))
        for utilities, weights in self._utilities(terms, people, sets):
            chances += np.sum(chances_in_sets(utilities, sets, is_available) * weights, axis=1)
        return chances

    def shares(
        self,
        X: MatrixLike,
        groups: ArrayLike | None,
        options: ArrayLike,
        *,
        people: ArrayLike | None = None,
        available: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> pl.DataFrame:
        """Return each option's expected share of the choices in these sets."""
        chances = self.predict_proba(X, groups, options=options, people=people, available=available)
        named = Groups.of(options, len(chances))
        weight = as_weights(sample_weight, "sample_weight", len(chances))
        check_same_in_set(weight, Groups.of(groups, len(chances)), "weight")
        totals = sum_by(named.codes, weight * chances, len(named))
        return pl.DataFrame({"option": ids_as_series(named.ids), "share": totals / totals.sum()})

    def score(self, X: MatrixLike, chosen: ArrayLike, groups: ArrayLike, **columns: Any) -> float:
        """Return minus the log loss per set. It takes `options`, `people` and `available` as `fit` does."""
        return float(log_chances_of_answers(self, X, chosen, groups, **columns).mean())

    def summary(self, level: float = 0.95) -> pl.DataFrame:
        """Return each coefficient with its standard error, two-sided p-value and interval.

        For individual tastes, return the population's `mean` and `spread` of each, with their intervals.
        """
        check_is_fitted(self)
        if self.tastes_ is not None:
            means, spreads = self.tastes_.moments()
            columns = posterior_columns("mean", means, level) | posterior_columns("spread", spreads, level, "spread_")
            return pl.DataFrame({"term": self.terms_} | columns)
        count = len(self.segment_shares_)
        errors = np.sqrt(self.covariance_.diagonal())
        table = wald_table(self.terms_ * count, self.coef_.ravel(), errors, self.degrees_of_freedom_, level)
        segment = pl.Series("segment", np.arange(1, count + 1).repeat(len(self.terms_)))
        return table if count == 1 else table.insert_column(0, segment)

    def willingness_to_pay(self, price: str, level: float = 0.95) -> pl.DataFrame:
        """Return −coef / coef[price] for the other terms, with Fieller's intervals.

        Any cost, such as time, may stand for the price. Unless the interval of its coefficient lies below 0, the
        ratios mean nothing: they are then null, with a warning. For individual tastes it is the median over people.
        """
        check_is_fitted(self)
        at = int(among([price], self.terms_, "price").argmax())
        if self.tastes_ is not None:
            return median_ratios(self.tastes_.of_people, self.person_weights_, self.terms_, at, level)
        summary = self.summary(level).rename({"coefficient": "willingness_to_pay"})
        names = ("willingness_to_pay", "standard_error", "lower", "upper")
        parts = []
        for segment, coef in enumerate(np.atleast_2d(self.coef_)):
            own = slice(segment * len(coef), (segment + 1) * len(coef))
            part = summary[own]
            if part["upper"][at] < 0:
                degrees = None if self.degrees_of_freedom_ is None else self.degrees_of_freedom_[own]
                columns = ratio_columns(coef, self.covariance_[own, own], degrees, at, level)
                parts.append(part.with_columns(map(pl.Series, names, columns)))
                continue
            where = f" in segment {segment + 1}" if self.coef_.ndim == 2 else ""
            warnings.warn(
                f"There is no willingness to pay{where}: the choices do not show that a higher {price!r} puts people "
                f"off. Its coefficient is {coef[at]:.3g} ({part['lower'][at]:.3g} to {part['upper'][at]:.3g}).",
                stacklevel=2,
            )
            parts.append(part.with_columns(pl.lit(None, pl.Float64).alias(name) for name in (*names, "p")))
        return pl.concat(parts).filter(pl.col("term") != price)

    def _learn_terms(self, X: Floats, steps: Steps, options: Any, given_names: Sequence[str] | None) -> None:
        names = feature_names(self, given_names)
        is_crossed = among(self.by_option, names, "by_option")
        is_free = ~among(self.omit, names, "omit")
        check_cells(X, names, np.bincount(steps.rows, minlength=len(X)) > 0, is_free)
        if options is None and (is_crossed.any() or self.reference is not None):
            raise InputError("by_option and reference need each row's option. Pass options.")
        self.options_ = np.empty(0) if options is None else Groups.of(options, len(X)).ids
        known = [str(option) for option in self.options_.tolist()]
        if self.reference is not None and str(self.reference) not in known:
            raise InputError(f"The reference {self.reference!r} is no option. They are {some_names(known, 12)}.")
        reference = 0 if self.reference is None else int(option_codes([self.reference], self.options_, 1)[0])
        varies = np.count_nonzero(steps.differences(X), axis=0) > 0 if is_crossed.any() else is_crossed
        self.term_sources_ = list_terms(is_free, is_crossed, varies, len(known), reference, self.constants)
        check_size(len(self.term_sources_), self.tastes)
        if options is not None and not self.constants:
            kept = constants_of_empty_options(X, self.term_sources_, Groups.of(options, len(X)), steps)
            self.term_sources_ = np.vstack([kept, self.term_sources_])
        self.terms_ = term_names(self.term_sources_, names, self.options_)

    def _learn_choosers(self, people: Any, sets: Groups, steps: Steps, weight: Floats, count: Floats) -> Choosers:
        units = sets if people is None else Groups.of(people, len(weight))
        check_same_in_set(units.codes, sets, "person")
        codes, first, of_step = np.unique(units.codes[steps.winners], return_index=True, return_inverse=True)
        self.people_ = units.ids[codes if people is not None else []]
        weight = weight[steps.winners]
        count = count[steps.winners]
        if people is None:
            return Choosers(of_step, weight[first], count[first])
        if len(self.people_) == 1:
            raise InputError("Errors by person need at least two people. Check their ids, or leave them out.")
        if (self.n_segments != 1 or self.tastes != "shared") and (weight[first][of_step] != weight).any():
            raise InputError("Here a weight belongs to a person. Give all the sets of each person the same.")
        mean_weight = np.bincount(of_step, weight * count) / np.bincount(of_step, count)
        return Choosers(of_step, mean_weight, None)

    def _check_tastes(self, choosers: Choosers, sets: Ints) -> None:
        if self.tastes == "shared":
            if self.independent or self.signs or self.max_rounds:
                raise InputError(
                    "Signs, `independent` and `max_rounds` are for `tastes='individual'`. Add that, or drop them."
                )
            return
        if self.n_segments != 1:
            raise InputError("Individual tastes take the place of `segments`. Drop one of them.")
        if not len(self.people_):
            raise InputError("Individual tastes need to know who chose. Name the column with `person`.")
        owners = choosers.of_step[np.unique(sets, return_index=True)[1]]
        n_sets = np.median(np.bincount(owners))
        if n_sets < _FEWEST_SETS or len(self.people_) < _FEWEST_PEOPLE:
            raise InputError(
                f"Individual tastes need {_FEWEST_PEOPLE} or more people with {_FEWEST_SETS} or more sets each, but "
                f"there are {len(self.people_):,}, with typically {n_sets:g}. Collect more, or leave out `tastes`."
            )
        if not set((self.signs or {}).values()) <= {-1, 1}:
            raise InputError(f"Each of the signs must be 1 or -1; got {self.signs!r}.")
        among(list(self.signs or {}), self.terms_, "A sign")

    def _estimate(self, logit: Logit, choosers: Choosers) -> ChoiceEstimate:
        rng = check_random_state(self.random_state)
        pooled = fit_logit(logit, self.terms_, choosers)
        if self.n_segments == 1:
            return pooled
        if not isinstance(self.n_segments, str):
            return fit_segments(logit, pooled, choosers, self.n_segments, self.n_starts, rng)
        tried = choose_segments(logit, pooled, choosers, self.n_starts, rng)
        rows = [(len(one.coef), one.log_likelihood, one.bic(choosers.size)) for one in tried]
        self.search_ = pl.DataFrame(rows, schema=["n_segments", "log_likelihood", "bic"], orient="row")
        return min(tried, key=lambda one: one.bic(choosers.size))

    def _keep(self, found: ChoiceEstimate, logit: Logit, choosers: Choosers) -> None:
        has_people = len(self.people_) > 0
        self.coef_: Floats = found.coef[0] if len(found.coef) == 1 else found.coef
        classical = found.inverse[: found.coef.size, : found.coef.size]
        self.covariance_ = classical
        self.degrees_of_freedom_: Floats | None = None
        if has_people or np.ptp(choosers.weight):
            self.covariance_, self.degrees_of_freedom_ = sandwich_of(found, logit, choosers)
        errors = np.sqrt(self.covariance_.diagonal()).reshape(self.coef_.shape)
        self.standard_errors_ = np.sqrt(classical.diagonal()).reshape(self.coef_.shape) if has_people else errors
        self.clustered_errors_ = errors if has_people else None
        self.segment_shares_ = found.shares
        self.membership_ = found.membership[: len(self.people_)]
        self.tastes_: Tastes | None = None
        self.log_likelihood_ = found.log_likelihood
        self.null_log_likelihood_ = -float(logit.weight @ np.log(np.diff(logit.offsets)))
        self.aic_ = 2 * len(found.inverse) - 2 * found.log_likelihood
        self.bic_ = found.bic(choosers.size)

    def _learn_tastes(self, logit: Logit, choosers: Choosers) -> None:
        signs = np.array([(self.signs or {}).get(term, 0) for term in self.terms_], dtype=np.int64)
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        self.tastes_ = Tastes.sampled(
            logit,
            choosers.of_step,
            self.coef_,
            signs,
            is_correlated=not self.independent,
            max_rounds=self.max_rounds,
            rng=rng,
        )
        means = self.tastes_.moments()[0]
        self.coef_ = means.mean(axis=0)
        self.covariance_ = np.atleast_2d(np.cov(means, rowvar=False))
        self.standard_errors_ = self.clustered_errors_ = np.sqrt(self.covariance_.diagonal())
        self.degrees_of_freedom_ = None
        self.person_weights_ = choosers.weight / choosers.weight.sum()
        self.person_fit_ = fit_of_people(logit, choosers.of_step, self.tastes_)
        self.chance_of_random_ = chances_of_random(logit, choosers.of_step, self.tastes_)

    def _utilities(self, terms: Floats, people: Any, sets: Groups) -> Iterator[tuple[Floats, Floats]]:
        """Yield the rows' utilities under some segments or draws at a time, with their weights."""
        if people is not None:
            check_same_in_set(Groups.of(people, len(terms)).codes, sets, "person")
        person = np.full(len(terms), -1) if people is None else places_of_people(self, people)
        if self.tastes_ is not None:
            yield from self.tastes_.utilities(terms, person)
        else:
            yield terms @ np.atleast_2d(self.coef_).T, np.vstack([self.membership_, self.segment_shares_])[person]


def design_of(model: ChoiceModel, X: MatrixLike, options: Any) -> Floats:
    """Return a column per term."""
    check_is_fitted(model)
    X = validate_data(model, X, dtype=np.float64, reset=False)
    return design(X, model.term_sources_, options, model.options_)


def chances_in_sets(utilities: Floats, sets: Groups, is_available: Mask) -> Floats:
    """Take the softmax of each column within each set."""
    utilities = np.where(is_available[:, None], utilities, -np.inf)
    order = np.argsort(sets.codes, kind="stable")
    odds = np.exp(utilities - np.maximum.reduceat(utilities[order], offsets_of(sets.sizes)[:-1])[sets.codes])
    return odds / sum_by_cluster(odds, sets.codes)[sets.codes]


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
    terms = design_of(model, X, options)
    sets = Groups.of(groups, len(terms))
    steps = Steps.of(chosen, sets, as_available(available, sets), np.ones(len(terms)), model.answers)
    first_rows = sets.first_rows
    found = np.full(len(sets), -np.inf)
    for utilities, weights in model._utilities(terms, people, sets):
        losses = np.zeros((len(sets), utilities.shape[1]))
        np.add.at(losses, sets.codes[steps.winners], step_losses(steps.differences(utilities), steps.offsets))
        found = np.logaddexp(found, logsumexp(-losses, b=weights[first_rows], axis=1))
    return found


def places_of_people(model: ChoiceModel, people: Any) -> Ints:
    """Return each listed person's place in `people_`, or −1 for a new one."""
    asked = Groups.of(people, len(people))
    return places_of(asked.ids, model.people_)[asked.codes] if len(model.people_) else np.full(len(people), -1)


def segments_of(model: ChoiceModel, people: Any) -> Floats:
    """Return each listed person's chance of each segment. A new person has the segments' shares."""
    return np.vstack([model.membership_, model.segment_shares_])[places_of_people(model, people)]
