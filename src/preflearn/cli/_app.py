"""The `preflearn` program, and how it ends."""

import functools
import gc
import importlib
import inspect
import os
import sys
import traceback
import warnings
from collections.abc import Sequence
from contextlib import redirect_stderr
from typing import Any

import preflearn
from preflearn._utils.errors import InputError
from preflearn._utils.frames import call_with_room
from preflearn.cli._command import Group, command
from preflearn.cli._console import tell
from preflearn.cli._pipes import Messages, discard

COMMANDS = {
    "train": "Learn a model from data files.",
    "retrain": "Repeat a model's recipe on new data.",
    "predict": "Apply a model to new rows.",
    "evaluate": "Measure a model on rows whose answers are known.",
    "compare": "Test whether models differ, on the same rows.",
    "inspect": "Show what a model was trained on, and what it learned.",
    "export": "Write a model for another system.",
    "backtest": "Replay history: test on each pool, then train on it.",
    "leaderboard": "Rank items from games, votes or races, with intervals.",
    "aggregate": "Combine many rankings into one.",
    "design": "Plan a conjoint or MaxDiff survey.",
    "ask": "Ask people which they prefer, of two items or in a survey.",
    "demo": "Train, evaluate and predict on simulated search results.",
}
"""Each is the function of its name, in the module of its name."""
_HELP = """Learn from preferences: data that says "this over that". --version prints the version.

\b
Example:
  preflearn demo
"""


@functools.cache
def build(name: str) -> Any:
    module = importlib.import_module(f"preflearn.cli._{name}")
    if name == "train":
        return module.tasks()
    function = getattr(module, name)
    return command(function, name, f"{COMMANDS[name]}\n\n{inspect.getdoc(function)}")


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
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    try:
        if arguments == ["--version"]:
            print(f"preflearn {preflearn.__version__}")
        else:
            program = Group("preflearn", _HELP, "Commands", COMMANDS, build)
            program.main(arguments, "preflearn", help_option_names=["-h", "--help"], max_content_width=110)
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
        message = "there is not enough memory. Use fewer rows or features, or for a kernel fewer `components`."
    elif not isinstance(error, InputError | FloatingPointError):
        tell(f"internal error: {type(error).__name__}: {message}")
        tell("This is a bug in preflearn. To report it, run again with PREFLEARN_TRACEBACK=1, which shows where it is.")
        return 1
    tell(f"error: {message}")
    return 2


def main() -> None:
    # Imports make many objects and little garbage. Searching them, then and at the exit, slows a short run much.
    gc.set_threshold(10_000)
    status = call_with_room(run)
    gc.freeze()
    sys.exit(status)


def _show_warning(message: Warning | str, *details: Any, **more: Any) -> None:
    tell(f"warning: {message}")
