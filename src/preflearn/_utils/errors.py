"""The errors that a user can mend. Any other exception is a fault of ours."""

import re
from collections.abc import Iterable
from typing import Any


class InputError(ValueError):
    """Data or settings that cannot be used. The message names the cause and a remedy."""


class NoPreferenceError(InputError):
    """The rows are well formed, but say nothing to learn from or to score against."""


class RowError(InputError):
    """A fault in one row. A caller that knows the row's line in a file can name that instead."""

    def __init__(self, row: int, fault: str) -> None:
        super().__init__(row, fault)
        self.row = row
        self.fault = fault

    def __str__(self) -> str:
        return f"Row {self.row}: {self.fault}"


class RowsWarning(UserWarning):
    """Counts the rows that something befell, so that the warnings about a file's parts can be added up."""

    def __init__(self, count: int, total: int, problem: str, outcome: str) -> None:
        super().__init__(count, total, problem, outcome)

    def __str__(self) -> str:
        return "{:,} of {:,} {}{}".format(*self.args)


def some_names(names: Iterable[Any], at_most: int = 8) -> str:
    """List the first few for a message, and count the rest."""
    names = names.tolist() if hasattr(names, "tolist") else list(names)  # `--help` must not wait for NumPy.
    shown = ", ".join(map(repr, names[:at_most]))
    return f"{shown} and {len(names) - at_most} more" if len(names) > at_most else shown


def counted(count: int, plural: str) -> str:
    """Put a number before its noun, which is the first word that ends in s.

    >>> counted(1200, "rows"), counted(1, "missing queries"), counted(1, "ties"), counted(1, "groups with preferences")
    ('1,200 rows', '1 missing query', '1 tie', '1 group with preferences')
    """
    singular = re.sub(r"(?<=r)ies\b|s\b", lambda end: "y" if end[0] == "ies" else "", plural, count=1)
    return f"{count:,} {singular if count == 1 else plural}"
