import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import dump_svmlight_file

import preflearn
from preflearn import InstanceRanker, load, save
from preflearn.datasets import make_queries

TRAIN = "train rank --target grade --group query --id doc -C 1 -o m.plm"


@pytest.fixture
def rows(cli, rng):
    X, grades, groups = make_queries(20, 10, 2, noise=0.3)
    frame = pl.DataFrame(
        {
            "query": [f"q{group}" for group in groups],
            "doc": [f"{row:04}" for row in range(200)],
            "grade": grades,
            "x": 1000 * X[:, 0].round(5),
            "y": pl.Series(X[:, 1].round(4)).scatter([3, 8], None),
            "colour": rng.choice(["red", "green"], 200),
        }
    )[rng.permutation(200)]
    frame.write_csv("rows.csv")
    return frame


def test_predictions_keep_the_order_and_ids_of_the_input(cli, rows):
    cli(f"{TRAIN} rows.csv")
    found = cli("predict m.plm rows.csv")
    assert list(found.rows[0]) == ["query", "doc", "score", "rank"]
    assert found.column("doc", str) == rows["doc"].to_list()
    ranks = rows.select(pl.Series(found.column("score")).rank("ordinal", descending=True).alias("all"), "query")
    assert found.column("rank", int) == ranks.select(pl.col("all").rank("ordinal").over("query"))["all"].to_list()
    assert len(cli("predict m.plm rows.csv --top 2").rows) == 40
    for frame in (rows, pd.read_csv("rows.csv")):
        np.testing.assert_allclose(load("m.plm").predict(frame), found.column("score"))
    assert json.loads(cli("evaluate m.plm rows.csv --json").out)["metrics"]["pairwise_accuracy"] > 0.9


def test_every_format_gives_the_same_model(cli, rows):
    rows.write_parquet("rows.parquet")
    Path("rows.csv.gz").write_bytes(gzip.compress(Path("rows.csv").read_bytes()))
    rows[:50].write_csv("a.csv")
    rows[50:, ::-1].write_parquet("b.parquet")
    models = set()
    for files in ("rows.csv", "rows.csv", "rows.parquet", "rows.csv.gz", "a.csv b.parquet"):
        cli(f"{TRAIN} {files}")
        pipeline = preflearn.load("m.plm").pipeline_  # It lacks the names of the training files.
        pipeline[0].reading_ = preflearn.tables.Reading()  # Only text has a decimal mark to remember.
        preflearn.save(pipeline, "bare.plm")
        models.add(Path("bare.plm").read_bytes())
    assert len(models) == 1
    cli("predict m.plm rows.csv -o out.parquet")
    assert pl.read_parquet("out.parquet")["score"].to_list() == cli("predict m.plm rows.parquet").column("score")


def test_svmlight_features_are_matched_by_their_number(cli):
    Path("train").write_text("1 qid:1 0:1 1:5\n0 qid:1 0:2 1:1\n")
    Path("short").write_text("1 qid:1 1:5\n0 qid:1 1:1 9:4\n")
    Path("full").write_text("1 qid:1 0:0 1:5\n0 qid:1 0:0 1:1\n")
    assert "too little data to hold any out" in cli("train rank train -o m.plm").err
    assert cli("predict m.plm short").out == cli("predict m.plm full").out


def test_a_model_saved_from_python_works_on_the_command_line(cli):
    X, y, groups = make_queries(5, 6, 3)
    model = InstanceRanker().fit(X, y, groups)
    save(model, "m.plm")
    dump_svmlight_file(X, y, "data.txt", query_id=groups, zero_based=False)
    assert cli("predict m.plm data.txt").column("score") == pytest.approx(model.predict(X))


def test_pairs_with_a_table_of_items(cli):
    Path("items.csv").write_text("name,size\n007,1\nb,2\nc,3\nd,4\n")
    Path("won.csv").write_text("winner,loser\nb,007\nc,b\nd,c\n")
    Path("votes.csv").write_text("left,right,winner\n007,b,right\nc,b,left\nd,c,tie\n")
    Path("unknown.csv").write_text("winner,loser\nb,7\n")
    for file in ("won.csv", "votes.csv"):
        cli(f"train pairs {file} --items items.csv --id name -o m.plm")
        assert cli("predict m.plm items.csv").column("rank", int) == [4, 3, 2, 1]
        assert cli(f"evaluate m.plm {file} --items items.csv").rows == [{"metric": "accuracy", "value": "1.0"}]
    cli("evaluate m.plm unknown.csv --items items.csv", fails="unknown.csv, line 2: the item '7' is not in items.csv")
    cli("train pairs won.csv -o m.plm", fails="--items")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train rank rows.csv --target grde --group query -o x.plm", "no column 'grde'. Did you mean 'grade'?"),
        ("train rank absent.csv -o x.plm", "absent.csv: No such file"),
        ("train rank rows.csv -o rows.csv", "also an input"),
        ("train rank rows.csv -o nowhere/x.plm", "folder does not exist"),
        ("train rank rows.csv --items rows.csv -o x.plm", "--items does not apply"),
        ("train rank rows.csv -C -1 -o x.plm", "'C' parameter"),
        ("train rank rows.csv --target colour -o x.plm", "rows.csv, line 2: 'red' in the column 'colour' is not a"),
        ("train select rows.csv --target grade -o x.plm", "use the task rank"),
        ("predict rows.csv rows.csv", "not a preflearn model"),
    ],
)
def test_a_mistake_is_one_line(cli, rows, command, message):
    cli(command, fails=message)
    assert not Path("x.plm").exists()


def test_the_demo_trains_evaluates_and_predicts(cli):
    printed = cli("demo here").out
    assert "ndcg@10,0.8" in printed
    assert "query,document,score,rank" in printed
    cli("demo here", fails="not empty")


def test_real_queries_and_pools(cli, data):
    parts = [data / "ltr" / "mq2008" / f"S{part}.txt.gz" for part in (1, 2, 3, 5)]
    cli("train rank --model linear -o m.plm", *parts[:3])
    assert json.loads(cli("evaluate --json m.plm", parts[3]).out)["metrics"]["ndcg@10"] > 0.7
    pools = data / "selection" / "mlb_allstar" / "data.csv.gz"
    cli("train select --target selected --group event --id candidate --model linear -o s.plm", pools)
    assert json.loads(cli("evaluate --json s.plm", pools).out)["metrics"]["pairwise_accuracy"] > 0.91
