"""Compile loops with numba on their first call, so that importing and predicting never load it."""

import functools
import threading
from collections.abc import Callable
from typing import Any

from preflearn._utils.types import Array

_lock = threading.RLock()


class CompiledLoop:
    """A function that numba compiles, or loads from its cache, when it is first needed."""

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        functools.update_wrapper(self, function)
        self.py_func = function
        # Without numba's runtime a loop cannot allocate, but no longer counts references at each call.
        self._options = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True, **options}
        self._dispatcher: Any = None

    def __call__(self, *arguments: Any) -> Any:
        return (self._dispatcher or self._load())(*arguments)

    @property
    def _numba_type_(self) -> Any:
        # numba reads this attribute when one compiled loop calls another.
        return self._load()._numba_type_

    def _load(self) -> Any:
        import numba

        with _lock:
            if self._dispatcher is None:
                try:
                    self._dispatcher = numba.njit(cache=True, **self._options)(self.py_func)
                except RuntimeError:  # There is no writable folder for the cache.
                    self._dispatcher = numba.njit(**self._options)(self.py_func)
        return self._dispatcher


def compiled(function: Callable[..., Any]) -> CompiledLoop:
    """Mark a loop for compilation. It allocates nothing and checks no bounds, so validate indices beforehand."""
    return CompiledLoop(function)


def vectorised(function: Callable[..., Any]) -> CompiledLoop:
    """Like `compiled`, but sums may be reordered, which lets dot products use SIMD."""
    return CompiledLoop(function, fastmath={"reassoc", "contract"})


def frozen(array: Array) -> Array:
    """Return a read-only view, so that writable and read-only input share one compilation."""
    view = array.view()
    view.flags.writeable = False
    return view
