import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats

from preflearn import metrics
from preflearn.model_selection import compare


def rankers(rng, n_queries):
    merit, first, second = rng.normal(size=(3, 8 * n_queries))
    return np.digitize(merit, [0.5, 1.5]), {"a": merit + 1.5 * first, "b": merit + second}, np.arange(len(merit)) // 8


def test_the_test_by_query_is_scipys_paired_one(rng):
    y, scores, groups = rankers(rng, 40)
    a, b = (np.array([*metrics.ndcg(y, one, groups=groups, k=3, per_group=True).values()]) for one in scores.values())
    expected, found = stats.ttest_rel(b, a), compare(y, scores, groups, "ndcg@3").row(1)
    assert found[1:6] == pytest.approx((b.mean(), (b - a).mean(), *expected.confidence_interval(), expected.pvalue))
    assert found[6:] == (np.sum(b > a), np.sum(b < a), np.sum(b == a))


def test_intervals_cover_the_true_difference(rng):
    truth = compare(*rankers(rng, 50_000), "ndcg@3")["difference"][1]
    rows = [compare(*rankers(rng, 30), "ndcg@3").row(1, named=True) for _ in range(400)]
    assert 0.92 < np.mean([row["lower"] < truth < row["upper"] for row in rows]) < 0.98


def test_repeating_rows_within_a_group_adds_no_certainty(rng):
    y, a, b = rng.normal(size=(3, 100))
    once = compare(y, [a, b], scoring="mae").row(1, named=True)
    repeated = compare(y.repeat(5), [a.repeat(5), b.repeat(5)], np.arange(100).repeat(5), "mae").row(1, named=True)
    assert repeated["upper"] == pytest.approx(once["upper"])
    assert once["upper"] - once["difference"] == pytest.approx(2 * stats.sem(abs(y - b) - abs(y - a)), rel=0.1)


def test_equal_models_do_not_differ_and_what_has_no_test_is_refused(rng):
    y, scores, groups = rankers(rng, 10)
    assert compare(y, [scores["a"]] * 2, groups).row(1)[2:6] == (0, 0, 0, 1)
    with pytest.raises(ValueError, match="single observation"):
        compare(y, scores, scoring="ndcg@3")
    with pytest.raises(ValueError, match="Name one"):
        compare(y, scores)


@pytest.fixture
def models(cli, rng):
    for name in ("past.csv", "new.csv"):
        y, scores, groups = rankers(rng, 150)
        pl.DataFrame(scores).with_columns(grade=y, query=groups).with_row_index("id").write_csv(name)
    for name in "ab":
        cli(f"train rank past.csv --columns {name} -C 1 --cv 0 -o {name}.plm")
    return y, scores, groups


def test_the_command_agrees_with_the_function_and_names_the_winner(cli, models):
    told = cli("compare a.plm b.plm new.csv --metric NDCG@3 --json --per-query units.csv")
    found = json.loads(told.out)["rows"][1]
    assert list(found.values())[2:] == pytest.approx(compare(*models, "ndcg@3").row(1)[1:])
    assert ("b.plm is better" in told.err, f"b.plm leads on {found['wins']} " in told.err) == (True, True)
    assert pl.read_csv("units.csv")["b.plm"].mean() == pytest.approx(found["value"])
    assert "a.plm is worse" in cli("compare b.plm a.plm new.csv").err
    cli("train ordinal past.csv -C 1 --cv 0 -o c.plm")
    cli("compare a.plm c.plm new.csv", fails="target")
    cli("compare a.plm new.csv", fails="two or more")


def test_the_hit_rate_is_named_and_explained(cli, models):
    told = cli("compare a.plm b.plm new.csv --metric hit_rate")
    assert told.column("metric", str) == ["hit_rate"] * 2
    assert ": hit rate 0." in told.err
    assert cli("evaluate a.plm new.csv --metric hit_rate@2 --report a.html").column("metric", str) == ["hit_rate@2"]
    assert "Given as many places" in Path("a.html").read_text("utf-8")


def test_evaluate_takes_the_metrics_options_and_knows_its_training_file(cli, models):
    y, scores, groups = models
    told = cli("evaluate a.plm new.csv --k 3 --empty zero --gain linear --relevant 2 --json --per-query units.csv")
    found, options = json.loads(told.out)["metrics"], {"groups": groups, "k": 3, "empty": "zero"}
    assert found["ndcg@3"] == pytest.approx(metrics.ndcg(y, scores["a"], gain="linear", **options))
    assert found["recall@3"] == pytest.approx(metrics.recall_at_k(y, scores["a"], relevant=2, **options))
    assert pl.read_csv("units.csv")["ndcg@3"].mean() == pytest.approx(found["ndcg@3"])
    assert "was trained on" not in told.err
    Path("past.csv").rename("renamed.csv")
    assert "was trained on renamed.csv" in cli("evaluate a.plm renamed.csv").err
    cli("evaluate a.plm new.csv --metric map --gain linear", fails="--gain does not apply")
    cli("evaluate a.plm new.csv --metric mae", fails="does not apply")


def test_runs_are_compared_by_query(cli):
    Path("qrels").write_text("".join(f"q{query} 0 good {int(query < 4)}\n" for query in range(5)))
    for name, n_right in (("a", 1), ("b", 3)):
        lines = (f"q{q} Q0 good 1 {2 * (q < n_right)} x\nq{q} Q0 bad 2 1 x\n" for q in range(5))
        Path(name).write_text("".join(lines))
    row = cli("compare --trec a b qrels --metric mrr --empty skip").rows[1]
    assert [float(row[name]) for name in ("value", "difference", "wins", "ties")] == [0.875, 0.25, 2, 2]
    assert cli("evaluate --trec b qrels --metric precision@1").column("value") == [0.6]
