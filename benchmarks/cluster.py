"""Training on more Parquet than the workers can hold."""

import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.base import clone

from benchmarks.harness import benchmark, peak_megabytes, say
from preflearn._utils.progress import watching
from preflearn.datasets import make_queries
from preflearn.distributed import cluster
from preflearn.io import pieces_of
from preflearn.tables import Cluster, Features, Hyperparameters, Rank, TableModel

N_FILES = 41


def simulated():
    return make_queries(80_000, 100, 100)


def write_files(folder):
    X, y, groups = simulated()
    for number, rows in enumerate(np.array_split(np.arange(len(y)), N_FILES)):  # Most cuts are inside a query.
        frame = pl.DataFrame(X[rows]).with_columns(grade=y[rows], qid=groups[rows])
        frame.write_parquet(folder / f"{number:02}.parquet", compression="uncompressed", row_group_size=40_000)


def fit_on_two_workers(paths, n_pieces, limit):
    import distributed
    import psutil

    unfitted = TableModel(Rank(), features=Features(no_scale=True), hyperparameters=Hyperparameters(C=0.01))
    steps = []
    start = time.perf_counter()

    def note_step(activity, done, detail):
        if activity == "Training":
            steps.append((time.perf_counter(), psutil.net_io_counters(pernic=True)["lo"].bytes_sent))

    with cluster(None, 2, limit), watching(note_step):
        client = distributed.get_client()
        workers = set(client.nthreads())
        model = unfitted.fit(paths, cluster=Cluster(scheduler=client.scheduler.address)).estimator_
        peaks = client.run(peak_megabytes)
    say(f"{limit} each: {time.perf_counter() - start:.0f} s, {model.n_iter_} steps, gap {model.duality_gap_:.1e}")
    seconds, n_bytes = np.diff(steps, axis=0).mean(axis=0)
    say(f"  a step takes {seconds:.1f} s and moves {n_bytes / 1e6:.1f} MB, {n_bytes / n_pieces / 1e3:.0f} kB a piece")
    say(f"  a worker's peak: {max(peaks.values()):.0f} MB; restarted: {len(workers - peaks.keys())}")
    return model


@benchmark
def larger_than_memory():
    """8,000,000 rows of 100 features in queries of 100, on two workers, C=0.01. Needs 14 GB of memory and of disk."""
    with tempfile.TemporaryDirectory() as folder:
        write_files(Path(folder))
        paths = sorted(Path(folder).iterdir())
        n_pieces = len(pieces_of(paths))
        say(f"{sum(path.stat().st_size for path in paths) / 1e9:.2f} GB in {n_pieces} pieces")
        model, _ = (fit_on_two_workers(paths, n_pieces, limit) for limit in ("1GB", "8GB"))
    arguments, start = simulated(), time.perf_counter()
    alone = clone(model).fit(*arguments)
    say(f"one process: {time.perf_counter() - start:.0f} s; objective {model.objective_ / alone.objective_ - 1:+.0e}")
