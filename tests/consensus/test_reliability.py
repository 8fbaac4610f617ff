"""Whether a board is worth anything, on simulations with a known truth."""

import numpy as np
import polars as pl
import pytest

from preflearn.tables import leaderboard

pytestmark = pytest.mark.filterwarnings("ignore:Never beat", "ignore:These judges")


def votes(rng, truth, count, *, is_adaptive=False, contrary=()):
    wins = np.zeros(len(truth))
    rows = []
    while len(rows) < count:
        order = np.argsort(is_adaptive * wins + rng.random(len(truth)))
        for first, second in rng.permuted(order.reshape(-1, 2), axis=1):
            judge = int(rng.integers(10))
            won = (truth[first] - truth[second]) * (-1 if judge in contrary else 1) + rng.logistic() > 0
            wins[first if won else second] += 1
            rows.append((f"e{first}", f"e{second}", "left" if won else "right", judge))
    return pl.DataFrame(rows[:count], ["left", "right", "winner", "judge"], orient="row")


def true_reliability(board, truth):
    return np.corrcoef(board.rows["score"], truth[board.rows["item"].str.slice(1).cast(int)])[0, 1] ** 2


@pytest.mark.parametrize("is_adaptive", [False, True])
def test_coin_tosses_are_called_chance_first(rng, is_adaptive):
    boards = [leaderboard(votes(rng, np.zeros(30), 200, is_adaptive=is_adaptive)) for _ in range(20)]
    called = [board for board in boards if board.reliability.is_chance]
    assert len(called) >= 17
    assert np.mean([board.reliability.split_half for board in boards]) < 0.2
    assert all("cannot be told from chance" in board.notes[0] for board in called)


@pytest.mark.parametrize("options", [{"time": "judge"}, {"group": "race", "item": "item", "points": "points"}])
def test_so_are_games_over_time_and_races(rng, options):
    def board(truth):
        table = votes(rng, truth, 120)
        if "group" in options:
            sides = table.with_row_index("race").unpivot(["left", "right"], index=["race", "winner"], value_name="item")
            table = sides.with_columns(points=pl.col("winner") == pl.col("variable"))
        return leaderboard(table, **options).reliability

    assert sum(board(np.zeros(10)).is_chance for _ in range(8)) >= 7
    assert not board(np.linspace(-2, 2, 10)).is_chance


def test_reliabilities_match_the_truth_and_the_advice_reaches_its_aim(rng):
    found = []
    for _ in range(6):
        truth = rng.normal(size=60)
        board = leaderboard(votes(rng, truth, 300))
        later = leaderboard(votes(rng, truth, 300 + board.reliability.n_more))
        own = board.reliability
        found.append((true_reliability(board, truth), own.separation, own.split_half, true_reliability(later, truth)))
    true, separation, split_half, reached = np.mean(found, axis=0)
    assert (separation, split_half) == pytest.approx((true, true), abs=0.1)
    assert reached == pytest.approx(0.8, abs=0.06)


def test_a_contrary_judge_and_an_erratic_item_fit_badly(rng):
    truth = np.linspace(-3, 3, 20)
    table = votes(rng, truth, 1500, contrary=[3])
    found = leaderboard(table)
    assert found.reliability.misfits()["judges"]["judge"].to_list() == ["3"]
    assert leaderboard(table.reverse()).reliability.split_half == pytest.approx(found.reliability.split_half)
    table = votes(rng, truth, 1500)
    assert not any(map(len, leaderboard(table).reliability.misfits().values()))
    is_erratic = (pl.col("left") == "e10") | (pl.col("right") == "e10")
    tossed = pl.when(is_erratic).then(pl.Series(rng.choice(["left", "right"], 1500))).otherwise("winner")
    assert leaderboard(table.with_columns(winner=tossed)).reliability.misfits()["items"]["item"].to_list() == ["e10"]


def test_a_ladder_is_no_chance_though_each_item_wins_half_its_games():
    rungs = [(rung + lost, rung + 1 - lost, 10 if lost else 16) for rung in range(60) for lost in (0, 1)]
    ladder = pl.DataFrame(rungs, ["winner", "loser", "n"], orient="row")
    assert not leaderboard(ladder.with_columns(pl.col("n") * 2), weight="n").reliability.is_chance


@pytest.mark.parametrize("kind", ["prompts", "weights"])
def test_repeats_and_weights_make_no_order_of_tosses(rng, kind):
    found = []
    for _ in range(10):
        table = votes(rng, np.zeros(10), 100).drop("judge")
        if kind == "prompts":
            found.append(leaderboard(pl.concat([table.with_row_index("prompt")] * 5)).reliability)
        else:
            found.append(leaderboard(table.with_columns(w=rng.exponential(size=100)), weight="w").reliability)
    assert sum(own.is_chance for own in found) >= 8
    assert np.mean([own.split_half for own in found]) < 0.3
