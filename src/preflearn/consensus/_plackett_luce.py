"""Rankings as repeated choices of the best item that is left."""

from dataclasses import dataclass, field
from functools import partial
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from scipy.stats import rankdata
from sklearn.utils.validation import check_is_fitted

from preflearn._utils.arrays import sum_by
from preflearn._utils.checks import check_count
from preflearn._utils.errors import InputError, counted
from preflearn._utils.estimator import Estimator
from preflearn._utils.private_api import Interval, StrOptions
from preflearn._utils.types import Floats, Ints
from preflearn.consensus._intervals import score_bounds
from preflearn.consensus._prior import ScorePrior, attenuation, fit_scores
from preflearn.consensus._profile import UNRANKED, Profile
from preflearn.consensus._worths import ScoreDerivatives, check_connection
from preflearn.targets import ranks_from_scores

_MAX_INTERVAL_WORK = 2 * 10**9


class Choices:
    """Rankings sorted best first, where each place outside the last tier is one choice.

    The k-th choice among d tied items counts each of them as (1 − k/d) still there (Efron's approximation).
    `first_item` shifts each ranking's item numbers, so that many small fits can run as one.
    """

    def __init__(self, profile: Profile, first_item: Ints | int = 0) -> None:
        order = np.argsort(profile.ranks, axis=1, kind="stable")
        ranks = np.take_along_axis(profile.ranks, order, axis=1)
        self.item = order + np.reshape(first_item, (-1, 1))
        self.is_ranked = ~np.isnan(ranks)
        filled = np.nan_to_num(ranks, nan=np.inf)
        self.start = rankdata(filled, "min", axis=1).astype(np.int64) - 1
        self.stop = rankdata(filled, "max", axis=1).astype(np.int64)
        self._place_in_tier = np.arange(ranks.shape[1]) - self.start
        self._gone = self._place_in_tier / (self.stop - self.start)
        self.is_choice = self.stop < self.is_ranked.sum(axis=1, keepdims=True)
        self._weight = self.is_choice * profile.weight[:, None]

    def log_likelihoods(self, theta: Floats) -> Floats:
        scores = theta[self.item] - theta.max()
        terms = scores - np.log(self._offered(np.exp(scores)) + ~self.is_choice) + np.log1p(self._place_in_tier)
        return terms.sum(axis=1, where=self.is_choice)

    def expand(self, theta: Floats, variances: Floats | None = None) -> ScoreDerivatives:
        """With `variances` of the scores, each ranking's likelihood is averaged over its items' mean one."""
        shrink: Floats | float = 1.0
        if variances is not None:
            total = np.sum(variances[self.item], axis=1, where=self.is_ranked, keepdims=True)
            shrink = attenuation(2 * total / np.maximum(self.is_ranked.sum(axis=1, keepdims=True), 1))
        worth = np.exp(shrink * (theta[self.item] - theta.max())) * self.is_ranked
        offered = self._offered(worth) + ~self.is_choice
        expected = worth * self._shared_out(self._weight / offered)
        curvature = shrink * self._weight / offered / offered

        def per_item(per_place: Floats) -> Floats:
            return sum_by(self.item.ravel(), per_place.ravel(), len(theta))

        own = per_item(shrink * expected)

        def hessian_times(vector: Floats) -> Floats:
            per_choice = curvature * self._offered(worth * vector[self.item])
            return own * vector - per_item(worth * self._shared_out(per_choice))

        diagonal = np.maximum(own - per_item(worth**2 * self._shared_out(curvature)), 1e-6 * own)
        return ScoreDerivatives(per_item(expected - self._weight), hessian_times, diagonal)

    def edges(self, n_items: int) -> tuple[Ints, Ints, int]:
        """Link each tier to the next through a node numbered after the items. Also return the node count."""
        row = np.arange(len(self.item))[:, None] * (self.item.shape[1] + 1)
        counts = self._weight.any(axis=1, keepdims=True)
        is_above = self.is_choice & counts
        is_below = self.is_ranked & (self.start > 0) & counts
        # A tie for a place above the last is a choice against the other tied items too.
        is_tied = is_above & (self.stop - self.start > 1)
        relays = np.concatenate([(row + self.stop)[is_above], (row + self.start)[is_below]])
        links, relay = np.unique(relays, return_inverse=True)
        place = np.arange(self.item.shape[1]) + 1
        neighbour = np.take_along_axis(self.item, np.where(place < self.stop, place, self.start), axis=1)
        down, up = np.split(relay + n_items, [np.count_nonzero(is_above)])
        winners = np.concatenate([self.item[is_above], up, self.item[is_tied]])
        return winners, np.concatenate([down, self.item[is_below], neighbour[is_tied]]), n_items + len(links)

    def _offered(self, per_place: Floats) -> Floats:
        """Sum over the items still there at each choice."""
        later = _running_sums((per_place * self.is_ranked)[:, ::-1])[:, ::-1]
        with_tier = np.take_along_axis(later, self.start, 1)
        after_tier = np.take_along_axis(later, self.stop, 1)
        return (1 - self._gone) * with_tier + self._gone * after_tier

    def _shared_out(self, per_choice: Floats) -> Floats:
        """The adjoint of `_offered`, for the ranked items."""
        whole = _running_sums(per_choice)
        part = _running_sums(per_choice * self._gone)
        return np.take_along_axis(whole - part, self.stop, 1) + np.take_along_axis(part, self.start, 1)


def _running_sums(values: Floats) -> Floats:
    """Sum along each row, starting with a column of zeros."""
    return np.pad(np.cumsum(values, axis=1), ((0, 0), (1, 0)))


@dataclass(kw_only=True, repr=False, eq=False)
class PlackettLuce(Estimator):
    """Each place goes to one of the items left, with a chance proportional to its worth, exp(score).

    A tie for the last place is exact; other ties use Efron's approximation of the sum over their orders.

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

    def fit(self, Y: ArrayLike, weight: ArrayLike | None = None, *, items: ArrayLike | None = None) -> Self:
        """Fit to ranks of shape (n_rankings, n_items), with their numbers of voters. `items` is for messages."""
        with self._fitting(Y):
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

    def log_likelihood(self, Y: ArrayLike, weight: ArrayLike | None = None) -> float:
        """Return the summed log-probability of some rankings."""
        check_is_fitted(self)
        profile = Profile.of(Y, weight, self.unranked).over(len(self.scores_))
        return float(profile.weight @ Choices(profile).log_likelihoods(self.scores_))

    def sample(self, n: int = 1, random_state: int | None = None) -> Ints:
        """Draw n full rankings, as ranks."""
        check_is_fitted(self)
        check_count(n, "n")
        return ranks_from_scores(self.scores_ + np.random.default_rng(random_state).gumbel(size=(n, len(self.scores_))))


def plackett_luce_bounds(model: PlackettLuce, Y: ArrayLike, weight: ArrayLike | None) -> dict[str, Floats]:
    """Return the 95% bounds `lower` and `upper` of the scores, given the rankings that they were fitted to."""
    profile = Profile.of(Y, weight, model.unranked)
    size = len(model.scores_)
    if size * profile.ranks.size > _MAX_INTERVAL_WORK:
        raise InputError(f"Intervals need rankings × items² to be at most {_MAX_INTERVAL_WORK:,}. Ask for none.")
    here = Choices(profile).expand(model.scores_, model.own_variances_)
    hessian = np.array([here.hessian_times(unit) for unit in np.eye(size)])
    return score_bounds(model.scores_, hessian, ScorePrior(model.alpha_, model.spread_, model.spread_error_), 0.95)
