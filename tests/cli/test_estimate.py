import re

import numpy as np
import polars as pl
import pytest

from preflearn.model_selection._folds import forward_splits


def figures(told):
    """Return the held-out score, its bounds and its baseline."""
    (line,) = (line for line in told.err.splitlines() if line.startswith("On "))
    return [float(figure) for figure in re.findall(r"-?\d+\.\d+", line)]


def pools(rng, n_pools, flips_at=np.inf, first=0):
    pool, x = first + np.arange(10 * n_pools) // 10, rng.normal(size=(10 * n_pools, 2))
    merit = np.where(pool < flips_at, x[:, 0], -x[:, 0]) + 0.7 * rng.normal(size=len(x))
    rows = pl.DataFrame({"pool": pool, "year": pool // 2, "a": x[:, 0], "b": x[:, 1], "selected": merit})
    return rows.with_columns(pl.col("selected").rank(descending=True).over("pool") <= 2)


@pytest.mark.parametrize("flags", ["", "-C 1", "--model trees", "--cv 4"])
def test_the_estimate_covers_the_score_on_new_pools(cli, rng, flags):
    pools(rng, 100).write_csv("past.csv")
    pools(rng, 1000).write_csv("new.csv")
    told = cli(f"train select past.csv --ignore year {flags} -o m.plm")
    _, lower, upper, baseline, _ = figures(told)
    assert lower < cli("evaluate m.plm new.csv").column("value")[1] < upper < lower + 0.2
    assert baseline == 0.2


def test_a_model_that_memorises_noise_gets_no_credit(cli, rng):
    pl.DataFrame(rng.normal(size=(100, 80))).with_columns(label=rng.choice(["a", "b"], 100)).write_csv("rows.csv")
    assert figures(cli("train classify rows.csv -C 10 -o m.plm"))[0] < 0.65
    assert "On " not in cli("train classify rows.csv -C 10 --cv 0 -o m.plm").err


def test_a_split_by_time_sees_that_the_criteria_changed(cli, rng):
    pools(rng, 80, flips_at=40).sample(fraction=1, shuffle=True, seed=0).write_csv("past.csv")
    told = cli("train select past.csv --time year -C 1 -o m.plm")
    assert (figures(told)[0] < 0.15, "the latest 40 groups" in told.err) == (True, True)


def test_no_fold_by_time_learns_from_its_future_or_cuts_a_group(rng):
    times, groups = rng.integers(50, size=300) * 1.0, rng.integers(100, size=300)
    for train, test in forward_splits(times, None, 4):
        assert times[train].max() < times[test].min()
    assert not any(set(groups[train]) & set(groups[test]) for train, test in forward_splits(times, groups, 4))


def test_trees_that_stop_by_time_still_learn_from_the_latest_rows(cli, rng):
    x = np.append(rng.uniform(0, 2, 360), rng.uniform(2, 3, 40))
    pl.DataFrame({"x": x, "day": np.arange(400), "target": x.astype(int)}).write_csv("rows.csv")
    cli("train regress rows.csv --time day --model trees -o m.plm")
    assert np.mean(cli("predict m.plm rows.csv").column("prediction")[360:]) > 1.7


@pytest.mark.parametrize("flags", ["", "--model linear", "--committee"])
def test_a_validation_file_is_what_is_held_out(cli, rng, flags):
    pools(rng, 30).write_csv("past.csv")
    pools(rng, 10, flips_at=0, first=30).write_csv("valid.csv")
    told = cli(f"train select past.csv --ignore year --valid valid.csv --metric auc {flags} -o m.plm")
    assert (figures(told)[0] < 0.55, "10 groups of valid.csv: AUC" in told.err) == (True, True)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--valid past.csv", "groups"),
        ("--cv 1", "2 or more"),
        ("--cv 0", "Pass -C"),
        ("--cv 50", "lower --cv"),
        ("--cv 9 --time year", "Lower --cv"),
    ],
)
def test_splits_that_cannot_work_are_refused(cli, rng, flags, message):
    pools(rng, 8).write_csv("past.csv")
    cli(f"train select past.csv {flags} -o m.plm", fails=message)


@pytest.fixture
def targets(cli, rng):
    x = rng.normal(size=90)
    marks = {"yes": (x > 0) * 1, "no": (x <= 0) * 1, "partly": [None, *((x[1:] > 0) * 1).tolist()]}
    words = {"word": np.where(x > 0, "high", "low"), "two": np.where(x > 0, "a|b", "b|c")}
    pl.DataFrame({"x": np.sign(x), "pool": np.arange(90) // 9} | marks | words).write_csv("rows.csv")
    return "rows.csv --columns x -C 1 -o m.plm"


def test_an_unknown_metric_is_refused(cli, targets):
    cli(f"train select --target yes --metric roc_auc {targets}", fails="There is no metric 'roc_auc'. Use one of")


@pytest.mark.parametrize(
    ("options", "figure"),
    [
        ("ordinal --target word --order low,high --metric rmse", "squared error 0.000"),
        ("multilabel --target no,partly --metric micro_f1", "micro F1 1.000"),
        ("classify --target two --metric accuracy", "accuracy 1.000"),
    ],
)
def test_words_blanks_and_sets_can_be_measured_and_tuned_for(cli, targets, options, figure):
    assert figure in cli(f"train {options} {targets}").err
    assert figure in cli(f"train {options} {targets.replace('-C 1', '--model linear')}").err


def test_accuracy_counts_the_known_labels(cli, targets):
    assert "accuracy 1.000" in cli(f"train multilabel --target no,partly --metric accuracy {targets}").err
