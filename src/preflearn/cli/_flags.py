"""Which options were typed."""

from typing import Any

import typer


def given_flags(context: typer.Context) -> dict[str, Any]:
    """Return the value of each option that the user gave, even if it is the default, by its long flag."""
    given = {}
    for parameter in context.command.params:
        source = context.get_parameter_source(name := parameter.name or "")
        if source is not None and source.name != "DEFAULT":
            given[parameter.opts[-1]] = context.params[name]
    return given
