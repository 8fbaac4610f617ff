"""A loaded command-line model gives for a data frame what the command gives for its file."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from preflearn import load
from preflearn._utils.errors import InputError
from preflearn.io import read_table, write_svmlight


@pytest.fixture
def X(rng):
    return rng.normal(size=(60, 4)).round(3) * [1, 0, 10, 100]  # The file will not mention the second feature.


def grades_of(X):
    return np.digitize(X[:, 0] + X[:, 2] / 10, [-0.7, 0.7])


@pytest.mark.parametrize("task", ["rank", "select", "ordinal", "regress", "classify", "multilabel", "label-rank"])
def test_a_model_of_svmlight_takes_columns_by_number_or_in_order(cli, X, task):
    grades = grades_of(X) // (2 if task == "select" else 1)
    write_svmlight("train.txt", X, grades, np.arange(60) // 10 if task in ("rank", "select") else None)
    cli(f"train {task} train.txt -C 1 --cv 0 -o model.plm")
    model, numbered = load("model.plm"), pl.DataFrame(X, list("1234"))
    expected = model.predict(read_table(["train.txt"]))
    assert len(np.unique(expected)) > 1
    for frame in (
        pd.DataFrame(X),
        pd.DataFrame(X, columns=[1, 2, 3, 4])[[4, 3, 1]],
        pl.DataFrame(X),
        pl.DataFrame(X, list("abcd")).lazy(),
        numbered.select(pl.lit("q").alias("qid"), "3", "1", "4"),
    ):
        assert_array_equal(model.predict(frame), expected)


def test_a_frame_that_may_not_be_the_numbered_features_is_refused(cli, X):
    write_svmlight("train.txt", X, grades_of(X))
    cli("train regress train.txt -C 1 --cv 0 -o model.plm")
    model = load("model.plm")
    for frame in (pd.DataFrame(np.c_[grades_of(X), X]), pl.DataFrame(X[:, :3]), pl.DataFrame(X, ["qid", *"123"])):
        with pytest.raises(InputError, match="Name them by those numbers, or give just these 4, in order"):
            model.predict(frame)
    X[0, 0] = np.nan
    with pytest.warns(UserWarning, match="1 of 60 rows have no value"):
        assert_array_equal(model.predict(pl.DataFrame(X).fill_nan(None)), model.predict(X))


@pytest.fixture
def rows(rng):
    def with_gaps(values):
        return pl.Series(values).scatter(np.sort(rng.choice(60, 6)), None)

    return pl.DataFrame(
        {
            "count": with_gaps(rng.integers(9, size=60)),
            "code": with_gaps(rng.integers(3, size=60)),
            "flag": with_gaps(rng.random(60) < 0.5),
            "colour": with_gaps(rng.choice(["Red", "blue"], 60)),
            "when": with_gaps([datetime(2024, 1, 1) + timedelta(hours=int(h)) for h in rng.integers(999, size=60)]),
            "wait": [timedelta(seconds=int(seconds)) for seconds in rng.integers(999, size=60)],
            "vector": [rng.normal(size=3).tolist() if row % 9 else None for row in range(60)],
            "tags": [["a", "b"][: 1 + row % 2] for row in range(60)],
            "depth": np.where(np.arange(60) % 7, rng.normal(size=60), -999),
        }
    )


def as_users_hold_them(rows):
    plain = pd.DataFrame({column.name: column.to_list() for column in rows}, index=np.arange(len(rows))[::-1])
    yield from (
        rows,
        rows.lazy(),
        plain,
        plain.convert_dtypes(),
        plain.astype(object).drop(columns="wait").assign(wait=plain["wait"]),
    )
    yield plain.astype({"when": "datetime64[s]", "wait": "timedelta64[s]", "colour": "category", "code": "category"})
    yield plain.assign(
        when=plain["when"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        vector=[cell and np.array(cell) for cell in plain["vector"]],
    )


@pytest.mark.parametrize(
    ("task", "method"),
    [
        ("rank --group group", "predict"),
        ("rank --group group --committee --chunk-size 3", "predict"),
        ("regress --ignore group", "predict"),
        ("ordinal --ignore group", "predict_proba"),
        ("classify --ignore group", "decision_function"),
    ],
)
def test_a_model_of_a_table_takes_every_kind_of_column(cli, rows, rng, task, method):
    rows.with_columns(target=rng.integers(3, size=60), group=np.arange(60) // 10).write_parquet("train.parquet")
    cli(f"train {task} train.parquet --category code --na -999 -C 1 --cv 0 -o model.plm")
    predict = getattr(load("model.plm"), method)
    expected = predict(rows.with_columns(pl.col("depth").replace(-999, None)))
    if task.startswith("regress"):
        assert_allclose(expected, cli("predict model.plm train.parquet").column("prediction"))
    for frame in as_users_hold_them(rows):
        assert_allclose(predict(frame), expected, rtol=1e-12)


def test_a_model_of_pairs_takes_its_items(cli, X):
    items = pl.DataFrame(X, list("abcd")).with_row_index("id")
    items.write_csv("items.csv")
    pl.DataFrame(np.argsort(-X[:, 0]).reshape(2, -1).T, ["winner", "loser"]).write_csv("pairs.csv")
    cli("train pairs pairs.csv --items items.csv -C 1 --cv 0 -o model.plm")
    for frame in (items, pd.read_csv("items.csv")):
        assert_allclose(load("model.plm").predict(frame), cli("predict model.plm items.csv").column("score"))


def test_a_model_of_choices_takes_a_row_per_option_and_refuses_a_missing_price(cli, X, rng):
    chosen = np.eye(3, dtype=int)[rng.integers(3, size=20)].ravel()
    rows = pl.DataFrame({"set": np.arange(60) // 3, "option": list("abc") * 20, "price": X[:, 0], "chosen": chosen})
    rows.write_csv("train.csv")
    cli("train choice train.csv -o model.plm")
    model, expected = load("model.plm"), cli("predict model.plm train.csv").column("probability")
    for frame in (rows, pd.read_csv("train.csv")):
        assert_allclose(model.predict_proba(frame, groups=frame["set"], options=frame["option"]), expected)
    with pytest.raises(ValueError, match="row 0: 'price' has no value"):
        model.predict(rows.with_columns(rows["price"].scatter(0, None)), options=rows["option"])
