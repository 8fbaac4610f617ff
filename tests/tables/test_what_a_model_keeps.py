"""A model reads new rows as it read its training rows, knows those again, and says what is odd about others."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import preflearn
from preflearn._utils.errors import InputError
from preflearn.tables import Features, Hyperparameters, MultiLabel, Reading, Regress, Select, TableModel

UNTUNED = {"hyperparameters": Hyperparameters(C=10, loss="squared_hinge"), "cv": 0}


def saved_and_loaded(model, folder):
    preflearn.save(model, folder / "model.plm")
    return preflearn.load(folder / "model.plm")


def applicants(seed, n_pools=40):
    """The highest test of each pool of five is hired, give or take some luck."""
    rng = np.random.default_rng(seed)
    size = 5 * n_pools
    rows = pl.DataFrame(
        {
            "vacancy": np.arange(size) // 5,
            "applicant": [f"a{seed}-{row}" for row in range(size)],
            "test": rng.normal(size=size),
            "years": rng.normal(size=size),
            "sex": rng.choice(["f", "m"], size),
        }
    )
    merit = rows["test"].to_numpy() + rng.normal(scale=0.3, size=size)
    return rows.with_columns(hired=merit == merit.reshape(-1, 5).max(axis=1).repeat(5))


@pytest.fixture(scope="module")
def hiring():
    return TableModel(Select(target="hired", group="vacancy", id="applicant"), model="linear").fit(applicants(0))


def test_label_names_survive_saving_a_loaded_model(tmp_path, rng):
    X = rng.normal(size=(120, 3))
    names = np.array(["sweet", "bitter", "sour"])
    rows = pl.DataFrame(X, ["a", "b", "c"]).with_columns(tags=pl.Series(["|".join(names[row > 0]) for row in X]))
    model = TableModel(MultiLabel(target="tags"), **UNTUNED).fit(rows)
    model = saved_and_loaded(saved_and_loaded(model, tmp_path), tmp_path)
    found = model.predict_table([{"a": 2, "b": -2, "c": 2}, {"a": -2, "b": 2, "c": -2}])
    assert [set(tags.split("|")) for tags in found["prediction"]] == [{"sweet", "sour"}, {"bitter"}]


@pytest.mark.parametrize(("written", "first_of_december"), [("%d/%m/%Y", "01/12/2024"), ("%m/%d/%Y", "12/01/2024")])
@pytest.mark.parametrize("source", ["file", "dicts"])
def test_the_order_of_dates_is_remembered(tmp_path, written, first_of_december, source):
    def given(rows):
        pl.DataFrame(rows).write_csv(tmp_path / "rows.csv")
        return tmp_path / "rows.csv" if source == "file" else rows

    rows = [{"sown": (date(2024, 1, 1) + timedelta(day)).strftime(written), "y": day} for day in range(0, 360, 5)]
    model = saved_and_loaded(TableModel(Regress(target="y"), **UNTUNED).fit(given(rows)), tmp_path)
    assert model.predict(given([{"sown": first_of_december}])) == pytest.approx([335], abs=25)


@pytest.mark.parametrize("reading", [None, Reading(decimal=",")], ids=["found", "given"])
def test_the_decimal_mark_is_remembered(tmp_path, reading):
    lines = [f"{str(step / 8).replace('.', ',')};{step}" for step in range(1, 60)]
    (tmp_path / "train.csv").write_text("\n".join(["weight;y", *lines]))
    model = TableModel(Regress(target="y"), **UNTUNED, reading=reading).fit(tmp_path / "train.csv")
    assert saved_and_loaded(model, tmp_path).predict([{"weight": "2,125"}]) == pytest.approx([17], abs=2)


@pytest.mark.parametrize("codes", [[1.0, 2.0, 3.0], ["1.0", "2.0", "3.0"], ["1", "2", "3"]], ids=repr)
def test_a_code_is_one_category_however_it_is_written(codes):
    rows = [{"shop": shop, "y": y} for shop, y in [(1, 40), (2, 10), (3, 70)] * 15]
    model = TableModel(Regress(target="y"), **UNTUNED, features=Features(category="shop")).fit(rows)
    assert model.predict([{"shop": code} for code in codes]) == pytest.approx([40, 10, 70], abs=4)


def test_the_top_of_each_pool_comes_best_first(hiring):
    rows = applicants(1, 6).sample(fraction=1, shuffle=True, seed=0)
    scored = rows.with_columns(score=hiring.predict(rows))
    expected = [
        (name, rank)
        for pool in scored.partition_by("vacancy")
        for rank, name in enumerate(pool.sort("score", descending=True)["applicant"][:3], 1)
    ]
    assert hiring.predict_table(rows, top=3).select("applicant", "rank").rows() == expected


def test_a_candidate_who_is_given_twice_is_named(hiring):
    rows = applicants(1, 3)
    with pytest.warns(UserWarning, match="more than once.*a1-7"):
        hiring.predict_table(pl.concat([rows, rows[7]]))
    assert len(hiring.predict_table(pl.concat([rows, rows[7].with_columns(vacancy=pl.lit(0, pl.Int64))]))) == 16


@pytest.mark.parametrize("years", [pl.col("years") * 1000, pl.lit(None, pl.Float64)], ids=["too large", "blank"])
def test_a_column_that_is_unlike_that_of_training_is_named(hiring, years):
    with pytest.warns(UserWarning, match="'years'"):
        hiring.predict_table(applicants(1).with_columns(years=years))


def test_the_chances_of_a_pool_of_another_size_are_questioned(hiring):
    with pytest.warns(UserWarning, match="(?i)pool|group"):
        hiring.predict_table(applicants(1).with_columns(vacancy=0), probabilities=True)


@pytest.mark.parametrize(("n_known", "n_new", "share"), [(199, 0, "100%"), (100, 100, "[45].%")])
def test_training_rows_are_known_again_in_any_order(hiring, tmp_path, n_known, n_new, share):
    new = applicants(1).with_columns(pl.col("vacancy") + 100)
    rows = pl.concat([applicants(0).head(n_known), new.head(n_new)]).reverse()
    with pytest.warns(UserWarning, match=f"trained on about {share} of these rows"):
        saved_and_loaded(hiring, tmp_path).evaluate(rows)


def test_rows_that_recur_by_chance_are_no_overlap():
    def answers(seed):
        X = np.random.default_rng(seed).integers(4, size=(150, 3))
        return pl.DataFrame(X, ["a", "b", "c"]).with_columns(y=pl.col("a") + pl.col("b"))

    assert not TableModel(Regress(target="y"), **UNTUNED).fit(answers(0)).evaluate(answers(1)).warnings


def audited():
    """None of those from the north has a test that is good enough."""
    rows = applicants(1, 60)
    is_low = pl.col("test").rank().over("vacancy") <= 2
    return rows.with_columns(region=pl.when(is_low).then(pl.lit("north")).otherwise(pl.lit("south")))


def naive_rates(model, rows, column, places):
    is_chosen = pl.col("score").rank(descending=True).over("vacancy") <= places
    chosen = rows.with_columns(score=model.predict(rows)).with_columns(chosen=is_chosen)
    return dict(chosen.group_by(column).agg(pl.col("chosen").mean()).rows())


def test_an_audit_counts_a_group_of_whom_none_is_chosen(hiring):
    found = hiring.evaluate(audited(), audit=["region", "sex"])
    for column in ("region", "sex"):
        rates = dict(found.audit.filter(column=column).select("value", "rate_by_model").rows())
        assert rates == pytest.approx(naive_rates(hiring, audited(), column, 1))
    north = found.audit.filter(value="north").row(0, named=True)
    assert north["impact_ratio_by_model"] == north["lower"] == 0 < north["upper"] < 0.2
    assert "lowest impact ratio is 0.000" in found.summary()
    assert "'sex' is a feature" in found.summary()
    assert "'region' is no feature" in found.summary()
    assert len(found.audit.filter(column="region and sex")) == 4


def test_an_audit_needs_no_outcomes(hiring):
    rows = audited().drop("hired")
    rates = dict(hiring.evaluate(rows, audit="sex", k=2).audit.select("value", "rate_by_model").rows())
    assert rates == pytest.approx(naive_rates(hiring, rows, "sex", 2))
    with pytest.raises(InputError, match="`k=3`"):
        hiring.evaluate(rows, audit="sex")
