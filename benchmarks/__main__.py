"""Run each benchmark in a process of its own, on one thread, and print its results."""

import importlib
import os
import pkgutil
import platform
import subprocess
import sys
from pathlib import Path

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS")


def registry():
    from benchmarks.harness import BENCHMARKS

    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        if not module.name.startswith("_"):
            importlib.import_module(f"benchmarks.{module.name}")
    return BENCHMARKS


def main(names):
    benchmarks = registry()
    if names[:1] == ["--here"]:
        from benchmarks.harness import run_one

        return run_one(benchmarks[names[1]])
    if unknown := [name for name in names if name not in benchmarks]:
        return f"Unknown benchmark {unknown[0]}. Choose from: {' '.join(benchmarks)}"
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}", flush=True)
    environment = os.environ | dict.fromkeys(THREAD_VARIABLES, "1")
    failed = []
    for name in names or benchmarks:
        print(f"\n{name}: {benchmarks[name].__doc__}", flush=True)
        if subprocess.run([sys.executable, "-m", "benchmarks", "--here", name], env=environment).returncode:
            failed.append(name)
    return f"Failed: {' '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
