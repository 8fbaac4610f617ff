"""New rows that differ from the training rows in ways that a user would not notice."""

import numpy as np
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
