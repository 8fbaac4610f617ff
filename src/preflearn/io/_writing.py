"""Writes that are all or nothing, and tables of results as CSV or Parquet."""

import glob
import gzip
import io
import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from preflearn._utils.errors import InputError
from preflearn.io._files import PathLike, refuse_url, without_compression_suffix
from preflearn.io._locks import open_locked, remove_if_abandoned


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Write a file that takes the place of `path` only once it is complete and on disk."""
    refuse_url(path)
    if Path(path).exists() and not Path(path).is_file():  # A pipe or device cannot be replaced.
        with _naming(path), Path(path).open("wb") as stream:
            yield stream
        return
    target = Path(path).resolve()
    prefix = f".{target.name[:100]}."
    for stale in target.parent.glob(f"{glob.escape(prefix)}{'[0-9a-f]' * 8}.part"):
        remove_if_abandoned(stale)  # A killed process left it.
    draft = target.with_name(f"{prefix}{secrets.token_hex(4)}.part")
    try:
        with _naming(path, draft), open_locked(draft) as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            if sys.platform == "win32":  # There an open file cannot be renamed. Elsewhere closing would end the lock.
                stream.close()
            draft.replace(target)
    finally:
        with suppress(OSError):  # It must not hide why the write failed.
            draft.unlink()


@contextmanager
def _naming(path: PathLike, draft: Path | None = None) -> Iterator[None]:
    """Name `path` in errors that name no file, or its draft. An error about another file, such as an input, stays."""
    try:
        yield
    except OSError as error:
        if error.filename is not None and Path(error.filename) != draft:
            raise
        raise type(error)(error.errno, error.strerror or str(error), str(path)) from None


def write_bytes(path: PathLike, content: bytes | Iterable[bytes]) -> None:
    """Replace a file's content, gzipped if its name ends in .gz."""
    with replacing(path) as stream:
        for block in [content] if isinstance(content, bytes) else content:
            stream.write(gzip.compress(block, 6, mtime=0) if str(path).lower().endswith(".gz") else block)


def check_table_name(path: PathLike) -> None:
    if without_compression_suffix(path).suffix.lower() in (".xlsx", ".xls", ".json", ".jsonl"):
        raise InputError(f"{path}: results are written as .csv, .tsv or .parquet. Choose one of those.")


def write_table(frames: Iterable[pl.DataFrame], path: PathLike) -> None:
    """Write the parts of one table as Parquet, TSV or CSV, as the file's name says."""
    check_table_name(path)
    suffix = without_compression_suffix(path).suffix.lower()
    write_bytes(
        path, _as_parquet(frames) if suffix == ".parquet" else as_csv(frames, "\t" if suffix == ".tsv" else ",")
    )


def _as_parquet(frames: Iterable[pl.DataFrame]) -> Iterator[bytes]:
    """Python does the writing, since Polars turns a full disk into errors of its own."""
    with tempfile.TemporaryDirectory() as folder:
        parts = []
        for number, frame in enumerate(frames):
            parts.append(Path(folder, str(number)))
            frame.write_parquet(content := io.BytesIO())
            with _naming(tempfile.gettempdir()):
                parts[-1].write_bytes(content.getbuffer())
        with _naming(tempfile.gettempdir()), Path(folder, "whole").open("w+b") as whole:
            sink: Any = _Sink(whole)
            pl.scan_parquet(parts, glob=False).sink_parquet(sink)
            if sink.error is not None:
                raise sink.error
            whole.seek(0)
            yield from iter(lambda: whole.read(1 << 22), b"")


class _Sink(io.RawIOBase):
    """Passes writes on, and keeps the first error from Polars."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self.error: OSError | None = None

    def write(self, content: Any) -> int:
        if self.error is None:
            try:
                self._stream.write(content)
            except OSError as error:
                self.error = error
        return len(content)


def as_csv(frames: Iterable[pl.DataFrame], separator: str = ",") -> Iterator[bytes]:
    """Put an apostrophe before any text that a spreadsheet would run as a formula."""
    for number, frame in enumerate(frames):
        columns = [_defused(column) if column.dtype == pl.String else column for column in frame]
        safe = pl.DataFrame(dict(zip(_defused(pl.Series(frame.columns)), columns, strict=True)))
        yield safe.write_csv(separator=separator, include_header=number == 0).encode()


def _defused(cells: pl.Series) -> pl.Series:
    is_formula = cells.str.contains(r"^\s*[-=+@]").fill_null(False)
    if not is_formula.any():
        return cells
    return ("'" + cells).zip_with(is_formula & cells.cast(pl.Float64, strict=False).is_null(), cells)
