import csv
import io
import os
import re
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from preflearn._utils.errors import InputError
from preflearn.cli._app import run
from preflearn.text import TextEmbedder

pytest.register_assert_rewrite("naive", "advice")
READ_AS = re.compile(r"^Read the \w+ as.*\n(?:  .*\n)*", re.MULTILINE)


@pytest.fixture(scope="session", autouse=True)
def _one_blas_thread():
    """Tests run in parallel processes, where threads on small matrices only get in each other's way."""
    with threadpool_limits(1):
        yield


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("PREFLEARN_DATA", Path(__file__).parents[2] / "shared" / "data")).resolve()
    if not folder.is_dir():
        pytest.skip("Set PREFLEARN_DATA to the folder of public data sets.")
    return folder


class Outcome(NamedTuple):
    status: int
    out: str
    err: str
    read_as: str
    """The lines of standard error that show how the table was read. `err` has the others."""

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out)))

    def column(self, name, kind=float):
        return [kind(row[name]) for row in self.rows]


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Run a command in a fresh folder. With `fails`, it must end in one line that contains that text."""
    monkeypatch.chdir(tmp_path)

    def call(command, *paths, fails=None):
        status = run([*command.split(), *map(str, paths)])
        out, err = capsys.readouterr()
        outcome = Outcome(status, out, READ_AS.sub("", err), "".join(READ_AS.findall(err)))
        assert outcome.status == (0 if fails is None else 2), outcome.err
        if fails is not None:
            errors = [line for line in outcome.err.splitlines() if not line.startswith("warning:")]
            assert len(errors) == 1, outcome.err
            assert fails in errors[0]
        return outcome

    return call


@pytest.fixture
def user(tmp_path, monkeypatch, capsys):
    """Like `cli`, for commands with quotes, and for following advice."""
    from advice import User

    monkeypatch.chdir(tmp_path)
    return User(capsys)


@pytest.fixture(scope="session")
def default_encoder():
    """It takes the extra embed, and the network once. CI has both, so there a failure is not skipped."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return TextEmbedder().fit()
    except InputError as error:
        if os.environ.get("PREFLEARN_NEEDS_ENCODER"):
            raise
        pytest.skip(str(error))
