"""The stated score is that of rows which will be new: new ids, new groups and later times."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from statsmodels.miscmodels.ordinal_model import OrderedModel

from preflearn import tables
from preflearn.tables import Features, Hyperparameters, TableModel

pytestmark = pytest.mark.filterwarnings("ignore:On held-out rows the model is not shown")

MEMORISING = {"hyperparameters": Hyperparameters(kernel="rbf", gamma=5, C=10, loss="squared_hinge"), "cv": 3}
UNTUNED = {"hyperparameters": Hyperparameters(C=1, loss="squared_hinge"), "cv": 0}
ROW_PROBLEMS = {
    "regress": lambda **roles: tables.Regress(target="stars", **roles),
    "ordinal": lambda **roles: tables.Ordinal(target="stars", **roles),
    "classify": lambda **roles: tables.Classify(target="stars", **roles),
}


def reviews(seed, *, jitter):
    """Forty customers give five reviews each. Their traits tell who they are, and nothing else."""
    rng = np.random.default_rng(seed)
    traits = rng.normal(size=(40, 4)).repeat(5, axis=0) + jitter * rng.normal(size=(200, 4))
    return pl.DataFrame(traits, ["age", "income", "distance", "tenure"]).with_columns(
        who=np.arange(200) // 5 + 100 * seed, stars=(1 + rng.permutation(40) % 5).repeat(5)
    )


def assert_nothing_was_learned(verdict):
    """A model that has seen a customer makes almost no error."""
    assert not verdict.beats_baseline
    limit = {"r2": 0.1, "accuracy": 0.4, "mean_absolute_error": -1.0}[verdict.metric]
    assert (-verdict.score if "error" in verdict.metric else verdict.score) < limit


def features_of(model):
    return {name.partition("=")[0] for name in model.encoder_.get_feature_names_out()}


@pytest.mark.parametrize("task", ROW_PROBLEMS)
def test_customers_can_be_learned_by_heart_if_nothing_tells_of_them(task):
    model = TableModel(ROW_PROBLEMS[task](), **MEMORISING).fit(reviews(0, jitter=0.01).drop("who"))
    assert model.held_out_.beats_baseline


@pytest.mark.parametrize("task", ROW_PROBLEMS)
@pytest.mark.parametrize(
    ("name", "roles", "said"),
    [
        ("customer_id", {}, "no 'customer_id' from training"),
        ("who", {"id": "who"}, "no 'who' from training"),
        ("who", {"group": "who"}, "in whole groups"),
    ],
    ids=["found", "id", "group"],
)
def test_repeated_ids_are_held_out_whole(task, name, roles, said):
    model = TableModel(ROW_PROBLEMS[task](**roles), **MEMORISING).fit(reviews(0, jitter=0.01).rename({"who": name}))
    assert_nothing_was_learned(model.held_out_)
    assert name not in features_of(model)
    assert said in model.summary()


@pytest.mark.parametrize("task", ROW_PROBLEMS)
def test_twin_rows_are_held_out_whole_without_an_id(task, rng):
    rows = reviews(0, jitter=0).drop("who").with_columns(basket=rng.normal(size=200))
    settings = Hyperparameters(kernel="rbf", gamma=1, C=10, loss="squared_hinge")
    model = TableModel(ROW_PROBLEMS[task](), hyperparameters=settings, cv=3).fit(rows)
    assert_nothing_was_learned(model.held_out_)
    assert "no repeated row from training" in model.summary()


def test_the_default_states_the_score_that_new_customers_get():
    model = TableModel(tables.Ordinal(target="stars")).fit(reviews(0, jitter=0.01).rename({"who": "customer"}))
    new = pl.concat(reviews(seed, jitter=0.01) for seed in range(1, 6))
    lower, upper = model.held_out_.bounds
    assert lower < np.abs(model.predict(new) - new["stars"].to_numpy()).mean() < upper


def test_the_command_takes_a_group_for_rows(cli):
    reviews(0, jitter=0.01).write_csv("reviews.csv")
    said = cli("train ordinal reviews.csv --target stars --group who --kernel rbf --gamma 5 -C 100 --cv 3 -o m.plm").err
    assert "200 held-out rows, in whole groups" in said
    assert "beats" not in said


def test_a_candidate_who_returns_in_other_pools_is_held_out_whole(rng):
    rows = reviews(0, jitter=0.01).rename({"who": "player_id"})
    rows = rows.with_columns(match=np.arange(200) // 25 * 5 + np.arange(200) % 5)
    model = TableModel(tables.Rank(target="stars", group="match"), **MEMORISING).fit(rows)
    assert model.held_out_.score < 0.7
    assert "no 'player_id' from training" in model.summary()


@pytest.mark.parametrize(
    "model",
    [
        TableModel(tables.Ordinal(target="stars", group="who"), **UNTUNED),
        TableModel(tables.Ordinal(target="stars", id="who"), **UNTUNED),
        TableModel(tables.OddsRatios(target="stars", id="who"), cv=0),
    ],
    ids=["group", "id", "odds ratios"],
)
def test_an_interval_counts_customers_and_not_their_rows(model):
    once = reviews(0, jitter=0).unique("who", maintain_order=True)
    model.fit(reviews(1, jitter=0))
    assert model.evaluate(reviews(0, jitter=0)).verdict.bounds == pytest.approx(model.evaluate(once).verdict.bounds)


@pytest.mark.parametrize("name", ["id", "customer_id", "playerID", "customer"])
def test_a_column_of_ids_is_a_feature_only_on_request(name):
    rows = reviews(0, jitter=0.01).rename({"who": name})
    plain = TableModel(tables.Regress(target="stars"), **UNTUNED).fit(rows)
    assert features_of(plain) == {"age", "income", "distance", "tenure"}
    asked = TableModel(tables.Regress(target="stars"), features=Features(category=name), **UNTUNED).fit(rows)
    assert name in features_of(asked)
    assert np.abs(asked.predict(rows) - rows["stars"].to_numpy()).mean() < 0.5


def test_measurements_are_not_taken_for_ids(rng):
    rows = pl.DataFrame({"paid": rng.permutation(80), "mass_index": rng.permutation(80), "user": rng.normal(size=80)})
    model = TableModel(tables.Regress(target="y"), **UNTUNED).fit(rows.with_columns(y=pl.col("paid")))
    assert features_of(model) == set(rows.columns)


def test_odds_ratios_find_their_ids_too():
    model = TableModel(tables.OddsRatios(target="stars")).fit(reviews(0, jitter=0.01).rename({"who": "customer_id"}))
    assert "customer_id" not in features_of(model)
    assert "no 'customer_id' from training" in model.summary()


def test_a_choice_model_takes_no_ids_for_attributes(rng):
    rows = any_task(rng).select("pool", "won", "a", offer_id=np.arange(120))
    model = TableModel(tables.Choice(target="won", group="pool")).fit(rows)
    assert features_of(model) == {"a"}
    assert "'offer_id' (ids;" in model.summary()


def test_the_choices_of_a_repeated_id_are_held_out_together(rng):
    rows = any_task(rng).select("pool", "won", "a", respondent_id=pl.col("pool") // 3)
    found = TableModel(tables.Choice(target="won", group="pool")).fit(rows)
    named = TableModel(tables.Choice(target="won", group="pool", person="respondent_id")).fit(rows)
    assert found.held_out_ == named.held_out_


def test_a_second_id_of_compared_items_is_no_feature(rng):
    items = pl.DataFrame({"name": list("abcdefghij"), "strength": np.arange(10.0), "club_id": rng.permutation(10)})
    games = [{"winner": items["name"][a], "loser": items["name"][b]} for a in range(10) for b in range(a)]
    model = TableModel(tables.Pairs(id="name"), **UNTUNED).fit(games, items=items)
    assert "club_id" not in features_of(model)
    assert "'club_id' (ids;" in model.summary()


def ballots(times):
    """Power won the first thirty ballots, and has lost the last ten."""
    rng = np.random.default_rng(0)
    ballot = np.arange(200) // 5
    rows = pl.DataFrame({"ballot": rng.permutation(40)[ballot], "power": rng.normal(size=200)})
    merit = rows["power"].to_numpy() * np.where(ballot < 30, 1, -1)
    rows = rows.with_columns(elected=merit == merit.reshape(-1, 5).max(axis=1).repeat(5), **times(ballot))
    return rows.sample(fraction=1, shuffle=True, seed=0)


@pytest.mark.parametrize(
    "times",
    [
        lambda ballot: {"year": 1980 + ballot},
        lambda ballot: {"time": 1950 + ballot},
        lambda ballot: {"vote_date": pl.Series([date(2020, 1, 1) + timedelta(9 * int(n)) for n in ballot])},
    ],
    ids=["year", "years as time", "date"],
)
def test_a_time_that_is_constant_in_each_pool_is_found_and_later_pools_are_held_out(times):
    rows = ballots(times)
    name = rows.columns[-1]
    problem = tables.Select(target="elected", group="ballot")
    model = TableModel(problem, model="linear").fit(rows)
    assert model.problem_.time == name
    assert features_of(model) == {"power"}
    assert f"by {name!r}, from earlier ones alone" in model.summary()
    n_tested = int(model.held_out_.tested_on.split()[2])
    assert model.held_out_.score == pytest.approx(max(n_tested - 10, 0) / n_tested, abs=0.02)
    assert TableModel(problem, model="linear").fit(rows.drop(name)).held_out_.score == pytest.approx(0.75, abs=0.02)


@pytest.mark.parametrize(
    "times",
    [lambda ballot: {"birth_year": 1950 + np.arange(200) % 31}, lambda ballot: {"month": 1 + ballot % 12}],
    ids=["varies in a pool", "recurs"],
)
def test_other_times_stay_features(times):
    rows = ballots(times)
    model = TableModel(tables.Select(target="elected", group="ballot"), model="linear").fit(rows)
    assert model.problem_.time is None
    assert rows.columns[-1] in features_of(model)


def test_the_timestamp_of_ratings_is_found_and_each_users_latest_item_is_held_out(rng):
    """Every user ends on an item of their own, which no model can foresee."""
    rows = [
        {"user": user, "item": item, "timestamp": 1_700_000_000 + step}
        for user in range(40)
        for step, item in enumerate([*rng.permutation(12)[:9].tolist(), 100 + user])
    ]
    model = TableModel(tables.Recommend(), model="item-to-item").fit(rows)
    assert model.held_out_.score == 0
    assert "latest tenth, by 'timestamp'" in model.summary()
    timeless = TableModel(tables.Recommend(), model="item-to-item").fit(pl.DataFrame(rows).drop("timestamp"))
    assert timeless.held_out_.score > 0.3


def any_task(rng):
    rows = pl.DataFrame(rng.normal(size=(120, 3)), ["a", "b", "noise"]).with_columns(
        pool=np.arange(120) // 4, colour=rng.choice(["red", "blue", "green"], 120), film=rng.integers(15, size=120)
    )
    value = pl.col("a") + pl.col("b").abs() + pl.col("noise")
    return rows.with_columns(stars=value.round().clip(0, 3), won=value == value.max().over("pool")).drop("noise")


@pytest.mark.parametrize(
    ("problem", "model", "left_out"),
    [
        (tables.Ordinal(target="stars"), "linear", ["pool", "won"]),
        (tables.Classify(target="colour"), "linear", ["pool", "won"]),
        (tables.Regress(target="stars", group="pool"), "trees", ["won"]),
        (tables.Select(target="won", group="pool"), "auto", ["stars"]),
        (tables.Recommend(user="pool", item="film"), "auto", ["stars", "won", "a", "b"]),
        (tables.Choice(target="won", group="pool"), "auto", ["stars"]),
        (tables.OddsRatios(target="stars"), "auto", ["pool", "won"]),
    ],
    ids=lambda value: getattr(value, "task", ""),
)
def test_the_order_of_the_rows_changes_neither_the_model_nor_its_score(rng, problem, model, left_out):
    rows = any_task(rng).drop(left_out)
    cv = None if problem.task == "recommend" else 2
    first, second = (TableModel(problem, model=model, cv=cv).fit(one) for one in (rows, rows[rng.permutation(120)]))
    assert first.held_out_.score == pytest.approx(second.held_out_.score, abs=1e-6)
    assert_frame_equal(first.predict_table(rows), second.predict_table(rows), abs_tol=1e-5)


def test_the_order_of_the_items_changes_no_model(rng):
    items = pl.DataFrame(rng.normal(size=(20, 2)), ["a", "b"]).with_columns(id=np.arange(20))
    pairs = np.array([rng.permutation(20)[:2] for _ in range(80)])
    leads = items["a"].to_numpy()[pairs] @ [2, -2] + rng.logistic(size=80)
    games = pl.DataFrame(np.where(leads[:, None] > 0, pairs, pairs[:, ::-1]), ["winner", "loser"])
    model = TableModel(tables.Pairs(), hyperparameters=Hyperparameters(C=0.1), cv=2)
    first = clone(model).fit(games, items=items)
    second = model.fit(games[rng.permutation(80)], items=items[rng.permutation(20)])
    assert first.held_out_.score == second.held_out_.score
    np.testing.assert_allclose(first.predict(items), second.predict(items), atol=1e-9)


def test_the_order_of_compared_texts_changes_no_score(rng):
    def answers(chances):
        words = rng.choice(["clear", "kind", "vague", "rude"], (60, 3), p=chances)
        return [f"{' and '.join(row)} is what answer {rng.integers(10**6)} is" for row in words]

    rows = pl.DataFrame({"chosen": answers([0.3, 0.3, 0.2, 0.2]), "rejected": answers([0.2, 0.2, 0.3, 0.3])})
    model = TableModel(tables.Pairs(), hyperparameters=Hyperparameters(C=0.1), cv=2)
    scores = [model.fit(rows[rng.permutation(60)]).held_out_.score for _ in range(3)]
    assert scores == [scores[0]] * 3


def test_the_order_of_choices_in_a_row_each_changes_no_score(rng):
    rows = pl.DataFrame(rng.normal(size=(60, 2)), ["fare_bus", "fare_car"])
    rows = rows.with_columns(choice=rng.choice(["bus", "car"], 60))
    first, second = (TableModel(tables.Choice()).fit(one) for one in (rows, rows[rng.permutation(60)]))
    assert first.held_out_.score == pytest.approx(second.held_out_.score)


def test_choices_state_the_log_loss_of_new_sets(rng):
    difference = rng.normal(size=(1200, 2))
    is_first = rng.random(1200) < 1 / (1 + np.exp(-difference @ [1.5, -1]))
    rows = pl.DataFrame(np.stack([difference, 0 * difference], axis=1).reshape(-1, 2), ["speed", "fare"]).with_columns(
        set=np.arange(2400) // 2, chosen=np.column_stack([is_first, ~is_first]).ravel()
    )
    verdict = TableModel(tables.Choice()).fit(rows.head(600)).held_out_
    peer = LogisticRegression(C=np.inf, fit_intercept=False).fit(difference[:300], is_first[:300])
    losses = -peer.predict_log_proba(difference)[np.arange(1200), 1 * is_first]
    assert losses[:300].mean() < verdict.score < losses[:300].mean() + 0.03
    assert verdict.bounds[0] < losses[300:].mean() < verdict.bounds[1]
    assert verdict.rivals[0].score == pytest.approx(np.log(2))
    assert verdict.beats_baseline


def test_odds_ratios_state_the_error_of_new_rows(rng):
    X = rng.normal(size=(1500, 2))
    grades = np.digitize(X @ [2, -1] + rng.logistic(size=1500), [-2, 0, 2])
    rows = pl.DataFrame(X, ["a", "b"]).with_columns(grade=grades)
    verdict = TableModel(tables.OddsRatios()).fit(rows.head(300)).held_out_
    peer = OrderedModel(grades[:300], X[:300], distr="logit").fit(method="bfgs", disp=False)
    medians = (peer.predict(X[300:]).cumsum(axis=1) < 0.5).sum(axis=1)
    assert verdict.bounds[0] < np.abs(medians - grades[300:]).mean() < verdict.bounds[1]
    assert verdict.tested_on == "300 held-out rows"
    assert verdict.beats_baseline


def loans(rng):
    X = rng.normal(size=(200, 2))
    return pl.DataFrame(X, ["debt", "income"]).with_columns(failed=1 * (X[:, 0] + 2 * rng.normal(size=200) > 0))


def test_a_column_that_gives_the_answer_away_is_named_with_the_score_without_it(rng):
    rows = loans(rng).with_columns(reminders=3 * pl.col("failed") + rng.random(200))
    problem = tables.Classify(target="failed")
    model = TableModel(problem, hyperparameters=Hyperparameters(C=0.1), cv=3).fit(rows)
    (note,) = [line for line in model.notes() if "gives the answer away" in line]
    assert "'reminders'" in note
    without = clone(model).set_params(features=Features(ignore="reminders")).fit(rows)
    stated = float(note.split(" is ")[1].split(". ")[0])
    assert stated == pytest.approx(without.held_out_.score, abs=0.05)
    assert "gives the answer away" not in without.summary()


def test_lists_that_share_people_tell_less(rng):
    person = rng.permutation(1500) // 5
    skill, luck = rng.normal(size=(2, 300))[:, person]
    rows = pl.DataFrame({"pool": np.arange(1500) // 5, "skill": skill, "grade": np.digitize(skill + luck, [-1, 0, 1])})
    model = TableModel(tables.Rank(), hyperparameters=tables.Hyperparameters(C=1))
    apart, shared = (model.fit(table).held_out_ for table in (rows, rows.with_columns(person_id=person)))
    assert shared.score == pytest.approx(apart.score)
    assert np.ptp(shared.bounds) > 1.3 * np.ptp(apart.bounds)


@pytest.mark.parametrize("task", ["rank", "regress"])
def test_the_interval_reaches_the_score_of_the_latest_periods(rng, task):
    year = np.arange(2000, 2024).repeat(50)
    size, noise = rng.normal(size=(2, len(year)))
    rows = pl.DataFrame({"year": year, "size": size, "target": size + noise * np.where(year < 2016, 0.1, 2)})
    problem = tables.Rank(group="year") if task == "rank" else tables.Regress(time="year")
    model = TableModel(problem, hyperparameters=tables.Hyperparameters(C=1)).fit(rows[:1000])
    lower, upper = model.held_out_.bounds
    assert lower < model.evaluate(rows[1000:]).metrics[model.held_out_.metric] < upper
