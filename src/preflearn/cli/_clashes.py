"""No output of a command may take the place of an input, or of another output."""

import itertools
import os
from pathlib import Path
from typing import Any

from preflearn._utils.errors import InputError

_OUTPUTS = {"output", "report", "per_query", "save", "answers"}
_MAY_REPLACE = {("save", "update"), ("output", "recipe")}


def refuse_clashes(context: Any) -> None:
    files = _files_of(context)
    outputs = [(name, path) for name, path in files if name in _OUTPUTS]
    for (name, path), (other_name, other) in itertools.product(outputs, files):
        if name == other_name or (name, other_name) in _MAY_REPLACE or not _is_same_file(path, other):
            continue
        if other_name in _OUTPUTS:
            raise InputError(f"{path}: this is named for two outputs. Choose another name for one.")
        raise InputError(f"{path}: this is also an input, and would be lost. Choose another name.")


def _files_of(context: Any) -> list[tuple[str, Path]]:
    """Return each file that the command was given, with the name of its parameter."""
    files = []
    for name in context.command.files:
        if (given := context.params.get(name)) is not None:
            paths = given if isinstance(given, list | tuple) else [given]
            files += [(name, Path(path)) for path in paths if str(path) != "-"]
    return files


def _is_same_file(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.is_file() and first.samefile(second)  # A device, such as /dev/null, loses nothing.
    return os.path.normcase(first.resolve()) == os.path.normcase(second.resolve())
