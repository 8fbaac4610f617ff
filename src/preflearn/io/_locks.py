"""Locks between processes, which end with the process that holds them.

A lock is taken on the descriptor that writes. NFS grants an exclusive lock to no other, and CIFS refuses reads and
writes through any descriptor but the lock's own.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from preflearn._utils.errors import InputError


def open_locked(path: Path) -> BinaryIO:
    """Open a file for writing, once no other process holds it. It is created if need be."""
    while True:
        stream = path.open("wb")
        with suppress(OSError):  # Some network drives have no locks.
            _lock(stream, wait=True)
        if _is_still(path, stream):
            return stream
        stream.close()


def remove_if_abandoned(path: Path) -> None:
    """Remove a file that `open_locked` made, unless its process may still be at work."""
    with suppress(OSError):
        if sys.platform == "win32":  # There an open file cannot be removed.
            path.unlink()
            return
        with path.open("r+b") as stream:
            _lock(stream, wait=False)
            if _is_still(path, stream):
                path.unlink()


@contextmanager
def updating(path: Path) -> Iterator[Callable[[], None]]:
    """Make other updates of a file wait, from reading it to replacing it.

    Call what this yields just before writing. It refuses if the file has changed all the same, as it can where there
    are no locks.
    """
    target = path.resolve()
    path.stat()  # A missing file is named, and not its lock.
    lock = target.with_name(f".{target.name[:100]}.lock")
    try:
        with open_locked(lock):
            version = _version(target)

            def check_unchanged() -> None:
                if _version(target) != version:
                    raise InputError(
                        f"{path}: another program changed this meanwhile, so nothing was added. Run again."
                    )

            yield check_unchanged
    finally:
        remove_if_abandoned(lock)


def _is_still(path: Path, stream: BinaryIO) -> bool:
    """Between opening a file and locking it, another process may have removed it."""
    try:
        return os.path.samestat(os.fstat(stream.fileno()), path.stat())
    except FileNotFoundError:
        return False


def _version(path: Path) -> tuple[int, int, int]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def _lock(stream: BinaryIO, wait: bool) -> None:
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(stream, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
