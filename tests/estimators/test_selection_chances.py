"""Chances of selection are no surer than the held-out pools show, and are meant for whole pools."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from preflearn import Committee, InstanceRanker
from preflearn.model_selection import calibrate
from preflearn.targets import Groups
from preflearn.tasks import Observed, SelectionChances


def pools(rng, n_pools, size=30):
    """The best two of each pool are selected."""
    X = rng.normal(size=(n_pools * size, 2))
    merit = (X[:, 0] + 0.3 * rng.normal(size=len(X))).reshape(n_pools, size)
    return X, (merit >= np.sort(merit)[:, [-2]]).ravel(), np.arange(n_pools).repeat(size)


@pytest.mark.parametrize("ceiling", [0.5, 0.8, 1.0])
def test_the_highest_scores_get_the_chance_that_such_rows_had(rng, ceiling):
    scores = rng.normal(size=20_000)
    is_selected = rng.random(len(scores)) < ceiling * expit(4 * scores - 4)
    chances = SelectionChances.fit([Observed(scores, is_selected, np.ones(len(scores)), np.arange(len(scores)) // 40)])
    new = np.append(rng.normal(size=39), 8)
    assert chances.of(new, Groups.of(None, 40)) == pytest.approx(ceiling * expit(4 * new - 4), abs=0.05)


def test_few_pools_promise_less_than_many(rng):
    def best_chance(n_pools):
        X, y, groups = pools(rng, n_pools)
        model = calibrate(InstanceRanker(), X, y, groups)
        return model.predict_proba(np.vstack([X[:29], [9, 0]]))[-1]

    assert best_chance(5) < 0.9 < best_chance(200)


def test_without_a_ceiling_the_model_is_logistic():
    chances = SelectionChances(np.array([2.0, -1, 0.5, -3]), np.array([2.0, 9]), 0.0, 1.0)
    scores = np.array([-400, 0.5, 2, 401])
    expected = expit(2 * scores - scores.mean() + 0.5 * np.log(4) - 3)
    assert chances.of(scores, Groups.of(None, 4)) == pytest.approx(expected)
    assert replace(chances, ceiling=0.7).of(scores, Groups.of(None, 4)) == pytest.approx(0.7 * expected)


def test_the_chance_of_a_pair_follows_from_those_of_its_rows(rng):
    X, y, groups = pools(rng, 20)
    model = calibrate(InstanceRanker(), X, y, groups)
    first, second = model.predict_proba(X, groups).reshape(-1, 2).T
    expected = first * (1 - second) / (first * (1 - second) + second * (1 - first))
    assert model.predict_pair_proba(X, np.arange(len(X)).reshape(-1, 2), groups) == pytest.approx(expected)


@pytest.mark.parametrize("model", [InstanceRanker(), Committee(InstanceRanker(), chunk_size=10)])
def test_a_pool_far_from_the_known_sizes_is_questioned(rng, model, recwarn):
    X, y, groups = pools(rng, 30)
    calibrate(model, X, y, groups)
    model.predict_proba(X[:25])
    assert not recwarn
    with pytest.warns(UserWarning, match="The pool 1 has 3 rows, but the chances were learned on pools of 30"):
        model.predict_proba(X[:33], groups[:33])
    with pytest.warns(UserWarning, match="The pool has 900 rows"):
        model.predict_proba(X)


def test_the_command_questions_part_of_a_pool_once(rng, cli):
    X, y, groups = pools(rng, 30)
    rows = pl.DataFrame({"x": X[:, 0], "pool": groups, "selected": y})
    rows.write_csv("past.csv")
    rows[30:34].write_csv("part.csv")
    rows[30:60].write_csv("whole.csv")
    cli("train select past.csv -C 1 -o m.plm")
    assert cli("predict m.plm part.csv --probabilities --places 1").err.count("The pool has 4 rows") == 1
    assert "The pool" not in cli("predict m.plm whole.csv --probabilities").err + cli("predict m.plm part.csv").err


def test_pools_of_one_size_give_the_size_no_weight(rng):
    scores = rng.normal(size=20_000)
    is_selected = rng.random(20_000) < 0.7 / (1 + np.exp(2 - 2 * scores))
    chances = SelectionChances.fit([Observed(scores, is_selected, np.ones(20_000), np.arange(20_000) // 40)])
    assert chances.weights[2] == 0
    assert chances.ceiling == pytest.approx(0.7, abs=0.05)
