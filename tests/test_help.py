import re
from typing import get_args

import pytest
import typer
from preflearn.jobs import JOBS, check_job

from preflearn.cli import _help
from preflearn.cli._app import app
from preflearn.cli._train import Task
from preflearn.io import Reading

COMMANDS = typer.main.get_command(app).commands
TASKS = set(get_args(Task))
CLUSTER_FLAGS = ("--workers", "--worker-memory", "--scheduler")


def flags_of(command):
    return {max(one.opts, key=len): one.name for one in COMMANDS[command].params if one.opts[0].startswith("-")}


def is_taken(task, flag):
    name = flags_of("train")[flag]
    if flag in CLUSTER_FLAGS:
        try:
            check_job(JOBS[task](task))
        except ValueError:
            return False
        return True
    is_for_files = name == "output" or (name in vars(Reading()) and name != "joined_by")
    return is_for_files or name in JOBS[task].accepts


@pytest.mark.parametrize("flag", flags_of("train"))
def test_the_help_names_the_tasks_that_take_a_flag(flag):
    said = _help.tasks_of("train", flag) or "not for"
    named = set(re.findall(r"[\w-]+", said)) - {"not", "for", "and", "or"}
    assert named <= TASKS
    assert (TASKS - named if said.startswith("not") else named) == {task for task in TASKS if is_taken(task, flag)}


@pytest.mark.parametrize("command", COMMANDS)
def test_the_help_shows_each_flag_once_and_fits_80_columns(cli, monkeypatch, command):
    monkeypatch.setenv("COLUMNS", "80")
    text = cli(f"{command} --help").out
    shown = re.findall(r"^  (?:-\w, )?(--[\w-]+)", text.partition("\nOptions:")[2], re.MULTILINE)
    assert sorted(shown) == sorted([*flags_of(command), "--help"])
    assert max(map(len, text.splitlines())) <= 80


def test_tasks_stand_in_the_title_if_its_flags_share_them(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")
    text = cli("train --help").out
    assert "\nClicks (for rank and select):\n  --position COL" in text
    assert re.search(r"--epsilon X [^-]*\(for\s+regress\)\n", text)
