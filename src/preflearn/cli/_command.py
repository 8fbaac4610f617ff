"""Commands that are built from functions, refuse what they would ignore, and keep their help short."""

import inspect
import re
import textwrap
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption

from preflearn._utils.errors import InputError
from preflearn.cli._clashes import refuse_clashes
from preflearn.cli._flags import Flags

_FLAG_WIDTH = 22
_MAIN_SECTION = "Options"
_HELP_ALL = "--help-all"


class Command(TyperCommand):
    rare: frozenset[str] = frozenset()
    """The options that the short help only names."""
    files: tuple[str, ...] = ()
    """The parameters that name files."""
    refuse_unknown: Callable[[str], None] | None = None

    def parse_args(self, context: Any, arguments: list[str]) -> list[str]:
        if _HELP_ALL in arguments:
            self.rare = frozenset()
            arguments = ["--help"]
        known = {flag for option in self.get_params(context) for flag in option.opts}
        for flag in (argument.partition("=")[0] for argument in arguments):
            if self.refuse_unknown is not None and re.fullmatch(r"--?[\w-]+", flag) and flag not in known:
                self.refuse_unknown(flag)
        _, _, given = self.make_parser(context).parse_args(list(arguments))
        for (
            option
        ) in given:  # Typer would keep the last value of a repeated option, and drop the others without a word.
            takes_one = isinstance(option, TyperOption) and not option.multiple and not option.is_flag
            if takes_one and given.count(option) > 1:
                raise InputError(f"{_long_flag(option)} takes one value, but is given more than once. Keep one.")
        return super().parse_args(context, arguments)

    def invoke(self, context: Any) -> Any:
        refuse_clashes(context)
        return super().invoke(context)

    def collect_usage_pieces(self, context: Any) -> list[str]:
        return [*self._arguments(), "[OPTIONS]"]

    def format_options(self, context: Any, formatter: Any) -> None:
        if arguments := self._arguments():
            with formatter.section("Arguments"):
                formatter.write_dl(list(arguments.items()))
        sections: dict[str, list[Any]] = {}
        rare = []
        for option in self.params:
            if option.name in self.rare:
                rare.append(_long_flag(option))
            elif isinstance(option, TyperOption):
                title = option.rich_help_panel or _MAIN_SECTION
                sections.setdefault(title, []).append(option.get_help_record(context))
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records, col_max=_FLAG_WIDTH)
        if rare:
            with formatter.section(f"More options, which {_HELP_ALL} explains"):
                width = formatter.width - formatter.current_indent
                formatter.write_text("\b\n" + textwrap.fill(" ".join(rare), width, break_on_hyphens=False))

    def _arguments(self) -> dict[str, str]:
        """Return each argument's help by its name. Typer would add its Python type."""
        return {one.metavar or "": one.help or "" for one in self.params if isinstance(one, TyperArgument)}


class Group(TyperGroup):
    """Commands that are built only when they are run."""

    def __init__(
        self, name: str, help: str, heading: str, summaries: Mapping[str, str], build: Callable[[str], Any]
    ) -> None:
        super().__init__(name=name, help=help, rich_markup_mode=None)
        self.subcommand_metavar = f"{heading.upper().removesuffix('S')} ..."
        self._heading = heading
        self._summaries = summaries
        self._build = build

    def list_commands(self, context: Any) -> list[str]:
        return list(self._summaries)

    def get_command(self, context: Any, name: str) -> Any:
        if name not in self._summaries:
            raise InputError(
                f"{name!r} is none of the {self._heading.lower()}. Use one of {', '.join(self._summaries)}."
            )
        return self._build(name)

    def format_commands(self, context: Any, formatter: Any) -> None:
        with formatter.section(self._heading):
            formatter.write_dl(list(self._summaries.items()))

    def parse_args(self, context: Any, arguments: list[str]) -> list[str]:
        return super().parse_args(context, arguments or ["--help"])


def command(function: Callable[..., None], name: str, help: str | None = None, **groups: Flags) -> Any:
    """Build a command. A parameter that is annotated with `Flags`, or named in `groups`, becomes a flag per option."""
    parameters: list[inspect.Parameter] = []
    for parameter in inspect.signature(function).parameters.values():
        marks = get_args(parameter.annotation)[1:] if get_origin(parameter.annotation) is Annotated else ()
        if marks and isinstance(marks[0], Flags):
            groups[parameter.name] = marks[0]
        if parameter.name in groups:
            parameters += groups[parameter.name].parameters()
        else:
            parameters.append(parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY))

    def callback(**values: Any) -> None:
        given = {group: flags.given(values) for group, flags in groups.items()}
        function(**values, **given)

    callback.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    callback.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.command(name, cls=Command, help=help or inspect.getdoc(function))(callback)
    built: Any = typer.main.get_command(app)
    built.rare = frozenset(
        name for flags in groups.values() for name in flags.names if name not in flags.options.common
    )
    built.files = tuple(parameter.name for parameter in parameters if _holds_paths(parameter.annotation))
    return built


def _holds_paths(hint: Any) -> bool:
    return hint is Path or any(map(_holds_paths, get_args(hint)))


def _long_flag(option: Any) -> str:
    return option.opts[0] if option.opts[0] == "-C" else max(option.opts, key=len)
