"""Running a command as a user would who follows its messages."""

import re
import shlex
from pathlib import Path

import polars as pl

from preflearn.cli._app import run

_FLAG = r"""--[a-z-]+(?: (?!--)(?:(?:'[^']*'|"[^"]*")+|[^\s'"]*[^\s'",.;]))?"""
_SWITCHES = ("--skip-incomplete",)


def advice_in(message, option=0):
    """Return one of the runs of flags that follow "pass", "as in", a colon or "or"."""
    runs = re.findall(rf"(?:[Pp]ass|as in|as with|:|(?<!,) or) ({_FLAG}(?: {_FLAG})*)", message)
    words = shlex.split(runs[option])
    return [word for place, word in enumerate(words) if place == 0 or words[place - 1] not in _SWITCHES]


class User:
    def __init__(self, capsys):
        self._capsys = capsys

    def run(self, command, *more):
        status = run([*shlex.split(command), *more])
        self.out, self.err = self._capsys.readouterr()
        return status

    def gets(self, command, *more):
        """Return the output of a command that needs no advice."""
        assert self.run(command, *more) == 0, self.err
        return self.out

    def names(self, command, *flags):
        """Return the output after one refusal, which names these flags and leaves their values to the user."""
        assert self.run(command) == 2, self.err
        assert all(flag.split()[0] in self.err.splitlines()[-1] for flag in flags), self.err
        return self.gets(" ".join([command, *flags]))

    def heeds(self, command, flag, option=0):
        """Return the output after a warning, whose advice begins with this flag."""
        self.gets(command)
        advice = advice_in(next(line for line in self.err.splitlines() if flag in line), option)
        assert advice[0] == flag, self.err
        return self.gets(command, *advice)

    def follows(self, command, flag, option=0):
        """Return the output after one refusal, whose advice begins with this flag."""
        assert self.run(command) == 2, self.err
        advice = advice_in(self.err.splitlines()[-1], option)
        assert advice[0] == flag, self.err
        return self.gets(command, *advice)


def write(table, name="rows.csv", **options):
    Path(name).write_text(table if isinstance(table, str) else pl.DataFrame(table).write_csv(**options), "utf-8")
    return name
