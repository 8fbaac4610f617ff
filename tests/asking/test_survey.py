"""A design in the field, and its answers in `train choice`."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from preflearn.asking import Cards, Survey
from preflearn.io import read_table

from judging import Site, ids, lines, texts


def start():
    table = read_table(["design.csv"])
    survey = Survey(table, Path("answers.csv"))
    return Site(survey, Cards(table, None, survey.keys))


@pytest.fixture
def coffee(cli):
    Path("levels.csv").write_text("attribute,level\nroast,=light\nroast,dark\nprice,2\nprice,3.50\nprice,4\n")
    cli("design levels.csv --sets 6 --versions 3 --none -o design.csv")


@pytest.mark.usefixtures("coffee")
def test_choices_are_read_with_no_flag(cli, rng):
    site = start()
    for _ in range(30):
        turn = site.join("")
        while ids(turn):
            utility = [-float(price or 4) for price in texts(turn, 1)]
            turn = site.reply(turn, int(np.argmax(utility + rng.gumbel(size=4))))
    assert pl.read_csv("answers.csv").group_by("version").len()["len"].to_list() == [240] * 3
    assert "30 of the 30" in site.results()
    found = {row["term"]: row for row in cli("train choice answers.csv -o m.plm").rows}
    assert sorted(found) == ["constant:none", "price", "roast=dark"]
    assert float(found["price"]["lower"]) < -1 < float(found["price"]["upper"])


def test_best_and_worst_are_read_with_no_flag(cli, rng):
    Path("items.csv").write_text("item\n" + "".join(f"claim {number}\n" for number in range(5)))
    cli("design items.csv --sets 5 --versions 2 -o design.csv")
    site = start()
    for _ in range(20):
        turn = site.join("")
        while ids(turn):
            appeal = [int(text[-1]) for text in texts(turn)] + rng.logistic(size=4)
            assert "error" in site.reply(turn, 0, 0)
            turn = site.reply(turn, int(appeal.argmax()), int(appeal.argmin()))
    worths = cli("train choice answers.csv -o m.plm").column("coefficient")
    assert (len(worths), worths) == (4, sorted(worths))


@pytest.mark.usefixtures("coffee")
def test_answers_count_once_and_outlive_a_restart(cli):
    site = start()
    site.join("")
    first = site.join("")
    site = start()
    second = site.reply(first, 1)
    assert (site.reply(first, 2), len(lines())) == (second, 5)
    third = start().reply(second, 3)
    site = start()
    assert ids(site.reply(third, action="undo")) == ids(site.reply(third, action="undo")) == ids(second)
    assert [line.split(",")[-1] for line in lines()[1:]] == list("0100")
    assert "error" in site.reply(second | {"key": first["key"]}, action="skip")
    cli("design levels.csv --sets 6 --versions 3 --seed 1 -o design.csv")
    cli("ask --design design.csv --answers answers.csv --serve", fails="the design that it was asked with")
    cli("ask --design design.csv --answers answers.csv", fails="Add --serve")
