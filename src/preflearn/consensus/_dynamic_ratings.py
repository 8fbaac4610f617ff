"""Ratings that follow time."""

import copy
import warnings
from collections.abc import Mapping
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
from preflearn._utils.sandwich import critical_value
from preflearn._utils.types import Array, Floats, Ints
from preflearn.consensus._boards import as_covariates, boards_by_kind, number_items, on_elo_scale
from preflearn.consensus._contests import Contests, extended, name_digests
from preflearn.consensus._dynamics import checked_dynamics, effect_variances, stages
from preflearn.consensus._filter import N_OF_EACH_KIND, Dynamics, Filtered, added_variance, run_filter, skills_at
from preflearn.consensus._runners import Runners
from preflearn.consensus._timeline import Timeline, forecast, shared_ties
from preflearn.consensus._times import as_dates, as_times
from preflearn.targets import Groups

MAX_CONTEXTS = 20
_STALE_DEVIATION = 0.25


@dataclass(kw_only=True, repr=False, eq=False)
class DynamicRatings(Estimator):
    """Bradley-Terry scores that are Gaussian processes over time. Scores are log-odds, and higher is better.

    A skill is a level that walks at random, plus a form that fades, plus an offset per context. How far each of
    them moves is learned from the games, in time linear in their number.

    In place of pairs, every method takes the `Runners` of races, with `times` for their rows. Each kind of item then
    learns its own settings.

    Parameters
    ----------
    drift : float or "auto", default="auto"
        A number is the deviation of a skill's change over one unit of time (a day, for dates), and leaves form out.
    in_order : bool, default=False
        Whether games of one time were played in the order given. Otherwise their order changes nothing.
    dynamics : mapping, optional
        Settings to use as they are, such as the `dynamics_` of an earlier fit. Nothing is then searched.

    Attributes
    ----------
    items_, contexts_ : array
        The ids. Those that `partial_fit` brings are added at the end.
    kinds_, item_kinds_ : list of names, and array
        For races: the kinds of item, and each item's number among them.
    forecasts_ : array of shape (m,)
        The first side's chance in each game, in the order given, a tie counting as half a win. It rests on earlier
        games alone, and so do the settings behind it. For races, each side's chance to win, race by race.
    tie_forecasts_ : array of shape (m,)
        Likewise, the chance of a tie.
    coef_ : array of shape (n_covariates,)
        For races there is one more: the worth of a further member.
    dynamics_ : dict
        The learned settings, such as `drift_variance` per unit of time. Some have a value per kind of item.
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
    in_order: bool = False
    dynamics: Mapping[str, Any] | None = None

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "drift": [StrOptions({"auto"}), Interval(Real, 0, None, closed="left")],
        "in_order": ["boolean"],
        "dynamics": [Mapping, None],
    }

    def fit(
        self,
        pairs: ArrayLike | Runners,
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
            self.kinds_ = pairs.kinds if isinstance(pairs, Runners) else []
            self.item_kinds_ = np.empty(0, dtype=np.int64)
            self.has_dates_ = as_times(times, "times")[1]
            games = self._results(pairs, outcome, times, margins, covariates, contexts)
            self._learn(games, [])
        return self

    def partial_fit(
        self,
        pairs: ArrayLike | Runners,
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
            old = Contests(**self.games_)
            new = self._results(pairs, outcome, times, margins, covariates, contexts)
            self._check_covariates(new)
            n_unchanged = np.count_nonzero(
                old.times <= new.times.min() if self.in_order else old.times < new.times.min()
            )
            n_kept = sum(start <= n_unchanged for start, _ in stages(len(old)))
            self._learn(old.followed_by(new), list(self.stages_[:n_kept]))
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
        if isinstance(pairs, Runners):
            raise InputError("A race has no single outcome. Use predict_proba, for each runner's chance to win.")
        fixtures, win = self._forecast(pairs, times, covariates, contexts)
        return np.column_stack([win[::2], shared_ties(fixtures, win)[1], win[1::2]])

    def predict_proba(
        self,
        pairs: ArrayLike | Runners,
        *,
        times: ArrayLike | None = None,
        covariates: ArrayLike | None = None,
        contexts: ArrayLike | None = None,
    ) -> Floats:
        """Like `predict_outcome_proba`, but return the first side's chance alone, a tie counting as half a win.

        For `Runners`, return each row's chance to win.
        """
        chances = shared_ties(*self._forecast(pairs, times, covariates, contexts))[0]
        return chances[pairs.side_of_row] if isinstance(pairs, Runners) else chances[::2]

    def leaderboard(
        self, at: Any = None, *, context: Any = None, level: float = 0.95, elo: bool = False, inactive: bool = False
    ) -> pl.DataFrame:
        """Return the columns of `BradleyTerry.leaderboard`, and `last_game`. The scores shown sum to 0.

        With several kinds of item, each has its own board, and the first column is `kind`.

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
        games = self._timeline().played
        time = games.times[-1] if at is None else float(self._as_own_times([at], "at")[0])
        games = games[: np.searchsorted(games.times, time, side="right")]
        if not len(games):
            raise InputError(f"No game was played by {at}. Choose a later time.")
        if context is not None and context not in self.contexts_.tolist():
            raise InputError(f"No game was played in the context {context!r}. Use one of contexts_.")
        number = -1 if context is None else self.contexts_.tolist().index(context)
        found = self._run(games, self.item_kinds_)
        means, variances = skills_at(found, self._own_dynamics(), time, number)
        shown = ~np.isnan(found.last_times) if inactive else self._is_active(games, found)
        counted = games if context is None else games[games.contexts == number]
        return boards_by_kind(
            self.items_[shown],
            self.kinds_,
            self.item_kinds_[shown],
            (means[shown], variances[shown]),
            np.bincount(counted.members, minlength=len(means))[shown],
            level,
            elo,
            last_game=self._as_shown(found.last_times[shown]),
        )

    def history(self, item: Any, *, kind: str | None = None, level: float = 0.95, elo: bool = False) -> pl.DataFrame:
        """Return an item's overall skill after each time it played, as known then: time, score, lower, upper.

        The scale is that of the latest leaderboard: 0 is the mean of its items. `kind` is by default the first.
        """
        games = self._timeline().played
        is_of_kind = self.item_kinds_ == (0 if kind is None else [*self.kinds_, kind].index(kind))
        names = self.items_[is_of_kind].tolist()
        name = str(item) if self.kinds_ else item
        if name not in names:
            raise InputError(f"The item {item!r} was in no game of the fit. Use ids from items_.")
        members = np.flatnonzero(games.members == np.flatnonzero(is_of_kind)[names.index(name)])
        times = games.times[games.contest_of_member[members]]
        is_last = np.append(np.diff(times) > 0, True)
        found = self._run(games, self.item_kinds_)
        score, variance = found.skills[members[is_last]].T
        latest_skills = skills_at(found, self._own_dynamics(), games.times[-1], -1)[0]
        score -= latest_skills[self._is_active(games, found) & is_of_kind].mean()
        margin = critical_value(level) * np.sqrt(variance)
        shown = self._as_shown(times[is_last])
        table = pl.DataFrame({"time": shown, "score": score, "lower": score - margin, "upper": score + margin})
        return on_elo_scale(table) if elo else table

    def _learn(self, games: Contests, known_stages: list[Floats]) -> None:
        self.games_ = games.columns()
        timeline = self._timeline()
        n_kinds = len(self.kinds_) or 1
        if self.dynamics is None:
            win, dynamics, self.stages_ = timeline.learn(self.item_kinds_, n_kinds, self.drift, known_stages)
        else:
            dynamics = checked_dynamics(self.dynamics, n_kinds, self.drift)
            variances = effect_variances(games.covariates)
            win = timeline.replay(lambda own: run_filter(own, dynamics, self.item_kinds_, variances), 0, len(games))
            self.stages_ = np.empty((0, len(Dynamics._fields) + N_OF_EACH_KIND * (n_kinds - 1)))
        chances, self.tie_forecasts_ = shared_ties(games, win[games.sides_of(timeline.order).argsort()])
        self.forecasts_ = chances if self.kinds_ else chances[::2].copy()
        self.dynamics_ = dynamics._asdict()
        self.coef_ = self._run(timeline.played, self.item_kinds_).effects

    def _timeline(self) -> Timeline:
        check_is_fitted(self)
        games = Contests(**self.games_)
        if self.in_order:
            return Timeline(games, None)
        digests = games.digests(name_digests(self.items_, self.item_kinds_), name_digests([*self.contexts_, ""]))
        return Timeline(games, digests)

    def _run(self, games: Contests, kinds: Ints) -> Filtered:
        return run_filter(games, Dynamics(**self.dynamics_), kinds, effect_variances(self.games_["covariates"]))

    def _own_dynamics(self) -> Dynamics:
        return Dynamics(**self.dynamics_).of_items(self.item_kinds_)

    def _forecast(self, pairs: Any, times: Any, covariates: Any, contexts: Any) -> tuple[Contests, Floats]:
        """Return the fixtures, and each side's chance to win outright."""
        played = self._timeline().played
        fixtures, items, kinds, places = self._schedule(pairs, times, covariates, contexts)
        if covariates is None and not self.kinds_:
            fixtures = replace(fixtures, covariates=np.zeros((len(fixtures.places), len(self.coef_))))
        self._check_covariates(fixtures)
        if len(unknown := items[len(self.items_) :]):
            warnings.warn(f"In no game so far, and so rated as newcomers: {some_names(unknown)}.", stacklevel=3)
        if len(unknown := places[len(self.contexts_) :]):
            warnings.warn(f"Overall skills are used for the unknown contexts {some_names(unknown)}.", stacklevel=3)
        # Unknown contexts can share one number, as nothing is learned about them.
        fixtures = replace(fixtures, contexts=np.minimum(fixtures.contexts, len(self.contexts_)))
        n_earlier = np.searchsorted(played.times, fixtures.times, side="right" if times is None else "left")
        return fixtures, forecast(lambda own: self._run(own, kinds), played, fixtures, n_earlier)

    def _results(self, pairs: Any, outcome: Any, times: Any, margins: Any, covariates: Any, contexts: Any) -> Contests:
        """Check played games, and take in their new items and contexts."""
        if times is None:
            raise InputError("times is None. Pass each game's time, or its number in the order of play.")
        games, self.items_, self.item_kinds_, self.contexts_ = self._schedule(pairs, times, covariates, contexts)
        if len(self.contexts_) > MAX_CONTEXTS:
            raise InputError(
                f"There are {len(self.contexts_):,} contexts, past the limit of {MAX_CONTEXTS}. Merge the rare ones."
            )
        if self.kinds_:
            if outcome is not None or margins is not None or np.isnan(games.places).any():
                raise InputError("Give the results of races as the places of their Runners, and in no other way.")
            return games
        if margins is None:
            return games.with_outcome(check_outcomes(outcome, len(games)))
        margins = as_floats(margins, "margins", allow_nan=True).copy()
        if margins.shape != (len(games),):
            raise InputError(f"margins must hold a number for each of the {len(games)} pairs; got {margins.shape}.")
        outcome = check_outcomes((np.sign(margins) + 1) / 2 if outcome is None else outcome, len(games))
        if (disagrees := margins * (outcome - 0.5) < 0).any():
            raise InputError(
                f"In pair {np.argmax(disagrees)} the margin favours the loser. Give the first side's points less "
                "the second's, or NaN for that game."
            )
        return replace(games.with_outcome(outcome), margins=margins)

    def _schedule(self, pairs: Any, times: Any, covariates: Any, contexts: Any) -> tuple[Contests, Array, Ints, Array]:
        """Return the contests; and the items, their kinds and the contexts, with any new ones added."""
        if isinstance(pairs, Runners) != bool(self.kinds_):
            raise InputError("A model takes either pairs or Runners. Pass the same as to its first fit.")
        when = None if times is None else self._as_own_times(times, "times")
        places = self.contexts_
        if self.kinds_:
            if covariates is not None or contexts is not None:
                raise InputError("Races take no contexts, and their covariates belong in the Runners. Leave them out.")
            games, items, kinds = pairs.numbered(self.kinds_, self.items_, self.item_kinds_)
            when = None if when is None else pairs.per_race(when, "times")
        else:
            names, ends = number_items(pairs)
            items, kinds, numbers = extended(self.items_, names)
            games = Contests.of_pairs(numbers[ends], as_covariates(covariates, len(ends)))
        if contexts is not None:
            groups = Groups.of(contexts, len(games), "pair")
            places, _, numbers = extended(places, groups.ids)
            games = replace(games, contexts=numbers[groups.codes])
        when = np.full(len(games), self.games_["times"].max()) if when is None else when
        if len(when) != len(games):
            raise InputError(
                f"times has {counted(len(when), 'values')}, but there are {len(games)} pairs. Pass one value per pair."
            )
        return replace(games, times=when), items, kinds, places

    def _check_covariates(self, games: Contests) -> None:
        count, wanted = (size - bool(self.kinds_) for size in (games.covariates.shape[1], len(self.coef_)))
        if count != wanted:
            raise InputError(f"Got {counted(count, 'covariates')}, but the fit had {wanted}. Pass the same.")

    def _is_active(self, games: Contests, found: Filtered) -> Array:
        idle = games.times[-1] - found.last_times
        pauses = [_long_pause(games, self.item_kinds_ == kind) for kind in range(len(self.kinds_) or 1)]
        is_recent = idle <= 2 * np.take(pauses, self.item_kinds_)
        is_still_known = added_variance(self._own_dynamics(), idle) < _STALE_DEVIATION**2
        return is_recent | is_still_known

    def _as_own_times(self, values: Any, name: str) -> Floats:
        times, are_dates = as_times(values, name)
        if are_dates != self.has_dates_:
            kind = "dates, such as '2024-05-31'" if self.has_dates_ else "numbers"
            raise InputError(f"The fit's times were {kind}, and {name} is not. Use the same kind.")
        return times

    def _as_shown(self, times: Floats) -> Array:
        return as_dates(times) if self.has_dates_ else whole_if_possible(times)


def ratings_until(ratings: DynamicRatings, at: Any) -> DynamicRatings:
    """Return the ratings as they would be if no later game had been played."""
    games = Contests(**ratings.games_)
    games = games[games.times <= ratings._as_own_times([at], "at")[0]]
    if not len(games):
        raise InputError(f"No game was played by {at}. Choose a later time.")
    earlier = copy.copy(ratings)
    earlier._learn(games, list(ratings.stages_[: len(list(stages(len(games))))]))
    return earlier


def places_among_held(ratings: DynamicRatings, pairs: Any, outcome: Floats | None, times: Array) -> Ints:
    """Match contests, one to one, with the ratings' own of the same time, sides and result. The others get −1."""
    games, items, kinds, _ = ratings._schedule(pairs, times, None, None)
    games = games if outcome is None else games.with_outcome(outcome)
    of_items = name_digests(items, kinds)
    held = {digest: place for place, digest in enumerate(Contests(**ratings.games_).digests(of_items).tolist())}
    return np.array([held.get(digest, -1) for digest in games.digests(of_items).tolist()])


def _long_pause(games: Contests, is_of_kind: Array) -> float:
    own = is_of_kind[games.members]
    items = games.members[own]
    times = games.times[games.contest_of_member[own]]
    order = np.lexsort((times, items))
    pauses = np.diff(times[order])[np.diff(items[order]) == 0]
    return float(np.quantile(pauses[pauses > 0], 0.99)) if pauses.any() else np.inf
