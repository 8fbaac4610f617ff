"""Scores for items from who beat whom."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy.sparse.linalg import lsqr
from sklearn.utils.validation import check_is_fitted

from preflearn._utils.arrays import joined_ids
from preflearn._utils.checks import as_weights, check_count, check_level, check_option, check_outcomes
from preflearn._utils.errors import InputError, counted, some_names
from preflearn._utils.estimator import Estimator
from preflearn._utils.private_api import Interval, StrOptions
from preflearn._utils.types import Array, Floats, Ints
from preflearn.consensus._boards import as_covariates, board_of, number_items, refuse_deciding_covariate
from preflearn.consensus._games import LOSS, TIE, WIN, GameCounts, outcome_chances
from preflearn.consensus._intervals import Intervals, covariance_of, from_bootstrap, from_covariance
from preflearn.consensus._prior import ScoreFit, ScorePrior, attenuation, fit_scores
from preflearn.consensus._questions import informative_pairs
from preflearn.consensus._worths import check_connection
from preflearn.targets import Groups

_N_BOOTSTRAP = 1000


@dataclass(kw_only=True, repr=False, eq=False)
class BradleyTerry(Estimator):
    """The log-odds that a beats b are score(a) − score(b) + coef · covariates. Higher is better.

    With a learned prior the scores are close to their posterior means, and forecasts allow for their errors: the less
    is known of two items, the nearer to even their game.

    Parameters
    ----------
    alpha : float or "auto", default="auto"
        Adds alpha/2 · ‖scores‖² to the negative log-likelihood, which is a normal prior on the scores. "auto" learns
        the prior's spread from the games, and the intervals allow for its error. 0 gives the maximum-likelihood fit.
        Items that never lose or never win, and groups that never meet, are named in a warning, or with 0 in an error.
    ties : "half" or "davidson", default="half"
        A tie is half a win for each side, or an outcome of its own with the weight ν · √(worth(a) · worth(b)).

    Attributes
    ----------
    items_ : array
        The ids, sorted where they can be.
    scores_ : array
        They sum to 0.
    coef_ : array of shape (n_covariates,)
    tie_weight_ : float
        Davidson's ν, or 0.
    spread_ : float or None
        The learned deviation of the true scores, in log-odds. None if `alpha` is a number.
    spread_error_ : float
        The standard error of its logarithm.
    alpha_, log_likelihood_ : float
    clusters_ : array or None
        The clusters' ids.
    games_ : dict of arrays
        The counts of distinct outcomes, from which intervals are computed.

    Examples
    --------
    >>> from preflearn import BradleyTerry
    >>> model = BradleyTerry(alpha=0).fit([("A", "B"), ("B", "A")], weight=[3, 1])
    >>> model.predict_proba([("A", "B")]).round(4)
    array([0.75])
    """

    alpha: float | str = field(default="auto", kw_only=False)
    ties: str = "half"

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "alpha": [StrOptions({"auto"}), Interval(Real, 0, None, closed="left")],
        "ties": [StrOptions({"half", "davidson"})],
    }

    def fit(
        self,
        pairs: ArrayLike,
        outcome: ArrayLike | None = None,
        weight: ArrayLike | None = None,
        covariates: ArrayLike | None = None,
        *,
        clusters: ArrayLike | None = None,
    ) -> Self:
        """Fit to games.

        Parameters
        ----------
        pairs : array of shape (m, 2)
            Ids of any type, winner first.
        outcome : array of shape (m,), optional
            1 if the first wins, 0.5 for a tie, 0 if the second wins.
        weight : array of shape (m,), optional
            Weight 2 is the same as repeating the game.
        covariates : array of shape (m,) or (m, n_covariates), optional
            What favours the first item, such as 1 for playing at home, or how much longer its answer is.
        clusters : array of shape (m,) or (m, 2), optional
            The judge or prompt of each game, or both. Intervals then allow for games of a cluster being alike.
        """
        with self._fitting(pairs):
            self._fit(pairs, outcome, weight, covariates, clusters)
        return self

    def partial_fit(
        self,
        pairs: ArrayLike,
        outcome: ArrayLike | None = None,
        weight: ArrayLike | None = None,
        covariates: ArrayLike | None = None,
        *,
        clusters: ArrayLike | None = None,
    ) -> Self:
        """Add games, with the arguments of `fit`. The result is that of one fit to all the games."""
        if not hasattr(self, "games_"):
            return self.fit(pairs, outcome, weight, covariates, clusters=clusters)
        with self._fitting(pairs, afresh=False):
            games = GameCounts(**self.games_)
            names, ends = number_items(pairs)
            size = len(ends)
            kinds, rows = np.nonzero(games.counts)
            if games.clusters is not None and self.clusters_ is None:
                raise InputError("This model did not keep the ids of its clusters. Fit all the games anew.")
            if (clusters is None) != (games.clusters is None):
                raise InputError(
                    "Either all games have clusters, or none. Pass the same arguments as to the first fit."
                )
            if games.clusters is not None and self.clusters_ is not None:
                ids, codes = _number_clusters(clusters, size)
                if codes.ndim != games.clusters.ndim:
                    raise InputError("The clusters have other columns than in the first fit. Pass the same.")
                clusters = joined_ids(self.clusters_[games.clusters[rows]], ids[codes])
            self._fit(
                joined_ids(self.items_[np.column_stack([games.first[rows], games.second[rows]])], names[ends]),
                np.append(1 - kinds / 2, check_outcomes(outcome, size)),
                np.append(games.counts[kinds, rows], as_weights(weight, "weight", size, "pair")),
                np.concatenate([games.covariates[rows], self._checked_covariates(covariates, size)]),
                clusters,
            )
        return self

    def predict_outcome_proba(self, pairs: ArrayLike, covariates: ArrayLike | None = None) -> Floats:
        """Return the first item's chances to win, tie and lose, of shape (m, 3).

        In all forecasts an unknown item is an average one, and is named in a warning.
        """
        balance, tie = self._chances(pairs, covariates)
        games, theta = self._fitted_games()
        if not games.models_ties:
            # Half wins fix the expected result alone. Ties get their share so far, in proportion to p(1 − p).
            closeness = games.counts.sum(axis=0) @ (1 - games.chances(theta)[0] ** 2)
            tie = np.minimum(games.counts[TIE].sum() / closeness * (1 - balance**2), 1 - np.abs(balance))
        return np.maximum(np.column_stack([(1 + balance - tie) / 2, tie, (1 - balance - tie) / 2]), 0)

    def predict_proba(self, pairs: ArrayLike, covariates: ArrayLike | None = None) -> Floats:
        """Return the first item's chance of winning each game, a tie counting as half a win."""
        return (self._chances(pairs, covariates)[0] + 1) / 2

    def predict_tie_proba(self, pairs: ArrayLike, covariates: ArrayLike | None = None) -> Floats:
        """Return the chance of a tie in each game, which is 0 unless `ties="davidson"`."""
        balance, tie = self._chances(pairs, covariates)
        return np.zeros(len(balance)) + tie

    def covariance(self) -> Floats:
        """Return the covariance of `scores_`, then `coef_`, then the log of Davidson's ν, from the Hessian."""
        return covariance_of(*self._fitted_games(), self._prior())

    def leaderboard(
        self,
        *,
        interval: str | None = "hessian",
        level: float = 0.95,
        elo: bool = False,
        n_bootstrap: int = _N_BOOTSTRAP,
        random_state: int | None = 0,
    ) -> pl.DataFrame:
        """Return a Polars frame, best first: rank, item, score, lower, upper, best_rank, worst_rank, games.

        Parameters
        ----------
        interval : "hessian", "bootstrap" or None
            Both respect the `clusters` given to `fit`. The score is always the fit to all the games.
            Past 3,000 items the Hessian's inverse is estimated from random draws, to within a few percent.
        level : float
            The intervals' coverage. An item's range of ranks leaves out those of items that are ahead of it,
            or behind it, at this level, pair by pair.
        elo : bool
            Show 1000 + 400 · score / ln 10.
        """
        return self._board(self._intervals(interval, level, n_bootstrap, random_state), elo)

    def suggest_pairs(self, n: int = 1, *, items: Iterable[Any] = ()) -> list[tuple[Any, Any]]:
        """Return up to n different pairs of ids to compare next, the most informative first, each favourite first.

        Pairs that have met come only when no other is left. Apart from that, no item comes twice before all have come
        once. `items` may name further ones, which have no games yet.
        Of over 500 items, the 500 least known are considered.
        """
        games, theta = self._fitted_games()
        check_count(n, "n")
        ids = list(dict.fromkeys([*self.items_.tolist(), *items]))
        size = games.n_items
        information = games.sparse_hessian(theta)[:size, :size]
        pairs = informative_pairs(self.scores_, information, len(ids) - size, self.alpha_ or 1.0, n)
        return [(ids[first], ids[second]) for first, second in pairs]

    def _fit(self, pairs: Any, outcome: Any, weight: Any, covariates: Any, clusters: Any) -> None:
        self.items_, ends = number_items(pairs)
        size = len(ends)
        n_items = len(self.items_)
        outcomes = check_outcomes(outcome, size)
        weights = as_weights(weight, "weight", size, "pair")
        tied = weights @ (outcomes == 0.5) if self.ties == "davidson" else 0
        if tied == weights.sum():
            raise InputError('Every game is a tie, so Davidson\'s model has no finite fit. Use ties="half".')
        ids, codes = (None, None) if clusters is None else _number_clusters(clusters, size)
        self.clusters_: Array | None = ids
        games = GameCounts.count(n_items, ends, outcomes, weights, as_covariates(covariates, size), codes, bool(tied))
        if games.are_few or not games.is_plainly_connected():
            check_connection(self.alpha, *games.edges(games.counts), self.items_)
        theta, prior, own_variances = self._maximise(games)
        self.alpha_, self.spread_, self.spread_error_ = prior
        self.games_ = {field.name: getattr(games, field.name) for field in fields(games)}
        self.games_["own_variances"] = own_variances
        self.scores_ = theta[:n_items] - theta[:n_items].mean()
        self.coef_ = theta[games.effects]
        self.tie_weight_ = float(np.exp(theta[-1])) if games.models_ties else 0.0
        self.log_likelihood_ = games.log_likelihood(theta)

    def _intervals(self, method: str | None, level: float, n_draws: int, random_state: int | None) -> Intervals | None:
        games, theta = self._fitted_games()
        if method is None:
            return None
        check_option(method, "interval", ("hessian", "bootstrap"))
        check_count(n_draws - 1, "n_bootstrap less 1")
        check_level(level)
        if method == "hessian":
            return from_covariance(games, theta, self._prior(), level)
        return from_bootstrap(games, theta, self._prior(), level, n_draws, np.random.default_rng(random_state))

    def _board(self, intervals: Intervals | None, elo: bool) -> pl.DataFrame:
        games = GameCounts(**self.games_)
        per_row = games.counts.sum(axis=0)
        return board_of(self.items_, self.scores_, intervals, games.per_item(per_row, per_row), elo)

    def _prior(self) -> ScorePrior:
        return ScorePrior(self.alpha_, self.spread_, self.spread_error_)

    def _maximise(self, games: GameCounts) -> ScoreFit:
        fixed_alpha = 0.0 if isinstance(self.alpha, str) else self.alpha
        if games.covariates.shape[1]:
            _check_covariates(games, fixed_alpha)
        expand = games.expander(games.counts)
        start = np.zeros(games.n_parameters)
        size = games.n_items
        # Each item's log of wins over losses, smoothed, is a start that saves Newton steps. At 0 the slope is half
        # the losses less the wins, and the curvature a quarter of the games, or a sixth if ties are modelled.
        level = expand(start)
        played = level.diagonal[:size] * (6 if games.models_ties else 4)
        net_wins = -2 * level.gradient[:size]
        start[:size] = 2 * np.arctanh(net_wins / (1.01 * played + 1 + 4 * fixed_alpha))
        start[:size] -= start[:size].mean()
        return fit_scores(expand.averaged_over, start, size, self.alpha, games.scales, games.dispersion)

    def _fitted_games(self) -> tuple[GameCounts, Floats]:
        check_is_fitted(self)
        games = GameCounts(**self.games_)
        log_tie_weight = [np.log(self.tie_weight_)] if games.models_ties else []
        return games, np.concatenate([self.scores_, self.coef_, log_tie_weight])

    def _chances(self, pairs: ArrayLike, covariates: ArrayLike | None) -> tuple[Floats, Floats | float]:
        check_is_fitted(self)
        names, ends = number_items(pairs)
        number_of = {name: number for number, name in enumerate(self.items_.tolist())}
        if unknown := [name for name in names.tolist() if name not in number_of]:
            warnings.warn(f"In no game so far, and so rated as average: {some_names(unknown)}.", stacklevel=3)
        # An unknown item gets the place after the last.
        numbers = np.array([number_of.get(name, len(number_of)) for name in names.tolist()])[ends]
        scores = np.append(self.scores_, 0)[numbers]
        log_odds = scores[:, 0] - scores[:, 1]
        if covariates is not None:
            log_odds += self._checked_covariates(covariates, len(ends)) @ self.coef_
        if self.spread_ is not None:
            variances = np.append(self.games_["own_variances"], self.spread_**2)[numbers]
            log_odds *= attenuation(variances.sum(axis=1))
        return outcome_chances(log_odds, np.log(self.tie_weight_) if self.tie_weight_ else None)

    def _checked_covariates(self, covariates: ArrayLike | None, size: int) -> Floats:
        values = as_covariates(covariates, size)
        if values.shape[1] != len(self.coef_):
            raise InputError(
                f"Got {counted(values.shape[1], 'covariates')}, but the fit had {len(self.coef_)}. Pass the same."
            )
        return values


def _number_clusters(clusters: Any, size: int) -> tuple[Array, Ints]:
    """Two columns share one list of ids. A list of tuples is one column."""
    is_two_way = getattr(clusters, "shape", None) == (size, 2)
    groups = Groups.of(np.ravel(clusters), 2 * size, "pair") if is_two_way else Groups.of(clusters, size, "pair")
    return groups.ids, groups.codes.reshape(size, 2) if is_two_way else groups.codes


def board_and_effects(
    model: BradleyTerry, interval: str | None, level: float, elo: bool
) -> tuple[pl.DataFrame, list[list[float]]]:
    """Return the leaderboard, and each covariate's lower and upper bound from the same draws, if any."""
    intervals = model._intervals(interval, level, _N_BOOTSTRAP, 0)
    bounds = [] if intervals is None else np.column_stack([intervals.lower, intervals.upper]).tolist()
    return model._board(intervals, elo), bounds[GameCounts(**model.games_).effects]


def _check_covariates(games: GameCounts, fixed_alpha: float) -> None:
    """Refuse a covariate that the items and the earlier covariates already determine, or that decides games alone."""
    played = games.counts.sum(axis=0)
    won = games.counts[WIN] + games.counts[TIE]
    lost = games.counts[LOSS] + games.counts[TIE]
    for number, column in enumerate(games.covariates.T):
        refuse_deciding_covariate(number, column[won > 0], column[lost > 0])
        # A fixed penalty pins the scores down, but never the covariates.
        first_free = games.n_items if fixed_alpha else 0
        others = games.design[:, first_free : games.n_items + number] * np.sqrt(played)[:, None]
        weighted = column * np.sqrt(played)
        unexplained = lsqr(others, weighted, atol=1e-12, btol=1e-12)[3] if others.shape[1] else np.inf
        if unexplained <= 1e-7 * np.linalg.norm(weighted) or not column.any():
            raise InputError(
                f"Covariate {number} is always 0, or follows from the items and other covariates. Drop it."
            )
