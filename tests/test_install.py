"""Behaviour of a whole process: what it imports, where it may write, forks and threads."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import preflearn
from preflearn.datasets import make_queries

FIT = "import preflearn; fit = lambda: preflearn.ObjectRanker(C=0.1).fit([[1], [0]], [(0, 1)]).coef_[0]\n"


def python(code, **options):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=240, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_help_loads_no_heavy_library():
    code = "import sys; from preflearn.cli._app import run; run(['--help']); print(*sys.modules)"
    assert not {"numpy", "sklearn", "numba", "polars"} & set(python(code).split())


def test_predicting_and_metrics_need_no_numba(tmp_path):
    preflearn.save(preflearn.InstanceRanker(kernel="rbf").fit(*make_queries(5, 5, 2)), tmp_path / "model.plm")
    code = (
        "import sys; sys.modules['numba'] = None; import preflearn as p\n"
        "print(p.metrics.ndcg([1, 1], p.load('model.plm').predict([[0, 1], [1, 0]])))"
    )
    assert python(code, cwd=tmp_path) == "1.0"


def test_predicting_loads_no_solver(tmp_path):
    preflearn.save(preflearn.InstanceRanker().fit(*make_queries(5, 5, 2)), tmp_path / "model.plm")
    code = "import sys, preflearn; preflearn.load('model.plm').predict([[0, 1]]); print(*sys.modules)"
    loaded = set(python(code, cwd=tmp_path).split())
    assert "preflearn.scorers" in loaded
    assert not loaded & {"preflearn.solvers._problem", "preflearn.risk._total", "preflearn.distributed._oracle"}


def test_fitting_works_with_nowhere_to_cache(tmp_path):
    # Files in the places of the cache folders block them for any user, root too.
    copy = shutil.copytree(Path(preflearn.__file__).parent, tmp_path / "preflearn", ignore=lambda *_: ["__pycache__"])
    for folder in (copy, *copy.glob("*/")):
        (folder / "__pycache__").touch()
    (tmp_path / "home").touch()
    blocked = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(tmp_path / "home"))
    printed = python(FIT + "print(round(fit(), 6), preflearn.__file__)", cwd=tmp_path, env=os.environ | blocked)
    assert printed == f"0.1 {copy / '__init__.py'}"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_fitting_in_a_forked_child():
    code = FIT + "import os; fit()\nif os.fork() == 0: os._exit(int(abs(fit() - 0.1) > 1e-6))\nprint(os.wait()[1])"
    assert python(code) == "0"


@pytest.mark.parametrize("solver", ["newton", "dual"])
def test_fitting_from_several_threads(solver):
    def fit(seed):
        return preflearn.InstanceRanker(solver=solver, C=0.1).fit(*make_queries(30, 20, 5, random_state=seed)).coef_

    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(fit, range(8))), [fit(seed) for seed in range(8)])


def test_an_edit_reaches_compiled_callers_in_other_files(tmp_path):
    head = "from preflearn._utils.compilation import compiled\n"
    (tmp_path / "outer.py").write_text(f"{head}from inner import f\n@compiled\ndef g(x):\n    return f(x) + 1\n")
    for factor, expected in ((2, "3"), (30, "31")):
        (tmp_path / "inner.py").write_text(f"{head}@compiled\ndef f(x):\n    return {factor} * x\n")
        assert python("from outer import g; print(g(1))", cwd=tmp_path) == expected
        assert list(tmp_path.glob("__pycache__/outer.g*.nbi"))
