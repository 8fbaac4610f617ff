"""Groups of options. Each field is a keyword in Python and a flag on the command line, whose help is its docstring.

Messages name an option in backticks, as in `cv=0`, and the command line spells that as its flag.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cache
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints

from preflearn._utils.errors import InputError, some_names


class Value(NamedTuple):
    """What an option's value is called in the help, and the least number that it may be."""

    name: str
    least: float | None = None


COLUMN = Value("COL")
Column = Annotated[str | None, COLUMN]
Columns = Annotated[Sequence[str], COLUMN]
Count = Annotated[int | None, Value("N", least=1)]


class OptionType(NamedTuple):
    members: tuple[Any, ...]
    """The types that the option may have, but for None. The command line takes the first."""
    value: Value | None


@dataclass(frozen=True, kw_only=True, repr=False)
class Options:
    """A field whose name ends in _ is learned from data, and is no option."""

    title: ClassVar[str] = "Options"
    """The heading of these flags in the help."""
    common: ClassVar[tuple[str, ...]] = ()
    """The options that the short help explains."""

    def __post_init__(self) -> None:
        types = self.types()
        for name, value in self.given().items():
            object.__setattr__(self, name, _checked(name, value, types[name]))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self.given().items())})"

    @classmethod
    @cache
    def types(cls) -> dict[str, OptionType]:
        hints = get_type_hints(cls, include_extras=True)
        return {field.name: _type_of(hints[field.name]) for field in fields(cls) if not field.name.endswith("_")}

    def given(self, *names: str) -> dict[str, Any]:
        """Return the options that differ from their defaults: of those named, or else of all."""
        values = {name: getattr(self, name) for name in names or self.types()}
        return {name: value for name, value in values.items() if not _is_same(value, getattr(type(self), name))}


def _is_same(value: Any, default: Any) -> bool:
    return value is default or (type(value) is type(default) and value == default)


def _type_of(hint: Any) -> OptionType:
    value = None
    if get_origin(hint) is Annotated:
        hint, value = get_args(hint)
    members = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    return OptionType(tuple(member for member in members if member is not NoneType), value)


def _checked(name: str, value: Any, allowed: OptionType) -> Any:
    """Return the value as plain Python, with a tuple for any sequence."""
    if hasattr(value, "tolist") and Any not in allowed.members:
        value = value.tolist()
    for member in allowed.members:
        if get_origin(member) is Sequence:
            items = () if value is None else tuple(value) if isinstance(value, list | tuple | range) else (value,)
            if all(_is_of(item, get_args(member)[0]) for item in items):
                return items
        elif _is_of(value, member):
            least = allowed.value and allowed.value.least
            if least is not None and value < least:
                raise InputError(f"`{name}` must be at least {least:g}; got {value!r}.")
            return value
    raise InputError(f"`{name}` must be {' or '.join(map(_described, allowed.members))}; got {value!r}.")


def _is_of(value: Any, member: Any) -> bool:
    if member is Any:
        return True
    if get_origin(member) is Literal:
        return value in get_args(member)
    if member in (int, float):
        return isinstance(value, Integral if member is int else Real) and not isinstance(value, bool)
    return isinstance(value, member)


def _described(member: Any) -> str:
    if get_origin(member) is Literal:
        return f"one of {some_names(get_args(member))}"
    if get_origin(member) is Sequence:
        return "a list of names"
    return {str: "text", int: "a whole number", float: "a number", bool: "True or False"}.get(member, member.__name__)
