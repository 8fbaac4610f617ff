"""Where commands write: files that would clash, and pipes that are closed."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from preflearn import load
from preflearn.cli._app import COMMANDS, build
from preflearn.cli._clashes import _OUTPUTS

GAMES = "winner,loser\nOak,Elm\nElm,Oak\nOak,Fir\nFir,Elm\n"


@pytest.mark.parametrize(
    "command",
    [
        "predict model rows -o X --report",
        "evaluate model rows --per-query X --report",
        "compare one two rows --per-query X -o",
        "backtest rows -o X --report",
        "aggregate rows -o X --report",
        "leaderboard rows -o X --report",
        "leaderboard rows -o X --save",
        "leaderboard rows --report X --save",
    ],
)
def test_two_outputs_cannot_be_one_file(cli, tmp_path, command):
    for spelling in ("X", tmp_path / "X"):
        cli(command, spelling, fails="named for two outputs")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "command",
    [
        "train rank rows X -o X",
        "train rank X* -o X",
        "train rank rows --valid X -o X",
        "train multilabel rows --labels X -o X",
        "predict X rows --report X",
        "predict model rows --items X -o X",
        "evaluate model X --per-row X",
        "compare one X rows -o X",
        "inspect model --names X -o X",
        "export X --format sql -o X",
        "backtest X -o X",
        "aggregate X --report X",
        "leaderboard rows --update X -o X",
        "leaderboard X --save link",
        "ask X --answers X",
    ],
)
def test_an_output_cannot_be_an_input(cli, command):
    Path("X").write_text("kept")
    Path("link").hardlink_to("X")
    cli(command, fails="also an input")
    assert Path("X").read_text() == "kept"


def test_what_loses_nothing_is_allowed(cli):
    Path("games.csv").write_text(GAMES)
    Path("more.csv").write_text("winner,loser\nAsh,Oak\nOak,Ash\n")
    cli(f"leaderboard games.csv --save model.plm -o {os.devnull} --report {os.devnull}")
    assert "Ash" in cli("leaderboard more.csv --update model.plm --save model.plm").out


def test_every_file_of_every_command_is_known_as_an_input_or_an_output():
    inputs = {"data", "model", "files", "rankings", "items", "names", "labels", "valid", "update", "folder", "recipe"}
    inputs |= {"among", "design", "levels", "traits"}
    commands = [build(name) for name in COMMANDS if name != "train"] + [build("train").get_command(None, "pairs")]
    files = {name for command in commands for name in command.files}
    assert files == inputs | _OUTPUTS


def run_into_a_closed_pipe(command, folder, *streams):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as closed:
        pipes = {"stderr": subprocess.PIPE} | dict.fromkeys(streams, closed)
        buffered = os.environ | {"PYTHONUNBUFFERED": ""}
        arguments = [sys.executable, "-m", "preflearn", *command.split()]
        return subprocess.run(arguments, cwd=folder, env=buffered, text=True, timeout=240, **pipes)


@pytest.mark.skipif(sys.platform == "win32", reason="a closed pipe is another error there")
@pytest.mark.parametrize(
    "command", ["--version", "train --help", "aggregate ballots.csv", "aggregate ballots.csv --json"]
)
def test_a_closed_pipe_ends_a_command_quietly(tmp_path, command):
    (tmp_path / "ballots.csv").write_text("ranking\na>b>c\nb>a>c\na>c>b\n")
    done = run_into_a_closed_pipe(command, tmp_path, "stdout")
    assert done.returncode == 0
    assert "pipe" not in done.stderr.lower()


@pytest.mark.skipif(sys.platform == "win32", reason="a closed pipe is another error there")
def test_files_are_written_and_mistakes_fail_though_nobody_reads_the_messages(tmp_path):
    (tmp_path / "games.csv").write_text(GAMES)
    assert run_into_a_closed_pipe("leaderboard games.csv --save m.plm", tmp_path, "stdout", "stderr").returncode == 0
    assert sorted(load(tmp_path / "m.plm").items_) == ["Elm", "Fir", "Oak"]
    for mistake in ("leaderboard absent.csv", "leaderboard --no-such-flag"):
        assert run_into_a_closed_pipe(mistake, tmp_path, "stdout", "stderr").returncode == 2
