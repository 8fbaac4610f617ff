import datetime
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from preflearn import BradleyTerry, DynamicRatings, load, save
from preflearn.consensus._contests import Contests
from preflearn.consensus._filter import Dynamics, run_filter


def simulate(rng, n_games=3000, n_items=12, drift=0.05, home=0.0, tie_width=0.0, surface=0.0):
    """Return the arguments of a fit, the skills at each game, and each game's true lead."""
    skills = rng.normal(size=n_items) + drift * rng.normal(size=(n_games, n_items)).cumsum(axis=0)
    first = rng.integers(n_items, size=n_games)
    pairs = np.column_stack([first, (first + rng.integers(1, n_items, n_games)) % n_items])
    rows, contexts = np.arange(n_games)[:, None], rng.integers(2, size=n_games)
    shown = skills[rows, pairs] + surface * rng.normal(size=(2, n_items))[contexts[:, None], pairs]
    lead = shown[:, 0] - shown[:, 1] + home
    seen = lead + rng.logistic(size=n_games)
    outcome = np.select([seen > tie_width, seen < -tie_width], [1, 0], 0.5)
    games = {"pairs": pairs, "outcome": outcome, "times": rows[:, 0], "covariates": np.ones(n_games)}
    return games, skills, {"contexts": contexts, "margins": np.where(outcome == 0.5, 0, 7 * seen)}


def log_loss(chances, outcome):
    return -np.mean(outcome * np.log(chances) + (1 - outcome) * np.log1p(-chances))


def part(games, rows):
    return {name: column[rows] for name, column in games.items()}


def test_the_filter_is_the_gaussian_process_posterior(rng):
    # One item meets a newcomer each time, so nothing is lost by dropping covariances. Margins with a large noise and
    # no surprise keep the likelihood Gaussian, as Student's weight is then a constant 8/9.
    size, dynamics = 25, Dynamics(0.8, 0.03, 0.4, 0.2, 0.3, 0.0, 1.0, 900.0, 0.0)
    times, contexts, margins = np.sort(rng.uniform(0, 30, size)), rng.integers(2, size=size), rng.normal(0, 0.1, size)
    opponents = np.arange(1, size + 1)
    games = Contests.of_pairs(np.column_stack([0 * opponents, opponents]), np.empty((size, 0)))
    games = replace(games.with_outcome(1.0 * (margins > 0)), times=times, margins=margins, contexts=contexts)
    kernel = 0.8 + 0.03 * (np.minimum.outer(times, times) - times[0]) + 0.4 * np.exp(-0.2 * abs(times[:, None] - times))
    seen = kernel + 0.3 * (contexts[:, None] == contexts) + (1.5 + 800) * np.eye(size)
    weights = np.linalg.solve(seen, kernel[-1])
    expected = weights @ margins, kernel[-1, -1] - weights @ kernel[-1]
    assert run_filter(games, dynamics, np.zeros(size + 1, int), np.empty(0)).skills[-2] == pytest.approx(
        expected, rel=1e-4
    )


@pytest.mark.parametrize("has_margins", [False, True])
def test_drift_home_and_ties_are_learned_and_intervals_hold(rng, has_margins):
    games, skills, extras = simulate(rng, 6000, home=0.4, tie_width=0.5, drift=0.03)
    model = DynamicRatings().fit(**games, margins=extras["margins"] if has_margins else None)
    assert (model.coef_[0], model.dynamics_["tie_width"]) == pytest.approx((0.4, 0.5), abs=0.08)
    assert model.dynamics_["drift_variance"] ** 0.5 == pytest.approx(0.03, rel=0.35)
    assert model.tie_forecasts_.mean() == pytest.approx(np.mean(games["outcome"] == 0.5), abs=0.015)
    hits = []
    for time in range(500, 6000, 250):
        board, truth = model.leaderboard(time).sort("item"), skills[time] - skills[time].mean()
        hits.append((board["lower"].to_numpy() < truth) & (truth < board["upper"].to_numpy()))
    assert 0.9 < np.mean(hits) < 0.995


def test_without_drift_it_agrees_with_bradley_terry(rng):
    games, _, _ = simulate(rng, drift=0)
    del games["covariates"]
    board = DynamicRatings(drift=0).fit(**games).leaderboard().sort("item")
    fixed = BradleyTerry(1).fit(games["pairs"], games["outcome"]).leaderboard().sort("item")
    np.testing.assert_allclose(board["score"], fixed["score"], atol=0.1)
    assert board["games"].equals(fixed["games"])


@pytest.mark.parametrize("extra", ["margins", "contexts"])
def test_margins_and_contexts_improve_forecasts(rng, extra):
    games, _, extras = simulate(rng, surface=0.8 * (extra == "contexts"))
    plain, richer = (DynamicRatings().fit(**games, **more).forecasts_ for more in ({}, {extra: extras[extra]}))
    assert log_loss(richer, games["outcome"]) < log_loss(plain, games["outcome"]) - 0.005


def test_forecasts_know_nothing_of_later_games_or_their_own(rng):
    games, _, extras = simulate(rng, 700, tie_width=0.3)
    games |= extras | {"times": games["times"] // 10}
    whole, head = DynamicRatings().fit(**games), part(games, np.arange(405))
    head["outcome"][-1], head["margins"][-1] = 0, -50
    np.testing.assert_allclose(DynamicRatings().fit(**head).forecasts_, whole.forecasts_[:405], atol=1e-12)
    assert whole.forecasts_[0] == 0.5


def test_the_order_of_rows_and_the_unit_of_time_do_not_matter(rng):
    games, _, _ = simulate(rng, 500)
    order = rng.permutation(500)
    shuffled = part(games, order) | {"times": np.datetime64("2020-01-01T00") + 5 * games["times"][order]}
    expected = DynamicRatings().fit(**games).forecasts_[order]
    np.testing.assert_allclose(DynamicRatings().fit(**shuffled).forecasts_, expected, atol=1e-4)


def test_games_of_one_day_count_alike_in_any_order_unless_they_are_in_order(rng):
    games, _, extras = simulate(rng, 400, n_items=4, tie_width=0.3)
    games |= {"times": games["times"] // 50, "contexts": extras["contexts"]}
    order = np.lexsort((games["outcome"], games["times"]))
    given, by_outcome = (DynamicRatings().fit(**own) for own in (games, part(games, order)))
    assert given.leaderboard().equals(by_outcome.leaderboard())
    np.testing.assert_allclose(given.forecasts_[order], by_outcome.forecasts_, atol=1e-12)
    assert set(given.forecasts_[:50]) == {0.5}
    assert len(set(DynamicRatings(in_order=True).fit(**games).forecasts_[:50])) > 40


@pytest.mark.parametrize("is_late", [False, True])
def test_an_update_of_a_saved_model_equals_one_fit(rng, tmp_path, is_late):
    games, _, extras = simulate(rng, 600, tie_width=0.3)
    rows = np.roll(np.arange(600), -100 * is_late)
    games = part(games | extras, rows)
    save(DynamicRatings().fit(**part(games, slice(500))), tmp_path / "m.plm")
    updated, whole = load(tmp_path / "m.plm").partial_fit(**part(games, slice(500, 600))), DynamicRatings().fit(**games)
    np.testing.assert_array_equal(updated.forecasts_, whole.forecasts_)
    assert updated.leaderboard(context=1).equals(whole.leaderboard(context=1))


def test_fixtures_follow_the_board_and_grow_less_sure(rng):
    games, _, _ = simulate(rng, 1500)
    model = DynamicRatings().fit(**games)
    board = model.leaderboard()
    best, worst = board["item"][0], board["item"][-1]
    now, later, swapped = model.predict_proba([(best, worst)] * 2 + [(worst, best)], times=[1500, 10**6, 1500])
    assert (0.5 < later < now < expit(board["score"][0] - board["score"][-1]), now + swapped) == (
        True,
        pytest.approx(1),
    )
    assert model.predict_proba([(best, worst)], times=[0]) == 0.5
    with pytest.warns(UserWarning, match="newcomers: 'x', 'y'"):
        np.testing.assert_allclose(model.predict_outcome_proba([("x", "y")]), [[0.5, 0, 0.5]])
    history = model.history(best)
    last = games["pairs"][-1, 0]
    assert model.history(last)["score"][-1] == pytest.approx(board.filter(item=last)["score"][0])
    assert (len(history), (history["lower"] < history["score"]).all()) == (board["games"][0], True)


def test_an_item_that_has_stopped_leaves_the_board(rng):
    games, _, _ = simulate(rng)
    games = part(games, (games["pairs"] != 3).all(axis=1) | (games["times"] < 1000))
    model = DynamicRatings().fit(**games)
    boards = model.leaderboard(), model.leaderboard(inactive=True), model.leaderboard(1000), model.leaderboard(10**6)
    assert [(3 in board["item"], len(board)) for board in boards] == [(False, 11), (True, 12), (True, 12), (False, 11)]


@pytest.mark.parametrize("spell", [str, lambda day: day, lambda day: datetime.datetime(day.year, day.month, day.day)])
def test_dates_come_back_as_dates(spell):
    days = [datetime.date(2024, 2, 28), datetime.date(2024, 3, 1)]
    model = DynamicRatings().fit([("a", "b"), ("a", "c")], times=pl.Series(map(spell, days)))
    assert model.history("a")["time"].to_list() == days
    assert model.leaderboard("2024-02-29")["item"].to_list() == ["a", "b"]
    with pytest.raises(ValueError, match="times were dates"):
        model.leaderboard(2024)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"times": [1]}, "times has 1 value,"),
        ({"times": [1, np.nan]}, "NaN in row 1"),
        ({"times": ["2024-01-01", None]}, "NaN in row 1"),
        ({"times": ["1", "2"]}, "digits alone"),
        ({"times": ["soon", "later"]}, "numbers, or dates"),
        ({"times": [1, 2], "outcome": [1, 1], "margins": [3, -2]}, "pair 1 the margin favours the loser"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        DynamicRatings().fit([("a", "b"), ("b", "c")], **options)
