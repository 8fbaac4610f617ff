"""The command line: a thin view of `preflearn.tables`. A command is imported only when it is run."""

from preflearn.cli._app import main

__all__ = ["main"]
