import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import preflearn
from preflearn.estimators import is_explainable
from preflearn.scorers import Kernelized, Linear, OnColumns

TRAIN = "train rank rows.csv -o m.plm"


@pytest.fixture
def rows(cli, rng):
    metres, noise, town = rng.normal(50, 20, 400), rng.normal(size=400), rng.choice(["ayr", "bath", "cork"], 400)
    grade = np.digitize(metres / 20 + (town == "cork") + 0.3 * rng.normal(size=400), [2, 3, 4])
    table = {"metres": metres, "feet": 3.28 * metres + rng.normal(size=400), "noise": noise, "town": town}
    table = pl.DataFrame(table | {"grade": grade, "query": np.arange(400) // 10, "id": [f"p{n}" for n in range(400)]})
    table.write_csv("rows.csv")
    return table


def test_a_weight_is_the_change_in_score_per_unit_or_against_the_reference(cli, rows):
    cli(f"{TRAIN} -C 1")
    told, model, row = cli("inspect m.plm"), preflearn.load("m.plm"), rows.head(1).with_columns(town=pl.lit("ayr"))
    found = {row["feature"]: row for row in told.rows}
    for name, change in (("metres", pl.col("metres") + 1), ("town=cork", pl.lit("cork").alias("town"))):
        assert float(found[name]["weight"]) == pytest.approx(
            model.predict(row.with_columns(change))[0] - model.predict(row)[0]
        )
    assert (found["town=cork"]["reference"], float(found["town=ayr"]["weight"])) == ("ayr", 0)
    assert all(words in told.err for words in ("400 rows of 'rows.csv'", "metres and feet (+1.00)", "held-out"))


@pytest.mark.parametrize("flags", ["-C 1", "--model trees --trees 20"])
def test_the_reasons_for_a_lead_sum_to_it(cli, rows, flags):
    cli(f"{TRAIN} {flags} --cv 0 --ignore feet")
    scores, told = cli("predict m.plm rows.csv").column("score"), cli("inspect m.plm rows.csv --why p3 p7")
    assert sum(told.column("term")) == pytest.approx(scores[3] - scores[7])
    assert {row["feature"]: row["first"] for row in told.rows}["metres"] == str(rows["metres"][3])
    for command in ("inspect m.plm", "inspect m.plm rows.csv"):
        assert sorted(cli(f"{command} --top 2").column("feature", str)) == ["metres", "town=cork"]
    cli("inspect m.plm rows.csv --why p3 nobody", fails="0 rows have the id 'nobody'")


def test_numbered_features_take_names_and_a_kernel_has_importances(cli):
    Path("rows.txt").write_text("1 qid:1 1:1 3:9\n0 qid:1 1:1 3:2\n")
    Path("names.txt").write_text("\ufeffbm25\r\nunused\r\nclicks\r\n", "utf-8")
    cli("train rank rows.txt -C 1 -o m.plm")
    assert cli("inspect m.plm --names names.txt").column("feature", str) == ["clicks", "bm25"]
    Path("names.txt").write_text("bm25\nclicks\n")
    cli("inspect m.plm --names names.txt", fails="3 features")
    cli("train rank rows.txt -C 1 --kernel rbf -o m.plm")
    assert json.loads(cli("inspect m.plm --json").out)["rows"][0] == {"feature": "3", "importance": 1.0}


@pytest.mark.parametrize(
    "path", sorted((Path(__file__).parents[1] / "models" / "v1").glob("*.plm")), ids=lambda p: p.stem
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_every_old_model_can_be_inspected(cli, path):
    if path.stem in ("BradleyTerry", "Mallows", "PlackettLuce", "PreferenceMachine", "TextVectorizer"):
        pytest.skip("It has no task of train.")
    assert "for the task" in cli("inspect", path).err


def test_a_shortlist_is_best_first_with_chances_and_reasons(cli, rows):
    cli(f"{TRAIN} -C 1")
    rows.tail(30).reverse().with_columns(id="<b>" + pl.col("id")).write_csv("new.csv")
    found = cli("predict m.plm new.csv --top 2 --sort --report r.html")
    assert list(zip(found.column("query", int), found.column("rank", int), strict=True)) == [
        (query, rank) for query in (39, 38, 37) for rank in (1, 2)
    ]
    page, best = Path("r.html").read_text("utf-8"), found.rows[0]
    assert (f"&lt;b&gt;{best['id'][3:]}" in page, "<b>p" in page, "6 are shortlisted" in page) == (True, False, True)
    assert (best["because"].split()[0] in page, "held-out groups" in page) == (True, True)
    cli("train classify rows.csv --target grade --ignore query -C 1 -o m.plm")
    chances = cli("predict m.plm new.csv --sort --probabilities").column("probability")
    assert chances == sorted(chances, reverse=True)
    cli("predict m.plm new.csv --sort", fails="--probabilities for classes")
    cli("train regress rows.csv --target grade --ignore query -C 1 -o m.plm")
    values = cli("predict m.plm new.csv --sort").column("prediction")
    assert values == sorted(values, reverse=True)


@pytest.mark.parametrize("member", [Linear(), Kernelized(kernel="rbf")])
def test_a_model_of_some_columns_has_reasons(rng, member):
    X = rng.normal(size=(30, 3))
    model = preflearn.InstanceRanker(scorer=OnColumns(member, np.arange(2)), single_group=True).fit(X, X[:, 0] > 0)
    assert is_explainable(model)
