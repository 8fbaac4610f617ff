import polars as pl
import pytest

import preflearn
from preflearn._utils.errors import InputError
from preflearn.io import Role, Table, as_ids, as_numbers
from preflearn.tables import Features, Hyperparameters, Rank, TableModel

from advice import write

USER = Role("user; customer", as_ids)
LINEAR = "-C 1 --cv 0 -o m.plm"


def table(**columns):
    return Table.of_frame(pl.DataFrame(columns))


@pytest.mark.parametrize("name", ["user", "User ID", "userId", "USER_ID:token", "userid", "meta.user", "user (anon)"])
def test_names_match_by_their_words(name):
    assert USER.guess(table(**{name: [1, 1, 2], "user_age": [3, 4, 5]}), "user") == name


def test_a_guess_needs_cells_that_fit_and_heeds_what_is_ignored_or_taken():
    assert USER.guess(table(user=[0.5, 1.5, 0.25]), "user") is None
    both = table(user=[1, 1, 2], customer=[1, 2, 2])
    assert USER.guess(both, "user") == "user"
    assert USER.guess(both.ignoring(["us*"]), "user") == USER.guess(both, "user", ["USER"]) == "customer"


def test_two_readings_are_an_error_unless_they_agree():
    assert USER.guess(table(user_id=[1, 1, 2], user_name=["a", "a", "b"]), "user") == "user_id"
    with pytest.raises(InputError, match="could each be the user"):
        USER.guess(table(user_id=[1, 2, 3], user_name=["a", "a", "b"]), "user")


def test_a_longer_name_counts_only_for_a_loose_role_and_last():
    rows = table(user_rating=[1, 2], rating=[2, 1])
    assert Role("rating", as_numbers, is_loose=True).guess(rows, "target") == "rating"
    assert Role("rating", as_numbers, is_loose=True).guess(rows, "target", ["rating"]) == "user_rating"
    assert Role("rating", as_numbers).guess(rows, "target", ["rating"]) is None


def test_numbers_in_names_stay_apart():
    assert table(x12=[1]).find("x1_2") is None
    assert table(**{"price:bus": [1]}).find("price:car") is None


@pytest.fixture
def lists(rng):
    x = rng.normal(size=60).round(3)
    columns = {"query": [row // 6 for row in range(60)], "x": x, "colour": rng.choice(["red", "blue"], 60)}
    return pl.DataFrame(columns | {"grade": (x > 0) * 1, "label": rng.integers(3, size=60), "note": "-"})


def test_two_targets_are_settled_by_a_flag_or_by_ignoring_one(user, lists):
    write(lists)
    user.follows(f"train rank rows.csv {LINEAR}", "--target")
    assert "target 'grade'" in user.err
    user.gets(f"train rank rows.csv --ignore grade {LINEAR}")
    assert "target 'label'" in user.err


def test_every_column_is_accounted_for_by_every_command(user, lists):
    write(lists.with_row_index("doc_id").with_columns(shop_id=1))
    flags = "--target grade --ignore label -C 1"
    user.gets(f"train rank rows.csv {flags} -o m.plm")
    lines = [
        "Read the table as:",
        "  roles      target 'grade'; group 'query'; id 'doc_id'",
        "  numbers    'x'",
        "  categories 'colour'",
        "  left out   'label' (ignored); 'shop_id' (ids; to learn from one, pass it to --category); "
        "'note' (empty, or no value twice)",
    ]
    assert "\n".join(lines) in user.err
    assert "\n".join(lines[:4]) in preflearn.load("m.plm").summary()
    commands = ("inspect m.plm", "retrain m.plm rows.csv -o n.plm", "predict m.plm rows.csv", "evaluate m.plm rows.csv")
    for command in (*commands, "compare m.plm rows.csv --column x", f"backtest rows.csv {flags}"):
        user.gets(command)
        assert "\n".join(lines[:4]) in user.err, command
        assert "'label' (ignored)" in user.err, command


def test_a_new_files_columns_take_no_role_that_training_left_empty(lists):
    settings = {"features": Features(ignore="label"), "hyperparameters": Hyperparameters(C=1.0), "cv": 0}
    model = TableModel(Rank(single_group=True), **settings).fit(lists.drop("note"))
    assert model.predict_table(lists)["rank"].max() == len(lists)
    assert "'note' (not needed)" in model.evaluate(lists.with_columns(pl.col("x") + 0.1)).summary()


@pytest.mark.parametrize(
    ("flags", "options", "encoding"),
    [
        ("--separator space", {"separator": " "}, "utf-8"),
        ("--encoding cp1250", {}, "cp1250"),
        ("--header-rows 0", {"include_header": False}, "utf-8"),
    ],
)
def test_a_stored_model_reads_new_files_as_it_read_the_first(user, tmp_path, flags, options, encoding):
    rows = pl.DataFrame({"column_1": ["Plzeň", "Brno"] * 10, "column_2": [9, 1] * 10})
    (tmp_path / "rows.csv").write_text(rows.write_csv(**options), encoding)
    user.gets(f"train ordinal rows.csv --target column_2 {flags} {LINEAR}")
    write(rows, "clean.csv")
    assert user.gets("predict m.plm rows.csv") == user.gets("predict m.plm clean.csv")
    assert pl.read_csv(user.out.encode())["prediction"].to_list() == [9, 1] * 10
