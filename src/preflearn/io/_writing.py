"""Writes that are all or nothing, and tables of results as CSV or Parquet."""

import glob
import gzip
import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import polars as pl

from preflearn._utils.errors import InputError
from preflearn.io._files import PathLike, refuse_url, without_compression_suffix


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Write a file that takes the place of `path` only once it is complete and on disk."""
    refuse_url(path)
    if Path(path).exists() and not Path(path).is_file():  # A pipe or device cannot be replaced.
        with Path(path).open("wb") as stream:
            yield stream
        return
    target = Path(path).resolve()
    prefix = f".{target.name[:100]}."
    for stale in target.parent.glob(f"{glob.escape(prefix)}{'[0-9a-f]' * 8}.part"):
        with suppress(OSError), _locked(stale):  # A draft that nobody holds was left by a killed process.
            stale.unlink()
    draft = target.with_name(f"{prefix}{secrets.token_hex(4)}.part")
    try:
        with draft.open("xb") as stream, _locked(draft):
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
            stream.close()
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise type(error)(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Raise BlockingIOError if another writer holds the file."""
    if sys.platform == "win32":  # There an open file cannot be deleted anyway.
        yield
        return
    import fcntl

    with path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise
        except OSError:  # Some network drives have no locks.
            pass
        yield


def write_bytes(path: PathLike, content: bytes | Iterable[bytes]) -> None:
    """Replace a file's content, gzipped if its name ends in .gz."""
    with replacing(path) as stream:
        for block in [content] if isinstance(content, bytes) else content:
            stream.write(gzip.compress(block, 6, mtime=0) if str(path).lower().endswith(".gz") else block)


def write_table(frames: Iterable[pl.DataFrame], path: PathLike) -> None:
    """Write the parts of one table as Parquet, TSV or CSV, as the file's name says."""
    suffix = without_compression_suffix(path).suffix.lower()
    if suffix in (".xlsx", ".xls", ".json", ".jsonl"):
        raise InputError(f"{path}: results are written as .csv, .tsv or .parquet. Choose one of those.")
    write_bytes(
        path, _as_parquet(frames) if suffix == ".parquet" else as_csv(frames, "\t" if suffix == ".tsv" else ",")
    )


def _as_parquet(frames: Iterable[pl.DataFrame]) -> Iterator[bytes]:
    with tempfile.TemporaryDirectory() as folder:
        parts, whole = [], Path(folder, "whole")
        for number, frame in enumerate(frames):
            parts.append(Path(folder, str(number)))
            frame.write_parquet(parts[-1])
        pl.scan_parquet(parts, glob=False).sink_parquet(whole)
        with whole.open("rb") as file:
            yield from iter(lambda: file.read(1 << 22), b"")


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
