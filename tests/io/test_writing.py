"""Writes that fail, and writes to network drives."""

import errno
import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from preflearn.io import replacing, write_bytes, write_table

fcntl = pytest.importorskip("fcntl")
resource = pytest.importorskip("resource")


@pytest.mark.parametrize("name", ["out.parquet", "out.csv", "out.tsv.gz"])
@pytest.mark.parametrize("n_parts", [1, 50])
def test_a_failed_write_names_its_cause_and_keeps_the_old_file(tmp_path, rng, name, n_parts):
    """With many parts, each fits under the limit and their whole does not."""
    frames = [pl.DataFrame({"score": part}) for part in np.split(rng.random(50_000), n_parts)]
    (tmp_path / name).write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(OSError, match="File too large") as raised:
            write_table(frames, tmp_path / name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert raised.value.errno == errno.EFBIG
    assert Path(raised.value.filename).exists()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("name", ["out.parquet", "out.csv"])
def test_an_input_that_fails_during_a_write_is_the_file_named(tmp_path, name):
    frames = (pl.DataFrame({"text": [path.read_text()]}) for path in [tmp_path / "missing.txt"])
    with pytest.raises(FileNotFoundError, match=r"missing\.txt"):
        write_table(frames, tmp_path / name)


def test_a_draft_is_locked_through_the_descriptor_that_writes_it(tmp_path, monkeypatch):
    """CIFS refuses writes through any other, and NFS refuses to lock one that only reads."""
    flock, locked = fcntl.flock, []

    def as_on_nfs(stream, operation):
        if fcntl.fcntl(stream, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
            raise OSError(errno.EBADF, "Bad file descriptor")
        flock(stream, operation)
        locked.append(stream.fileno())

    monkeypatch.setattr(fcntl, "flock", as_on_nfs)
    with replacing(tmp_path / "out") as stream:
        assert locked == [stream.fileno()]
        stream.write(b"slow")
        write_bytes(tmp_path / "out", b"quick")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["slow"]


def test_without_locks_writing_works_and_leaves_the_drafts_of_others(tmp_path, monkeypatch):
    def refuse(stream, operation):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", refuse)
    with replacing(tmp_path / "out") as stream:
        stream.write(b"slow")
        write_bytes(tmp_path / "out", b"quick")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["slow"]
