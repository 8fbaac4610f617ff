"""Fits on worker processes, against the same fits in memory."""

import os
import sys

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import psutil
import pytest
from distributed import Client
from scipy import sparse
from sklearn.base import clone

from preflearn import InstanceRanker, LabelRanker, OrdinalRegressor, Trees, load, save
from preflearn._utils.progress import watching
from preflearn.datasets import make_queries
from preflearn.distributed._client import _local_cluster
from preflearn.io import _parquet
from preflearn.tables import _cluster

X, y, groups = make_queries(15, 20, 4)
RANKS = np.argsort(np.argsort(X[:, :3] + X[::-1, :3], axis=1), axis=1) + 1
TOL = 1e-4


@pytest.fixture(scope="module")
def client():
    with _local_cluster(2, None) as cluster, Client(cluster) as client:
        yield client


def chunked(array):
    return da.from_array(array, chunks=(70, *np.shape(array)[1:]))  # 70 cuts through groups of 20.


def frame():
    return pd.DataFrame(X, columns=list("abcd")).assign(qid=[f"q{group}" for group in groups], grade=y)


@pytest.mark.parametrize("settings", [{"scorer": Trees(30)}, {"scorer": Trees(learning_rate=0.3), "costs": "ndcg"}])
def test_trees_rank_as_well_as_in_memory(client, settings):
    rows, grades, queries = make_queries(90, 20, 4, noise=0.3)
    known, new = ([column[part] for column in (rows, grades, queries)] for part in (slice(1200), slice(1200, None)))
    spread = InstanceRanker(**settings).fit(
        *(da.from_array(column, chunks=(310, *column.shape[1:])) for column in known)
    )
    assert spread.score(*new) == pytest.approx(InstanceRanker(**settings).fit(*known).score(*new), abs=0.02)


def test_the_gap_is_a_bound_for_shifted_sparse_rows(client):
    rows = X * (X > 0.5) + [1e6, 0, 0, 0]
    spread = OrdinalRegressor().fit(chunked(rows).map_blocks(sparse.csr_array), chunked(y))
    best = OrdinalRegressor(tol=1e-8).fit(rows - [1e6, 0, 0, 0], y).objective_
    assert spread.duality_gap_ <= spread.tol
    assert spread.objective_ * (1 - spread.duality_gap_) <= best <= spread.objective_ * (1 + 1e-7)


def assert_same_fit(spread, alone):
    assert spread.duality_gap_ <= spread.tol
    assert spread.objective_ == pytest.approx(alone.objective_, rel=1.5 * spread.tol)


@pytest.mark.parametrize(
    ("model", "arguments"),
    [
        (InstanceRanker(), (X, y, groups)),
        (InstanceRanker(loss="logistic", equal_groups=True), (X.astype(np.float32), y, groups % 7)),
        (InstanceRanker(mapping="dominated", loss="squared_hinge"), (X, np.round(X[:, 0]), groups)),
        (InstanceRanker(single_group=True, C=0.01), (X, y)),
        (InstanceRanker(kernel="rbf", loss="squared_hinge", C=0.1), (X, y, groups)),
        (OrdinalRegressor(), (X[np.argsort(y)] + 100, np.sort(y))),
        (OrdinalRegressor(kernel="poly", degree=2, loss="logistic"), (X, y)),
        (LabelRanker(coding="one_vs_one", loss="squared_hinge"), (X, RANKS)),
    ],
)
def test_arrays_give_the_fit_of_one_machine(client, model, arguments):
    alone = clone(model).set_params(tol=TOL).fit(*arguments)
    spread = clone(alone).fit(*map(chunked, arguments))
    assert_same_fit(spread, alone)
    predicted = spread.predict(chunked(arguments[0]))
    assert predicted.numblocks[0] == 5
    np.testing.assert_allclose(predicted.compute(), spread.predict(arguments[0]), atol=1e-9)
    assert np.mean(np.abs(spread.predict(arguments[0]) - alone.predict(arguments[0]))) < 0.03
    if isinstance(model, OrdinalRegressor):
        np.testing.assert_allclose(spread.predict_proba(arguments[0]), alone.predict_proba(arguments[0]), atol=0.03)


def test_a_shuffled_frame_with_weights_and_an_empty_partition(client, rng, tmp_path):
    table = frame().assign(weight=rng.integers(0, 3, len(y))).sample(frac=1, random_state=0).reset_index(drop=True)
    table["kept"] = table.index >= 100
    model = InstanceRanker(group_column="qid", tol=TOL)
    fits = []
    for rows in (dd.from_pandas(table, npartitions=3), table):
        rows = rows[rows["kept"]]
        fits.append(clone(model).fit(rows[[*"abcd", "qid"]], rows["grade"], sample_weight=rows["weight"]))
        fits[-1].scores = np.asarray(fits[0].predict(rows[[*"abcd", "qid"]]))
    assert_same_fit(*fits)
    np.testing.assert_allclose(fits[0].scores, fits[1].scores)
    save(fits[0], tmp_path / "model.plm")
    assert list(load(tmp_path / "model.plm").feature_names_in_) == list("abcd")


def test_sparse_partitions_with_targets_in_memory(client):
    model = InstanceRanker(tol=TOL, loss="squared_hinge")
    assert_same_fit(clone(model).fit(chunked(X).map_blocks(sparse.csr_array), y, groups), model.fit(X, y, groups))


def test_a_sampled_support_is_rows_of_the_input(client):
    model = InstanceRanker(kernel="rbf", n_components=30, loss="logistic").fit(chunked(X), y, groups)
    assert len(set(model.support_)) == 30
    np.testing.assert_array_equal(model.support_vectors_, X[model.support_])


def test_a_killed_worker_changes_nothing(client):
    arguments = [chunked(array) for array in (X, y, groups)]
    expected, steps = InstanceRanker().fit(*arguments), []

    def kill_at_the_third_step(activity, done, detail):
        steps.extend([done] * (activity == "Training"))
        if len(steps) == 3:
            holder = max(client.has_what().items(), key=lambda item: len(item[1]))[0]
            psutil.Process(client.run(os.getpid)[holder]).kill()

    with watching(kill_at_the_third_step):
        model = InstanceRanker().fit(*arguments)
    client.wait_for_workers(2)
    assert len(steps) > 3
    np.testing.assert_array_equal(model.coef_, expected.coef_)


def test_a_local_cluster_listens_on_loopback_alone(client):
    processes = [psutil.Process(pid) for pid in (os.getpid(), *client.run(os.getpid).values())]
    sockets = [socket for process in processes for socket in process.net_connections()]
    assert {socket.laddr.ip for socket in sockets if socket.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (InstanceRanker(), (np.where(groups[:, None] == 4, np.nan, X), y, groups), "In partition 1: .*NaN"),
        (InstanceRanker(), (X, y[:-1], groups), "y has 299 rows, but X has 300"),
        (InstanceRanker(), (X, 0 * y, groups), "no preference"),
        (OrdinalRegressor(order=[0, 1, 2]), (X, 0 * y), "one class only"),
        (InstanceRanker(solver="dual"), (X, y, groups), "only the newton solver"),
        (LabelRanker(kernel="precomputed"), (X, RANKS), "does not run on a cluster"),
    ],
)
def test_bad_input_is_named(client, model, arguments, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*map(chunked, arguments))
    assert not hasattr(model, "n_features_in_")


@pytest.fixture
def write_parts(tmp_path, monkeypatch):
    monkeypatch.setattr(_parquet, "_PIECE_VALUES", 600)

    def write(table):
        for number, rows in enumerate(np.split(np.arange(len(table)), [0, 130])):
            pl.from_pandas(table)[rows].write_parquet(tmp_path / f"part{number}.parquet")

    return write


def orderings():
    written = [">".join(np.array(list("xyz"))[np.argsort(row)]) for row in RANKS]
    return [*["x"] * 130, *written[130:-1], "rare>x"]


@pytest.mark.filterwarnings("ignore:Some group ids")
@pytest.mark.parametrize(
    ("task", "table"),
    [
        ("rank --model linear", frame().assign(colour=np.resize(["red", "green", None], len(y)))),
        ("ordinal -C 1", frame().drop(columns="qid").sort_values("grade")),
        ("label-rank -C 1 --loss logistic", frame()[list("abcd")].assign(labels=orderings())),
    ],
)
def test_the_command_gives_the_model_of_one_machine(client, cli, write_parts, task, table):
    write_parts(table)
    cli(f"train {task} part[12].parquet -o alone.plm")
    assert "300 rows" in cli(f"train {task} part*.parquet -o spread.plm --scheduler {client.scheduler.address}").err
    assert_same_fit(load("spread.plm").estimator_, load("alone.plm").estimator_)
    assert (
        cli("predict spread.plm part1.parquet").rows[0].keys() == cli("predict alone.plm part1.parquet").rows[0].keys()
    )


def test_labels_and_bad_cells_outside_the_sample_are_found(client, cli, write_parts, monkeypatch):
    monkeypatch.setattr(_cluster, "_SAMPLE_ROWS", 12)
    command = f"train label-rank part*.parquet -C 1 --loss logistic -o model.plm --scheduler {client.scheduler.address}"
    table = frame()[list("abcd")].assign(labels=orderings())
    write_parts(table)
    cli(command)
    assert "rare" in cli("predict model.plm part1.parquet").rows[0]
    table.loc[250, "b"] = np.inf
    write_parts(table)
    cli(command, fails="part2.parquet, row 121")


def test_the_command_starts_its_own_workers(cli, write_parts):
    write_parts(frame())
    cli("train rank part*.parquet -C 1 --loss logistic --workers 1 --worker-memory 2GB -o model.plm")
    assert load("model.plm").estimator_.duality_gap_ < 1e-3


def test_the_command_says_what_it_cannot_do(cli, write_parts, monkeypatch):
    write_parts(frame())
    frame().to_csv("all.csv")
    cli("train rank all.csv --workers 1 -o m.plm", fails="only plain Parquet")
    cli("train rank none*.parquet --workers 1 -o m.plm", fails="No such file")
    cli("train choice part1.parquet --workers 1 -o m.plm", fails="--workers does not apply to the task choice")
    cli("train rank part1.parquet --workers 1 --worker-memory 4 -o m.plm", fails="such as 4GB")
    cli("train rank part1.parquet --worker-memory 4GB -o m.plm", fails="needs --workers")
    monkeypatch.setitem(sys.modules, "distributed", None)
    cli("train rank part1.parquet --workers 1 -o m.plm", fails="pip install 'dask[")
