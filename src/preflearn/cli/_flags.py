"""From a group of options to flags, and from a message's options to their flags."""

import ast
import inspect
import re
import shlex
import textwrap
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer

from preflearn._utils.options import Options, OptionType

_OTHER_FLAGS = {"C": "-C", "for_format": "--for", "within": "--in", "feature_names": "--names"}
_SECOND_FLAGS = {"C": "--C", "k": "-k"}
_VALUE_NAMES = {int: "N", float: "X"}
_LONGEST_CHOICES = 24
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
# A quoted text is the user's, and stays as it is.
_MENTION = re.compile(rf"(?<![\w`])(?:{_QUOTED})(?!\w)|`(\w+)(?:=((?:{_QUOTED}|[^`'\"])+))?`")


@dataclass(frozen=True)
class Flags:
    """Marks a command's parameter that stands for a flag per option. It gets those that were given, as a dict."""

    options: type[Options]
    only: Collection[str] | None = None
    without: Collection[str] = ()
    helps: Mapping[str, str] = field(default_factory=dict)
    """Help texts that differ from the options' docstrings."""

    @property
    def names(self) -> list[str]:
        names = self.options.types()
        return [name for name in names if name not in self.without and (self.only is None or name in self.only)]

    def parameters(self) -> Iterator[inspect.Parameter]:
        helps = docstrings_of(self.options) | dict(self.helps)
        for name in self.names:
            kind, option = _option(name, self.options.types()[name], spelled(helps[name]), self.options.title)
            default = False if kind is bool else None
            yield inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option]
            )

    def given(self, values: dict[str, Any]) -> dict[str, Any]:
        """Take these options out of a command's arguments."""
        taken = {name: values.pop(name) for name in self.names}
        given = {name: value for name, value in taken.items() if value is not None and value is not False}
        return {name: str(value) if isinstance(value, Path) else value for name, value in given.items()}


def flag_of(option: str) -> str:
    return _OTHER_FLAGS.get(option, "--" + option.replace("_", "-"))


def spelled(message: str) -> str:
    """Write the options that a message names as flags.

    >>> spelled("Pass `cv=0`, `na='no idea'` or `ignore=['a', 'b']`, and drop `C` from '`this`'.")
    "Pass --cv 0, --na 'no idea' or --ignore a --ignore b, and drop -C from '`this`'."
    """

    def as_flag(mention: re.Match[str]) -> str:
        name, written = mention.groups()
        if name is None:
            return mention[0]
        if name[0].isupper() and name != "C":  # A class.
            return name.lower()
        value = True if written is None else ast.literal_eval(written)
        values = value if isinstance(value, list) else [value]
        return " ".join(flag_of(name) + ("" if one is True else f" {shlex.quote(str(one))}") for one in values)

    return _MENTION.sub(as_flag, message)


def docstrings_of(options: type) -> dict[str, str]:
    """Return the text under each field. Python keeps it only in the source."""
    found = {}
    for owner in reversed(options.__mro__):
        if issubclass(owner, Options) and owner is not Options:
            (definition,) = ast.parse(textwrap.dedent(inspect.getsource(owner))).body
            for line, below in pairwise(getattr(definition, "body", [])):
                match line, below:
                    case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        found[name] = " ".join(text.split())
    return found


def _option(name: str, allowed: OptionType, help: str, section: str) -> tuple[Any, Any]:
    kind = allowed.members[0]
    value_name = allowed.value.name if allowed.value else _VALUE_NAMES.get(kind, "NAME")
    if get_origin(kind) is Sequence:
        kind = list[str]
        help = f"{help} May be repeated."
    elif get_origin(kind) is Literal:
        value_name = "|".join(get_args(kind))
        if len(value_name) > _LONGEST_CHOICES:
            value_name = "NAME"
            help = f"{help} One of {', '.join(get_args(kind))}."
    elif value_name.startswith("FILE"):
        kind = Path
    elif kind is Any:
        kind = str
    flags = [flag_of(name), *filter(None, [_SECOND_FLAGS.get(name)])]
    metavar = None if kind is bool else value_name
    option = typer.Option(*flags, metavar=metavar, help=help, show_default=False, rich_help_panel=section)
    return bool if kind is bool else kind | None, option
