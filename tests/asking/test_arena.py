"""Models' answers, compared blind within a prompt."""

import io
from collections import Counter
from pathlib import Path

import polars as pl
import pytest
from scipy.special import expit

from preflearn.asking import Arena, Cards, Panel
from preflearn.io import read_table

from judging import Site, lines, texts

STRENGTHS = {"alpha": 4, "beta": 0.1, "gamma": 0, "delta": -4}
ASK = "ask replies.csv --group prompt --name model --answers answers.csv"


@pytest.fixture
def start(cli, rng):
    rows = [
        (f"={prompt}?", name, f"{name} corp", f"{name}-{prompt}", f"{prompt} {strength} reply")
        for prompt in range(20)
        for name, strength in STRENGTHS.items()
    ]
    pl.DataFrame(rows, ["prompt", "model", "maker", "answer_id", "answer"], orient="row").write_csv("replies.csv")

    def start():
        table = read_table(["replies.csv"])
        arena = Arena(table, "prompt", "model", [], "information")
        panel = Panel(arena, Path("answers.csv"), None)
        panel._rng = rng
        return Site(panel, Cards(table, None, arena.hidden, arena.shared))

    return start


def test_questions_are_blind_and_go_where_the_board_is_unsure(start, cli, rng):
    site = start()
    with site.study:
        turns = [site.join(f"judge {number}") for number in range(6)]
        for number in range(60):
            turn = turns[number % 6]
            assert not any(name in str(turn) for name in STRENGTHS)
            (prompt, left, _), (same, right, _) = map(str.split, texts(turn))
            assert (prompt, [field["text"] for field in turn["shared"]]) == (same, [f"={prompt}?"])
            turns[number % 6] = site.reply(turn, int(rng.random() > expit(float(left) - float(right))))
            site.settle()
    votes = pl.read_csv("answers.csv")
    meetings = Counter(map(frozenset, votes.select("left", "right").rows()))
    assert meetings[frozenset(["beta", "gamma"])] > meetings[frozenset(["alpha", "delta"])]
    assert votes["prompt"].value_counts()["count"].max() <= 5
    assert not votes.select("judge", "prompt").is_duplicated().any()
    board = cli("leaderboard answers.csv")
    assert board.column("item", str)[::3] == ["alpha", "delta"]
    assert all(name in board.read_as.partition("cluster")[2] for name in ("judge", "prompt"))
    assert start().study.answers == site.study.answers


def test_the_terminal_is_blind_too(start, cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("l\nr\nq\n"))
    asked = cli(ASK)
    assert not any(name in asked.err for name in STRENGTHS)
    assert (set(asked.column("item", str)), lines()[0]) == (set(STRENGTHS), "left,right,winner,judge,prompt")


def test_what_is_no_arena_is_refused(start, cli):
    cli("ask replies.csv --group prompt --answers answers.csv", fails="go together")
    cli(ASK.replace("prompt", "answer_id"), fails="has two rows")
    cli(ASK.replace("model", "prompt"), fails="another row")
    Path("answers.csv").write_text("left,right,winner,judge,prompt\nalpha,beta,left,Ann,another\n")
    cli(ASK, fails="lacks these two answers")
