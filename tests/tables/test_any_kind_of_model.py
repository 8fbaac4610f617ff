"""Whatever kind the search picks can be explained, kept to a format, and replayed in a backtest."""

import html
import json

import numpy as np
import polars as pl
import pytest

import preflearn
from preflearn import scorers, tables
from preflearn.tables import Hyperparameters, TableModel

PROBLEM = tables.Select(target="won", group="pool", id="name")
MEMBERS = [(scorers.Trees(20), "logistic"), (scorers.Kernelized(), "logistic")]
FLAGS = "--target won --group pool --id name"


def pools(seed, n_pools=50):
    """The middle of `size` wins, which no linear model can learn."""
    rng = np.random.default_rng(seed)
    count = 6 * n_pools
    rows = pl.DataFrame(rng.normal(size=(count, 3)).round(3), ["size", "skill", "noise"])
    rows = rows.with_columns(pool=np.arange(count) // 6, name=pl.Series([f"n{row}" for row in range(count)]))
    merit = 0.3 * pl.col("skill") - 2 * pl.col("size").abs()
    return rows.with_columns(won=merit == merit.max().over("pool"))


def test_the_default_finds_what_a_linear_model_cannot():
    by_default = TableModel(PROBLEM, cv=2).fit(pools(0))
    with pytest.warns(UserWarning, match="not shown to beat"):
        linear = TableModel(PROBLEM, model="linear").fit(pools(0))
    assert by_default.score(pools(1)) > 0.7 > 0.35 > linear.score(pools(1))


@pytest.mark.parametrize(
    "options",
    [
        {"hyperparameters": Hyperparameters(kernel="rbf", C=10)},
        {"hyperparameters": Hyperparameters(kernel="poly", degree=2, C=10)},
        {"hyperparameters": Hyperparameters(trees=20)},
        {"model": preflearn.InstanceRanker(scorer=scorers.Average(MEMBERS))},
    ],
    ids=["rbf", "poly", "trees", "average"],
)
@pytest.mark.filterwarnings("ignore:On held-out rows the model is not shown")
def test_the_reasons_sum_to_the_lead_and_name_what_differs(cli, options):
    model = TableModel(PROBLEM, **options).fit(pools(0))
    rows = pl.DataFrame({"name": ["ann", "bob"], "size": [0.1, 1.5], "skill": [0.2, 0.4], "noise": 0.5, "pool": 1})
    ann, bob = model.predict(rows)
    terms = dict(model.why(rows, "ann", "bob").rows.select("feature", "term").rows())
    assert sum(terms.values()) == pytest.approx(ann - bob, rel=1e-5)
    assert terms["size"] > 0.7 * (ann - bob) > 0
    assert abs(terms.get("noise", 0)) < 0.1 * terms["size"]

    preflearn.save(model, "model.plm")
    rows.write_csv("two.csv")
    printed = cli("inspect model.plm two.csv --why ann bob")
    assert printed.column("term") == pytest.approx(list(terms.values()), abs=1e-4)


@pytest.mark.parametrize(
    ("format", "suffix", "kinds"), [("sql", "sql", {"linear"}), ("solr", "json", {"linear", "trees"})]
)
def test_a_refused_export_names_the_flag_that_then_works(cli, format, suffix, kinds):
    pools(0).write_csv("pools.csv")
    export = f"export model.plm --format {format} -o exported.{suffix}"
    cli(f"train select pools.csv {FLAGS} --kernel rbf -C 1 --cv 0 -o model.plm")
    cli(export, fails=f"--for {format}")
    cli(f"train select pools.csv {FLAGS} --for {format} --cv 2 -o model.plm")
    tried = preflearn.load("model.plm").compared_kinds()
    assert ({"linear"} if tried is None else set(tried["model"])) == kinds
    cli(export)


def test_a_kind_that_the_format_takes_may_be_named(cli):
    pools(0, 12).write_csv("pools.csv")
    cli(f"train select pools.csv {FLAGS} --for sql --model linear -o model.plm")
    cli("export model.plm --format sql -o model.sql")


def test_no_format_is_promised_for_a_reward_model(cli):
    answers = {
        side: [f"This is the {side} answer to question {n}." for n in range(20)] for side in ("chosen", "rejected")
    }
    pl.DataFrame(answers).write_csv("answers.csv")
    cli("train pairs answers.csv --for onnx -o model.plm", fails="No format can read text")


def test_a_kind_that_the_format_cannot_take_is_refused_before_training(cli):
    pools(0).write_csv("pools.csv")
    cli(f"train select pools.csv {FLAGS} --for sql --model trees -o model.plm", fails="--for")


def test_a_backtest_ranks_each_pool_as_a_model_of_the_earlier_ones_does():
    rows = pools(0, 16).with_columns(year=2020 - pl.col("pool"))
    recipe = TableModel(PROBLEM, features=tables.Features(no_scale=True), hyperparameters=Hyperparameters(C=1))
    found = tables.backtest(recipe, rows)
    assert found.rows["time"].to_list() == [str(year) for year in range(2005, 2021)]
    expected = []
    for year in range(2010, 2021):
        model = TableModel(**recipe.get_params(deep=False) | {"cv": 0}).fit(rows.filter(pl.col("year") < year))
        pool = rows.filter(year=year)
        scores = model.predict(pool)
        expected.append(np.sum(scores < scores[pool["won"].arg_max()]) / 5)
    assert found.rows["pairwise_accuracy"][5:].to_list() == pytest.approx(expected)


@pytest.mark.parametrize(
    "options",
    [{}, {"model": "kernel"}, {"hyperparameters": Hyperparameters(trees=20)}],
    ids=["auto", "kernel", "trees"],
)
def test_a_backtest_takes_the_kinds_that_training_takes(options):
    luck = np.random.default_rng(1).normal(scale=0.3, size=300)

    def late_accuracy(**options):
        rows = pools(0, 50).with_columns(pool=pl.col("pool") // 5, won=(pl.col("size") + luck).abs() < 0.5)
        return tables.backtest(TableModel(PROBLEM, **options), rows).rows["pairwise_accuracy"][-2:].mean()

    assert late_accuracy(**options) > 0.75 > 0.65 > late_accuracy(model="linear")


def test_the_command_gives_the_backtest_that_python_gives(cli):
    pools(0, 12).write_csv("pools.csv")
    printed = cli(f"backtest pools.csv {FLAGS} --model kernel --json").out
    assert json.loads(printed) == tables.backtest(TableModel(PROBLEM, model="kernel"), pools(0, 12)).to_dict()


def test_a_backtest_gives_a_single_column_its_due():
    rows = pools(0, 12).with_columns(won=pl.col("skill") == pl.col("skill").min().over("pool"))
    alone = tables.backtest(TableModel(PROBLEM, model="kernel"), rows).verdict.rivals[1]
    assert (alone.name, alone.score) == ("the column 'skill' alone", 1)


def test_a_backtest_states_its_interval_and_its_baseline():
    found = tables.backtest(TableModel(PROBLEM, model="kernel"), pools(0, 30))
    verdict = found.verdict
    assert verdict.score == pytest.approx(found.rows["hit_rate"].mean())
    assert verdict.bounds[0] < verdict.score < verdict.bounds[1]
    assert verdict.rivals[0].score == pytest.approx(1 / 6)
    assert verdict.rivals[1].name.endswith("alone")
    assert verdict.beats_baseline
    for view in (found.summary(), html.unescape(found.page()), json.dumps(found.to_dict())):
        assert verdict.lines()[-1] in view
