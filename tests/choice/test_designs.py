import itertools
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from preflearn import ChoiceModel
from preflearn.choice import Plan, plan_choices
from preflearn.tables import design_best_worst, design_choices

LEVELS = {"brand": list("abcd"), "size": ["s", "m", "l"], "colour": ["red", "blue"], "cost": list("vwxyz")}


def test_a_tiny_design_is_the_best_of_all(rng):
    options = list(itertools.product(range(2), range(3)))
    every = itertools.combinations_with_replacement(itertools.combinations(options, 2), 3)
    best = max(np.linalg.det(Plan(np.array([sets]), np.array([2, 3])).information()) for sets in every)
    plan = plan_choices([2, 3], (1, 3, 2), np.zeros((5, 5), dtype=bool), rng)
    assert np.linalg.det(plan.information()) == pytest.approx(best)


def test_levels_are_balanced_and_no_option_is_prohibited_or_repeated():
    table = design_choices(LEVELS, prohibit=["brand=a, size=l", "Colour=red,cost=v"]).table
    assert table.columns == ["version", "set", "option", *LEVELS]
    assert all(np.ptp(table[name].value_counts()["count"].to_numpy()) <= 1 for name in LEVELS)
    assert table.filter(brand="a", size="l").is_empty()
    assert table.filter(colour="red", cost="v").is_empty()
    assert not table.drop("option").is_duplicated().any()


def test_the_stated_errors_are_those_of_a_survey(rng):
    design = design_choices(LEVELS, respondents=300)
    rows = pl.concat([design.table] * 50)
    stated = design.facts["standard_errors"]
    X = np.column_stack([rows[name] == level for name, level in (term.split("=") for term in stated)])
    model = ChoiceModel().fit(X, np.eye(3)[rng.integers(3, size=3000)].ravel(), np.arange(9000) // 3)
    assert model.standard_errors_ == pytest.approx(list(stated.values()), rel=0.02)


def test_maxdiff_shows_items_and_their_pairs_equally_often():
    table = design_best_worst([f"claim {n}" for n in range(12)], sets=9, options=4, versions=6).table
    assert set(table.group_by("version", "item").len()["len"]) == {3}
    pairs = table.join(table, on=["version", "set"]).filter(pl.col("option") != pl.col("option_right"))
    meetings = pairs.group_by("item", "item_right").len()["len"]
    assert (len(meetings), meetings.max() - meetings.min() <= 2) == (12 * 11, True)


@pytest.mark.parametrize(
    ("rows", "flags", "message"),
    [
        ("a,1\na,2\nb,1\n", "", "only one level"),
        ("a,1\na,2\nb,1\nb,1\n", "", "listed twice"),
        ("a,1\na,2\nset,1\nset,2\n", "", "Rename it"),
        ("a,1\na,2\nb,1\nb,2\n", "--options 5", "only 4 different options"),
        ("a,1\na,2\na,3\nb,1\nb,2\n", "--sets 1 --versions 1 --options 2", "cannot tell apart"),
        ("a,1\na,2\nb,1\nb,2\n", "--prohibit a=1,b=3", "does not name levels"),
        ("a,1\na,2\nb,1\nb,2\n", "--prohibit a=1,b=2 --prohibit a=2,b=1 --options 2", "cannot tell apart"),
        ("a,1\na,2\nb,1\nb,2\n", "--versions 100000", "Use fewer --versions"),
    ],
)
def test_a_design_that_cannot_work_is_refused(cli, rows, flags, message):
    Path("levels.csv").write_text(f"attribute,level\n{rows}")
    cli(f"design levels.csv {flags}", fails=message)
