"""`train choice` and `train ordered-logit`, and what follows them."""

import json

import numpy as np
import polars as pl
import pytest

from preflearn import ChoiceModel, OrderedLogit, save


@pytest.fixture
def long(rng, cli):
    """Walking has no price and no class, and a fifth of the trips have no car."""
    size = 3 * 400
    table = pl.DataFrame(
        {
            "case": np.arange(size) // 3 + 1,
            "person": np.arange(size) // 24,
            "option": ["bus", "car", "walk"] * 400,
            "price": rng.integers(1, 9, size),
            "seat": rng.choice(["hard", "soft"], size),
            "age": rng.integers(20, 70, 50).repeat(24),
            "noise": rng.gumbel(size=size),
        }
    ).with_columns(
        pl.when(pl.col("option") != "walk").then(pl.col("price", "seat")),
        available=((pl.col("option") != "car") | (pl.col("case") % 5 > 0)).cast(int),
    )
    utility = (2 + (pl.col("seat") == "soft") - pl.col("price") / 2).fill_null(0) + pl.col("noise")
    utility += 99 * pl.col("available")
    table = table.with_columns(chosen=(utility == utility.max().over("case")).cast(int)).drop("noise")
    table.write_csv("long.csv")
    return table


def test_long_and_wide_tables_give_the_library_s_estimates(long, cli):
    wide = long.pivot("option", index=["person", "case", "age"], values=["price", "seat", "available"])
    wide = wide.drop("case", "price_walk", "seat_walk", "available_bus", "available_walk")
    wide.with_columns(choice=long.filter(chosen=1)["option"]).write_csv("wide.csv")
    X = long.select("price", "age", soft=pl.col("seat") == "soft").fill_null(0).cast(float).fill_null(0)
    roles = {"options": long["option"], "people": long["person"], "available": long["available"]}
    model = ChoiceModel(by_option=["age"], reference="walk").fit(X, long["chosen"], long["case"], **roles)
    expected = model.summary().with_columns(pl.col("term").replace("soft", "seat=soft")).sort("term")
    chances = model.predict_proba(X, long["case"], **roles)[long["available"].to_numpy() == 1]
    for name in ("long", "wide"):
        found = cli(f"train choice {name}.csv --by-option age --reference walk --price price -o m.plm")
        table = pl.read_csv(found.out.encode()).sort("term")
        assert table["term"].to_list() == expected["term"].to_list()
        np.testing.assert_allclose(table["coefficient", "standard_error"], expected["coefficient", "standard_error"])
        assert table.filter(term="seat=soft")["wtp"][0] == pytest.approx(2, abs=0.6)
        np.testing.assert_allclose(cli(f"predict m.plm {name}.csv").column("probability"), chances)
        shares = cli(f"predict m.plm {name}.csv --shares").column("share")
        np.testing.assert_allclose(
            shares, long.group_by("option").agg(pl.sum("chosen")).sort("option")["chosen"] / 400, atol=1e-6
        )
        metrics = json.loads(cli(f"evaluate m.plm {name}.csv --json --report page.html").out)["metrics"]
        assert metrics["log_loss"] == pytest.approx(-model.log_likelihood_ / 400)


def test_nothing_is_guessed(long, cli):
    assert (
        "Left out, as they are the same for all options of every set: 'age'"
        in cli("train choice long.csv -o m.plm").err
    )
    first = pl.int_range(pl.len()) == 0
    for column, value, message in (
        ("price", None, "line 2: 'price' has no value"),
        ("seat", "bed", "'bed' is a new level"),
        ("option", "tram", "'tram' is new"),
        ("option", "car", "twice in its set"),
    ):
        long.with_columns(pl.when(first).then(pl.lit(value)).otherwise(column).alias(column)).write_csv("new.csv")
        cli("predict m.plm new.csv", fails=message)
    long.with_columns(fare=2 * pl.col("price")).write_csv("twice.csv")
    cli("train choice twice.csv -o m.plm", fails="'price', 'fare': these are collinear")
    cli("train choice long.csv --reference seat=bed -o m.plm", fails="no level")
    cli("train choice long.csv --price cost -o m.plm", fails="--price must name")
    cli("train choice long.csv --segments some -o m.plm", fails="--segments must be")
    assert "seat=hard" in cli("train choice long.csv --reference seat=soft -o m.plm").out


def test_segments_and_their_members(long, cli):
    assert set(cli("train choice long.csv --segments 2 --alpha 1 -o m.plm").column("segment", int)) == {1, 2}
    found = cli("predict m.plm long.csv --top 1")
    np.testing.assert_allclose(np.add(found.column("segment_1"), found.column("segment_2")), np.ones(400))


def test_a_model_from_python_serves_the_commands(long, cli):
    table = long.drop_nulls().filter(pl.col("chosen").sum().over("case") == 1).drop("available")
    table.write_csv("rows.csv")
    save(model := ChoiceModel().fit(table[["price"]], table["chosen"], table["case"]), "m.plm")
    expected = model.predict_proba(table[["price"]], table["case"])
    np.testing.assert_allclose(cli("predict m.plm rows.csv").column("probability"), expected)


def test_the_ordered_logit(rng, cli):
    dose, is_ward = rng.integers(10, size=300), rng.random(300) < 0.5
    order = ["poor", "fair", "good"]
    grade = np.array(order)[np.digitize(dose / 2 + is_ward + rng.logistic(size=300), [2, 4])]
    pl.DataFrame({"dose": dose, "site": np.where(is_ward, "ward", "home"), "grade": grade}).write_csv("trial.csv")
    model = OrderedLogit(order).fit(np.column_stack([dose, is_ward]), grade)
    found = cli("train ordered-logit trial.csv --order poor,fair,good -o m.plm")
    assert found.column("term", str) == ["dose", "site=ward", "poor|fair", "fair|good"]
    np.testing.assert_allclose(found.column("standard_error"), model.summary()["standard_error"])
    chances = model.predict_proba(np.column_stack([dose, is_ward]))
    np.testing.assert_allclose(cli("predict m.plm trial.csv").column("p_poor"), chances[:, 2])
    assert json.loads(cli("evaluate m.plm trial.csv --json").out)["metrics"]["accuracy"] > 0.5
