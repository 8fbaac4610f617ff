"""Races of teams, against naive likelihoods and simulated skills."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.optimize import approx_fprime, minimize
from scipy.special import expit, logsumexp

from preflearn import DynamicRatings, PlackettLuce, Runners, load, save
from preflearn.consensus._filter import Dynamics, run_filter
from preflearn.tables import TableModel, leaderboard

RACES = "--group race --item horse --item jockey --place place"


def simulated(rng, n_races=150, field=6, drift=0.0):
    horses = rng.normal(size=40) + drift * rng.normal(size=(n_races, 40)).cumsum(axis=0)
    jockeys = rng.normal(0, 0.4, 15)
    horse = np.array([rng.choice(40, field, replace=False) for _ in range(n_races)])
    jockey = rng.integers(15, size=horse.shape)
    speed = np.take_along_axis(horses, horse, axis=1) + jockeys[jockey] + rng.gumbel(size=horse.shape)
    race = np.arange(n_races).repeat(field)
    columns = {"race": race, "day": race // 5, "horse": horse.ravel(), "jockey": jockey.ravel()}
    return pl.DataFrame(columns | {"place": (-speed).argsort().argsort().ravel() + 1}), horses[-1]


def runners_of(table):
    return Runners(table["horse", "jockey"], table["race"], table["place"])


def covered(board, truth):
    board = board.filter(kind="horse")
    truth = truth[board["item"].cast(int).to_numpy()]
    return np.mean(
        (board["lower"].to_numpy() < truth - truth.mean()) & (truth - truth.mean() < board["upper"].to_numpy())
    )


@pytest.mark.parametrize(
    "places", [[3, 1, 2, 5, 4, 7, 6, 9, 8], [1, 1, 3, 4, 4, 4, 7, 9, 9], [1, 2, 2, 2, 2, 2, 2, 2, 2]]
)
def test_the_filter_steps_along_the_naive_gradient(places):
    """With a narrow prior, the step is its variance times the gradient."""
    runners = Runners({"item": list("abcdefghi")}, [0] * 9, places)
    places = np.array(places)

    def naive(strengths):
        total = 0
        for own in np.flatnonzero(places < places.max()):
            scale = 2.0 ** (-0.3 * np.floor(np.log2(places[own]))) if len(set(places)) == 9 else 1
            total += scale * strengths[own] - logsumexp(scale * strengths[places >= places[own]])
        return total

    dynamics = Dynamics(1e-6, 0, 0, 0, 0, 0, 0, 0, 0.3 * (len(set(places)) == 9))
    found = run_filter(runners.contests, dynamics, runners.item_kinds, np.zeros(1))
    assert found.means[:, 0] / 1e-6 == pytest.approx(approx_fprime(np.zeros(9), naive), abs=1e-4)
    assert np.log(found.chances).sum() == pytest.approx(naive(np.zeros(9)))


def test_fixed_ratings_are_the_naive_maximum(rng):
    table, _ = simulated(rng, 30, 4)
    model = PlackettLuce(alpha=2).fit(runners_of(table))
    in_order = table.sort("race", "place")
    members = np.stack([in_order["horse"], 40 + in_order["jockey"]]).reshape(2, 30, 4)

    def loss(theta):
        strengths = theta[members].sum(axis=0)
        return np.sum(np.logaddexp.accumulate(strengths[:, ::-1], axis=1)[:, ::-1] - strengths) + theta @ theta

    best = minimize(loss, np.zeros(55), tol=1e-8).x
    assert model.scores_ == pytest.approx(best[model.items_.astype(int) + 40 * model.item_kinds_], abs=1e-3)


def test_a_race_of_two_is_a_game(rng):
    table, _ = simulated(rng, 200, 2)
    runners = Runners(table.select("horse"), table["race"], table["place"])
    as_races = DynamicRatings().fit(runners, times=table["race"]).forecasts_[runners.side_of_row]
    pairs = table["horse"].to_numpy().reshape(-1, 2)
    as_games = DynamicRatings().fit(pairs, table["place"][1::2].to_numpy() - 1, times=range(200)).forecasts_
    assert as_races[::2] == pytest.approx(as_games, abs=1e-5)


def test_each_kind_learns_its_own_spread_and_drift_and_intervals_hold(rng):
    table, truth = simulated(rng, 400)
    fixed = PlackettLuce().fit(runners_of(table))
    assert fixed.spreads_ == pytest.approx([1, 0.4], rel=0.3)
    assert covered(fixed.leaderboard(), truth) >= 0.875
    table, truth = simulated(rng, 400, drift=0.08)
    moving = DynamicRatings().fit(runners_of(table), times=table["race"])
    of_horses, of_jockeys = moving.dynamics_["drift_variance"]
    assert (of_horses**0.5, of_jockeys < of_horses / 5) == (pytest.approx(0.08, rel=0.4), True)
    assert covered(moving.leaderboard(), truth) >= 0.875
    given = DynamicRatings(dynamics=moving.dynamics_).fit(runners_of(table), times=table["race"])
    assert given.leaderboard().equals(moving.leaderboard())


@pytest.mark.parametrize("time", [{}, {"time": "day"}])
def test_neither_the_order_of_rows_nor_an_update_changes_the_board(rng, tmp_path, time):
    table, _ = simulated(rng, 80)
    options = {"group": "race", "item": ["horse", "jockey"], "place": "place", **time}
    whole = leaderboard(table, **options).rows
    save(leaderboard(table[:300], **options).model, tmp_path / "m.plm")
    updated = leaderboard(table[240:], update=load(tmp_path / "m.plm"))
    for other in (leaderboard(table[rng.permutation(len(table))], **options).rows, updated.rows):
        assert other["item"].equals(whole["item"])
        assert other["score"].to_numpy() == pytest.approx(whole["score"].to_numpy(), abs=1e-4)
    assert updated.n_new == 30


@pytest.mark.parametrize("time", ["", "--time day"])
def test_a_saved_board_forecasts_and_is_scored_on_the_winner(cli, rng, time):
    table, _ = simulated(rng)
    table[:720].write_csv("past.csv")
    table[720:750].write_csv("next.csv")
    table[720:726].drop("race", "day", "place").with_columns(horse=pl.Series([*"12345", "new"])).write_csv("card.csv")
    cli(f"leaderboard past.csv {RACES} {time} --save m.plm")
    card = cli("predict m.plm card.csv")
    assert (sum(card.column("probability")), "newcomers: 'new'" in card.err) == (pytest.approx(1), True)
    chances = np.array(cli("predict m.plm next.csv").column("probability"))
    found = json.loads(cli("evaluate m.plm next.csv --json").out)
    expected = -np.log(chances[table[720:750]["place"].to_numpy() == 1]).mean()
    assert found["metrics"]["log_loss"] == pytest.approx(expected, abs=0.05 if time else 1e-9)
    assert found["even chances"]["log_loss"] == pytest.approx(np.log(6))
    assert "Nothing is new" in cli("leaderboard past.csv --update m.plm").err


def test_the_worth_of_a_further_member_is_learned(rng):
    skills = rng.normal(0, 0.5, 20)
    rows = []
    for match in range(400):
        sides = np.split(rng.permutation(20)[:4], [rng.integers(1, 4)])
        lead = np.subtract(*(skills[side].sum() + len(side) for side in sides)) + rng.logistic()
        for team, side in enumerate(sides):
            rows += [(match, team, player, "won" if (lead > 0) != team else "lost") for player in side]
    table = pl.DataFrame(rows, ["match", "team", "player", "result"], orient="row")
    for time in ({}, {"time": "match"}):
        board = leaderboard(table, group="match", team="team", item="player", place="result", **time)
        middling = skills.argsort()[8:12]
        chances = board.model.predict_table(pl.DataFrame({"team": [0, 0, 0, 1], "player": middling}))["probability"]
        assert chances[0] == pytest.approx(expit(2 + skills[middling] @ [1, 1, 1, -1]), abs=0.1)
        assert np.corrcoef(board.rows["score"], skills[board.rows["item"].cast(int)])[0, 1] > 0.8


def test_results_as_people_write_them_give_one_board(cli):
    def board(results, flags="--place place"):
        rows = zip("111122223333", "abcdbcadcabd", results.split(","), strict=True)
        Path("r.csv").write_text("race,name,place\n" + "".join(",".join(row) + "\n" for row in rows))
        return cli(f"leaderboard r.csv {flags}").out

    plain = board("1,2,3,3,1,1,3,4,1,2,3,DNS")
    assert board("1st,2nd,DNF,,=1,=1,3,Ret,1,2,PU,wd") == board("1,2,3,3,1,1,3,4,1,2,3,DNS", "") == plain
    assert board("1,2,3.5,3.5,1.5,1.5,3,4,1,2,3,DNS") == plain
    assert board("9,5,0,0,7.5,7.5,2,1,3,2,1,", "--points place") == plain
    assert board("1.5,2,9,9,4,4,5,DNF,1,2,3,", "--points place --lower-wins") == plain


def test_numbered_columns_are_one_kind_and_a_fitted_estimator_serves_tables():
    table = pl.DataFrame({"match": [1, 1, 2, 2], "player1": list("acbc"), "player2": ["b", "d", "a", None]})
    board = leaderboard(
        table.with_columns(points=pl.Series([21, 9, 21, 15])), item="player*", group="match", place="points"
    )
    assert (sorted(board.rows["item"][:2]), board.rows.columns[0]) == (["a", "b"], "rank")
    model = PlackettLuce().fit(Runners({"player1": table["player1"]}, table["match"], [1, 2, 1, 2]))
    assert TableModel.of(model).predict_table(table[:2])["rank"].to_list() == [1, 2]


@pytest.mark.parametrize(
    ("rows", "flags", "message"),
    [
        ("1,a,1,x,1\n1,a,2,y,1\n", "--place result", "line 3: the runner is in this race twice"),
        ("1,a,1,x,1\n1,b,2,x,1\n1,c,3,y,1\n", "--place result --team side", "the team has another result"),
        ("1,a,1,x,1\n1,b,2,y,2\n", "--place result --time day", "other times too"),
        ("1,a,25,x,1\n1,b,18,y,1\n", "--place result", "Name it with --points"),
        ("1,a,1,x,1\n1,b,soon,y,1\n", "--place result", "'soon' in 'result' is no result"),
        ("1,a,1,x,1\n2,b,1,y,1\n", "--place result", "no group has two sides"),
        ("1,a,1,x,1\n1,b,2,y,1\n", "--place result --home", "for a row per game"),
        ("1,a,1,x,1\n1,b,2,y,1\n", "--place result --interval bootstrap", "does not combine"),
    ],
)
def test_what_could_be_misread_is_refused(cli, rows, flags, message):
    Path("r.csv").write_text(f"race,name,result,side,day\n{rows}")
    cli(f"leaderboard r.csv --group race --item name {flags}", fails=message)


@pytest.mark.parametrize("time", ["", "--time day"])
def test_later_files_are_checked_like_the_first(cli, rng, time):
    table, _ = simulated(rng, 20)
    table[:60].write_csv("past.csv")
    cli(f"leaderboard past.csv {RACES} {time} --save m.plm")
    table[60:].with_columns(pl.col("place") % 6).write_csv("zeros.csv")
    for command in ("leaderboard zeros.csv --update m.plm", "evaluate m.plm zeros.csv"):
        cli(command, fails="does not seem to hold places")
    table[:60].with_columns(place=7 - pl.col("place")).write_csv("amended.csv")
    cli("leaderboard amended.csv --update m.plm", fails="holds this race with another result")
    table[60:].with_columns(-pl.col("place")).write_csv("points.csv")
    assert "races 20" in cli("leaderboard points.csv --update m.plm --points place").err


def test_a_covariate_counts_alike_however_it_is_coded(rng):
    table, _ = simulated(rng)
    flag = 1.0 * (rng.random(len(table)) < 0.85)
    columns = (table["horse", "jockey"], table["race"], table["place"])
    one, other = (
        DynamicRatings(in_order=True).fit(Runners(*columns, covariates=x), times=table["day"]).coef_[0]
        for x in (flag, 1 - flag)
    )
    assert (one, abs(one) < 0.25) == (pytest.approx(-other, abs=0.02), True)


def test_clock_times_and_a_result_written_once_per_team_read_like_plain_ones(cli):
    Path("plain.csv").write_text("race,crew,rower,result\n1,x,a,69.25\n1,x,b,69.25\n1,y,c,59\n1,y,d,59\n1,z,e,3601\n")
    Path("typed.csv").write_text("race,crew,rower,result\n1,x,a,\n1,x,b,1:09.25\n1,y,c,59\n1,y,d,\n1,z,e,1:00:01\n")
    flags = "--group race --team crew --item rower --points result"
    plain, typed = (cli(f"leaderboard {name}.csv {flags} --lower-wins").out for name in ("plain", "typed"))
    assert typed == plain
    with pytest.raises(ValueError, match="is a time"):
        leaderboard("typed.csv", group="race", item="rower", points="result")


def test_scoring_the_results_that_a_board_holds_is_pointed_out(rng):
    races, _ = simulated(rng, 20)
    games = pl.DataFrame({"winner": list("aabcc"), "loser": list("bccba")})
    for table, options in ((races, {"group": "race", "item": "horse", "place": "place"}), (games, {})):
        with pytest.warns(UserWarning, match="flatter"):
            leaderboard(table, **options).model.evaluate(table)
