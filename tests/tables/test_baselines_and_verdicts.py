"""What a model is set against, and when it is called better."""

import html
import json
from collections import Counter
from itertools import permutations
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import ndcg_score
from statsmodels.stats.multitest import multipletests

import preflearn
from preflearn import tables
from preflearn._utils.errors import InputError
from preflearn.model_selection import holm
from preflearn.tables import Features, Hyperparameters, TableModel

NO_BETTER = "On held-out rows the model is not shown to beat"


def wines(seed, size=150):
    """The grades are skewed, so their mean, median and mode differ."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(size, 3))
    quality = X @ [0.7, 1.5, 0] + rng.normal(scale=0.5, size=size)
    grades = np.array([1, 2, 3, 4, 10])[np.digitize(quality, [-0.5, 0.4, 1, 1.8])]
    return pl.DataFrame(X, ["acid", "alcohol", "sugar"]).with_columns(grade=grades)


def races(seed, n_races=40):
    """The odds know more than the form does, and the lowest are best."""
    rng = np.random.default_rng(seed)
    race = np.arange(n_races).repeat(3 + np.arange(n_races) % 3)
    form, fitness, luck, tip = rng.normal(size=(4, len(race)))
    speed = pl.Series(form + 2 * fitness + 0.2 * luck)
    rows = pl.DataFrame({"race": race, "form": form, "odds": np.exp(-form - 2 * fitness), "tip": tip, "speed": speed})
    return rows.with_columns(won=pl.col("speed") == pl.col("speed").max().over("race")).drop("speed")


def hits(rows, scores):
    return np.array([race["won"][race["s"].arg_max()] for race in rows.with_columns(s=scores).partition_by("race")]) * 1


def linear(problem, **options):
    return TableModel(problem, hyperparameters=Hyperparameters(C=1), cv=2, **options)


@pytest.fixture(scope="module")
def grader():
    return linear(tables.Ordinal(target="grade")).fit(wines(0))


@pytest.fixture(scope="module")
def tipster():
    return linear(tables.Select(target="won", group="race")).fit(races(0, 200).drop("odds", "tip"))


def baselines_of(evaluation):
    return dict(evaluation.intervals().select("metric", "baseline").rows())


def test_grades_are_set_against_the_best_constant_of_each_metric(grader):
    rows = wines(1)
    true = rows["grade"].to_numpy()
    errors = np.abs(true - np.unique(true)[:, None])
    by_grade = np.column_stack([errors[:, true == grade].mean(axis=1) for grade in np.unique(true)])
    expected = {
        "mean_absolute_error": errors.mean(axis=1).min(),
        "macro_mean_absolute_error": by_grade.mean(axis=1).min(),
        "accuracy": (errors == 0).mean(axis=1).max(),
        "c_index": 0.5,
    }
    assert errors.mean(axis=1).argmin() != (errors == 0).mean(axis=1).argmax()
    assert baselines_of(grader.evaluate(rows)) == pytest.approx(expected)


def test_numbers_are_set_against_their_median_and_their_mean():
    true = wines(1)["grade"].to_numpy()
    found = linear(tables.Regress(target="grade")).fit(wines(0)).evaluate(wines(1))
    expected = {"mean_absolute_error": np.abs(true - np.median(true)).mean(), "root_mean_squared_error": true.std()}
    assert baselines_of(found) == pytest.approx(expected | {"r2": 0})


def test_classes_are_set_against_the_commonest():
    found = linear(tables.Classify(target="grade")).fit(wines(0)).evaluate(wines(1))
    assert found.verdict.rivals[0].score == pytest.approx(max(Counter(wines(1)["grade"]).values()) / 150)


def test_lists_are_set_against_the_mean_of_all_their_orders(tipster):
    rows = races(1, 9)
    expected = []
    for race in rows.partition_by("race"):
        orders = np.array(list(permutations(race["won"].cast(int))))
        places = 1 + orders.argmax(axis=1)
        expected.append(
            {
                "pairwise_accuracy": np.mean((len(race) - places) / (len(race) - 1)),
                "hit_rate": np.mean(places == 1),
                "ndcg@2": ndcg_score(orders, np.tile(-np.arange(len(race)), (len(orders), 1)), k=2),
                "precision@2": np.mean(places <= 2) / 2,
                "recall@2": np.mean(places <= 2),
                "average_precision": np.mean(1 / places),
                "reciprocal_rank": np.mean(1 / places),
            }
        )
    assert baselines_of(tipster.evaluate(rows, k=2)) == pytest.approx(pl.DataFrame(expected).mean().row(0, named=True))


def test_recommendations_are_set_against_the_most_popular_unseen_items(rng):
    """Item i has 40 - i users."""
    seen = [(user, item) for item in range(30) for user in rng.permutation(45)[: 40 - item].tolist()]
    model = TableModel(tables.Recommend(), model="item-to-item", cv=0)
    model.fit(pl.DataFrame(seen, ["user", "item"], orient="row"))
    rows = []
    gains = []
    for user in range(45):
        unseen = [item for item in range(30) if (user, item) not in seen]
        place = int(rng.integers(len(unseen)))
        rows.append({"user": user, "item": unseen[place]})
        gains.append((place < 10) / np.log2(place + 2))
    baseline = model.evaluate(rows).verdict.rivals[0]
    assert baseline.name == "popularity"
    assert baseline.score == pytest.approx(np.mean(gains))


def test_a_reward_model_is_set_against_longer_wins():
    def comparisons(seed):
        rng = np.random.default_rng(seed)

        def answer(word, most):
            return f"This answer {rng.integers(10**6)} is {word}" + ", and so on" * int(rng.integers(most))

        return [{"chosen": answer("right", 9), "rejected": answer("wrong", 4)} for _ in range(60)]

    rows = comparisons(1)
    leads = np.array([len(row["chosen"]) - len(row["rejected"]) for row in rows])
    baseline = linear(tables.Pairs()).fit(comparisons(0)).evaluate(rows).verdict.rivals[0]
    assert baseline.name == '"longer wins"'
    assert baseline.score == pytest.approx(np.mean(leads > 0) + np.mean(leads == 0) / 2)


def test_the_best_single_column_stands_beside_the_baseline():
    def tastings(seed):
        return wines(seed).with_columns(flight=np.arange(150) // 5, alcohol=-pl.col("alcohol"))

    model = linear(tables.Rank(target="grade", group="flight")).fit(tastings(0))
    assert [rival.name for rival in model.held_out_.rivals] == ["a random order", "the column 'alcohol' alone"]
    rows = tastings(1)
    gains = 2.0 ** rows["grade"].to_numpy().reshape(-1, 5) - 1
    expected = ndcg_score(gains, -rows["alcohol"].to_numpy().reshape(-1, 5))
    assert model.evaluate(rows, metric="ndcg@10").verdict.rivals[1].score == pytest.approx(expected)


def test_a_baseline_column_is_a_rival_and_no_feature(cli):
    races(0, 120).write_csv("past.csv")
    said = cli("train select past.csv --target won --group race --baseline odds --model linear -o model.plm").err
    assert "The model is worse than the column 'odds' (lowest first)." in said
    model = preflearn.load("model.plm")
    assert list(model.encoder_.get_feature_names_out()) == ["form", "tip"]
    for verdict, rows in ((model.held_out_, races(0, 120)), (model.evaluate(races(1)).verdict, races(1))):
        assert verdict.rivals[-1].score == pytest.approx(hits(rows, -rows["odds"]).mean())
    assert len(model.predict(races(1).drop("odds"))) == len(races(1))


def test_a_baseline_column_that_is_not_there_is_refused():
    with pytest.raises(InputError, match="'price'"):
        linear(tables.Select(target="won", group="race"), baseline="price").fit(races(0))


def test_columns_are_compared_by_paired_tests_with_holms_correction(cli, tipster):
    rows = races(1, 60).with_columns(tip=0.3 * pl.col("tip") + pl.col("form"))
    own = hits(rows, tipster.predict(rows))
    rivals = [hits(rows, -rows["odds"]), hits(rows, rows["tip"])]
    p_values = multipletests([stats.ttest_rel(rival, own).pvalue for rival in rivals], method="holm")[1]

    found = tables.compare(tipster, rows, columns=["odds", "tip"], metric="hit_rate")
    assert found.rows["value"].to_list() == pytest.approx([one.mean() for one in (own, *rivals)])
    assert found.rows["p_value"][1:].to_list() == pytest.approx(p_values)
    assert "odds (lowest first) is better than the model" in found.summary()
    assert "cannot tell tip from the model" in found.summary()

    preflearn.save(tipster, "model.plm")
    rows.write_csv("new.csv")
    printed = cli("compare model.plm new.csv --column odds --column tip --metric hit_rate --json").out
    assert [row["p_value"] for row in json.loads(printed)["rows"][1:]] == pytest.approx(p_values)


def test_a_verdicts_tests_are_paired_and_corrected(grader):
    rows = wines(1, 60)
    true = rows["grade"].to_numpy()
    own = np.abs(grader.predict(rows) - true)
    alone = grader.training_.single_column
    answers = [np.quantile(true, 0.5, method="lower"), alone.estimator.predict(grader.encoder_.transform(rows)[:, [1]])]
    tests = [stats.ttest_rel(np.abs(answer - true), own).pvalue for answer in answers]
    rivals = grader.evaluate(rows).verdict.rivals
    assert [rival.p_value for rival in rivals] == pytest.approx(multipletests(tests, method="holm")[1])


@pytest.mark.parametrize("p_values", [[0.3], [0.04, 0.01, 0.03], [0.02, 0.6, 0.02, 0.7]])
def test_holm_agrees_with_statsmodels(p_values):
    assert holm([None, *p_values])[1:] == pytest.approx(multipletests(p_values, method="holm")[1])


def test_a_model_that_cannot_be_told_from_its_baseline_says_so_first_in_every_view(cli):
    first = "The model cannot be told from a random order"
    for seed, name in enumerate(("past.csv", "new.csv")):
        races(seed).drop("form", "odds").write_csv(name)
    said = cli("train select past.csv --target won --group race --model linear -o model.plm").err
    assert said.index(first) < said.index("hit rate 0.")

    found = cli("evaluate model.plm new.csv --json --report page.html")
    lines = json.loads(found.out)["verdict"]["lines"]
    assert lines[0].startswith(first)
    text = html.unescape(Path("page.html").read_text("utf-8"))
    for view in (found.err, text):
        assert view.index(lines[0]) < view.index(lines[1])


def test_python_warns_of_a_model_that_is_no_better():
    with pytest.warns(UserWarning, match=f"{NO_BETTER} a constant answer"):
        model = linear(tables.Ordinal(target="grade"), features=Features(columns="sugar")).fit(wines(0))
    assert not model.held_out_.beats_baseline


def test_the_order_of_the_rows_does_not_move_the_verdict(grader):
    assert grader.evaluate(wines(1)).verdict.lines() == grader.evaluate(wines(1).reverse()).verdict.lines()
