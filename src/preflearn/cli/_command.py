"""A command that refuses a repeated option and files that clash, and shows its options by topic."""

from typing import Any

from typer.core import TyperArgument, TyperCommand, TyperOption

from preflearn._utils.errors import InputError
from preflearn.cli._clashes import refuse_clashes
from preflearn.cli._help import sections_of, tasks_of

_FLAG_WIDTH = 22


class Command(TyperCommand):
    def parse_args(self, context: Any, arguments: list[str]) -> list[str]:
        """Typer would keep the last value of a repeated option, and drop the others without a word."""
        _, _, given = self.make_parser(context).parse_args(list(arguments))
        for option in given:
            takes_one = isinstance(option, TyperOption) and not option.multiple and not option.is_flag
            if takes_one and given.count(option) > 1:
                raise InputError(f"{option.opts[-1]} takes one value, but is given more than once. Keep one.")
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
        command = self.name or ""
        options = [option for option in self.get_params(context) if isinstance(option, TyperOption)]
        records = {max(option.opts, key=len): option.get_help_record(context) for option in options}
        for title, flags in sections_of(command, list(records)).items():
            tasks = {flag: tasks_of(command, flag) for flag in flags}
            common = tasks[flags[0]] if len(set(tasks.values())) == 1 else None
            rows = []
            for flag in flags:
                usage, text = records[flag] or ("", "")
                rows.append((usage, text if tasks[flag] == common else f"{text} ({tasks[flag]})"))
            with formatter.section(title if common is None else f"{title} ({common})"):
                formatter.write_dl(rows, col_max=_FLAG_WIDTH)

    def _arguments(self) -> dict[str, str]:
        """Return each argument's help by its name. Typer would add its Python type."""
        return {one.metavar or "": one.help or "" for one in self.params if isinstance(one, TyperArgument)}
