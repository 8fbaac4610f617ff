"""How the time and memory of every command grow with its input."""

import tempfile
import time
from contextlib import chdir
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl

from benchmarks.harness import benchmark, command, extra_memory, say

USUAL_ROWS = 10_000
MODELS = {
    "rank": "rows.csv --target grade --group list --id id",
    "select": "rows.csv --target chosen --group list --id id",
    "ordinal": "rows.csv --target grade --id id",
    "ordered-logit": "rows.csv --target grade --id id",
    "regress": "rows.csv --target amount --id id",
    "classify": "rows.csv --target primary --id id",
    "multilabel": "rows.csv --target secondary --id id",
    "layered": "rows.csv --target primary --secondary secondary --id id",
    "label-rank": "rows.csv --target r0,r1,r2,r3,r4 --id id",
    "choice": "rows.csv --target chosen --group list --person person",
}
OTHERS = [
    "train rank clicks.csv --group list --query query --id id -o clicks.plm",
    "evaluate clicks.plm clicks.csv",
    "train pairs games.csv --items items.csv --id name --ignore date --ignore judge -o pairs.plm",
    "train pairs answers.csv -o reward.plm",
    "train choice rows.csv --target chosen --group list --person person --columns x0,x1,x2,colour --tastes individual"
    " -o tastes.plm",
    "predict tastes.plm shelf.csv",
    "train recommend plays.csv -o recommend.plm",
    "predict recommend.plm users.csv --top 10 -o out.csv",
    "retrain rank.plm rows.csv -o again.plm",
    "predict select.plm rows.csv --top 2 --report out.html -o out.csv",
    "evaluate rank.plm rows.csv --report out.html",
    "compare rank.plm rows.csv --column x0",
    "inspect rank.plm rows.csv",
    "export rank.plm --format onnx -o out.onnx",
    "backtest rows.csv --target chosen --group list --columns x0,x1,x2,colour -o out.csv",
    "leaderboard games.csv --judge judge -o out.csv",
    "leaderboard games.csv --time date -o out.csv",
    "leaderboard races.csv --group race --item horse --place place -o out.csv",
    "leaderboard races.csv --group race --item horse --place place --time date -o out.csv",
    "aggregate ballots.csv -o out.csv",
    "design levels.csv --versions {versions} -o design.csv",
    "ask items.csv --id name --answers votes.csv",
]


def write_rows(size, rng):
    """Lists of ten rows, with ten numbers, a category, and a target for each task."""
    X = rng.normal(size=(size, 10))
    scores = X @ rng.normal(size=(10, 5)) / 3 + np.abs(X[:, :5]) + rng.normal(size=(size, 5))
    ranks = (-scores).argsort().argsort() + 1
    row = np.arange(size)
    rows = pl.DataFrame(X.round(3), [f"x{column}" for column in range(10)]).with_columns(
        *pl.DataFrame(ranks, [f"r{label}" for label in range(5)]),
        colour=rng.choice(["red", "green", "blue"], size),
        id=row,
        list=row // 10,
        person=row // 100,
        amount=scores[:, 0].round(3),
        grade=np.digitize(scores[:, 0], [0, 1, 2]),
        chosen=scores[:, 0] == scores[:, 0].reshape(-1, 10).max(axis=1).repeat(10),
        primary=np.array(list("abcde"))[scores.argmax(axis=1)],
        secondary=pl.Series(["|".join(np.array(list("abcde"))[(own == 2) | (own == 3)]) for own in ranks]),
    )
    rows.write_csv("rows.csv")
    rows.head(5).select("x0", "x1", "x2", "colour").write_csv("shelf.csv")
    shown = rows[row // 100 * 10 + row % 10].select("id", "grade", pl.col("^x.*$"), query="list")
    shown = shown.with_columns(list=row // 10, position=row % 10 + 1)
    is_clicked = rng.random(size) * (row % 10 + 1) < shown["grade"].to_numpy() / 4 + 0.1
    shown.with_columns(clicked=is_clicked).drop("grade").write_csv("clicks.csv")
    ballots = rng.normal(np.arange(12) / 4, size=(size, 12)).argsort().argsort() + 1
    pl.DataFrame(ballots, [f"party {letter}" for letter in "abcdefghijkl"]).write_csv("ballots.csv")


def write_names(size, rng):
    """Games, races and plays, with a name for every 50 rows."""
    n_names = size // 50
    names = np.char.add("name", np.arange(n_names).astype(str))
    features = rng.normal(size=(n_names, 5))
    worth = features[:, 0] + rng.normal(size=n_names) / 2
    pl.DataFrame(features.round(3)).with_columns(name=names).write_csv("items.csv")
    fields = (rng.integers(n_names, size=(size, 1)) + rng.integers(1, n_names // 10, (size, 10)).cumsum(1)) % n_names
    places = (-worth[fields] - rng.gumbel(size=fields.shape)).argsort().argsort() + 1
    pairs = np.where(places[:, :1] < places[:, 1:2], fields[:, :2], fields[:, 1::-1])
    row = np.arange(size)
    dates = np.datetime64("2020-01-01") + row // 50
    games = pl.DataFrame(names[pairs], ["winner", "loser"], orient="row")
    games.with_columns(date=dates, judge=rng.integers(n_names, size=size)).write_csv("games.csv")
    votes = games.head(size // 10).select(left="winner", right="loser", winner=pl.lit("left"), judge=pl.lit("one"))
    votes.write_csv("votes.csv")
    races = {"race": row // 10, "horse": names[fields.ravel()[:size]], "place": places.ravel()[:size], "date": dates}
    pl.DataFrame(races).write_csv("races.csv")
    plays = pl.DataFrame({"user": row // 20, "item": (row // 20 % 7 + n_names * rng.random(size) ** 2).astype(int)})
    plays.write_csv("plays.csv")
    plays.select("user").unique().write_csv("users.csv")


def write_texts(size, rng):
    words = np.array(["".join(rng.choice(list("abdeiklmnorstu"), 6)) for _ in range(size // 2)])

    def texts(power):
        return [" ".join(words[(len(words) * rng.random(30) ** power).astype(int)]) for _ in range(size // 10)]

    pl.DataFrame({"chosen": texts(3), "rejected": texts(2.5)}).write_csv("answers.csv")
    levels = {"attribute": np.repeat(list("abcde"), 4), "level": np.tile(list("wxyz"), 5)}
    pl.DataFrame(levels).write_csv("levels.csv")


def lines():
    features = ",".join(f"x{column}" for column in range(10))
    for task, roles in MODELS.items():
        yield f"train {task} {roles} --columns {features},colour -o {task}.plm"
        yield f"predict {task}.plm rows.csv -o out.csv"
        yield f"evaluate {task}.plm rows.csv"
    yield from OTHERS


def measure(line):
    start = time.perf_counter()
    with mock.patch("builtins.input", return_value="q"):
        megabytes, _ = extra_memory(lambda: command(line))
    return time.perf_counter() - start, megabytes


@benchmark
def command_growth():
    """Every command at its defaults on 10,000 simulated rows, and on ten times as many rows and names; imports apart"""
    with tempfile.TemporaryDirectory() as root:
        folders = {size: Path(root, str(size)) for size in (2000, USUAL_ROWS, 10 * USUAL_ROWS)}
        for size, folder in folders.items():
            folder.mkdir()
            with chdir(folder):
                for write in (write_rows, write_names, write_texts):
                    write(size, np.random.default_rng(0))
        for line in lines():
            found = []
            for size, folder in folders.items():  # The first, small run imports and loads what the command needs.
                with chdir(folder):
                    found.append(measure(line.format(versions=size // 1000)))
            _, usual, large = found
            growth = large[0] / usual[0]
            say("{:5.1f} s {:4.0f} MB; {:5.1f} s {:4.0f} MB; {:4.1f}x  {}".format(*usual, *large, growth, line[:90]))
