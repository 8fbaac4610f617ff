"""Help that sorts a long list of options into sections."""

from typing import Any

from typer.core import TyperCommand

# Each section runs from the named option to the next section's.
_SECTIONS = {
    "output": "Options",
    "target": "Columns",
    "order": "For some tasks",
    "time": "Changing criteria (select, rank)",
    "position": "Clicks (rank)",
    "user": "Recommendation",
    "model": "Model",
    "solver": "Solver",
    "scheduler": "Cluster",
    "separator": "Reading files",
}


class SectionedCommand(TyperCommand):
    def format_options(self, context: Any, formatter: Any) -> None:
        title, sections = "Arguments", dict[str, list[tuple[str, str]]]()
        for parameter in self.get_params(context):
            title = _SECTIONS.get(parameter.name or "", title)
            if record := parameter.get_help_record(context):
                sections.setdefault("Options" if parameter.name == "help" else title, []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)
