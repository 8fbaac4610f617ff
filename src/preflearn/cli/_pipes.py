"""Pipes that their reader has closed, as head does once it has seen enough."""

import os
from pathlib import Path
from typing import Any, TextIO


def discard(stream: TextIO) -> None:
    """Drop whatever is still to be written to the stream."""
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


class Messages:
    """Standard error, except that work goes on when nobody reads it: the command may have files still to write."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()
        except BrokenPipeError:
            discard(self._stream)
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
