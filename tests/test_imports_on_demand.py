"""A command imports only what it uses."""

import subprocess
import sys

import polars as pl
import pytest

import preflearn
from preflearn.datasets import make_queries
from preflearn.tables import Hyperparameters, Rank, TableModel

UNUSED_BY_BOTH = (
    *"dask distributed lightgbm matplotlib numba rich skops".split(),
    *(f"sklearn.{name}" for name in "cluster gaussian_process metrics model_selection pipeline preprocessing".split()),
    *(f"preflearn.{name}" for name in "asking choice exporters gp recommenders".split()),
    *(f"preflearn.tables.{name}" for name in "_cluster _training _trial".split()),
)


def imported_by(command, folder):
    code = f"import sys; from preflearn.cli._app import run; assert not run({command.split()}); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=folder, timeout=240)
    assert done.returncode == 0, done.stderr
    return set(done.stdout.split())


@pytest.mark.parametrize("settings", [{"C": 1.0}, {"C": 1.0, "kernel": "rbf"}, {"trees": 3}], ids=str)
def test_predict(tmp_path, settings):
    X, y, groups = make_queries(10, 10, 3)
    rows = pl.DataFrame(X).with_columns(grade=y, qid=groups)
    rows.write_csv(tmp_path / "rows.csv")
    model = TableModel(Rank(), cv=0, hyperparameters=Hyperparameters(**settings)).fit(rows)
    preflearn.save(model, tmp_path / "model.plm")
    modules = imported_by("predict model.plm rows.csv -o scores.csv", tmp_path)
    assert "preflearn.scorers" in modules
    unused = {"preflearn.consensus", "preflearn.tables._measures", "preflearn.solvers._problem"}
    assert not modules & {*UNUSED_BY_BOTH, *unused}


def test_leaderboard(tmp_path):
    (tmp_path / "games.csv").write_text("winner,loser\na,b\nb,c\nc,a\na,c\n")
    modules = imported_by("leaderboard games.csv -o board.csv", tmp_path)
    assert "preflearn.consensus" in modules
    assert not modules & {*UNUSED_BY_BOTH, "preflearn.estimators", "preflearn.persistence", "preflearn.scorers"}
