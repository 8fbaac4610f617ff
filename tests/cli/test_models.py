import numpy as np
import polars as pl
import pytest

import preflearn

RANK = "train rank rows.csv --target grade --group query --ignore kind"


@pytest.fixture
def rows(cli, rng):
    years, kind = rng.uniform(-1, 1, 240), rng.choice(["north", "south", "west"], 240)
    merit = 4 * np.abs(years) + (kind == "west") + 0.2 * rng.normal(size=240)
    table = {"query": np.arange(240) // 10, "years": years, "region": kind, "grade": merit.round().clip(0)}
    table = pl.DataFrame(table | {"kind": np.where(merit > 2.5, "high", "low")})
    table.with_columns(pl.when(pl.int_range(240) % 20 > 0).then("years").alias("years")).write_csv("rows.csv")


def test_auto_shows_what_it_tried_and_beats_the_linear_model(cli, rows):
    told = cli(f"{RANK} --model auto --metric ndcg@3 --time-limit 60 -o auto.plm")
    assert all(word in told.err for word in ("Held-out NDCG@3", "linear", "kernel", "trees", "ndcg costs", "yes"))
    assert not told.out
    cli(f"{RANK} --model linear -o linear.plm")
    auto, linear = (cli(f"evaluate {name}.plm rows.csv").column("value")[0] for name in ("auto", "linear"))
    assert auto > 0.9 > linear


@pytest.mark.parametrize(
    "command",
    [
        f"{RANK} --costs ndcg",
        f"{RANK} --committee --chunk-size 12",
        "train ordinal rows.csv --target grade --ignore kind",
        "train regress rows.csv --target grade --ignore kind",
        "train classify rows.csv --target kind --ignore grade",
        "train multilabel rows.csv --target kind --ignore grade",
    ],
)
def test_trees_train_evaluate_and_explain(cli, rows, command):
    cli(f"{command} --model trees --trees 30 -o trees.plm")
    cli("evaluate trees.plm rows.csv --report page.html")
    if "committee" not in command:
        reasons = cli("predict trees.plm rows.csv --explain 1").column("because", str)
        assert np.mean([reason.startswith("years") for reason in reasons]) > 0.5


@pytest.mark.parametrize(("flags", "kind"), [("--committee", "this Committee")])
def test_a_model_without_reasons_names_the_flags_that_give_some(cli, rows, flags, kind):
    cli(f"{RANK} {flags} -C 1 --cv 0 -o m.plm")
    told = cli("predict m.plm rows.csv --explain 1", fails=f"The scores of {kind}").err
    assert all(words in told for words in ("Leave out --explain", "without --model gp and --committee"))
    cli("inspect m.plm rows.csv --why 1 2", fails="Leave out --why")


@pytest.mark.parametrize(
    ("task", "metric", "baseline"),
    [
        ("ordinal", "mae", "0.750 for a constant answer"),
        ("ordinal --order 0,1,3", "mae", "0.500 for a constant answer"),
        ("ordinal --order 0,1,3", "accuracy", "0.750 for a constant answer"),
        ("ordinal", "rmse", f"{np.sqrt(1.75):.3f} for a constant answer"),
        ("regress", "mae", "0.750 for a constant answer"),
        ("regress", "rmse", f"{3 * np.sqrt(3) / 4:.3f} for a constant answer"),
        ("classify", "accuracy", "0.750 for a constant answer"),
        ("classify", "micro_f1", "0.750 for a constant answer"),
        ("classify", "macro_f1", "0.500 for a random guess"),
    ],
)
def test_a_named_metric_is_set_against_the_stronger_baseline(cli, rng, task, metric, baseline):
    for name, grades in (("a", np.tile([0, 0, 1, 3], 50)), ("b", np.tile([0, 0, 0, 3], 50))):
        pl.DataFrame({"x": grades + 0.1 * rng.normal(size=200), "grade": grades}).write_csv(f"{name}.csv")
    assert baseline in cli(f"train {task} a.csv --valid b.csv -C 1 --metric {metric} -o m.plm").err


def test_a_column_can_be_made_increasing(cli, rows):
    cli(f"{RANK} --model trees --increasing Years -o trees.plm")
    grid = pl.DataFrame({"years": np.linspace(-1, 1, 40), "region": "west"})
    scores = preflearn.load("trees.plm").predict(grid)
    assert (np.diff(scores) >= 0).all()
    assert scores[-1] > scores[0]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--model trees --kernel rbf", "--kernel does not go with --model trees"),
        ("--model auto -C 1", "-C is a setting of one kind"),
        ("--model linear --trees 5", "use --model trees"),
        ("--model linear --time-limit 5", "--model auto"),
        ("--model gp", "--model gp does not apply to this task"),
        ("--model trees --increasing region", "no feature of numbers"),
        ("--model trees --increasing years --decreasing years", "both"),
        ("--model auto --metric mae", "does not apply to InstanceRanker"),
    ],
)
def test_flags_that_cannot_work_together_are_refused(cli, rows, flags, message):
    cli(f"{RANK} {flags} -o model.plm", fails=message)
