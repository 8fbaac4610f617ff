"""Tables as aligned text. Users' text is never markup, and cannot drive a terminal."""

import io
import re
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl


def printable(text: str) -> str:
    """Spell out control characters."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def aligned(frame: "pl.DataFrame", width: int = 120) -> str:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for column in frame:
        side: Any = "right" if column.dtype.is_numeric() else "left"
        table.add_column(Text(printable(column.name)), justify=side, overflow="fold")
    for row in frame.iter_rows():
        table.add_row(*(Text(_cell(value)) for value in row))
    text = io.StringIO()
    Console(file=text, width=width, color_system=None, force_jupyter=False).print(table)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4f}" if abs(value) < 100 else f"{value:.1f}"
    return "" if value is None else printable(str(value))
