"""The words in which schemas are written.

A check takes a value and the `Scope` of its record, and raises `SchemaError`. A size is a number, a function of the
scope, or a name. The first use of a name fixes its value, and every later use must agree.
"""

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import sparse


class SchemaError(ValueError):
    """A value is not what its schema declares. `path` leads to it from the record that holds it."""

    def __init__(self, problem: str, path: str = "") -> None:
        super().__init__(f"{path} {problem}".strip())
        self.problem, self.path = problem, path

    def inside(self, step: str) -> "SchemaError":
        return SchemaError(self.problem, step + self.path)


class Scope(SimpleNamespace):
    """The sizes that are fixed so far and the fields that have passed, as attributes."""


Check = Callable[[Any, Scope], None]
Size = int | str | Callable[[Scope], Any]


def record(fields: Mapping[str, Check]) -> Check:
    """Named fields, checked in this order. Further ones, such as a user's own notes, pass unchecked."""

    def check(values: Any, scope: Scope) -> None:
        _require(isinstance(values, dict), "a dictionary", values)
        for name, field in fields.items():
            if name in values:
                _check_part(field, values[name], scope, f".{name}")
                setattr(scope, name, values[name])
            elif not isinstance(field, optional):
                raise SchemaError("is missing", f".{name}")

    return check


class optional:
    """A field that may be absent."""

    def __init__(self, check: Check) -> None:
        self._check = check

    def __call__(self, value: Any, scope: Scope) -> None:
        self._check(value, scope)


def instance(schemas: Mapping[str, Check], *shared: str) -> Check:
    """A fitted object of one of these classes, whose `shared` sizes are also those of its holder."""

    def check(value: Any, scope: Scope) -> None:
        _require(type(value).__name__ in schemas, f"a {' or '.join(schemas)}", value)
        inner = Scope(**{name: size for name, size in vars(scope).items() if name in shared})
        schemas[type(value).__name__](vars(value), inner)
        vars(scope).update({name: size for name, size in vars(inner).items() if name in shared})

    return check


def all_of(*checks: Check) -> Check:
    def check(value: Any, scope: Scope) -> None:
        for one in checks:
            one(value, scope)

    return check


def when(condition: Callable[[Any, Scope], Any], then: Check, otherwise: Check) -> Check:
    return lambda value, scope: (then if condition(value, scope) else otherwise)(value, scope)


def or_none(check: Check) -> Check:
    return when(lambda value, _: value is None, anything, check)


def rule(wanted: str, holds: Callable[[Any, Scope], Any]) -> Check:
    """Any other condition. `wanted` completes the words "must be"."""

    def check(value: Any, scope: Scope) -> None:
        if not holds(value, scope):
            raise SchemaError(f"must be {wanted}")

    return check


def anything(value: Any, scope: Scope) -> None:
    pass


def flag(value: Any, scope: Scope) -> None:
    _require(isinstance(value, bool | np.bool_), "true or false", value)


def text(value: Any, scope: Scope) -> None:
    _require(isinstance(value, str), "text", value)


def figure(value: Any, scope: Scope) -> None:
    """A number that only reports on the fit, and so need not be finite."""
    _require(isinstance(value, Real), "a number", value)


def among(*allowed: str | int) -> Check:
    wanted = " or ".join(map(repr, allowed))
    return lambda value, _: _require(isinstance(value, str | int) and value in allowed, wanted, value)


def count(size: Size | None = None, *, least: int = 0) -> Check:
    """A whole number, which may stand for a size."""

    def check(value: Any, scope: Scope) -> None:
        _require(isinstance(value, Integral) and int(value) >= least, f"a whole number of at least {least}", value)
        if size is not None and value != (wanted := _resolve(size, value, scope)):
            raise SchemaError(f"is {value}, not {wanted}")

    return check


def array(*shape: Size) -> Check:
    """An array of any type. An axis whose name ends in ? is left out when its size is 1."""

    def check(value: Any, scope: Scope) -> None:
        _require(hasattr(value, "shape"), "an array", value)
        _check_shape(value.shape, shape, scope)

    return check


def floats(*shape: Size, above: float = -math.inf, gaps: bool = False, may_be_sparse: bool = False) -> Check:
    """Finite numbers: an array, or without a shape one number. With `gaps`, NaN is allowed."""

    def check(value: Any, scope: Scope) -> None:
        is_sparse = may_be_sparse and sparse.issparse(value)
        _require(is_sparse or isinstance(value, Real) or hasattr(value, "__array__"), "numbers", value)
        numbers = value.data if is_sparse else np.asarray(value)
        _require(numbers.dtype.kind in "biuf", "numbers", value)
        _check_shape(np.shape(value), shape, scope)
        if not (np.isfinite(numbers) | (gaps and np.isnan(numbers))).all():
            raise SchemaError("holds NaN or infinity")
        if (numbers <= above).any():
            raise SchemaError(f"must be above {above:g}")

    return check


def indices(*shape: Size, below: Size | None = None) -> Check:
    """Whole numbers from 0. Compiled loops trust them, and NumPy would count a negative one from the end."""

    def check(value: Any, scope: Scope) -> None:
        _require(isinstance(value, np.ndarray) and value.dtype.kind in "iu", "an array of whole numbers", value)
        _check_shape(value.shape, shape, scope)
        limit = math.inf if below is None else _resolve(below, 0, scope)
        if (is_outside := (value < 0) | (value >= limit)).any():
            raise SchemaError(f"holds the index {value[is_outside][0]}, which is out of range")

    return check


def list_of(item: Check, size: Size | None = None) -> Check:
    def check(values: Any, scope: Scope) -> None:
        _require(isinstance(values, list | tuple), "a list", values)
        if size is not None and len(values) != (wanted := _resolve(size, len(values), scope)):
            raise SchemaError(f"has {len(values)} entries, not {wanted}")
        for index, value in enumerate(values):
            _check_part(item, value, scope, f"[{index}]")

    return check


def tuple_of(*items: Check) -> Check:
    """A fixed sequence. The sizes that it fixes hold within it alone."""

    def check(values: Any, scope: Scope) -> None:
        list_of(anything, len(items))(values, scope)
        inner = Scope(**vars(scope))
        for index, (item, value) in enumerate(zip(items, values, strict=True)):
            _check_part(item, value, inner, f"[{index}]")

    return check


def dict_of(item: Check) -> Check:
    """A dictionary with any text as its keys."""

    def check(values: Any, scope: Scope) -> None:
        _require(isinstance(values, dict) and all(isinstance(key, str) for key in values), "a dictionary", values)
        for key, value in values.items():
            _check_part(item, value, scope, f"[{key!r}]")

    return check


def _check_part(check: Check, value: Any, scope: Scope, step: str) -> None:
    try:
        check(value, scope)
    except SchemaError as error:
        raise error.inside(step) from None


def _require(holds: bool, wanted: str, value: Any) -> None:
    if not holds:
        found = repr(value)[:40] if value is None or isinstance(value, str | Real) else type(value).__name__
        raise SchemaError(f"must be {wanted}, not {found}")


def _resolve(size: Size, found: int, scope: Scope) -> Any:
    if isinstance(size, str):
        return vars(scope).setdefault(size.removesuffix("?"), found)
    return size(scope) if callable(size) else size


def _check_shape(found: tuple[int, ...], shape: tuple[Size, ...], scope: Scope) -> None:
    sizes = list(found)
    for axis, size in enumerate(shape):
        if isinstance(size, str) and size.endswith("?") and len(sizes) < len(shape):
            sizes.insert(axis, 1)
    if len(sizes) != len(shape):
        raise SchemaError(f"has {len(found)} dimension(s), not {len(shape)}")
    for size, length in zip(shape, sizes, strict=True):
        if length != (wanted := _resolve(size, length, scope)):
            what = f" {size.removesuffix('?')}" if isinstance(size, str) else ""
            raise SchemaError(f"has the shape {found}, which does not fit {wanted}{what}")
