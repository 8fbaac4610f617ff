"""Results go to standard output, messages and progress to standard error. Users' text is never markup."""

import json
import re
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from preflearn._utils.errors import counted
from preflearn._utils.progress import watching

if TYPE_CHECKING:
    import polars as pl

_QUIET_SECONDS = 0.5
_SHOWN_ROWS = 400


def printable(text: str) -> str:
    """Spell out control characters, with which a file's text could otherwise drive the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def tell(message: str) -> None:
    print(printable(message), file=sys.stderr)


def show_table(frame: "pl.DataFrame", output: Path | None = None) -> None:
    show_parts([frame], output)


def show_parts(frames: Iterable["pl.DataFrame"], output: Path | None) -> None:
    """Write to the file if one is given; otherwise print CSV into a pipe, or aligned columns on a terminal."""
    import polars as pl

    from preflearn.io import as_csv, write_table

    if output is not None and str(output) != "-":
        write_table(frames, output)
    elif not sys.stdout.isatty():
        sys.stdout.flush()
        sys.stdout.buffer.writelines(as_csv(frames))
        sys.stdout.flush()
    else:
        shown, n_rows = [], 0
        for frame in frames:
            if n_rows < _SHOWN_ROWS:
                shown.append(frame.head(_SHOWN_ROWS - n_rows))
            n_rows += len(frame)
        print_aligned(pl.concat(shown))
        if n_rows > _SHOWN_ROWS:
            tell(f"{counted(n_rows - _SHOWN_ROWS, 'more rows')}. Use -o FILE or a pipe to get all.")


def show_results(frame: "pl.DataFrame", output: Path | None, facts: dict[str, Any] | None) -> None:
    """Like `show_table`. With `facts`, print them and the rows as one JSON object."""
    if facts is None or (output is not None and str(output) != "-"):
        show_table(frame, output)
    if facts is not None:
        print(json.dumps(facts | {"rows": frame.to_dicts()}, indent=2))


def print_aligned(frame: "pl.DataFrame", *, stderr: bool = False) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for column in frame:
        table.add_column(
            Text(printable(column.name)), justify="right" if column.dtype.is_numeric() else "left", overflow="fold"
        )
    for row in frame.iter_rows():
        table.add_row(*(Text(_cell(value)) for value in row))
    Console(stderr=stderr).print(table)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4f}" if abs(value) < 100 else f"{value:.1f}"
    return "" if value is None else printable(str(value))


@contextmanager
def progress_bars() -> Iterator[None]:
    """On a terminal, show a bar for each activity once the work has proved to be long."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.description:9}"),
        BarColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.fields[detail]}"),
    )
    progress = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    bars: dict[str, TaskID] = {}
    started = time.monotonic()

    def update(activity: str, done: float, detail: str) -> None:
        if time.monotonic() - started > _QUIET_SECONDS:
            progress.start()
            if activity not in bars:
                bars[activity] = progress.add_task(activity, total=1.001, detail=detail)
            progress.update(bars[activity], completed=done, detail=detail)

    try:
        with watching(update):
            yield
    finally:
        if bars:
            progress.stop()


def write_page(path: Path, page: str) -> None:
    from preflearn.io import write_bytes

    write_bytes(path, page.encode())
    tell(f"Wrote the report {path.resolve()}")
