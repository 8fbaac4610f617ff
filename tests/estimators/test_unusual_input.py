"""New rows that differ from the training rows in ways that a user would not notice."""

import polars as pl
import pytest

from preflearn.preprocessing import TableEncoder


@pytest.mark.parametrize(("trained", "asked"), [("{}", "{}.0"), ("{}.0", "{}"), ("{}", "{}.00")])
def test_a_code_is_the_same_with_or_without_a_decimal_point(cli, trained, asked):
    codes, values = [4, 7, 12] * 10, [30.0, 10.0, 20.0] * 10
    pl.DataFrame({"depot": [trained.format(code) for code in codes], "y": values}).write_csv("past.csv")
    pl.DataFrame({"depot": [asked.format(code) for code in codes[:3]]}).write_csv("new.csv")
    cli("train regress past.csv --target y --category depot -C 100 --epsilon 0.01 -o m.plm")
    found = cli("predict m.plm new.csv")
    assert found.column("prediction") == pytest.approx([30, 10, 20], abs=0.5)
    assert not found.err


def test_leading_zeros_keep_codes_apart():
    encoder = TableEncoder(categories=["code"]).fit(pl.DataFrame({"code": ["007", "7", "7.0", "7.5"]}))
    assert encoder.levels_ == {"code": ["007", "7", "7.5"]}


@pytest.fixture
def people(rng):
    pay = rng.normal(50, 10, 300)
    return pl.DataFrame({"pay": pay, "bonus": rng.exponential(size=300).round(), "town": rng.choice(["a", "b"], 300)})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (pl.col("pay") * 1000, "20 of 20 rows have a value of 'pay' far from those in training"),
        (pl.col("pay") / 1000, "20 of 20 rows have a value of 'pay' far from those in training"),
        (pl.col("bonus") * 1000, "rows have a value of 'bonus' far from"),
        (pl.lit(None).alias("pay"), "20 of 20 rows have no value of 'pay', which 100% of the training rows had"),
        (pl.lit(None).alias("town"), "no value of 'town'"),
    ],
)
def test_a_column_in_another_unit_or_left_blank_is_named(people, change, message):
    encoder = TableEncoder().fit(people[20:])
    encoder.transform(people[:20])  # Any warning would be an error.
    with pytest.warns(UserWarning, match=message):
        encoder.transform(people[:20].with_columns(change))


def test_a_value_that_is_often_missing_may_be_so_in_a_few_new_rows(people):
    often_missing = people.with_columns(pl.when(pl.col("bonus") > 0).then("pay"))
    encoder = TableEncoder().fit(often_missing)
    assert encoder.transform(people[:3].with_columns(pay=None))[:, 0].tolist() == [0, 0, 0]
