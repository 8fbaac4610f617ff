"""Predicting on a large CSV file, and on a wide one."""

import contextlib
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import benchmark, command, extra_memory, say, timed


def write_rows(path, n_rows, n_columns):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns)).round(5)
    ids = {"id": np.arange(n_rows), "qid": np.arange(n_rows) // 20, "grade": (X[:, 0] > X[:, 1]).astype(int)}
    pl.DataFrame(ids).hstack(pl.from_numpy(X)).write_csv(path)


@benchmark
def predict_file():
    """`predict` of a ranker on a clean CSV with 10 features, beside Polars reading and writing it; imports apart"""

    def prepare(n_rows, n_columns):
        write_rows("train.csv", 200, n_columns)
        command("train rank train.csv -C 0.01 -o model.plm")
        write_rows("rows.csv", n_rows, n_columns)

    def predict():
        command("predict model.plm rows.csv -o scores.csv")

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for n_rows in (500_000, 2_000_000):
            prepare(n_rows, 10)
            ours, _ = timed(predict)
            megabytes, _ = extra_memory(predict)
            theirs, _ = timed(lambda: pl.read_csv("rows.csv").write_csv("copy.csv"))
            size = Path("rows.csv").stat().st_size / 1e6
            say(
                f"{n_rows:,} rows, {size:.0f} MB: preflearn {ours:.2f} s and {megabytes:.0f} MB more memory, "
                f"Polars {theirs:.2f} s: {ours / theirs:.1f}x its time"
            )
        prepare(100, 2000)
        seconds, _ = timed(predict)
        say(f"100 rows of 2,000 columns: {seconds / 2:.2f} ms a column")
