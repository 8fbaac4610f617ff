import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from preflibtools.instances import OrdinalInstance
from sklearn.linear_model import LogisticRegression

from preflearn import orderings_from_ranks
from preflearn.io import read_preflib, write_preflib

METHODS = ["kemeny", "borda", "copeland", "bucket-order", "plackett-luce", "mallows"]


@pytest.mark.parametrize(
    "content",
    [
        "model_a,model_b,winner\nA,B,model_a\nB,A,tie (bothbad)\nB,A,both_bad\n",
        'model_a,model_b,text,winner_model_a,winner_model_b,winner_tie\nA,B,"\n""",1,0,0\n' + "B,A,,0,0,1\n" * 2,
        "left,right,winner\nB,A,A\nB,A,Draw\nA,B,tie\n",
        "Home Team;Away Team;Home Score;Away Score\nB;A;0;2\nB;A;1;1\nA;B;0;0\n",
        "winner,loser,winner_score,loser_score,result\nA,B,68,72,0-1\nB,A,1,1,draw\nA,B,1,2,tie\n",
        "first,second,outcome\nB,A,0\nB,A,0.5\nA,B,0.5\n",
    ],
)
def test_every_layout_of_games_gives_the_same_table(cli, content):
    Path("games.csv").write_text(content)
    board = cli("leaderboard games.csv --alpha 0")
    assert list(board.rows[0]) == ["rank", "item", "score", "lower", "upper", "best_rank", "worst_rank", "games"]
    assert (board.column("item", str), board.column("games", int)) == (["A", "B"], [3, 3])
    assert board.column("score")[0] == pytest.approx(np.log(2) / 2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "model_a,model_b,winner\nA,B,model_a\nA,B,tie\nA,B,model_c\n",
            "line 4: 'model_c' in 'winner' is no known winner",
        ),
        ("model_a,model_b,winner\nA,B,\nA,B,\n", "no column says who won"),
        ("model_a,model_b,winner\nA,B,1\nA,B,0\n", "could mean either side"),
        ("left,right\nA,B\n", "no column says who won"),
        ("x,y,z\nA,B,A\n", "--first and --second"),
    ],
)
def test_an_unclear_winner_is_an_error(cli, content, message):
    Path("games.csv").write_text(content)
    cli("leaderboard games.csv", fails=message)


@pytest.mark.parametrize(
    "content",
    [
        "# TITLE:\n"
        "# NUMBER ALTERNATIVES: 3\n# ALTERNATIVE NAME 1: a\n# ALTERNATIVE NAME 2: b\n# ALTERNATIVE NAME 3: c\n"
        "2: 3, 1, 2\n1: {3 ,1},2\n",
        "3\n1,a\n2,b\n3,c\n3,3,2\n2,3,1,2\n1,{3,1},2\n",
        "# NUMBER ALTERNATIVES: 3\n# NUMBER CATEGORIES: 3\n# ALTERNATIVE NAME 1: a\n# ALTERNATIVE NAME 2: b\n"
        "# ALTERNATIVE NAME 3: c\n2: 3,1,2\n1: {3,1},{},2\n",
        "a,b,c,count\n2,3,1,2\n1,3,1,1\n",
        "voter,1st,2nd,3rd\nx,c,a,b\ny,c,a,b\nz,a=c,b,\n",
        "ranking\nc>a>b\nc > a > b\na=c>b\n",
        "judge,item,rank,count\nx,a,2,2\nx,b,3,2\nx,c,1,2\ny,a,1,1\ny,b,2,1\ny,c,1,1\n",
    ],
)
def test_every_layout_of_rankings_gives_the_same_points(cli, content):
    Path("votes").write_text(content)
    found = cli("aggregate votes --method borda")
    assert (found.column("item", str), found.column("score")) == (["c", "a", "b"], [5.5, 3.5, 0])


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        ("home,away,winner\n0,1,home\n0,1,tie\n", "--first away --second home"),
        ("first,second,outcome\n0,1,1\n0,1,0.5\n0,1,1\n", ""),
    ],
)
def test_a_result_keeps_its_meaning_whatever_the_sides_are_called(cli, content, flags):
    Path("games.csv").write_text(content)
    assert cli(f"leaderboard games.csv {flags}").column("item", str) == ["0", "1"]


def test_numbers_under_places_are_never_guessed(cli):
    Path("votes.csv").write_text("1,2,3\n3,1,2\n")
    cli("aggregate votes.csv", fails="--layout")
    assert cli("aggregate votes.csv --layout ranks").column("item", str) == ["2", "3", "1"]
    assert cli("aggregate votes.csv --layout orderings").column("item", str) == ["3", "1", "2"]


@pytest.mark.parametrize(
    ("Y", "kind"), [([[1, 2, 3]], "soc"), ([[2, np.nan, 1]], "soi"), ([[1, 1, 3]], "toc"), ([[1, 1, np.nan]], "toi")]
)
def test_written_files_are_read_by_preflibtools(tmp_path, Y, kind):
    path = tmp_path / f"votes.{kind}"
    assert write_preflib(path, Y * 2, [2, 3], items=["a: x", "b", "c"]) == kind
    peer, ours = OrdinalInstance(str(path)), read_preflib(path)
    assert (peer.data_type, peer.num_voters, ours.weight.tolist(), ours.items[0]) == (kind, 5, [5], "a: x")
    np.testing.assert_array_equal(ours.ranks, Y)


def test_every_real_file_of_rankings(cli, data):
    for path in sorted(data.glob("rankings/*/*")):
        for method in METHODS:
            found = json.loads(cli(f"aggregate --json --method {method}", path).out)
            assert (len(found["rows"]), found["rows"][0]["rank"], found.get("is_optimal", True)) == (
                found["items"],
                1,
                True,
            )
        if path.suffix != ".gz":
            ours, peer = read_preflib(path), OrdinalInstance(str(path))
            orders = orderings_from_ranks(ours.ranks, range(1, len(ours.items) + 1))
            assert [[set(np.ravel(tier)) for tier in order] for order in orders] == [
                list(map(set, order)) for order in peer.orders
            ]


def test_real_leaderboards(cli, data):
    football = cli("leaderboard --home", data / "pairs" / "football" / "results.csv.gz")
    assert (len(football.rows), football.rows[0]["item"]) == (337, "Brazil")
    models = cli("leaderboard --cluster worker --elo", data / "pairs" / "llmfao" / "crowd-comparisons.csv.gz")
    assert (len(models.rows), models.rows[0]["item"]) == (59, "GPT 4")


def test_a_covariate_has_an_interval_that_follows_the_options(cli, rng):
    length, noise = rng.normal(size=(2, 300))
    won = length + rng.logistic(size=300) > 0
    games = {"first": "a", "second": "b", "outcome": won * 1, "length": length, "noise": noise / 1e4}
    once = pl.DataFrame(games).with_row_index("prompt")
    once.write_csv("once.csv")
    pl.concat([once] * 4).write_csv("copies.csv")

    def widths(flags):
        found = json.loads(cli(f"leaderboard --covariate length --covariate noise --alpha 0 --json {flags}").out)
        return np.diff(list(found["covariate_intervals"].values())).ravel()

    design = np.column_stack([length, noise, np.ones(300)])
    chance = LogisticRegression(C=np.inf, fit_intercept=False).fit(design, won).predict_proba(design)[:, 1]
    errors = np.sqrt(np.linalg.inv(design.T * chance * (1 - chance) @ design).diagonal()[:2]) * [1, 1e4]
    assert widths("once.csv") == pytest.approx(2 * 1.96 * errors, rel=0.01)
    assert widths("once.csv --level 0.5") == pytest.approx(2 * 0.6745 * errors, rel=0.01)
    assert widths("copies.csv --cluster none") == pytest.approx(1.96 * errors, rel=0.01)
    for interval in ("hessian", "bootstrap"):
        assert widths(f"copies.csv --cluster prompt --interval {interval}") == pytest.approx(3.92 * errors, rel=0.15)
    *_, real, doubtful = cli("leaderboard once.csv --covariate length --covariate noise").err.splitlines()
    assert ("95% interval" in real, "no effect" in real, "no effect" in doubtful) == (True, False, True)
    assert "interval" not in cli("leaderboard once.csv --covariate length --interval none").err
