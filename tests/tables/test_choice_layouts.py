"""One survey of choices, as different tools write it. Each file gives the clean file's coefficients."""

import numpy as np
import polars as pl
import pytest

from advice import write

RNG = np.random.default_rng(0)
MODES = np.array(["train", "bus", "car"])
PRICE = RNG.integers(1, 9, (120, 3))
TIME = RNG.integers(15, 45, (120, 3))
UTILITY = -0.5 * PRICE - 0.05 * TIME + RNG.gumbel(size=(120, 3))
CHOICE = UTILITY.argmax(axis=1)
TRAIN = "train choice rows.csv --cv 0 -o m.plm"


def long(choice=CHOICE, **more):
    columns = {
        "set": np.arange(120).repeat(3),
        "option": np.tile(MODES, 120),
        "price": PRICE.ravel(),
        "time": TIME.ravel(),
    }
    return pl.DataFrame(columns | {"chosen": (choice[:, None] == np.arange(3)).ravel() * 1} | more)


def wide(form, options, answers, choice=CHOICE, **more):
    attributes = {"price": PRICE, "time": TIME} | more
    columns = {
        form.format(name, option): values[:, place]
        for name, values in attributes.items()
        for place, option in enumerate(options)
    }
    return pl.DataFrame(columns | {"choice": np.array(answers)[choice]})


def price_in(output):
    row = pl.read_csv(output.encode()).filter(pl.col("term").str.to_lowercase() == "price")
    return pytest.approx(row.row(0)[1:3], rel=1e-6)


def clean(user, rows=None, flags=""):
    write(long() if rows is None else rows)
    return price_in(user.gets(f"{TRAIN} {flags}")).expected


@pytest.mark.parametrize(
    ("form", "options", "answers"),
    [
        ("{}_{}", MODES, MODES),
        ("{}{}", "123", ["choice1", "choice2", "choice3"]),
        ("{}.{}", "ABC", ["Option A", "Option B", "Option C"]),
        ("alt{1}_{0}", "123", [1, 2, 3]),
        ("{}{}", ["Train", "Bus", "Car"], MODES),
        ("{}_{}", "123", [1.0, 2.0, 3.0]),
    ],
)
def test_answers_that_plainly_name_their_options(user, form, options, answers):
    expected = clean(user)
    write(wide(form, options, answers))
    assert price_in(user.gets(TRAIN)) == expected


@pytest.mark.parametrize(
    ("form", "options", "answers"),
    [
        ("{}{}", "123", [0, 1, 2]),
        ("{1}_{0}", ["TRAIN", "BUS", "CAR"], [1, 2, 3]),
        ("{}_{}", MODES, ["rail", "bus", "car"]),
        ("{}_{}", "ABC", [1, 2, 3]),
    ],
)
def test_other_answers_are_asked_about_and_remembered(user, form, options, answers):
    expected = clean(user)
    scores = user.gets("evaluate m.plm rows.csv --metric accuracy")
    write(wide(form, options, answers).with_columns(GROUP=2))
    assert price_in(user.follows(f"{TRAIN} --ignore GROUP", "--option-codes")) == expected
    assert user.gets("evaluate m.plm rows.csv --metric accuracy") == scores


def test_a_column_called_group_is_no_set_unless_its_cells_fit(user):
    expected = clean(user)
    write(wide("{}_{}", MODES, MODES).with_columns(GROUP=pl.int_range(120) % 2))
    assert price_in(user.gets(TRAIN)) == expected
    assert user.gets("predict m.plm rows.csv").startswith("row,")


@pytest.mark.parametrize(
    ("name", "flag"), [("av", None), ("isAvailable", None), ("in_stock", "--available"), ("sold_out", "--unavailable")]
)
@pytest.mark.parametrize("is_wide", [False, True])
def test_availability_is_read_or_asked_about(user, name, flag, is_wide):
    is_offered = np.column_stack([np.ones(120), np.arange(120) % 3 > 0, np.arange(120) % 4 > 0]).astype(int)
    choice = np.where(is_offered, UTILITY, -np.inf).argmax(axis=1)
    expected = clean(user, long(choice).filter(is_offered.ravel() == 1))
    cells = 1 - is_offered if name == "sold_out" else is_offered
    write(wide("{}_{}", MODES, MODES, choice, **{name: cells}) if is_wide else long(choice, **{name: cells.ravel()}))
    assert price_in(user.follows(TRAIN, flag) if flag else user.gets(TRAIN)) == expected


@pytest.mark.parametrize(
    ("names", "is_plain"), [("resp_id task", True), ("ID QuestionNo", True), ("Befragter Runde", False)]
)
def test_a_set_is_a_persons_task(user, names, is_plain):
    person, task = names.split()
    rows = long().with_columns(person=pl.col("set") // 6)
    expected = clean(user, rows)
    write(rows.with_columns(pl.col("set") % 6 + 1).rename({"set": task, "person": person}))
    assert price_in(user.gets(TRAIN) if is_plain else user.follows(TRAIN, "--group")) == expected
    chances = pl.read_csv(user.gets("predict m.plm rows.csv").encode())
    assert chances.group_by(person, task).agg(pl.sum("probability"))["probability"].to_list() == pytest.approx(
        [1] * 120
    )
    command = f"{TRAIN} --group {task}"
    assert price_in(user.gets(command) if is_plain else user.follows(command, "--person")) == expected


@pytest.mark.parametrize(("word", "flags"), [("None", ""), ("nil", ""), ("N/A", "--category warranty")])
def test_none_is_a_level(user, word, flags):
    levels = RNG.choice(["Zero", "Basic", "Full"], 360)
    expected = clean(user, long(warranty=levels))
    write(long(warranty=np.where(levels == "Zero", word, levels)))
    assert price_in(user.gets(f"{TRAIN} {flags}")) == expected
    assert f"warranty={word.lower()}" in user.out


def test_an_option_without_attributes_adds_no_level(user):
    levels = np.where(np.arange(360) % 3 == 2, "", RNG.choice(["Basic", "Full"], 360))
    expected = clean(user, long(warranty=levels))
    write(long(warranty=np.where(levels == "", "None", levels)))
    assert price_in(user.gets(TRAIN)) == expected


def test_an_incomplete_set_is_skipped_whole(user):
    expected = clean(user, long()[3:])
    write(long(price=[None, *PRICE.ravel()[1:].tolist()]))
    assert price_in(user.follows(TRAIN, "--skip-incomplete")) == expected
    assert "3 rows of sets that lack 'price'" in user.err


@pytest.mark.parametrize("slip", ["{}.", "<b>{}</b>", "{} (changed)"])
def test_a_slip_in_an_answer_is_no_option(user, slip):
    rows = pl.DataFrame({"price_train": [1, 2, 3, 1], "price_car": [2, 1, 1, 3]})
    write(rows.with_columns(choice=pl.Series(["train", "car", "car", slip.format("train")])))
    assert user.run(TRAIN) == 2
    assert "no column is named for the answers" in user.err


def test_codes_follow_the_attributes_where_availability_has_another_order(user, rng):
    choice = rng.integers(1, 4, 60)
    offered = {
        f"{name}_AV": (choice == code) | (rng.random(60) < 0.5) for name, code in (("TRAIN", 1), ("CAR", 3), ("SM", 2))
    }
    costs = {f"{name}_CO": rng.integers(3, 9, 60) for name in ("TRAIN", "SM", "CAR")}
    rows = pl.DataFrame(offered | costs | {"CHOICE": choice}).cast(pl.Int64)
    write(rows)
    assert user.run(TRAIN) == 2
    assert "--option-codes 1=TRAIN,2=SM,3=CAR" in user.err
    assert user.run(f"{TRAIN} --option-codes 1=TRAIN,2=CAR,3=SM") == 2
    assert "is not available" in user.err
