"""The `preflearn` program, and how it ends."""

import os
import sys
import traceback
import warnings
from collections.abc import Sequence
from contextlib import redirect_stderr
from typing import Annotated, Any

import typer

import preflearn
from preflearn._utils.errors import InputError
from preflearn.cli._aggregate import aggregate
from preflearn.cli._ask import ask
from preflearn.cli._backtest import backtest
from preflearn.cli._command import Command
from preflearn.cli._compare import compare
from preflearn.cli._console import tell
from preflearn.cli._demo import demo
from preflearn.cli._evaluate import evaluate
from preflearn.cli._export import export
from preflearn.cli._inspect import inspect
from preflearn.cli._leaderboard import leaderboard
from preflearn.cli._pipes import Messages, discard
from preflearn.cli._predict import predict
from preflearn.cli._train import train

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (train, predict, evaluate, compare, inspect, export, backtest, leaderboard, aggregate, ask, demo):
    app.command(cls=Command)(command)


@app.callback(invoke_without_command=True)
def _program(
    context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False
) -> None:
    """Learn from preferences: data that says "this over that".

    \b
    Example:
      preflearn demo
    """
    if version or context.invoked_subcommand is None:
        print(f"preflearn {preflearn.__version__}" if version else context.get_help())
        raise typer.Exit


def run(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. A user's mistake is one line and the status 2; a bug gives 1."""
    with warnings.catch_warnings(), redirect_stderr(Messages(sys.stderr)):
        warnings.simplefilter("default", UserWarning)
        warnings.showwarning = _show_warning
        try:
            return _status_of(arguments)
        except BrokenPipeError:  # Commands print their results last, so nothing else is left undone.
            discard(sys.stdout)
            return 0
        except Exception as error:
            if os.environ.get("PREFLEARN_TRACEBACK"):
                traceback.print_exc()
            return _report(error)


def _status_of(arguments: Sequence[str] | None) -> int:
    status = 0
    try:
        app(args=arguments, prog_name="preflearn")
    except SystemExit as stop:
        if isinstance(stop.__context__, BrokenPipeError):  # Typer turns it into the status 1.
            raise stop.__context__ from None
        status = int(stop.code or 0)
    sys.stdout.flush()  # Else a failed write would show only as Python shuts down.
    return status


def _report(error: Exception) -> int:
    message = " ".join(str(error).split())
    if isinstance(error, OSError):
        message = f"{error.filename or 'output'}: {error.strerror or error}. Check the path and the disk."
    elif isinstance(error, MemoryError):
        message = "there is not enough memory. Use fewer rows, features or --components."
    elif not isinstance(error, InputError | FloatingPointError):
        tell(f"internal error: {type(error).__name__}: {message}")
        tell("This is a bug in preflearn. To report it, run again with PREFLEARN_TRACEBACK=1, which shows where it is.")
        return 1
    tell(f"error: {message}")
    return 2


def main() -> None:
    sys.exit(run())


def _show_warning(message: Warning | str, *details: Any, **more: Any) -> None:
    tell(f"warning: {message}")
