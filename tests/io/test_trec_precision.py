"""trec_eval reads scores as float32. pytrec_eval, behind ir_measures, is built from its source."""

import json
from pathlib import Path

import ir_measures
import numpy as np
import pytest

from preflearn.io import read_trec_run, write_trec_run
from preflearn.metrics import average_precision

MEASURES = [ir_measures.nDCG @ 10, ir_measures.P @ 10, ir_measures.R @ 10, ir_measures.AP, ir_measures.RR]
QUERIES = np.repeat(np.arange(5), 30)
DOCUMENTS = np.tile(np.arange(30), 5)


def trec_eval(grades):
    Path("qrels").write_text("".join(map("{} 0 {} {}\n".format, QUERIES, DOCUMENTS, grades)))
    qrels = ir_measures.read_trec_qrels("qrels")
    return ir_measures.pytrec_eval.calc_aggregate(MEASURES, qrels, ir_measures.read_trec_run("run"))


@pytest.mark.parametrize(("center", "spread"), [(20, 1e-6), (0, 1e-46), (0, 1e39)])
def test_scores_tie_where_they_do_in_trec_eval(cli, rng, center, spread):
    scores = rng.normal(center, spread, len(QUERIES))
    Path("run").write_text("".join(map("{} Q0 {} 0 {} t\n".format, QUERIES, DOCUMENTS, scores)))
    expected = trec_eval(rng.integers(3, size=len(QUERIES)))
    found = json.loads(cli("evaluate --trec run qrels --json").out)["metrics"]
    assert list(found.values()) == pytest.approx([expected[measure] for measure in MEASURES])


@pytest.mark.parametrize("center", [-1e9, 20])
def test_a_written_run_keeps_its_order_in_trec_eval(tmp_path, monkeypatch, rng, center):
    monkeypatch.chdir(tmp_path)
    scores = center * rng.normal(1, 1e-7, len(QUERIES))
    grades = rng.integers(2, size=len(QUERIES))
    write_trec_run("run", QUERIES, DOCUMENTS, scores)
    assert trec_eval(grades)[ir_measures.AP] == pytest.approx(average_precision(grades, scores, groups=QUERIES))


def test_only_scores_that_would_tie_are_changed(tmp_path):
    write_trec_run(tmp_path / "run", [1, 1, 1, 1, 2], list("abcde"), [1 + 1e-12, 1, 1, 0.1, 0.1 - 1e-12])
    below_1 = 1 - 2**-24
    expected = {"1": {"a": 1 + 1e-12, "b": below_1, "c": below_1, "d": 0.1}, "2": {"e": 0.1 - 1e-12}}
    assert read_trec_run(tmp_path / "run") == expected
