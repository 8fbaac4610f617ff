"""Commands that refuse a repeated option, and sort a long list of options into sections."""

from typing import Any

from typer.core import TyperCommand, TyperOption

from preflearn._utils.errors import InputError

# Each section runs from the named option to the next section's.
_SECTIONS = {
    "output": "Options",
    "target": "Columns",
    "order": "For some tasks",
    "time": "Changing criteria (select, rank)",
    "position": "Clicks (rank)",
    "user": "Recommendation",
    "option": "Choices (and --reference and --alpha for ordered-logit)",
    "model": "Model",
    "solver": "Solver",
    "scheduler": "Cluster",
    "separator": "Reading files",
}


class StrictCommand(TyperCommand):
    def parse_args(self, context: Any, arguments: list[str]) -> list[str]:
        """Typer would keep the last value of a repeated option, and drop the others without a word."""
        _, _, given = self.make_parser(context).parse_args(list(arguments))
        for option in given:
            takes_one = isinstance(option, TyperOption) and not option.multiple and not option.is_flag
            if takes_one and given.count(option) > 1:
                raise InputError(f"{option.opts[-1]} takes one value, but is given more than once. Keep one.")
        return super().parse_args(context, arguments)


class SectionedCommand(StrictCommand):
    def format_options(self, context: Any, formatter: Any) -> None:
        title = "Arguments"
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(context):
            title = _SECTIONS.get(parameter.name or "", title)
            if record := parameter.get_help_record(context):
                sections.setdefault("Options" if parameter.name == "help" else title, []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)
