"""What is named for new rows is used or refused, and a recipe means the same in every command."""

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone

import preflearn
from preflearn import metrics, tables
from preflearn._utils.errors import InputError
from preflearn.cli._app import run
from preflearn.preprocessing import TableEncoder
from preflearn.tables import Classify, Games, Hyperparameters, Rank, Reading, TableModel


def graded(top=3, size=240):
    rng = np.random.default_rng(0)
    x, other = rng.normal(size=(2, size))
    grades = np.clip((x + rng.normal(size=size) + 2) * top / 4, 0, top).round()
    return pl.DataFrame({"query": np.arange(size) // 8, "x": x, "other": other, "grade": grades})


@pytest.fixture(scope="module")
def classifier():
    return TableModel(Classify(target="grade"), hyperparameters=Hyperparameters(C=1), cv=0).fit(graded().drop("query"))


@pytest.mark.parametrize("role", ["group", "weight", "id", "time"])
@pytest.mark.parametrize("method", ["evaluate", "predict_table", "predict_parts"])
def test_a_named_column_must_exist(classifier, role, method, tmp_path):
    graded().write_csv(tmp_path / "rows.csv")
    with pytest.raises(InputError, match="no column 'typo'"):
        list(getattr(classifier, method)(tmp_path / "rows.csv", **{role: "typo"}))


def test_an_option_of_training_is_refused_later(classifier):
    with pytest.raises(InputError, match="`coding` is settled in training"):
        classifier.predict_table(graded(), coding="identity")


@pytest.mark.filterwarnings("ignore")
def test_a_leaderboard_is_trained_again_as_it_was_read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    games = pl.DataFrame({"first": list("aabac") * 4, "second": list("bccba") * 4, "w": [2, 2, 2, 1, 1] * 4})
    games.write_csv("games.csv")
    board = tables.leaderboard(games, winner="w", reading=Reading(first_wins=2))
    assert board.rows["item"][0] == "a"
    np.testing.assert_allclose(clone(board.model).fit(games).scores_, board.model.scores_)

    games.select(winner="first", loser="second").write_csv("plain.csv")
    assert run("leaderboard plain.csv --save plain.plm".split()) == 0
    assert run("retrain plain.plm plain.csv -o again.plm".split()) == 0
    np.testing.assert_allclose(preflearn.load("again.plm").scores_, preflearn.load("plain.plm").scores_)


def test_retrain_adds_to_the_words_for_no_value(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    graded().write_csv("rows.csv")
    assert run("train rank rows.csv -C 1 --cv 0 --na gone -o model.plm".split()) == 0
    assert run("retrain model.plm rows.csv --na lost -o model.plm".split()) == 0
    assert preflearn.load("model.plm").reading_.na == ("gone", "lost")


def test_no_model_drops_the_boards_of_by():
    games = pl.DataFrame({"winner": list("abab"), "loser": list("baba"), "topic": list("xxyy")})
    with pytest.raises(InputError, match="no model keeps the boards of `by`"):
        TableModel(Games(by="topic")).fit(games)


def test_a_backtest_refuses_the_grades_that_training_does():
    rows = graded().with_columns(grade=pl.when(pl.int_range(pl.len()) % 50 == 0).then(99).otherwise("grade"))
    with pytest.raises(InputError, match="99"):
        tables.backtest(TableModel(Rank(target="grade", group="query"), model="linear"), rows)


@pytest.mark.filterwarnings("ignore")
def test_large_grades_have_the_linear_gain_in_every_command():
    rows = graded(top=40)
    model = TableModel(Rank(target="grade", group="query"), model="linear")
    replayed = tables.backtest(model, rows).rows["ndcg@10"].drop_nulls()
    by_gain = {
        gain: metrics.ndcg(rows["grade"], rows["x"], groups=rows["query"], k=10, gain=gain)
        for gain in ("linear", "exponential")
    }
    assert abs(replayed.mean() - by_gain["linear"]) < 0.02 < abs(by_gain["linear"] - by_gain["exponential"])
    searched = clone(model).set_params(model="auto", metric="ndcg@10").fit(rows)
    assert searched.compared_kinds()["score"].max() == pytest.approx(searched.held_out_.score, abs=0.02)


def test_a_name_that_takes_no_table_is_refused_before_a_model_changes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pl.DataFrame({"winner": list("abab"), "loser": list("baba")}).write_csv("games.csv")
    assert run("leaderboard games.csv --save model.plm -o board.json".split()) == 2
    assert not (tmp_path / "model.plm").exists()


def test_an_encoder_reads_new_cells_as_it_read_the_first():
    encoder = TableEncoder(scale=False).fit(
        [{"day": "13/02/2024", "size": "1,5"}, {"day": "14/02/2024", "size": "2,5"}]
    )
    first_of_february = (np.datetime64("2024-02-01") - np.datetime64("1970-01-01")).astype(float)
    with pytest.warns(UserWarning, match="far from"):
        assert encoder.transform([{"day": "01/02/2024", "size": "1.234"}]).tolist() == [[first_of_february, 1234]]


@pytest.mark.parametrize(
    ("problem", "message"),
    [
        (tables.Choice(target="chosen", group="set"), "2,697 coefficients, past the limit of 2,000"),
        (tables.Choice(target="chosen", group="set", tastes="individual"), "past the limit of 200 for individual"),
        (tables.OddsRatios(target="chosen"), "past the limit of 2,000"),
    ],
)
def test_too_many_coefficients_are_refused_before_a_matrix_is_made(problem, message, monkeypatch):
    row = np.arange(1800)
    rows = pl.DataFrame({"set": row // 2, "chosen": row % 2} | dict.fromkeys("abc", row % 900))
    monkeypatch.setattr(TableEncoder, "_assemble", None)
    with pytest.raises(InputError, match=message):
        TableModel(problem, features=tables.Features(category=list("abc"))).fit(rows)
