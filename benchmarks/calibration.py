"""Whether stated chances come true, and whether the intervals of `compare` cover the truth."""

import gzip
import io
import tempfile
from contextlib import chdir, redirect_stderr

import numpy as np
import polars as pl

from benchmarks.harness import benchmark, data, say
from preflearn.cli._app import run
from preflearn.metrics import ndcg
from preflearn.model_selection import compare


def command(text, *paths):
    with redirect_stderr(io.StringIO()) as told:
        assert run([*text.split(), *map(str, paths)]) == 0, told.getvalue()
    return told.getvalue()


def calibration_error(chances, is_right):
    """The mean gap between stated and found, over ten bins of equal width."""
    number = np.minimum(10 * chances, 9).astype(int)
    return np.abs(np.bincount(number, chances - is_right)).sum() / len(chances)


def predicted(flags, path):
    command(f"predict model.plm {flags} -o out.parquet", path)
    return pl.read_parquet("out.parquet")


@benchmark
def calibration_arxiv():
    """The chance of the primary category, and --accept 0.9, on the test year"""
    folder = data("layered", "arxiv")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        flags = "--text text --target primary --model linear"
        told = command(f"train layered {flags} -o model.plm", folder / "train.csv.gz")
        found = predicted("--probabilities --accept 0.9", folder / "test.csv.gz")
    is_right = (found["primary"] == pl.read_csv(folder / "test.csv.gz", infer_schema=False)["primary"]).to_numpy()
    taken, error = found["accepted"].to_numpy(), calibration_error(found["probability"].to_numpy(), is_right)
    say("\n  ".join(told.splitlines()))
    say(f"accuracy {is_right.mean():.3f}, calibration error {error:.4f}")
    say(f"--accept 0.9 takes {taken.mean():.1%}, of which {is_right[taken].mean():.1%} are right")


@benchmark
def calibration_pools():
    """The chance to be selected after 2004, and to be relevant in MQ2008's first fold"""
    queries = data("ltr", "mq2008")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for name in ("mlb_allstar", "mlb_hall_of_fame"):
            rows = pl.read_csv(data("selection", name, "data.csv.gz"), infer_schema_length=None)
            rows.filter(pl.col("time") <= 2004).write_parquet("train.parquet")
            (test := rows.filter(pl.col("time") > 2004)).write_parquet("test.parquet")
            for model in ("linear", "trees"):
                flags = f"--group event --id candidate --time time --model {model}"
                told = command(f"train select train.parquet {flags} -o model.plm")
                found = predicted("--probabilities", "test.parquet").with_columns(test["selected"])
                error = calibration_error(found["probability"].to_numpy(), test["selected"].to_numpy())
                hits = pl.col("selected").filter(pl.col("rank") <= pl.col("selected").sum()).mean()
                rate = found.group_by("event").agg(hits)["selected"].mean()
                verdict = next(line for line in told.splitlines() if line.startswith("On "))
                say(f"{name}, {model}: calibration error {error:.4f}, hit rate {rate:.3f}. {verdict}")
                surest = found.top_k(test["selected"].sum(), by="probability")
                stated, chosen = surest.select("probability", "selected").mean().row(0)
                say(f"  of its surest {len(surest)} rows, it states {stated:.0%}, and {chosen:.0%} were selected")
        with gzip.open(queries / "S5.txt.gz", "rt") as lines:
            is_relevant = np.array([int(line.split()[0]) > 0 for line in lines])
        for model in ("linear", "trees"):
            command(f"train rank --model {model} -o model.plm", *(queries / f"S{part}.txt.gz" for part in (1, 2, 3)))
            chances = predicted("--probabilities", queries / "S5.txt.gz")["probability"].to_numpy()
            say(f"mq2008, {model}: calibration error {calibration_error(chances, is_relevant):.4f}")


def two_rankers(rng, n_queries):
    """Lists of ten with few relevant rows, of differing difficulty, and two models that share some of their noise."""
    merit, shared, first, second = rng.normal(size=(4, n_queries, 10))
    difficulty = rng.uniform(0.2, 2, (n_queries, 1))
    scores = [(merit + difficulty * (shared + own)).ravel() for own in (first, 0.7 * second)]
    return np.digitize(merit, [1, 1.8]).ravel(), scores, np.arange(n_queries).repeat(10)


def two_classifiers(rng, n_rows):
    x, first, second = rng.normal(size=(3, n_rows))
    return x > 0.5, [x + first > 0.5, x + 0.7 * second > 0.5], None


def f1(y, predicted):
    return 2 * np.sum(y & predicted) / (y.sum() + predicted.sum())


def ndcg_at_10(y, scores, groups):
    return ndcg(y, scores, groups=groups, k=10)


@benchmark
def compare_coverage():
    """How often the 95% interval of `compare` holds the true difference, in 1,000 simulated test sets"""
    cases = [("ndcg@10", two_rankers, ndcg_at_10, (20, 50, 200)), (f1, two_classifiers, f1, (200,))]
    for scoring, simulate, metric, sizes in cases:
        rng = np.random.default_rng(0)
        y, predictions, groups = simulate(rng, 300_000)
        first, second = (metric(y, one) if groups is None else metric(y, one, groups) for one in predictions)
        for size in sizes:
            rows = [compare(*simulate(rng, size), scoring).row(1, named=True) for _ in range(1000)]
            covered = [row["lower"] is not None and row["lower"] <= second - first <= row["upper"] for row in rows]
            say(f"{metric.__name__}, {size} {'rows' if groups is None else 'queries'}: {np.mean(covered):.1%}")
