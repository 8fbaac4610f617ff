"""How soon a command refuses what is past a stated limit."""

import gzip
import os
import resource
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import benchmark, say
from benchmarks.start_up import as_installed

MEMORY_CAP = 2 << 30
COMMANDS = {
    "feature index": "train rank index.txt -o model.plm",
    "labels": "train multilabel labels.txt -o model.plm",
    "PrefLib items": "aggregate items.soc",
    "line": "train rank line.csv -o model.plm",
    "compressed file": "train rank large.csv.gz -o model.plm",
    "ARFF cells": "train classify cells.arff -o model.plm",
    "model file": "predict large.plm rows.csv",
    "grades": "train ordinal rows.csv --target amount --columns x -o model.plm",
    "costs from gains": "train rank rows.csv --target level --single-group --columns x --costs gain --loss softmax "
    "-o model.plm",
    "levels of a choice": "train choice rows.csv --target chosen --group set --columns name -o model.plm",
    "coefficients": "train choice rows.csv --target chosen --group set --category a,b,c --columns a,b,c -o model.plm",
    "individual tastes": "train choice rows.csv --target chosen --group set --person person --category a --columns a "
    "--tastes individual -o model.plm",
    "part-worths of a design": "design levels.csv -o design.csv",
    "items of a design": "design items.csv -o design.csv",
    "rows of a design": "design few.csv --versions 100000 -o design.csv",
    "models of an arena": "ask rows.csv --group set --name name --answers votes.csv",
    "contexts": "leaderboard games.csv --time day --by topic",
    "items of a category": "leaderboard games.csv --by half",
    "fields of races": "leaderboard rows.csv --group race --item name --points x",
}


def write_files():
    Path("index.txt").write_text("1 qid:1 1:1\n0 qid:1 4000000000:1\n")
    Path("labels.txt").write_text("1,2 1:1\n3,2000000000 2:1\n")
    Path("items.soc").write_text("# DATA TYPE: soi\n# NUMBER ALTERNATIVES: 2000000000\n1: 1,2\n")
    Path("line.csv").write_text("qid,grade,x\n1,1," + "1" * (100 << 20))
    Path("large.csv.gz").write_bytes(gzip.compress(b"qid,grade,x\n") + gzip.compress(b"1,1,1\n" * (1 << 22)) * 400)
    attributes = "".join(f"@attribute a{number} numeric\n" for number in range(20_000))
    Path("cells.arff").write_text(f"@relation large\n{attributes}@data\n" + "{1 1}\n" * 100_000)
    with zipfile.ZipFile("large.plm", "w") as archive:
        archive.writestr("header.json", '{"format": "preflearn-model"}')
        archive.writestr("arrays", "")
        archive.getinfo("arrays").file_size = 9 << 30
    rng = np.random.default_rng(0)
    row = np.arange(200_000)
    names = np.char.add("name", (row % 100_000).astype(str))
    rows = {"x": rng.normal(size=len(row)), "amount": row // 7, "level": row % 900 / 100, "name": names}
    rows |= {"set": row // 4, "chosen": row % 4 == 0, "person": row // 40, "half": row // 100_000}
    rows["race"] = np.maximum(row // 4, 24_999)
    pl.DataFrame(rows | {name: rng.integers(900, size=len(row)) for name in "abc"}).write_csv("rows.csv")
    games = {"winner": names[row % 5000], "loser": names[(row + rng.integers(1, 5000, len(row))) % 5000]}
    pl.DataFrame(games | {"day": row // 100, "topic": row % 500, "half": rows["half"]}).write_csv("games.csv")
    pl.DataFrame({"attribute": np.repeat(names[:50], 10), "level": np.tile(names[:10], 50)}).write_csv("levels.csv")
    pl.DataFrame({"attribute": list("aabb"), "level": list("wxyz")}).write_csv("few.csv")
    pl.DataFrame({"item": names[:5000]}).write_csv("items.csv")


def cap_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


def run_capped(line):
    """Return the seconds, the peak megabytes, the exit status and the last message."""
    start = time.perf_counter()
    with Path("messages.txt").open("w") as messages:
        arguments = [sys.executable, "-m", "preflearn", *line.split()]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": messages}
        _, status, usage = os.wait4(subprocess.Popen(arguments, preexec_fn=cap_memory, **streams).pid, 0)
    message = "".join(Path("messages.txt").read_text().splitlines()[-1:])
    return time.perf_counter() - start, usage.ru_maxrss / 1000, os.waitstatus_to_exitcode(status), message


@benchmark
def limits():
    """Whole processes, under a cap of 2 GiB, on input far past each limit. A refusal has the status 2"""
    with as_installed():
        write_files()
        run_capped("train rank index.txt -o model.plm")  # It writes most of the bytecode.
        for name, line in COMMANDS.items():
            say("{}: {:.1f} s, {:.0f} MB, status {}\n    {}".format(name, *run_capped(line)))
