"""Compile loops with numba on their first call, so that importing and predicting never load it."""

import functools
import hashlib
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from preflearn._utils.frames import call_with_room
from preflearn._utils.types import Array

_lock = threading.RLock()


class CompiledLoop:
    """A function that numba compiles, or loads from its cache, when it is first needed."""

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        functools.update_wrapper(self, function)
        self.py_func = function
        self._options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}
        self._dispatcher: Any = None
        self._callee: Any = None

    def __call__(self, *arguments: Any) -> Any:
        if self._dispatcher is None:
            return call_with_room(self._load(), *arguments)
        return self._dispatcher(*arguments)

    @property
    def _numba_type_(self) -> Any:
        # numba reads this attribute when one compiled loop calls another. The caller's cache then holds both, and
        # the callee needs no wrapper for Python, which takes longer to compile than a short loop does.
        with _lock:
            if self._callee is None:
                self._callee = self._jit(no_cpython_wrapper=True)
        return self._callee._numba_type_

    def _load(self) -> Any:
        with _lock:
            if self._dispatcher is None:
                try:
                    self._dispatcher = self._jit(cache=True)
                except RuntimeError:  # There is no writable folder for the cache.
                    self._dispatcher = self._jit()
        return self._dispatcher

    def _jit(self, **options: Any) -> Any:
        import numba

        from preflearn._utils.private_api import NO_NUMBA_RUNTIME

        # numba names its cache files after the function, and would notice edits to its own file alone.
        self.py_func.__qualname__ = f"{self.py_func.__name__}_{self._fingerprint}"
        return numba.njit(**self._options, **NO_NUMBA_RUNTIME, **options)(self.py_func)

    @functools.cached_property
    def _fingerprint(self) -> str:
        """A digest of all that is compiled into this loop: its source file, its constants, and the loops it calls."""
        parts = [Path(source).read_text("utf-8") for source in (self.py_func.__code__.co_filename, __file__)]
        for name in self.py_func.__code__.co_names:
            value = self.py_func.__globals__.get(name)
            if isinstance(value, CompiledLoop):
                parts.append(value._fingerprint)
            elif isinstance(value, int | float):
                parts.append(repr(value))
        return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:12]


def compiled(function: Callable[..., Any]) -> CompiledLoop:
    """Mark a loop for compilation. It allocates nothing and checks no bounds, so validate indices beforehand."""
    return CompiledLoop(function)


def vectorised(function: Callable[..., Any]) -> CompiledLoop:
    """Like `compiled`, but sums may be reordered, which lets dot products use SIMD."""
    return CompiledLoop(function, fastmath={"reassoc", "contract"})


def inlined(function: Callable[..., Any]) -> CompiledLoop:
    """Like `vectorised`, for a step of an inner loop: passing its arrays would cost more than its work."""
    return CompiledLoop(function, fastmath={"reassoc", "contract"}, forceinline=True)


def frozen(array: Array) -> Array:
    """Return a read-only view, so that writable and read-only input share one compilation."""
    view = array.view()
    view.flags.writeable = False
    return view
