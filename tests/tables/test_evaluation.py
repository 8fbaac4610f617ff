from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as peer
from statsmodels.stats.proportion import proportion_confint

from preflearn import load, metrics
from preflearn.model_selection import bootstrap_interval
from preflearn.tables._measures import Mean
from preflearn.tables.problems._label_metrics import (
    f1_metrics,
    label_ranking_metrics,
    misordered_labels,
    position_errors,
)
from preflearn.targets import ranks_from_scores


def intervals():
    with pytest.warns(UserWarning, match="was trained on rows.csv"):
        evaluation = load("m.plm").evaluate("rows.csv")
    return {row["metric"]: row for row in evaluation.intervals().to_dicts()}


def test_label_metrics_of_a_resample_match_those_of_the_drawn_rows(rng):
    true = (rng.random((80, 5)) < rng.random((80, 1))) * 1
    scores, rows = rng.integers(-2, 3, (80, 5)) * 1.0, rng.integers(80, size=80)
    graded, ranks = np.where(rng.random((80, 5)) < 0.2, np.nan, rng.integers(1, 4, (80, 5))), ranks_from_scores(scores)
    found = f1_metrics(true, scores > 0) | label_ranking_metrics(true, scores)
    found["position_error"] = position_errors(graded == np.fmin.reduce(graded, axis=1, keepdims=True), scores + 3)
    found["misordered_labels"] = misordered_labels(graded, ranks)
    true, scores, graded, ranks = true[rows], scores[rows], graded[rows], ranks[rows]
    assert {name: metric(rows) for name, metric in found.items()} == pytest.approx(
        {
            "micro_f1": peer.f1_score(true, scores > 0, average="micro"),
            "macro_f1": peer.f1_score(true, scores > 0, average="macro"),
            "average_precision": peer.label_ranking_average_precision_score(true, scores),
            "ranking_loss": peer.label_ranking_loss(true, scores),
            "coverage": peer.coverage_error(true, scores),
            "position_error": metrics.position_error(graded, scores + 3),
            "misordered_labels": metrics.misordered_labels(graded, ranks),
        }
    )


@pytest.mark.parametrize("n_rows", [2_000, 40_000])
def test_the_interval_of_an_accuracy_is_the_binomial_one(cli, rng, n_rows):
    x = rng.normal(size=n_rows)
    pl.DataFrame({"x": x, "label": np.where(x + 3 * rng.normal(size=n_rows) > 0, "a", "b")}).write_csv("rows.csv")
    cli("train classify rows.csv -C 1 --loss squared_hinge -o m.plm")
    found = intervals()["accuracy"]
    margin = 1.96 * np.sqrt(found["value"] * (1 - found["value"]) / n_rows)
    assert [found["value"] - found["lower"], found["upper"] - found["value"]] == pytest.approx([margin] * 2, rel=0.1)
    assert found["baseline"] == pytest.approx(0.5, abs=0.03)


def test_groups_are_resampled_whole_and_one_list_by_row(cli, rng):
    x, query = rng.normal(size=1000), np.arange(1000) // 20
    pl.DataFrame({"x": x, "query": query, "grade": (x * np.where(query % 5, 1, -1) > 0) * 1}).write_csv("rows.csv")
    cli("train rank rows.csv -C 1 -o m.plm")
    found = intervals()["pairwise_accuracy"]
    assert found["lower"] == pytest.approx(proportion_confint(40, 50, method="wilson")[0], abs=0.01)
    cli("train rank rows.csv --single-group --ignore query -C 1 -o m.plm")
    assert intervals()["ndcg@10"]["lower"] is None
    assert 0.02 < 0.8 - intervals()["pairwise_accuracy"]["lower"] < 0.05


def test_intervals_cover_the_mean_of_few_units_and_stay_in_range(rng):
    bounds = np.array([bootstrap_interval(Mean(values), 15, values.mean()) for values in rng.random((150, 15))])
    assert 0.9 < np.mean((bounds[:, 0] < 0.5) & (bounds[:, 1] > 0.5)) < 0.99
    assert bootstrap_interval(Mean(np.arange(20) > 0), 20, 0.95)[1] == 1


def test_unknown_users_and_items_are_counted(cli):
    Path("rows.csv").write_text("user,item,rating\nu,tea,5\nu,jam,1\nv,tea,4\nv,rye,2\n")
    Path("new.csv").write_text("user,item,rating\nw,tea,1\nw,jam,5\nu,fig,3\n")
    Path("users.csv").write_text("user\nw\nu\n")
    cli("train recommend rows.csv -o m.plm")
    for command in ("predict", "evaluate"):
        assert "have an unknown" not in cli(f"{command} m.plm rows.csv").err
        assert "rows have an unknown item: 'fig'" in cli(f"{command} m.plm new.csv").err
    assert "2 of 3 rows have an unknown user: 'w'" in cli("predict m.plm new.csv").err
    assert "For 1 new user" in cli("evaluate m.plm new.csv").err
    assert "unknown user" not in cli("predict m.plm new.csv --top 1").err
    assert cli("predict m.plm users.csv --top 1").err.endswith("They get the most popular items.\n")
