"""Targets that cannot be learned are refused for their true cause, and defaults do not depend on their unit."""

import numpy as np
import polars as pl
import pytest

import preflearn
from preflearn import InstanceRanker, OrdinalRegressor, PreferenceMachine, PreferenceRegressor, Preferences
from preflearn.model_selection import autotune, tune
from preflearn.tasks import RegressionTask

X = np.random.default_rng(0).normal(size=(300, 2))
PLACES = X[:, 0].argsort().argsort()
GROUPS = np.arange(300) // 10
ONES = np.ones(300, dtype=int)
ALL_ALIKE = {
    "rank": (InstanceRanker(), (ONES, GROUPS)),
    "classify": (preflearn.PreferenceClassifier(), (ONES,)),
    "label-rank": (preflearn.LabelRanker(), (np.ones((300, 3)),)),
    "multilabel": (preflearn.MultiLabelClassifier(), (np.ones((300, 3)),)),
    "ordinal": (OrdinalRegressor(), (ONES,)),
}


def write(target):
    pl.DataFrame({"x": X[:, 0], "z": X[:, 1], "qid": GROUPS, "target": target}).write_csv("rows.csv")


@pytest.mark.parametrize("search", [autotune, tune])
@pytest.mark.parametrize("task", ALL_ALIKE)
def test_a_search_does_not_blame_its_folds_for_one_grade(task, search):
    estimator, arguments = ALL_ALIKE[task]
    with pytest.raises(ValueError, match="one class"):
        search(estimator, X, *arguments)


@pytest.mark.parametrize("task", ["rank", "select", "classify", "ordinal", "regress"])
def test_nor_does_the_command(task, cli):
    write(ONES)
    cli(f"train {task} rows.csv --model auto -o m.plm", fails="same in every row" if task == "regress" else "one class")


@pytest.mark.parametrize("task", ["ordinal", "regress"])
def test_huge_targets_are_named(task, cli):
    write(np.where(X[:, 0] > 0, 3e200, 1))
    cli(f"train {task} rows.csv -o m.plm", fails="holds 3e+200, which is too large")


@pytest.mark.parametrize("settings", [{"loss": "squared_hinge"}, {"scorer": preflearn.Trees(60)}])
def test_the_largest_targets_allowed_are_learned(settings):
    y = X[:, 0] / np.abs(X[:, 0]).max() * 1e30
    assert PreferenceRegressor(**settings).fit(X, y).score(X, y) > 0.9


def test_a_grade_for_each_row_is_sent_to_regression(cli):
    write(PLACES)
    cli("train ordinal rows.csv -o m.plm", fails="train regress")
    with pytest.raises(ValueError, match=r"300 distinct values.*PreferenceRegressor"):
        OrdinalRegressor().fit(X, PLACES)
    assert len(OrdinalRegressor(loss="logistic").fit(X, PLACES % 101).order_) == 101


def test_a_ranker_takes_any_number_of_grades_of_any_size():
    assert InstanceRanker(single_group=True).fit(X, PLACES * 1e200).score(X, PLACES) > 0.99


def test_epsilon_is_a_tenth_of_the_deviation_unless_given_in_the_targets_units(cli):
    y = X[:, 0] / 1000
    model = PreferenceRegressor().fit(X, y)
    assert model.epsilon_ == pytest.approx(0.1 * y.std())
    assert model.score(X, y) > 0.99
    assert model.partial_fit(X[:9], 50 * y[:9]).epsilon_ == pytest.approx(0.1 * y.std())
    write(y)
    for flag, expected in [("", 0.1 * y.std()), ("--epsilon 0.0005", 0.0005)]:
        cli(f"train regress rows.csv -C 1 {flag} -o m.plm")
        assert preflearn.load("m.plm").estimator_.epsilon_ == pytest.approx(expected)


def test_partitions_and_weights_give_the_epsilon_of_the_repeated_rows():
    y = np.sort(X[:, 0]) + 100
    counts = 1 + np.arange(300) % 3
    task = RegressionTask(has_level=False)
    parts = [task.describe(y[rows], sample_weight=counts[rows]) for rows in (slice(70), slice(70, None))]
    assert task.merge(parts).epsilon_ == pytest.approx(0.1 * y.repeat(counts).std())


def test_clicks_mean_the_same_to_preferences_and_to_the_ranker():
    clicks = X[:, 0] + X[:, 1] > 1
    positions = 1 + np.arange(300) % 10
    ranker = InstanceRanker(position_bias=1).fit(X, clicks, GROUPS, positions=positions)
    machine = PreferenceMachine().fit(X, Preferences.from_clicks(clicks, positions, GROUPS))
    assert machine.objective_ == pytest.approx(ranker.objective_)
