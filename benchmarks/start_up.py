"""Reading a large file, and the cost of starting a process."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from sklearn.datasets import load_svmlight_file

from benchmarks.harness import benchmark, say, timed
from preflearn.datasets import make_queries
from preflearn.io import read_svmlight, write_svmlight

FIT = "import preflearn as p; p.InstanceRanker().fit(*p.datasets.make_queries(10, 10))"


@benchmark
def reading():
    """A 500 MB SVMlight file with 136 features a row"""
    X, y, groups = make_queries(30, 120, 136)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.txt")
        write_svmlight(path, X.round(6), y, groups)
        path.write_bytes(path.read_bytes() * round(5e8 / path.stat().st_size))
        ours, _ = timed(lambda: read_svmlight(path).X.nnz, warm_up=False)
        # Without query ids, as scikit-learn's reading of them takes time quadratic in the rows.
        theirs, _ = timed(lambda: load_svmlight_file(str(path))[0].nnz, warm_up=False)
    say(f"preflearn {ours:.1f} s, load_svmlight_file {theirs:.1f} s: {theirs / ours:.1f}x")


@benchmark
def start_up():
    """Whole processes, relative to importing sklearn.svm"""

    def python(*arguments, **environment):
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True, env=os.environ | environment)

    def first_fit():
        with tempfile.TemporaryDirectory() as cache:
            python("-c", FIT, NUMBA_CACHE_DIR=cache)

    unit, _ = timed(lambda: python("-c", "import sklearn.svm"))
    say(f"import sklearn.svm: {unit:.2f} s")
    for name, work in (
        ("first fit of 100 rows, compiling", first_fit),
        ("later fits", lambda: python("-c", FIT)),
        ("preflearn --help", lambda: python("-m", "preflearn", "--help")),
    ):
        seconds, _ = timed(work, warm_up=work is not first_fit)
        say(f"{name}: {seconds:.2f} s, {seconds / unit:.2f}x")
