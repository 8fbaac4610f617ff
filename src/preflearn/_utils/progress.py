"""Let a caller watch long work without passing a callback through every layer."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

Watcher = Callable[[str, float, str], None]
"""Receives the activity, the share of it that is done, and a line of detail."""

_watchers: ContextVar[tuple[Watcher, ...]] = ContextVar("watchers", default=())


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    """Send the progress of the enclosed work to `watcher`."""
    token = _watchers.set((*_watchers.get(), watcher))
    try:
        yield
    finally:
        _watchers.reset(token)


def report_progress(activity: str, done: float, detail: str = "") -> None:
    for watcher in _watchers.get():
        watcher(activity, done, detail)


class OutOfTime(Exception):
    """Work has passed its deadline."""


def until(deadline: float) -> AbstractContextManager[None]:
    """Raise `OutOfTime` at the first report of progress after this `time.monotonic()`."""

    def check(activity: str, done: float, detail: str) -> None:
        if time.monotonic() > deadline:
            raise OutOfTime

    return watching(check)
