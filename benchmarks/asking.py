"""The questions of `ask`, against random ones, put to a simulated judge."""

import io
import re
import sys
import tempfile
import time
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
from scipy.stats import kendalltau, sem

from benchmarks.harness import benchmark, say
from preflearn.cli._app import run

N_ITEMS = 100
N_ANSWERS = 300
NOISE = 0.5  # On each item's utility, whose deviation is 1. The judge then errs on a seventh of random pairs.
SEEDS = range(12)


def simulated_items(columns, rng):
    """Return a table of items and their true utilities. Useful columns explain 80% of the variance."""
    numbers = rng.normal(size=(N_ITEMS, 3))
    styles = rng.integers(2, size=N_ITEMS)
    direction = rng.normal(size=4)
    of_columns = np.column_stack([numbers, 2 * styles - 1]) @ direction / np.linalg.norm(direction)
    utility = rng.normal(size=N_ITEMS)
    if columns == "useful":
        utility = np.sqrt(0.8) * of_columns + np.sqrt(0.2) * utility
    table = pl.DataFrame({"name": [f"item{row}" for row in range(N_ITEMS)]})
    if columns in ("useless", "useful"):
        table = table.hstack(pl.DataFrame(numbers, ["a", "b", "c"]))
    if columns != "no":  # Coarse columns are useless too, and leave half the items equal.
        table = table.with_columns(style=pl.Series(np.array(["plain", "bold"])[styles]))
    return table, utility


def winner(utility, left, right, rng):
    seen = utility[[left, right]] + NOISE * rng.normal(size=2)
    return "left" if seen[0] > seen[1] else "right"


def outcome(folder, utility, reply):
    """Run `ask` to its budget. Return Kendall's tau of the order that it prints, and its leader's true rank."""
    line = f"ask {folder}/items.csv --answers {folder}/answers.csv --budget {N_ANSWERS} --top {N_ITEMS}"
    out = io.TextIOWrapper(io.BytesIO(), write_through=True)
    with mock.patch("preflearn.cli._ask._read_reply", reply), redirect_stdout(out), redirect_stderr(io.StringIO()):
        status = run(line.split())
    if status:
        raise RuntimeError(f"preflearn {line} failed.")
    printed = pl.read_csv(out.buffer.getvalue())
    in_order = utility[printed["item"].str.strip_prefix("item").cast(int)]
    return kendalltau(-np.arange(N_ITEMS), in_order).statistic, 1 + np.sum(utility > in_order[0])


def session(columns, seed, *, is_random, waits):
    rng = np.random.default_rng(seed)
    table, utility = simulated_items(columns, rng)
    replied = []

    def reply():
        """Read the question off the screen, which `outcome` keeps in memory."""
        waits.extend(time.process_time() - moment for moment in replied[-1:])
        question = sys.stderr.getvalue().rpartition("Question")[2]
        left, right = map(int, re.findall(r"item(\d+)", question))
        replied.append(time.process_time())
        return winner(utility, left, right, rng)

    with tempfile.TemporaryDirectory() as folder:
        table.write_csv(Path(folder, "items.csv"))
        if is_random:
            pairs = rng.choice(np.column_stack(np.triu_indices(N_ITEMS, 1)), N_ANSWERS, replace=False)
            rows = [(f"item{left}", f"item{right}", winner(utility, left, right, rng)) for left, right in pairs]
            pl.DataFrame(rows, ["left", "right", "winner"], orient="row").write_csv(Path(folder, "answers.csv"))
        return outcome(folder, utility, reply)


@benchmark
def asking():
    """100 items and 300 noisy answers, 12 times: Kendall's tau, and the true rank of the leader (± standard error)"""
    taus = {}
    waits = []
    for columns in ("no", "coarse", "useless", "useful"):
        for questions in ("ask's", "random"):
            found = [session(columns, seed, is_random=questions == "random", waits=waits) for seed in SEEDS]
            tau, rank = np.transpose(found)
            taus[columns, questions] = tau
            say(
                f"{columns} columns, {questions} questions: "
                f"tau {tau.mean():.3f} ± {sem(tau):.3f}, leader {rank.mean():.1f} ± {sem(rank):.1f}"
            )
    for columns in ("coarse", "useless"):
        cost = taus["no", "ask's"] - taus[columns, "ask's"]
        say(f"{columns} columns cost {cost.mean():.3f} ± {sem(cost):.3f} of tau")
    say(f"CPU time between questions: median {1000 * np.median(waits):.0f} ms, longest {1000 * max(waits):.0f} ms")
