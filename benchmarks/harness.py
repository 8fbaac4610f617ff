"""Timing, memory, commands, and where the data is."""

import ctypes
import io
import os
import re
import statistics
import time
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import preflearn
from preflearn.cli._app import run

BENCHMARKS = {}


class Unavailable(Exception):
    """The data or a peer is missing."""


def benchmark(function):
    BENCHMARKS[function.__name__.replace("_", "-")] = function
    return function


def run_one(function):
    try:
        function()
    except Unavailable as reason:
        say(f"skipped: {reason}")
    except ModuleNotFoundError as missing:
        say(f"skipped: the peer {missing.name} is not installed")


def say(text):
    print(f"  {text}", flush=True)


def data(*parts):
    path = Path(os.environ.get("PREFLEARN_DATA", Path(__file__).parents[2] / "shared" / "data"), *parts)
    if not path.exists():
        raise Unavailable(f"{'/'.join(parts)} is not under PREFLEARN_DATA")
    return path


def command(line):
    """Run preflearn's command line in this process, and return what it prints."""
    printed = io.BytesIO()
    with redirect_stdout(io.TextIOWrapper(printed, "utf-8")) as out, redirect_stderr(io.StringIO()) as messages:
        status = run(line.split())
    if status:
        raise RuntimeError(messages.getvalue())
    out.detach()
    return printed.getvalue().decode()


def train(task, table, flags=""):
    """Run `preflearn train` on a table, and return the model that it writes."""
    with TemporaryDirectory() as folder, chdir(folder):
        table.write_parquet("rows.parquet")
        command(f"train {task} rows.parquet {flags} -o model.plm")
        return preflearn.load("model.plm")


def timed(work, runs=3, warm_up=True):
    """Return the median seconds, and the last result."""
    if warm_up:
        work()
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result


def peak_megabytes():
    return int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def extra_memory(work):
    """Return how many megabytes the process's peak rises above its present size, and the result. Linux only."""
    ctypes.CDLL(None).malloc_trim(0)  # Freed memory that the allocator kept would hide what the work needs.
    Path("/proc/self/clear_refs").write_text("5")
    before = peak_megabytes()
    result = work()
    return peak_megabytes() - before, result
