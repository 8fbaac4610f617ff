"""Categories that have parents."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from preflearn.tables import Classify, TableModel

PARENTS = {"oak": "tree", "elm": "tree", "cat": "beast", "dog": "beast", "tree": "all", "beast": "all"}


@pytest.fixture
def rows(rng):
    """One number tells trees from beasts well, and another the two of each poorly."""
    kind = rng.integers(4, size=1600)
    columns = {"a": kind // 2 * 3 + rng.normal(size=1600), "b": kind % 2 + rng.normal(size=1600)}
    return pl.DataFrame(columns | {"label": np.array(list(PARENTS))[kind], "secondary": [None] * 1600})


@pytest.mark.parametrize("task", ["classify", "layered"])
def test_a_row_is_routed_to_the_deepest_category_that_is_sure_enough(cli, rows, task):
    rows = rows if task == "layered" else rows.drop("secondary")
    rows[:800].write_csv("train.csv")
    rows[800:].write_csv("test.csv")
    pl.DataFrame({"label": PARENTS.keys(), "parent": PARENTS.values()}).write_csv("tree.csv")
    cli(f"train {task} train.csv --parents tree.csv --model linear -o m.plm")
    Path("tree.csv").unlink()
    found = cli("predict m.plm test.csv --accept 0.8").rows
    routes = np.array([row["route"] for row in found])
    assert [row["route"] in ("oak", "elm", "cat", "dog") for row in found] == [
        row["accepted"] == "true" for row in found
    ]
    true = rows["label"][800:]
    is_right = (routes == true.to_numpy()) | (routes == true.replace(PARENTS).to_numpy())
    assert ("all" in routes, np.mean(routes != "") > 0.9, is_right[routes != ""].mean() > 0.78) == (False, True, True)
    result = json.loads(cli("evaluate m.plm test.csv --json").out)
    assert result["routes"]["0.8"] == pytest.approx(
        {"routed": np.mean(routes != ""), "right": is_right[routes != ""].mean()}
    )
    metrics = result["metrics"]
    assert metrics["level_accuracy@1"] == pytest.approx(0.93, abs=0.03)
    assert metrics["level_accuracy@2"] == metrics["accuracy" if task == "classify" else "primary_accuracy"]


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        ({"oak": "tree", "elm": "tree", "cat": None}, "lacks the labels 'dog'"),
        (PARENTS | {"all": "tree"}, "'tree', 'all' form a cycle"),
        ([{"label": "oak", "parent": "tree"}, {"label": "oak", "parent": "beast"}], "'oak' has another parent"),
        ([{"name": "oak", "kind": "tree"}], "needs the columns label and parent"),
    ],
)
def test_a_broken_tree_is_named(rows, tree, message):
    with pytest.raises(ValueError, match=message):
        TableModel(Classify(parents=tree)).fit(rows.drop("secondary"))


def test_a_parent_in_two_spellings_is_pointed_out():
    with pytest.warns(UserWarning, match="differ only in case"):
        Classify(parents=PARENTS | {"oak": "Tree"})
