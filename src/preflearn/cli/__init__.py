"""The command line. Commands import the rest of the library only when they run, so that --help is quick."""

from preflearn.cli._app import main

__all__ = ["main"]
