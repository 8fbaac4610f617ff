"""Part-worths of each person, shares and demand, from tables."""

import numpy as np
import polars as pl
import pytest
from scipy.special import softmax

import preflearn
from preflearn.tables import Choice, TableModel, design_choices

SHELF = pl.DataFrame({"option": ["a", "b", "none"], "roast": ["dark", "light", None], "price": [3, 2, None]})


def wave(seed, likes_dark):
    rng = np.random.default_rng(seed)
    design = design_choices({"roast": ["light", "dark"], "price": [2, 3, 4]}, sets=12, versions=1, none=True).table
    people = pl.DataFrame({"respondent": np.arange(len(likes_dark)), "dark": likes_dark})
    rows = people.join(design, how="cross").with_columns(pl.col("price").cast(int))
    utility = (pl.col("dark") * (pl.col("roast") == "dark") - pl.col("price")).fill_null(-3)
    rows = rows.with_columns(utility=utility + rng.gumbel(size=len(rows)))
    chosen = pl.col("utility") == pl.max("utility").over("respondent", "set")
    age = pl.when(pl.col("dark") > 0).then(pl.lit("old")).otherwise(pl.lit("young"))
    return rows.with_columns(chosen=chosen.cast(int), age=age).drop("dark", "utility")


@pytest.fixture(scope="module")
def likes_dark():
    return np.random.default_rng(0).normal(0.5, 2, 100)


@pytest.fixture(scope="module")
def model(likes_dark):
    return TableModel(Choice(tastes="individual", price="price", reference="roast=light")).fit(wave(1, likes_dark))


def test_each_person_gets_part_worths_and_the_median_pays_what_it_should(model, likes_dark):
    people = model.inspect(people=True).table.sort(pl.col("respondent").cast(int))
    assert np.corrcoef(people["roast=dark"] - people["roast=light"], likes_dark)[0, 1] > 0.85
    dark = model.inspect().table.row(by_predicate=pl.col("term") == "roast=dark", named=True)
    assert dark["wtp_lower"] < np.median(likes_dark) < dark["wtp_upper"]
    assert "one logit" in model.summary()


def test_shares_cover_the_truth_in_all_and_by_a_trait(model, likes_dark):
    truth = softmax(np.column_stack([likes_dark - 3, np.full((100, 2), [-2, -3])]), axis=1)
    shares = model.predict_table(SHELF, shares=True)
    assert shares["share"].to_numpy() == pytest.approx(truth.mean(axis=0), abs=0.04)
    assert ((shares["lower"] < truth.mean(axis=0)) & (shares["upper"] > truth.mean(axis=0))).all()
    by_age = model.predict_table(SHELF, shares=True, by="age").filter(option="a")
    assert by_age["people"].to_list() == [np.sum(likes_dark > 0), np.sum(likes_dark <= 0)]
    expected = [truth[likes_dark > 0, 0].mean(), truth[likes_dark <= 0, 0].mean()]
    assert by_age["share"].to_list() == pytest.approx(expected, abs=0.06)


def test_demand_falls_with_the_price_and_passes_through_todays_share(model):
    curve = model.predict_table(SHELF, sweep="price").filter(option="a")
    assert (curve["price"].min(), curve["price"].max(), curve["share"].diff().max() < 0) == (2, 4, True)
    assert curve.filter(price=3)["share"][0] == pytest.approx(model.predict_table(SHELF, shares=True)["share"][0])


def test_other_people_under_the_same_ids_are_noticed(model, likes_dark, cli):
    preflearn.save(model, "m.plm")
    wave(2, likes_dark).write_csv("same.csv")
    wave(2, likes_dark[::-1]).write_csv("others.csv")
    same = cli("evaluate m.plm same.csv")
    assert ("100 of 100 people" in same.read_as, "other people" in same.err) == (True, False)
    assert "pass --new-people" in cli("evaluate m.plm others.csv").err
    with pytest.warns(UserWarning, match="other people"):
        wrong = model.evaluate("others.csv").metrics["log_loss"]
    settled = model.evaluate("others.csv", new_people=True).metrics["log_loss"]
    assert model.evaluate("same.csv").metrics["log_loss"] < settled < wrong


def test_one_logit_says_that_people_differ(likes_dark):
    assert "People differ" in TableModel(Choice()).fit(wave(1, likes_dark).drop("age")).summary()


def test_maxdiff_with_a_row_per_answer_gives_scores_per_person(rng):
    appeal = rng.normal(size=(40, 5)) * 2
    shown = rng.permuted(np.tile(np.arange(5), (400, 1)), axis=1)[:, :4]
    person = np.arange(400) // 10
    felt = appeal[person[:, None], shown] + rng.logistic(size=shown.shape)
    names = np.array(list("abcde"))[shown]
    picks = {"best": names[np.arange(400), felt.argmax(1)], "worst": names[np.arange(400), felt.argmin(1)]}
    answers = pl.DataFrame(names, [f"item{n}" for n in range(1, 5)]).with_columns(person=person, **picks)
    people = TableModel(Choice(tastes="individual"), cv=0).fit(answers).inspect(people=True).table
    scores = people.sort(pl.col("person").cast(int)).select("^item=.*$").to_numpy()
    assert np.corrcoef(scores.ravel(), (appeal - appeal.mean(axis=1, keepdims=True)).ravel())[0, 1] > 0.85


def test_none_written_with_zeros_is_no_level(likes_dark):
    survey = wave(1, likes_dark).drop("age")
    models = [TableModel(Choice()).fit(rows) for rows in (survey, survey.with_columns(pl.col("price").fill_null(0)))]
    assert len({next(note for note in model.notes() if "Importance" in note) for model in models}) == 1
    curve = models[1].predict_table(SHELF.with_columns(pl.col("price").fill_null(0)), sweep="price")
    assert (curve["price"].min(), set(curve["option"])) == (2, {"a", "b"})


def test_a_price_that_was_not_tried_is_pointed_out(model):
    with pytest.warns(UserWarning, match="tried 'price' from 2 to 4"):
        model.predict_table(SHELF.with_columns(pl.col("price") + 2), shares=True)


def test_best_worst_needs_a_worst(likes_dark):
    with pytest.raises(ValueError, match="marked as the worst"):
        TableModel(Choice(answers="best-worst")).fit(wave(1, likes_dark).drop("age"))
