"""Results go to standard output, messages and progress to standard error. Users' text is never markup."""

import json
import shutil
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from preflearn import io
from preflearn._utils.errors import counted
from preflearn._utils.progress import watching
from preflearn.cli._flags import spelled

if TYPE_CHECKING:
    import polars as pl

    from preflearn.tables import Result

_QUIET_SECONDS = 0.5
_SHOWN_ROWS = 400


def tell(*messages: str) -> None:
    for message in messages:
        print(io.printable(spelled(message)), file=sys.stderr)


def show(result: "Result", output: Path | None, as_json: bool) -> None:
    """Tell a result's notes, and give its table: as JSON with its facts, in a file, or both."""
    tell(*result.read_as, *result.notes)
    if result.rows.width and (not as_json or (output is not None and str(output) != "-")):
        show_table(result.rows, output)
    if as_json:
        print(json.dumps(result.to_dict(), indent=2))


def show_table(frame: "pl.DataFrame", output: Path | None = None) -> None:
    show_parts([frame], output)


def show_parts(frames: Iterable["pl.DataFrame"], output: Path | None) -> None:
    """Write to the file if one is given; otherwise print CSV into a pipe, or aligned columns on a terminal."""
    import polars as pl

    if output is not None and str(output) != "-":
        io.write_table(frames, output)
    elif not sys.stdout.isatty():
        sys.stdout.flush()
        sys.stdout.buffer.writelines(io.as_csv(frames))
        sys.stdout.flush()
    else:
        shown = []
        n_rows = 0
        for frame in frames:
            if n_rows < _SHOWN_ROWS:
                shown.append(frame.head(_SHOWN_ROWS - n_rows))
            n_rows += len(frame)
        print_aligned(pl.concat(shown))
        if n_rows > _SHOWN_ROWS:
            tell(f"{counted(n_rows - _SHOWN_ROWS, 'more rows')}. Use -o FILE or a pipe to get all.")


def print_aligned(frame: "pl.DataFrame", *, stderr: bool = False) -> None:
    print(io.aligned(frame, shutil.get_terminal_size().columns), file=sys.stderr if stderr else sys.stdout)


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


def write_page(path: Path | None, result: Any, title: str) -> None:
    if path is not None:
        with progress_bars():
            texts = {
                name: list(map(spelled, getattr(result, name))) for name in ("notes", "settings", "warnings", "read_as")
            }
            io.write_bytes(path, replace(result, **texts).page(title).encode())
        tell(f"Wrote the report {path.resolve()}")
