"""Reading a large file, and the cost of starting a process."""

import os
import subprocess
import sys
import tempfile
from contextlib import chdir, contextmanager
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
from sklearn.datasets import load_svmlight_file

from benchmarks.gaussian_process import random_pairs
from benchmarks.harness import benchmark, say, timed
from preflearn.datasets import make_queries
from preflearn.io import read_svmlight, write_svmlight

FIT = "import preflearn as p; p.InstanceRanker().fit(*p.datasets.make_queries(10, 10))"


@benchmark
def reading():
    """A 500 MB SVMlight file with 136 features a row"""
    X, y, groups = make_queries(30, 120, 136)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.txt")
        write_svmlight(path, X.round(6), y, groups)
        path.write_bytes(path.read_bytes() * round(5e8 / path.stat().st_size))
        ours, _ = timed(lambda: read_svmlight(path).X.nnz, warm_up=False)
        # Without query ids, as scikit-learn's reading of them takes time quadratic in the rows.
        theirs, _ = timed(lambda: load_svmlight_file(str(path))[0].nnz, warm_up=False)
    say(f"preflearn {ours:.1f} s, load_svmlight_file {theirs:.1f} s: {theirs / ours:.1f}x")


def python(*arguments, **environment):
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True, env=os.environ | environment)


@contextmanager
def as_installed():
    """Work in a new folder, with bytecode cached there. Installing writes it, but a checkout may have none."""
    with (
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
        mock.patch.dict(os.environ, PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=folder),
    ):
        yield


def without_compiled_code(*arguments):
    with tempfile.TemporaryDirectory() as cache:
        python(*arguments, NUMBA_CACHE_DIR=cache)


@benchmark
def start_up():
    """Whole processes, relative to importing sklearn.svm"""
    with as_installed():
        unit, _ = timed(lambda: python("-c", "import sklearn.svm"))
        say(f"import sklearn.svm: {unit:.2f} s")
        for name, work in (
            ("later fits", lambda: python("-c", FIT)),
            ("first fit of 100 rows, compiling", lambda: without_compiled_code("-c", FIT)),
            ("preflearn --help", lambda: python("-m", "preflearn", "--help")),
        ):
            seconds, _ = timed(work, warm_up="first" not in name)
            say(f"{name}: {seconds:.2f} s, {seconds / unit:.2f}x")


@benchmark
def start_up_commands():
    """Whole processes of `predict` and `leaderboard` beside importing scikit-learn and Polars; and a first `train`"""
    X, y, groups = make_queries(10, 10)
    rng = np.random.default_rng(0)
    games = np.char.add("player", random_pairs(30, 1000, rng).astype(str))
    with as_installed():
        pl.DataFrame(X).with_columns(grade=y, qid=groups).write_csv("rows.csv")
        pl.DataFrame(games, ["winner", "loser"], orient="row").write_csv("games.csv")
        train = "-m preflearn train rank rows.csv -o model.plm".split()
        later, _ = timed(lambda: python(*train))
        first, _ = timed(lambda: without_compiled_code(*train), warm_up=False)
        say(f"train on 100 rows: {first:.1f} s at first and {later:.1f} s later, so {first - later:.1f} s to compile")
        processes = {
            "import sklearn.base, polars": ["-c", "import sklearn.base, polars"],
            "predict on 100 rows": "-m preflearn predict model.plm rows.csv".split(),
            "leaderboard of 1,000 games": "-m preflearn leaderboard games.csv".split(),
        }
        # In turns, so that a slow spell of the machine hits all alike. The first round writes the bytecode.
        rounds = [[timed(partial(python, *line), 1, warm_up=False)[0] for line in processes.values()] for _ in range(8)]
    medians = np.median(rounds[1:], axis=0)
    for name, seconds in zip(processes, medians, strict=True):
        say(f"{name}: {seconds:.2f} s, {seconds / medians[0]:.2f}x")
