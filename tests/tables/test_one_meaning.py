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


def pools_with_a_star(size=1200):
    """`star` has two of the three hired on top and one at the bottom; in the last year, one and two."""
    rng = np.random.default_rng(0)
    row = np.arange(size)
    is_hired = row % 10 < 3
    star = np.where(is_hired, np.where(row % 10 < 2, 9, -1), rng.random(size))
    star = np.where(row >= 1100, np.where(is_hired, np.where(row % 10 < 1, 9, -1), star), star)
    columns = {"pool": row // 10, "hired": is_hired, "star": star, "steady": is_hired + 1.5 * rng.normal(size=size)}
    return pl.DataFrame(columns | {"noise": rng.normal(size=size), "year": 2000 + row // 100})


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("sign", "remark"), [(1, ""), (-1, " (lowest first)")])
def test_a_column_of_scores_has_one_direction_which_is_stated(sign, remark):
    rows = pools_with_a_star().with_columns(pl.col("star") * sign)
    model = TableModel(tables.Select(target="hired", group="pool"), model="linear", baseline="star").fit(rows)
    rival = model.held_out_.rivals[-1]
    later = rows[600:]
    assert rival.name == f"the column 'star'{remark}"
    assert rival.score == pytest.approx(metrics.hit_rate(later["hired"], sign * later["star"], groups=later["pool"]))
    compared = tables.compare(model, later, columns="star").rows.filter(metric="hit_rate")
    assert compared.select("model", "value").row(1) == (f"star{remark}", pytest.approx(rival.score))


@pytest.mark.filterwarnings("ignore")
def test_the_single_column_is_the_best_by_the_verdicts_metric():
    model = TableModel(tables.Select(target="hired", group="pool"), model="linear").fit(pools_with_a_star()[:900])
    assert model.training_.single_column.name == "star"


def test_a_row_that_lacks_what_all_training_rows_had_is_pointed_out(classifier):
    with pytest.warns(UserWarning, match="1 of 2 rows have no value of 'x'"):
        classifier.predict([{"x": 1, "other": 0}, {"ex": 1, "other": 0}])


def test_results_say_which_rows_they_are_for():
    rows = graded().with_row_index("id")
    model = TableModel(Rank(target="grade", group="query", id="id"), hyperparameters=Hyperparameters(C=1), cv=0)
    best = model.fit(rows).predict_table(rows, top=1)
    assert len(best.join(rows, on=["query", "id"])) == 30
    assert model.predict_table(rows.drop("id"), top=1)["row"].to_list() == (best["id"] + 1).to_list()
    with pytest.raises(InputError, match="takes its place with `group`"):
        model.predict_table(rows.rename({"query": "search"}))


@pytest.mark.filterwarnings("ignore")
def test_recommendations_keep_integer_ids():
    plays = pl.DataFrame({"user": [1, 1, 2, 3], "item": [10, 20, 10, 30]})
    model = TableModel(tables.Recommend(), model="item-to-item").fit(plays)
    assert model.predict_table(pl.DataFrame({"user": [2]}), top=1).select("user", "item").row(0) == (2, 20)


@pytest.mark.filterwarnings("ignore")
def test_a_leaderboard_is_compared_with_a_column_of_chances():
    games = pl.DataFrame({"winner": list("aabac") * 4, "loser": list("bccba") * 4, "odds": [0.8] * 20})
    model = tables.leaderboard(games).model
    found = tables.compare(model, games, columns="odds", metric="log_loss").rows
    assert found["value"][1] == pytest.approx(-np.log(0.8))
    assert model.inspect().rows["item"][0] == "a"
    with pytest.raises(InputError, match="no chance"):
        tables.compare(model, games.with_columns(odds=1.8), columns="odds")


@pytest.mark.filterwarnings("ignore")
def test_retrain_keeps_an_order_that_a_frame_declared(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    words = ["poor", "fair", "good", "best"]
    rows = graded().select(
        "x", grade=pl.col("grade").cast(pl.UInt32).replace_strict(range(4), words).cast(pl.Enum(words))
    )
    preflearn.save(TableModel(tables.Ordinal(), hyperparameters=Hyperparameters(C=1), cv=0).fit(rows), "model.plm")
    rows.write_csv("rows.csv")
    assert run("retrain model.plm rows.csv -o model.plm".split()) == 0
    assert preflearn.load("model.plm").order_.tolist() == words
