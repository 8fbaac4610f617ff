"""Texts' vectors on disk, under a hash of the text."""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from preflearn._utils.errors import InputError
from preflearn._utils.types import Array


class VectorCache:
    """Without a database it keeps nothing."""

    def __init__(self, database: sqlite3.Connection | None) -> None:
        self._database = database

    def get(self, text: str) -> Array | None:
        if self._database is None:
            return None
        row = self._database.execute("SELECT vector FROM vectors WHERE key = ?", [_key(text)]).fetchone()
        return None if row is None else np.frombuffer(row[0], dtype="<f4")

    def put(self, texts: list[str], vectors: Array) -> None:
        if self._database is None:
            return
        rows = [(_key(text), vector.astype("<f4").tobytes()) for text, vector in zip(texts, vectors, strict=True)]
        with self._database:  # Each batch is committed, so an interrupted run loses none.
            self._database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)


@contextmanager
def open_cache(folder: str | None, name: str) -> Iterator[VectorCache]:
    if not folder:
        yield VectorCache(None)
        return
    path = Path(folder).expanduser() / f"{name}.sqlite"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=60)) as database:
            database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
            yield VectorCache(database)
    except (OSError, sqlite3.Error) as error:
        raise InputError(f"The cache {path} cannot be used: {error}. Delete it, or name another folder.") from error


def _key(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()
