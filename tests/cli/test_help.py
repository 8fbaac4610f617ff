import re

import pytest

from preflearn.cli._app import COMMANDS, build

TRAIN = build("train")
BUILT = {name: build(name) for name in COMMANDS if name != "train"}
BUILT |= {f"train {task}": TRAIN.get_command(None, task) for task in TRAIN.list_commands(None)}


def flags_of(command):
    return sorted(max(one.opts, key=len) for one in BUILT[command].params if one.opts[0].startswith("-"))


@pytest.mark.parametrize("command", BUILT)
def test_the_whole_help_explains_each_flag_once_and_fits_80_columns(cli, monkeypatch, command):
    monkeypatch.setenv("COLUMNS", "80")
    text = cli(f"{command} --help-all").out
    assert sorted(re.findall(r"^  (?:-\w, )?(--[\w-]+)", text, re.MULTILINE)) == flags_of(command)
    assert max(map(len, text.splitlines())) <= 80
    assert "`" not in text


@pytest.mark.parametrize("command", [name for name in BUILT if name.startswith("train")])
def test_the_help_of_a_task_is_about_one_screen_and_names_every_flag(cli, monkeypatch, command):
    monkeypatch.setenv("COLUMNS", "110")
    text = cli(f"{command} --help").out
    assert len(text.splitlines()) <= 60
    assert [flag for flag in flags_of(command) if flag not in text and flag != "--C"] == []


def test_a_task_shows_and_takes_its_own_flags_alone(cli):
    assert "--epsilon" in cli("train regress --help").out
    assert "--epsilon" not in cli("train ordinal --help-all").out
    cli("train ordinal rows.csv --epsilon 1 -o m.plm", fails="--epsilon does not apply to the task ordinal")
