"""Room on the interpreter's stack of frames."""

from collections.abc import Callable
from typing import Any


def call_with_room(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function that goes in and out of deep calls very often, as importing and compiling do.

    CPython keeps frames in blocks of 16 KB, and maps and unmaps one whenever a call crosses a block's end. This
    frame's size makes it take a block of 1 MB, of which half is left for the calls below.
    """
    return function(*arguments)


call_with_room.__code__ = call_with_room.__code__.replace(co_stacksize=1 << 16)
