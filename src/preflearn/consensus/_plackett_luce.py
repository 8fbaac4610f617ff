"""Rankings as repeated choices of the best item that is left."""

import warnings
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.utils.validation import check_is_fitted

from preflearn._utils.checks import check_count
from preflearn._utils.errors import InputError, counted, some_names
from preflearn._utils.estimator import Estimator
from preflearn._utils.private_api import Interval, StrOptions
from preflearn._utils.types import Array, Floats, Ints
from preflearn.consensus._boards import boards_by_kind
from preflearn.consensus._choices import Choices
from preflearn.consensus._contests import Contests, name_digests
from preflearn.consensus._fixed_races import FixedRaces, chances_to_win, design_of
from preflearn.consensus._intervals import score_bounds
from preflearn.consensus._prior import ScorePrior, fit_scores
from preflearn.consensus._profile import UNRANKED, Profile
from preflearn.consensus._runners import Runners
from preflearn.consensus._worths import check_connection
from preflearn.targets import ranks_from_scores

_MAX_INTERVAL_WORK = 2 * 10**9


@dataclass(kw_only=True, repr=False, eq=False)
class PlackettLuce(Estimator):
    """Each place goes to one of the items left, with a chance proportional to its worth, exp(score).

    A tie for the last place is exact; other ties use Efron's approximation of the sum over their orders.

    It is fitted to a table of ranks, or to the `Runners` of races. Only the latter have `partial_fit`, `predict_proba`
    and `leaderboard`, and only the former `log_likelihood` and `sample`.

    Parameters
    ----------
    alpha : float or "auto", default="auto"
        As for `BradleyTerry`.
    unranked : "unseen" or "last", default="unseen"
        Whether unranked items were not shown, or are worse than the ranked ones, as in a top-k list.

    Attributes
    ----------
    scores_ : array
        They sum to 0. Higher is better.
    worths_ : array
        Each item's chance of coming first.
    spread_, spread_error_, alpha_, log_likelihood_ : float
        As for `BradleyTerry`.
    own_variances_ : array or None
        Each score's variance if all others were known. None if `alpha` is a number.
    items_, kinds_, item_kinds_, coef_, games_ :
        For races, as for `DynamicRatings`.
    variances_, spreads_ : arrays
        For races: each score's variance, and the learned deviation of each kind's scores.

    Examples
    --------
    >>> from numpy import nan
    >>> from preflearn import PlackettLuce
    >>> first_choices = [[1, nan, nan], [nan, 1, nan], [nan, nan, 1]]
    >>> PlackettLuce(alpha=0, unranked="last").fit(first_choices, [2, 1, 1]).worths_.round(4)
    array([0.5 , 0.25, 0.25])
    """

    alpha: float | str = field(default="auto", kw_only=False)
    unranked: str = "unseen"

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "alpha": [StrOptions({"auto"}), Interval(Real, 0, None, closed="left")],
        "unranked": [StrOptions(set(UNRANKED))],
    }

    def fit(self, Y: ArrayLike | Runners, weight: ArrayLike | None = None, *, items: ArrayLike | None = None) -> Self:
        """Fit to ranks of shape (n_rankings, n_items), with their numbers of voters. `items` is for messages."""
        with self._fitting(Y):
            if isinstance(Y, Runners):
                if weight is not None or items is not None or self.unranked != "unseen" or self.alpha == 0:
                    raise InputError("Races need an alpha above 0, and take no weight, items or unranked.")
                self.kinds_ = Y.kinds
                return self._fit_races(Y.contests, Y.items, Y.item_kinds)
            profile = Profile.of(Y, weight, self.unranked).checked()
            choices = Choices(profile)
            size = profile.ranks.shape[1]
            winners, losers, n_nodes = choices.edges(size)
            names = np.arange(size) if items is None else np.asarray(items)
            if names.shape != (size,):
                raise InputError(
                    f"items has shape {names.shape}, but Y has {counted(size, 'columns')}. Name one item per column."
                )
            check_connection(self.alpha, winners, losers, names, n_nodes)
            scores, prior, self.own_variances_ = fit_scores(
                lambda variances: partial(choices.expand, variances=variances), np.zeros(size), size, self.alpha
            )
            self.alpha_, self.spread_, self.spread_error_ = prior
            self.scores_ = scores - scores.mean()
            self.worths_ = softmax(scores)
            self.log_likelihood_ = float(profile.weight @ choices.log_likelihoods(scores))
        return self

    def partial_fit(self, runners: Runners) -> Self:
        """Add races. The result is that of one fit to them all."""
        if not hasattr(self, "scores_"):
            return self.fit(runners)
        with self._fitting(runners, afresh=False):
            races, items, kinds = self._numbered(runners)
            return self._fit_races(Contests(**self.games_).followed_by(races), items, kinds)

    def predict_proba(self, runners: Runners) -> Floats:
        """Return each row's chance to win. An unknown item is an average one, and is named in a warning."""
        races, items, kinds = self._numbered(runners)
        if len(unknown := items[len(self.items_) :]):
            warnings.warn(f"In no race so far, and so rated as newcomers: {some_names(unknown)}.", stacklevel=2)
        design = design_of(races, len(items))
        strengths = design @ np.concatenate([self.scores_, np.zeros(len(unknown)), self.coef_])
        variances = np.concatenate([self.variances_, self.spreads_[kinds[len(self.items_) :]] ** 2, 0 * self.coef_])
        return chances_to_win(races, strengths, design @ variances)[runners.side_of_row]

    def leaderboard(self, *, level: float = 0.95, elo: bool = False) -> pl.DataFrame:
        """Return the columns of `BradleyTerry.leaderboard`. With several kinds of item, the first one is `kind`."""
        self._check_fit(is_of_races=True)
        played = np.bincount(self.games_["members"])
        return boards_by_kind(
            self.items_, self.kinds_, self.item_kinds_, (self.scores_, self.variances_), played, level, elo
        )

    def log_likelihood(self, Y: ArrayLike, weight: ArrayLike | None = None) -> float:
        """Return the summed log-probability of some rankings."""
        self._check_fit(is_of_races=False)
        profile = Profile.of(Y, weight, self.unranked).over(len(self.scores_))
        return float(profile.weight @ Choices(profile).log_likelihoods(self.scores_))

    def sample(self, n: int = 1, random_state: int | None = None) -> Ints:
        """Draw n full rankings, as ranks."""
        self._check_fit(is_of_races=False)
        check_count(n, "n")
        return ranks_from_scores(self.scores_ + np.random.default_rng(random_state).gumbel(size=(n, len(self.scores_))))

    def _fit_races(self, races: Contests, items: Array, kinds: Ints) -> Self:
        if np.isnan(races.places).any():
            raise InputError("These races have no results. Give their Runners the places.")
        order = np.argsort(name_digests(items, kinds))  # The random probes then ignore the order in which items came.
        self.items_ = items[order]
        self.item_kinds_ = kinds[order]
        races = replace(races, members=order.argsort()[races.members])
        self.games_ = races.columns()
        theta, self.variances_, self.spreads_ = FixedRaces(races, self.item_kinds_).fit(len(self.kinds_), self.alpha)
        self.scores_, self.coef_ = np.split(theta, [len(items)])
        return self

    def _numbered(self, runners: Runners) -> tuple[Contests, Array, Ints]:
        self._check_fit(is_of_races=True)
        if not isinstance(runners, Runners) or runners.contests.covariates.shape[1] != len(self.coef_):
            raise InputError(f"Pass Runners with {counted(len(self.coef_) - 1, 'covariates')}, as to the first fit.")
        return runners.numbered(self.kinds_, self.items_, self.item_kinds_)

    def _check_fit(self, *, is_of_races: bool) -> None:
        check_is_fitted(self)
        if hasattr(self, "kinds_") != is_of_races:
            raise InputError(f"This method needs a fit to {'Runners' if is_of_races else 'a table of ranks'}.")


def plackett_luce_bounds(model: PlackettLuce, Y: ArrayLike, weight: ArrayLike | None) -> dict[str, Floats]:
    """Return the 95% bounds `lower` and `upper` of the scores, given the rankings that they were fitted to."""
    profile = Profile.of(Y, weight, model.unranked)
    size = len(model.scores_)
    if size * profile.ranks.size > _MAX_INTERVAL_WORK:
        raise InputError(f"Intervals need rankings × items² to be at most {_MAX_INTERVAL_WORK:,}. Ask for none.")
    here = Choices(profile).expand(model.scores_, model.own_variances_)
    hessian = np.array([here.hessian_times(unit) for unit in np.eye(size)])
    return score_bounds(model.scores_, hessian, ScorePrior(model.alpha_, model.spread_, model.spread_error_), 0.95)
