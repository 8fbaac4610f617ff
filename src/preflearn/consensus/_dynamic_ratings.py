"""Ratings that follow time."""

import warnings
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from preflearn._utils.arrays import whole_if_possible
from preflearn._utils.checks import as_floats, check_outcomes
from preflearn._utils.errors import InputError, counted, some_names
from preflearn._utils.estimator import Estimator
from preflearn._utils.private_api import Interval, StrOptions
from preflearn._utils.progress import report_progress
from preflearn._utils.sandwich import critical_value
from preflearn._utils.types import Array, Floats, Ints
from preflearn.consensus._boards import as_covariates, board_of, number_items, on_elo_scale
from preflearn.consensus._dynamics import DynamicsSearch, effect_variances, stages
from preflearn.consensus._filter import Dynamics, Filtered, TimedGames, added_variance, run_filter, skills_at
from preflearn.consensus._intervals import from_variances
from preflearn.consensus._times import as_dates, as_times
from preflearn.targets import Groups

MAX_CONTEXTS = 20
_STALE_DEVIATION = 0.25


@dataclass(kw_only=True, repr=False, eq=False)
class DynamicRatings(Estimator):
    """Bradley-Terry scores that are Gaussian processes over time. Scores are log-odds, and higher is better.

    A skill is a level that walks at random, plus a form that fades, plus an offset per context. How far each of
    them moves is learned from the games, in time linear in their number.

    Parameters
    ----------
    drift : float or "auto", default="auto"
        A number is the deviation of a skill's change over one unit of time (a day, for dates), and leaves form out.

    Attributes
    ----------
    items_, contexts_ : array
        The ids. Those that `partial_fit` brings are added at the end.
    forecasts_ : array of shape (m,)
        The first side's chance in each game, in the order given, a tie counting as half a win. It rests on earlier
        games alone, and so do the settings behind it. Games at one time count in the order given.
    tie_forecasts_ : array of shape (m,)
        Likewise, the chance of a tie.
    coef_ : array of shape (n_covariates,)
    dynamics_ : dict
        The learned settings, such as `drift_variance` per unit of time.
    games_ : dict of arrays
        All games so far, in the order given.

    Examples
    --------
    >>> from preflearn import DynamicRatings
    >>> model = DynamicRatings().fit([("A", "B")] * 20 + [("B", "A")] * 20, times=range(40))
    >>> model.leaderboard(at=19)["item"].to_list(), model.leaderboard()["item"].to_list()
    (['A', 'B'], ['B', 'A'])
    """

    drift: float | str = "auto"

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "drift": [StrOptions({"auto"}), Interval(Real, 0, None, closed="left")]
    }

    def fit(
        self,
        pairs: ArrayLike,
        outcome: ArrayLike | None = None,
        *,
        times: ArrayLike,
        margins: ArrayLike | None = None,
        covariates: ArrayLike | None = None,
        contexts: ArrayLike | None = None,
    ) -> Self:
        """Fit to games, in any order.

        Parameters
        ----------
        pairs : array of shape (m, 2)
            Ids of any type, winner first.
        outcome : array of shape (m,), optional
            1 if the first wins, 0.5 for a tie, 0 if the second wins. By default the margins' signs, or else 1.
        times : array of shape (m,)
            Numbers, or dates.
        margins : array of shape (m,), optional
            The first side's points less the second's, or NaN where they are unknown.
        covariates : array of shape (m,) or (m, n_covariates), optional
            What favours the first item, such as 1 for playing at home.
        contexts : array of shape (m,), optional
            Such as the surface. Each item gets a skill in each, shrunk towards its overall one. At most 20 kinds.
        """
        with self._fitting(pairs):
            self.items_ = self.contexts_ = np.empty(0, dtype=object)
            self.has_dates_ = as_times(times, "times")[1]
            games = self._results(pairs, outcome, times, margins, covariates, contexts)
            self._learn(games, np.empty((0, len(Dynamics._fields))))
        return self

    def partial_fit(
        self,
        pairs: ArrayLike,
        outcome: ArrayLike | None = None,
        *,
        times: ArrayLike,
        margins: ArrayLike | None = None,
        covariates: ArrayLike | None = None,
        contexts: ArrayLike | None = None,
    ) -> Self:
        """Add games, with the arguments of `fit`. The result is that of one fit to all the games."""
        if not hasattr(self, "games_"):
            return self.fit(pairs, outcome, times=times, margins=margins, covariates=covariates, contexts=contexts)
        with self._fitting(pairs, afresh=False):
            old = TimedGames(**self.games_)
            new = self._results(pairs, outcome, times, margins, covariates, contexts)
            self._check_covariates(new)
            n_unchanged = np.count_nonzero(old.times <= new.times.min())
            n_kept = sum(start <= n_unchanged for start, _ in stages(len(old)))
            self._learn(old.followed_by(new), self.stages_[:n_kept])
        return self

    def predict_outcome_proba(
        self,
        pairs: ArrayLike,
        *,
        times: ArrayLike | None = None,
        covariates: ArrayLike | None = None,
        contexts: ArrayLike | None = None,
    ) -> Floats:
        """Return the first side's chances to win, tie and lose, of shape (m, 3).

        The skills are those from the games before each of `times`, by default from all. An unknown item is a
        newcomer, and is named in a warning. Without `covariates`, neither side is favoured.
        """
        played = self._played()
        fixtures, items, places = self._schedule(pairs, times, covariates, contexts)
        if covariates is None:
            fixtures = replace(fixtures, covariates=np.zeros((len(fixtures), len(self.coef_))))
        self._check_covariates(fixtures)
        if len(unknown := items[len(self.items_) :]):
            warnings.warn(f"In no game so far, and so rated as newcomers: {some_names(unknown)}.", stacklevel=2)
        if len(unknown := places[len(self.contexts_) :]):
            warnings.warn(f"Overall skills are used for the unknown contexts {some_names(unknown)}.", stacklevel=2)
        # Unknown contexts can share one number, as nothing is learned about them.
        fixtures = replace(fixtures, contexts=np.minimum(fixtures.contexts, len(self.contexts_)))
        both = played.followed_by(fixtures)
        is_fixture = np.isnan(both.outcome)
        order = np.lexsort((is_fixture if times is None else ~is_fixture, both.times))
        found = self._run(both[order])
        rows = np.argsort(order)[is_fixture]
        return np.column_stack([found.win, _tie_chances(found), found.loss])[rows]

    def predict_proba(
        self,
        pairs: ArrayLike,
        *,
        times: ArrayLike | None = None,
        covariates: ArrayLike | None = None,
        contexts: ArrayLike | None = None,
    ) -> Floats:
        """Like `predict_outcome_proba`, but return the first side's chance alone, a tie counting as half a win."""
        return self.predict_outcome_proba(pairs, times=times, covariates=covariates, contexts=contexts) @ [1, 0.5, 0]

    def leaderboard(
        self, at: Any = None, *, context: Any = None, level: float = 0.95, elo: bool = False, inactive: bool = False
    ) -> pl.DataFrame:
        """Return the columns of `BradleyTerry.leaderboard`, and `last_game`. The scores shown sum to 0.

        Parameters
        ----------
        at : number or date, optional
            Rate the items at this time, from the games up to and including it. By default the last game's time.
        context : optional
            Show the skills in this context, and not the overall ones.
        inactive : bool
            Keep the items that have stopped playing: those idle for over twice the 99th percentile of all pauses
            between games, and for long enough to have drifted by 0.25 log-odds.
        """
        games = self._played()
        time = games.times[-1] if at is None else float(self._as_own_times([at], "at")[0])
        games = games[: np.searchsorted(games.times, time, side="right")]
        if not len(games):
            raise InputError(f"No game was played by {at}. Choose a later time.")
        if context is not None and context not in self.contexts_.tolist():
            raise InputError(f"No game was played in the context {context!r}. Use one of contexts_.")
        number = -1 if context is None else self.contexts_.tolist().index(context)
        found = self._run(games)
        dynamics = Dynamics(**self.dynamics_)
        means, variances = skills_at(found, dynamics, time, number)
        shown = np.flatnonzero(~np.isnan(found.last_times)) if inactive else _active_items(games, found, dynamics)
        counted = games if context is None else games[games.contexts == number]
        played = np.bincount(np.append(counted.first, counted.second), minlength=len(means))[shown]
        scores = means[shown] - means[shown].mean()
        intervals = from_variances(scores, variances[shown], critical_value(level))
        last_game = self._as_shown(found.last_times[shown])
        return board_of(self.items_[shown], scores, intervals, played, elo, last_game=last_game)

    def history(self, item: Any, *, level: float = 0.95, elo: bool = False) -> pl.DataFrame:
        """Return an item's overall skill after each time it played, as known then: time, score, lower, upper.

        The scale is that of the latest leaderboard: 0 is the mean of its items.
        """
        games = self._played()
        if item not in self.items_.tolist():
            raise InputError(f"The item {item!r} was in no game of the fit. Use ids from items_.")
        rows, sides = np.nonzero(np.column_stack([games.first, games.second]) == self.items_.tolist().index(item))
        is_last = np.append(np.diff(games.times[rows]) > 0, True)
        rows = rows[is_last]
        sides = sides[is_last]
        found = self._run(games)
        dynamics = Dynamics(**self.dynamics_)
        score, variance = found.skills[rows, sides].T
        latest_skills = skills_at(found, dynamics, games.times[-1], -1)[0]
        score -= latest_skills[_active_items(games, found, dynamics)].mean()
        margin = critical_value(level) * np.sqrt(variance)
        times = self._as_shown(games.times[rows])
        table = pl.DataFrame({"time": times, "score": score, "lower": score - margin, "upper": score + margin})
        return on_elo_scale(table) if elo else table

    def _learn(self, games: TimedGames, known_stages: Floats) -> None:
        self.games_ = games.columns()
        order = np.argsort(games.times, kind="stable")
        games = games[order]
        all_offsets = list(known_stages)
        self.forecasts_ = np.empty(len(games))
        self.tie_forecasts_ = np.empty(len(games))
        offsets = np.zeros(len(Dynamics._fields))
        for stage, (start, stop) in enumerate(stages(len(games))):
            report_progress("Learning", start / len(games) / 2)
            search = DynamicsSearch(games[:start], self.drift)
            if stage == len(all_offsets):
                all_offsets.append(search.learn(offsets))
            offsets = all_offsets[stage]
            found = search.run(games[:stop], offsets)
            self.forecasts_[order[start:stop]] = (1 + found.win - found.loss)[start:] / 2
            self.tie_forecasts_[order[start:stop]] = _tie_chances(found)[start:]
        search = DynamicsSearch(games, self.drift)
        self.stages_ = np.array(all_offsets)
        self.dynamics_ = search.dynamics(search.learn(offsets))._asdict()
        self.coef_ = self._run(games).effects

    def _played(self) -> TimedGames:
        check_is_fitted(self)
        return TimedGames(**self.games_)[np.argsort(self.games_["times"], kind="stable")]

    def _run(self, games: TimedGames) -> Filtered:
        return run_filter(games, Dynamics(**self.dynamics_), effect_variances(self.games_["covariates"]))

    def _results(
        self, pairs: Any, outcome: Any, times: Any, margins: Any, covariates: Any, contexts: Any
    ) -> TimedGames:
        """Check played games, and take in their new items and contexts."""
        if times is None:
            raise InputError("times is None. Pass each game's time, or its number in the order of play.")
        games, self.items_, self.contexts_ = self._schedule(pairs, times, covariates, contexts)
        if len(self.contexts_) > MAX_CONTEXTS:
            raise InputError(
                f"There are {len(self.contexts_):,} contexts, past the limit of {MAX_CONTEXTS}. Merge the rare ones."
            )
        if margins is None:
            return replace(games, outcome=check_outcomes(outcome, len(games)))
        margins = as_floats(margins, "margins", allow_nan=True).copy()
        if margins.shape != (len(games),):
            raise InputError(f"margins must hold a number for each of the {len(games)} pairs; got {margins.shape}.")
        outcome = check_outcomes((np.sign(margins) + 1) / 2 if outcome is None else outcome, len(games))
        if (disagrees := margins * (outcome - 0.5) < 0).any():
            raise InputError(
                f"In pair {np.argmax(disagrees)} the margin favours the loser. Give the first side's points less "
                "the second's, or NaN for that game."
            )
        return replace(games, outcome=outcome, margins=margins)

    def _schedule(self, pairs: Any, times: Any, covariates: Any, contexts: Any) -> tuple[TimedGames, Array, Array]:
        """Return games without results, and the items and contexts with any new ones added."""
        names, ends = number_items(pairs)
        items, numbers = _extended(self.items_, names)
        size = len(ends)
        places = self.contexts_
        codes = np.full(len(ends), -1)
        if contexts is not None:
            groups = Groups.of(contexts, size, "pair")
            places, place_numbers = _extended(places, groups.ids)
            codes = place_numbers[groups.codes]
        when = np.full(size, self.games_["times"].max()) if times is None else self._as_own_times(times, "times")
        if len(when) != size:
            raise InputError(
                f"times has {counted(len(when), 'values')}, but there are {size} pairs. Pass one value per pair."
            )
        unknown = np.full(size, np.nan)
        values = as_covariates(covariates, size).copy()
        return (
            TimedGames(numbers[ends[:, 0]], numbers[ends[:, 1]], when, unknown, unknown, codes, values),
            items,
            places,
        )

    def _check_covariates(self, games: TimedGames) -> None:
        if (count := games.covariates.shape[1]) != len(self.coef_):
            raise InputError(f"Got {counted(count, 'covariates')}, but the fit had {len(self.coef_)}. Pass the same.")

    def _as_own_times(self, values: Any, name: str) -> Floats:
        times, are_dates = as_times(values, name)
        if are_dates != self.has_dates_:
            kind = "dates, such as '2024-05-31'" if self.has_dates_ else "numbers"
            raise InputError(f"The fit's times were {kind}, and {name} is not. Use the same kind.")
        return times

    def _as_shown(self, times: Floats) -> Array:
        return as_dates(times) if self.has_dates_ else whole_if_possible(times)


def _extended(known: Array, names: Array) -> tuple[Array, Ints]:
    """Add the new names after the known ones, and return the position of each of `names`."""
    position = {name: number for number, name in enumerate(known.tolist())}
    numbers = [position.setdefault(name, len(position)) for name in names.tolist()]
    return np.fromiter(position, dtype=object), np.array(numbers, dtype=np.int64)


def _tie_chances(found: Filtered) -> Floats:
    return np.maximum(1 - found.win - found.loss, 0)


def _active_items(games: TimedGames, found: Filtered, dynamics: Dynamics) -> Ints:
    idle = games.times[-1] - found.last_times
    is_recent = idle <= 2 * _long_pause(games)
    is_still_known = added_variance(dynamics, idle) < _STALE_DEVIATION**2
    return np.flatnonzero(is_recent | is_still_known)


def _long_pause(games: TimedGames) -> float:
    items = np.append(games.first, games.second)
    times = np.tile(games.times, 2)
    order = np.lexsort((times, items))
    pauses = np.diff(times[order])[np.diff(items[order]) == 0]
    return float(np.quantile(pauses[pauses > 0], 0.99)) if pauses.any() else np.inf
