import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from preflearn import BradleyTerry, save

TIMED = "leaderboard games.csv --time date --home"


@pytest.fixture
def games(cli, rng):
    """Rovers start best and end worst."""
    names, first = np.array(["Rovers", "City", "United", "<b>$Town$"]), rng.integers(4, size=600)
    second = (first + rng.integers(1, 4, 600)) % 4
    strength = np.column_stack([np.linspace(3, -3, 600), np.tile([1, 0, -1], (600, 1))])
    lead = (strength[np.arange(600), first] - strength[np.arange(600), second] + 0.5) / 2
    table = pl.DataFrame(
        {
            "date": np.datetime64("2020-01-01") + np.arange(600),
            "home": names[first],
            "away": names[second],
            "home_score": rng.poisson(1.5 * np.exp(lead / 2)),
            "away_score": rng.poisson(1.5 * np.exp(-lead / 2)),
            "pitch": rng.choice(["grass", "turf"], 600),
        }
    )
    for name, rows in (("games", table), ("early", table[:500]), ("late", table[500:])):
        rows.write_csv(f"{name}.csv")
    Path("fixtures.csv").write_text("home,away,pitch\nCity,Rovers,turf\nRovers,City,turf\nCity,Newtown,turf\n")
    return table


def test_the_board_follows_time(cli, games):
    assert cli(TIMED).column("item", str)[-1] == "Rovers"
    early = json.loads(cli(f"{TIMED} --at 2020-04-01 --json --report page.html").out)["rows"]
    assert (early[0]["item"], max(row["last_game"] for row in early)) == ("Rovers", "2020-04-01")
    page = Path("page.html").read_text()
    assert ("History" in page, "<b>$Town" in page) == (True, False)
    assert cli(f"{TIMED} --by pitch --top 1").column("category", str) == ["grass", "turf"]


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%Y%m%d"])
def test_dates_as_people_write_them(cli, games, form):
    expected = cli(TIMED).out
    games.with_columns(pl.col("date").dt.strftime(form)).write_csv("games.csv")
    assert cli(TIMED).out == expected


@pytest.mark.parametrize("options", ["", "--ties davidson", "--time date", "--time date --by pitch"])
def test_a_saved_model_forecasts_is_scored_and_is_updated(cli, games, options):
    cli(f"leaderboard early.csv --home --save m.plm {options}")
    forecast = cli("predict m.plm fixtures.csv")
    win, draw, loss = (np.array(forecast.column(name)) for name in ("win", "draw", "loss"))
    assert (list(forecast.rows[0])[:2], "'Newtown'" in forecast.err) == (["home", "away"], True)
    assert (win + draw + loss == pytest.approx(1), win[0] > loss[1], 0.1 < draw[2] < 0.4) == (True, True, True)
    metrics = json.loads(cli("evaluate m.plm late.csv --json --report page.html").out)["metrics"]
    assert (metrics["log_loss"] < 0.62) == ("--time" in options)
    updated, whole = cli("leaderboard late.csv --update m.plm"), cli(f"leaderboard games.csv --home {options}")
    assert updated.column("upper") == pytest.approx(whole.column("upper"))
    assert cli("predict m.plm fixtures.csv").column("win")[0] > win[0]


def test_a_lower_ranked_probability_score_is_the_better(cli, games):
    cli("leaderboard early.csv --save fixed.plm")
    cli("leaderboard early.csv --time date --save moving.plm")
    metric = "late.csv --metric ranked_probability_score"
    found = cli(f"compare fixed.plm moving.plm {metric}")
    assert found.column("value")[1] < found.column("value")[0]
    assert "moving.plm is better than fixed.plm" in found.err
    cli(f"evaluate moving.plm {metric} --report page.html")
    assert "The model beats even chances" in Path("page.html").read_text()


def test_games_that_a_model_holds_are_neither_added_twice_nor_used_for_their_own_forecast(cli, games):
    cli("leaderboard early.csv --time date --save m.plm")
    before = cli("evaluate m.plm late.csv").out
    updated = cli("leaderboard games.csv --update m.plm")
    assert ("holds 500 of these games" in updated.err, "games 600" in updated.err) == (True, True)
    assert cli("evaluate m.plm late.csv").out == before


def test_a_model_from_python_and_weighted_games(cli):
    save(BradleyTerry(0).fit([(1, 2), (2, 1)], weight=[3, 1]), "m.plm")
    Path("games.csv").write_text("winner,loser,count\n1,2,3\n2,1,1\n")
    assert cli("predict m.plm games.csv").column("win") == pytest.approx([0.75, 0.25])
    cli("leaderboard games.csv --weight count --alpha 0 --save m.plm")
    assert cli("evaluate m.plm games.csv").column("value") == pytest.approx([0.5623, 0.1875, 0.75], abs=1e-4)


def test_judges_and_categories(cli, rng):
    a, b = np.array([rng.choice(6, 2, replace=False) for _ in range(900)]).T
    judge, topic = rng.choice(["Ann", "Bo", "Cy"], 900), rng.choice(["code", "prose"], 900)
    skill = np.array([[5, 4, 3, 2, 1, 0], [3, 5, 3, 2, 1, 0]])[1 * (topic == "prose")[:, None], np.column_stack([a, b])]
    is_won = (judge != "Cy") * (skill[:, 0] - skill[:, 1]) + rng.logistic(size=900) > 0
    votes = {"a": a, "b": b, "outcome": 1 * is_won, "judge": judge, "topic": topic}
    pl.DataFrame(votes).write_csv("votes.csv")
    found = cli("leaderboard votes.csv --judge judge --json --report page.html")
    assert "weigh less: 'Cy'." in found.err
    result = json.loads(found.out)
    assert ([row["unreliable"] for row in result["judges"]], sum(row["games"] for row in result["rows"])) == (
        [True, False, False],
        1800,
    )
    best = cli("leaderboard votes.csv --judge judge --by topic --top 1")
    assert [(row["category"], row["item"]) for row in best.rows] == [("code", "0"), ("prose", "1")]
    assert "lower" not in cli("leaderboard votes.csv --by topic --interval none").rows[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--at 2020-05-01", "Name their column with --time"),
        ("--time date --at May", "--at must be a date"),
        ("--time date --at 2019-05-01", "No game was played by"),
        ("--time pitch", "is not a date"),
        ("--time date --ties half", "--ties does not combine with --time"),
        ("--time date --by date", "past the limit of 20"),
        ("--by pitch --cluster pitch", "does not combine"),
        ("--save games.csv", "also an input"),
        ("--update games.csv", "not a preflearn model"),
    ],
)
def test_what_cannot_work_is_refused(cli, games, options, message):
    cli(f"leaderboard games.csv {options}", fails=message)


def test_czechoslovakia_has_left_the_football_table(cli, data):
    command = "leaderboard --time date --home"
    teams = cli(command, data / "pairs" / "football" / "results.csv.gz").column("item", str)
    assert ("Czechoslovakia" in teams, {"Spain", "Argentina", "France"} <= set(teams[:8])) == (False, True)
