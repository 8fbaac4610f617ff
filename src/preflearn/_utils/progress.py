"""Let a caller watch long work without passing a callback through every layer."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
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
