"""A user who follows a message gets the result of the clean file."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from advice import write

LINEAR = "-C 1 --cv 0 -o m.plm"
WORDS = np.array(["poor", "fair", "good"])
RNG = np.random.default_rng(0)
SIZE = RNG.integers(1001, 9999, 60) / 1000
ROWS = pl.DataFrame(
    {
        "query": np.arange(60) // 6,
        "size": SIZE,
        "colour": RNG.choice(["red", "grün", "blue"], 60),
        "grade": np.digitize(SIZE + RNG.normal(size=60), [4, 7]),
    }
)
GRADED = ROWS.drop("query")
BALLOTS = [list(RNG.permutation(["Oak", "Elm", "Yew"])) for _ in range(15)]


def spoiled(table, column, cell):
    return table.with_columns(table[column].cast(pl.String).scatter(5, cell))


def but_one(table):
    return pl.concat([table[:5], table[6:]])


def predictions(user, task, clean, train, new=None):
    """Check that `train`, given the command for rows.csv, ends with the model of the clean table."""
    new = write(clean if new is None else new, "new.csv")
    user.gets(f"train {task} {write(clean, 'clean.csv')} {LINEAR}")
    expected = user.gets(f"predict m.plm {new}")
    train(f"train {task} rows.csv {LINEAR}")
    assert user.gets(f"predict m.plm {new}") == expected


def test_a_decimal_mark(user):
    write(GRADED.with_columns(pl.Series("size", [f"{size:.3f}".replace(".", ",") for size in SIZE])))
    new = GRADED.with_columns(pl.col("size").round(1))
    predictions(user, "ordinal", GRADED, lambda command: user.names(command, "--decimal ,"), new)


@pytest.mark.parametrize(("form", "option"), [("%d/%m/%Y", 0), ("%m/%d/%Y", 1)])
def test_the_order_of_dates(user, form, option):
    dated = GRADED.with_columns(made=pl.date(2024, pl.int_range(60) % 12 + 1, pl.int_range(60) % 11 + 1))
    write(dated, date_format=form)
    predictions(user, "ordinal", dated, lambda command: user.follows(command, "--dates", option))


def test_a_separator(user):
    write(GRADED, separator="^")
    predictions(user, "ordinal", GRADED, lambda command: user.names(command, "--separator ^"))


def test_an_encoding(user):
    japanese = GRADED.with_columns(pl.col("colour").replace({"red": "赤、", "grün": "緑", "blue": "青"}))
    Path("rows.csv").write_text(japanese.write_csv(), "shift_jis")
    predictions(user, "ordinal", japanese, lambda command: user.names(command, "--encoding shift_jis"))


def test_a_sheet(user):
    with xlsxwriter.Workbook("rows.csv") as book:
        GRADED.reverse()[:30].write_excel(book, "Old")
        GRADED.write_excel(book, "New")
    predictions(user, "ordinal", GRADED, lambda command: user.names(command, "--sheet New"))


def test_a_word_for_a_missing_feature(user):
    write(spoiled(GRADED, "size", "not measured"))
    predictions(user, "ordinal", spoiled(GRADED, "size", None), lambda command: user.follows(command, "--na"))


@pytest.mark.parametrize("flag", ["--category size", "--ignore size"])
def test_a_stray_cell_among_codes(user, flag):
    codes = GRADED.with_columns(pl.col("size").cast(pl.Int64))
    write(spoiled(codes, "size", "7b"))
    assert user.run(f"train ordinal rows.csv {LINEAR}") == 2
    assert flag.split()[0] in user.err
    user.gets(f"train ordinal rows.csv {LINEAR} {flag}")
    assert ("categories 'size'" if "category" in flag else "'size' (ignored)") in user.err


def test_grades_in_words(user):
    expected = user.gets(f"train ordinal {write(GRADED, 'clean.csv')} {LINEAR}") + user.gets("predict m.plm clean.csv")
    write(GRADED.with_columns(grade=WORDS[GRADED["grade"]]))
    user.names(f"train ordinal rows.csv {LINEAR}", "--order poor,fair,good")
    found, expected = (pl.read_csv(text.encode()) for text in (user.gets("predict m.plm rows.csv"), expected))
    assert found["prediction"].to_list() == WORDS[expected["prediction"]].tolist()
    assert found["score"].equals(expected["score"])


def test_a_grade_that_means_no_answer(user):
    worded = GRADED.with_columns(grade=WORDS[GRADED["grade"]])
    write(spoiled(worded, "grade", "no opinion"))
    predictions(user, "ordinal --order poor,fair,good", but_one(worded), lambda command: user.follows(command, "--na"))


@pytest.mark.parametrize("task", ["ordinal", "regress", "classify"])
def test_a_row_without_an_answer(user, task):
    write(spoiled(GRADED, "grade", None))
    predictions(
        user, f"{task} --target grade", but_one(GRADED), lambda command: user.follows(command, "--skip-incomplete")
    )


def test_an_unjudged_row(user):
    write(spoiled(ROWS, "grade", None))
    predictions(user, "rank", but_one(ROWS), lambda command: user.follows(command, "--negative"))


def test_one_list(user):
    write(GRADED)
    clean = GRADED.with_columns(query=1)
    user.gets(f"train rank {write(clean, 'clean.csv')} {LINEAR}")
    expected = pl.read_csv(user.gets("predict m.plm clean.csv").encode())
    user.names(f"train rank rows.csv {LINEAR}", "--single-group")
    assert pl.read_csv(user.gets("predict m.plm rows.csv").encode())["score"].equals(expected["score"])


def test_a_column_that_gives_the_answer_away(user):
    write(GRADED.with_columns(refund=10 - 3 * pl.col("grade")))
    predictions(user, "ordinal", GRADED, lambda command: user.heeds(command.replace("--cv 0", ""), "--ignore"))


def borda(user, text=None):
    text = text or "\n".join(["ballot", *map(">".join, BALLOTS)])
    return user.gets(f"aggregate {write(text, 'clean.csv')} --method borda")


def test_names_joined_by_commas(user):
    ballots = [["Ash", *ballot] for ballot in BALLOTS]
    write({"ballot": list(map(", ".join, ballots))})
    expected = borda(user, "\n".join(["ballot", *map(">".join, ballots)]))
    assert user.names("aggregate rows.csv --method borda", "--joined-by ,") == expected


def test_ballots_without_a_header(user):
    write("\n".join(map(",".join, BALLOTS)))
    assert user.follows("aggregate rows.csv --method borda", "--header-rows") == borda(user)


def test_a_word_for_a_missing_rank(user):
    ranks = pl.DataFrame({item: [ballot.index(item) + 1 for ballot in BALLOTS] for item in BALLOTS[0]})
    write(spoiled(ranks, "Oak", "never saw it"))
    expected = borda(user, spoiled(ranks, "Oak", None).write_csv())
    assert user.follows("aggregate rows.csv --method borda", "--na") == expected


def test_one_question_of_several(user):
    places = ("First", "Second", "Third")
    write(
        {
            f"{office} [{place}]": [ballot[::step][at] for ballot in BALLOTS]
            for office, step in (("Chair", 1), ("Clerk", -1))
            for at, place in enumerate(places)
        }
    )
    assert user.follows("aggregate rows.csv --method borda", "--columns") == borda(user)


def test_numbers_that_may_be_ranks_or_items(user):
    orders = np.array([RNG.permutation(3) + 1 for _ in range(15)])
    write(pl.DataFrame(orders, ["1", "2", "3"]))
    expected = borda(user, "\n".join(["ballot", *(">".join(map(str, order)) for order in orders)]))
    assert user.names("aggregate rows.csv --method borda", "--layout orderings") == expected


def test_items_that_a_ballot_leaves_out(user):
    write({"ballot": [">".join(ballot[:2]) for ballot in BALLOTS]})
    assert user.heeds("aggregate rows.csv --method borda", "--unranked") == borda(user)


def test_a_score_in_the_column_of_the_winner(user):
    games = pl.DataFrame([ballot[:2] for ballot in BALLOTS], ["winner", "loser"], orient="row")
    expected = user.gets(f"leaderboard {write(games, 'clean.csv')}")
    write(games.select(home="winner", away="loser", result=pl.lit("2-0")))
    assert user.follows("leaderboard rows.csv", "--scores") == expected


def test_comparisons_of_ids(user):
    items = GRADED.select("size", "colour", code=pl.format("k{}", pl.int_range(60)))
    pairs = {"winner": items["code"].gather(SIZE.argsort()[30:]), "loser": items["code"].gather(SIZE.argsort()[:30])}
    write(pairs)
    user.gets(f"train pairs rows.csv --items {write(items.rename({'code': 'id'}), 'clean.csv')} {LINEAR}")
    expected = user.gets("predict m.plm clean.csv").splitlines()[1:]
    user.names(f"train pairs rows.csv {LINEAR}", "--items clean.csv")
    assert user.gets("predict m.plm clean.csv").splitlines()[1:] == expected
    write(items.select(pl.format("n{}", pl.int_range(60)).alias("id"), pl.all()), "items.csv")
    user.names(f"train pairs rows.csv {LINEAR} --items items.csv", "--id code")
    assert user.gets("predict m.plm items.csv").splitlines()[1:] == expected


@pytest.mark.parametrize("name", ["ballot", "Response"])
def test_a_column_of_whole_ballots_is_no_id(user, name):
    write({"voter": range(15), name: list(map(";".join, BALLOTS))})
    assert user.gets("aggregate rows.csv --method borda") == borda(user)


@pytest.mark.parametrize(("flag", "option"), [("--id", 0), ("--ignore", 1)])
def test_items_by_id_or_by_row_number(user, flag, option):
    films = RNG.permutation(60) + 1
    names = films if flag == "--id" else np.arange(60) + 1
    write({"winner": names[SIZE.argsort()[30:]], "loser": names[SIZE.argsort()[:30]]})
    user.gets(f"train pairs rows.csv --items {write({'id': names, 'size': SIZE}, 'clean.csv')} {LINEAR}")
    expected = user.gets("inspect m.plm")
    items = write({"filmId": films, "size": SIZE}, "items.csv")
    user.follows(f"train pairs rows.csv --items {items} {LINEAR}", flag, option)
    found, expected = (pl.read_csv(text.encode()) for text in (user.gets("inspect m.plm"), expected))
    assert found["weight"].to_list() == pytest.approx(expected["weight"].to_list(), rel=0.01)


def test_ids_are_no_features_of_asking(user):
    write({"filmId": [3, 9, 4], "size": [1.5, 2.5, 4]})
    write("left,right,winner\n1,2,left\n", "answers.csv")
    user.gets("ask rows.csv --answers answers.csv --budget 1")
    assert "numbers    'size'\n" in user.err
