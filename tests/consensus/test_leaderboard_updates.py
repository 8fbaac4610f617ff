"""What `leaderboard` does by itself: clusters, games that it has read before, and updates at the same time."""

import json
import sys
import threading
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from preflearn import BradleyTerry, load, save
from preflearn.io import updating


def votes(rng, size=300, n_judges=20):
    first = rng.integers(5, size=size)
    second, judge = (first + rng.integers(1, 5, size)) % 5, rng.integers(n_judges, size=size)
    taste = np.arange(5) / 3 + rng.normal(size=(n_judges, 5))
    outcome = rng.random(size) < expit(taste[judge, first] - taste[judge, second])
    return pl.DataFrame({"a": first, "b": second, "outcome": 1 * outcome, "judge": judge})


def games_in(path):
    return load(path).games_["counts"].sum()


def test_the_intervals_allow_for_judges_and_prompts(cli, rng):
    table = votes(rng, 1500).with_columns(prompt=rng.integers(40, size=1500))
    table.write_csv("judges.csv")
    table.rename({"judge": "question_id", "prompt": "worker"}).write_csv("prompts.csv")
    found = cli("leaderboard judges.csv")
    assert "same 'judge'" in found.err
    assert found.column("upper") == pytest.approx(
        cli("leaderboard judges.csv --cluster judge").column("upper"), abs=0.03
    )
    assert json.loads(cli("leaderboard prompts.csv --json").out)["cluster"] == "worker,question_id"
    plain = cli("leaderboard judges.csv --cluster none")
    assert plain.column("score") == pytest.approx(found.column("score"))
    widths = [np.subtract(one.column("upper"), one.column("lower")).mean() for one in (plain, found)]
    assert widths[1] > 1.4 * widths[0]


@pytest.mark.parametrize("n_judges", [1, 3])
def test_too_few_judges_are_no_clusters(cli, rng, n_judges):
    votes(rng, n_judges=n_judges).write_csv("votes.csv")
    assert cli("leaderboard votes.csv").out == cli("leaderboard votes.csv --cluster none").out


def test_one_judge_gives_the_plain_board(cli, rng):
    votes(rng, n_judges=1).write_csv("votes.csv")
    assert cli("leaderboard votes.csv --judge judge --report page.html").out == cli("leaderboard votes.csv").out


@pytest.mark.parametrize("columns", [["a", "b", "outcome"], ["a", "b", "outcome", "judge"]])
@pytest.mark.parametrize(
    ("first", "second"), [((0, 200), (200, 300)), ((0, 200), (150, 300)), ((0, 200), (0, 300)), ((100, 300), (0, 150))]
)
def test_every_game_counts_once_however_the_files_overlap(cli, rng, columns, first, second):
    table = votes(rng).select(columns)
    for name, rows in {"all": (0, 300), "first": first, "second": second, "middle": (120, 140)}.items():
        table[slice(*rows)].write_csv(f"{name}.csv")
    cli("leaderboard first.csv --save m.plm")
    updated = cli("leaderboard second.csv --update m.plm")
    assert updated.column("upper") == pytest.approx(cli("leaderboard all.csv").column("upper"))
    before = Path("m.plm").read_bytes()
    for name in ("second", "first", "middle", "all"):
        again = cli(f"leaderboard {name}.csv --update m.plm")
        assert "the model is unchanged" in again.err
        assert again.out == updated.out
    assert Path("m.plm").read_bytes() == before


def test_rematches_count_even_in_sorted_files(cli):
    Path("may.csv").write_text("winner,loser\n" + "A,B\n" * 30 + "B,A\n" * 10)
    Path("june.csv").write_text("winner,loser\n" + "A,B\n" * 20 + "B,A\n" * 8)
    Path("july.csv").write_text("winner,loser\nB,A\n")
    cli("leaderboard may.csv --save m.plm")
    for name, total in (("june", 68), ("july", 69), ("july", 69)):
        cli(f"leaderboard {name}.csv --update m.plm")
        assert games_in("m.plm") == total


def test_games_with_ids_are_known_in_any_order(cli, rng):
    table = votes(rng).with_row_index("id")
    table[:200].write_csv("first.csv")
    table[100:].sample(fraction=1, shuffle=True, seed=0).with_columns(note=pl.lit("new")).write_parquet(
        "second.parquet"
    )
    cli("leaderboard first.csv --save m.plm")
    assert "holds 100 of these games" in cli("leaderboard second.parquet --update m.plm").err
    assert games_in("m.plm") == 300


def test_an_unknown_team_is_average_in_python_and_in_the_command(cli, rng):
    table = votes(rng)
    model = BradleyTerry().fit(table["a", "b"].to_numpy(), table["outcome"])
    save(model, "m.plm")
    Path("fixtures.csv").write_text("a,b\n4,9\n8,9\n")
    with pytest.warns(UserWarning, match="rated as average: 8, 9"):
        chances = model.predict_proba([(4, 9), (8, 9)])
    assert cli("predict m.plm fixtures.csv").column("win") == pytest.approx(chances, abs=1e-6)
    assert 0.5 == chances[1] < chances[0] < expit(model.scores_[4])
    Path("more.csv").write_text("winner,loser\n4,0\n")
    assert len(cli("leaderboard more.csv --update m.plm").rows) == 5


@pytest.mark.skipif(sys.platform == "win32", reason="There the later update is refused.")
def test_an_update_waits_for_another_and_both_count(cli, rng):
    for name in ("first", "second", "third"):
        votes(rng).write_csv(f"{name}.csv")
    cli("leaderboard first.csv --save m.plm")
    cli("leaderboard second.csv --update m.plm --save next.plm")
    later = threading.Thread(target=cli, args=["leaderboard third.csv --update m.plm"])
    with updating(Path("m.plm")):
        later.start()
        later.join(0.5)
        Path("next.plm").replace("m.plm")
    later.join()
    assert games_in("m.plm") == 900
    assert not list(Path().glob(".*"))


def test_an_update_is_refused_if_the_model_changed_in_spite_of_the_lock(cli, rng, monkeypatch):
    for name in ("first", "second"):
        votes(rng).write_csv(f"{name}.csv")
    cli("leaderboard first.csv --save m.plm")
    add = BradleyTerry.partial_fit

    def add_while_another_writes(model, *arguments, **options):
        save(BradleyTerry(0).fit([(1, 2), (2, 1)]), "m.plm")
        return add(model, *arguments, **options)

    monkeypatch.setattr(BradleyTerry, "partial_fit", add_while_another_writes)
    cli("leaderboard second.csv --update m.plm", fails="another program changed this")
    assert games_in("m.plm") == 2
