"""Share work among threads that live no longer than it does, so that a fork finds none."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

from joblib import cpu_count
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController

from preflearn._utils.errors import InputError

Team = Callable[..., list[Any]]
"""Like `map`, but returns a list."""


class _OneBlasThread:
    """The limit is global, so of several fits at once the first sets it and the last lifts it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._n_users = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._n_users:
                self._limits = _controller().limit(limits=1, user_api="blas")
            self._n_users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._n_users -= 1
            if not self._n_users:
                self._limits.restore_original_limits()

    def after_fork(self) -> None:
        if self._n_users:
            self._limits.restore_original_limits()
        self._lock = threading.Lock()
        self._n_users = 0


_controller = cache(ThreadpoolController)
_one_blas_thread = _OneBlasThread()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_one_blas_thread.after_fork)


@contextmanager
def team(size: int) -> Iterator[Team]:
    """Provide a `map` over `size` threads, of which the caller is one."""
    if size == 1:
        yield lambda work, *columns: list(map(work, *columns))
        return

    def run(work: Callable[..., Any], *columns: Sequence[Any]) -> list[Any]:
        own, *others = zip(*columns, strict=True)
        futures = [pool.submit(work, *arguments) for arguments in others]
        return [work(*own), *(future.result() for future in futures)]

    with _one_blas_thread, ThreadPoolExecutor(size - 1) as pool:
        yield run


def thread_count(n_jobs: int | None) -> int:
    """Read `n_jobs` as scikit-learn does. joblib's own reading is for processes, which a worker may not start."""
    if n_jobs is None:
        n_jobs = get_active_backend()[1]  # As set by `joblib.parallel_config`.
    if n_jobs is None:
        return 1
    if n_jobs == 0:
        raise InputError("n_jobs is 0. Pass a number of threads, or -1 for all cores.")
    return n_jobs if n_jobs > 0 else max(1, cpu_count() + 1 + n_jobs)
