"""The file and the line that CONTRIBUTING.md shows add a task to a copy of the package."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl

import preflearn

GUIDE = Path(__file__).parents[2] / "CONTRIBUTING.md"
PROGRAM = """
import preflearn
from preflearn.cli._app import run
from preflearn.tables import Hyperparameters, Race, TableModel

for command in (
    "train --help",
    "train race --help",
    "train race results.csv --podium 3 -C 1 -o model.plm",
    "predict model.plm results.csv --top 1 -o winners.csv",
    "evaluate model.plm results.csv",
):
    assert run(command.split()) == 0, command

loaded = preflearn.load("model.plm")
fitted = TableModel(Race(podium=3), hyperparameters=Hyperparameters(C=1)).fit("results.csv")
assert loaded.problem == Race(podium=3)
assert (loaded.predict("results.csv") == fitted.predict("results.csv")).all()
assert TableModel.of(fitted.estimator_).problem.task == "rank"
"""


def test_one_file_and_one_line_add_a_task_to_python_and_the_command_line(tmp_path, rng):
    source, line = re.findall(r"```py\n(.*?)```", GUIDE.read_text("utf-8"), re.DOTALL)
    package = shutil.copytree(Path(preflearn.__file__).parent, tmp_path / "src/preflearn")
    (package / "tables/problems/_race.py").write_text(source, "utf-8")
    with (package / "tables/__init__.pyi").open("a", encoding="utf-8") as exports:
        exports.write(line)
    runners = pl.DataFrame({"race": np.arange(120) // 6, "id": np.arange(120), "speed": rng.normal(size=120)})
    runners = runners.with_columns(place=pl.col("speed").rank("ordinal", descending=True).over("race"))
    runners.write_csv(tmp_path / "results.csv")

    environment = os.environ | {"PYTHONPATH": str(package.parent), "COLUMNS": "120"}
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM], cwd=tmp_path, env=environment, capture_output=True, encoding="utf-8"
    )

    assert done.returncode == 0, done.stderr
    assert re.search(r"race +Runners with their finishing places", done.stdout)
    assert re.search(r"--podium N +Only the first N places count", done.stdout)
    assert pl.read_csv(tmp_path / "winners.csv")["id"].to_list() == runners.filter(place=1)["id"].to_list()
