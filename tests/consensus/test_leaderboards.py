"""Judges, categories, suggested pairs, and intervals for very many items."""

import numpy as np
import pytest
from scipy.special import expit

from preflearn.consensus import BradleyTerry, _intervals, leaderboards_by, weigh_judges
from preflearn.consensus._games import GameCounts
from preflearn.consensus._worths import strong_components


def random_pairs(rng, n_items, size):
    first = rng.integers(n_items, size=size)
    return np.column_stack([first, (first + rng.integers(1, n_items, size)) % n_items])


def test_the_quick_check_of_connection_agrees_with_the_graph(rng):
    verdicts = []
    for _ in range(200):
        pairs, outcome = random_pairs(rng, 4, 7), rng.choice([0, 0.5, 1], 7, p=[0.45, 0.1, 0.45])
        games = GameCounts.count(4, pairs, outcome, rng.integers(3, size=7) / 2, np.empty((7, 0)), None, False)
        verdicts.append((games.is_plainly_connected(), not strong_components(*games.edges(games.counts), 4).any()))
    assert set(verdicts) == {(True, True), (False, False)}


def test_careless_judges_are_named_and_weigh_less(rng):
    truth, pairs, judges = np.linspace(-2, 2, 20), random_pairs(rng, 20, 4000), rng.integers(10, size=4000)
    slopes, leans = np.array([0, 0, -1, *[1] * 7]), np.array([0, 2, 0, -0.7, *[0] * 6])
    outcome = rng.random(4000) < expit(slopes[judges] * -np.diff(truth[pairs])[:, 0] + leans[judges])
    table, weight = weigh_judges(pairs, outcome, judges=judges)
    table = table.sort("judge")
    assert table["unreliable"].to_list() == [True] * 3 + [False] * 7
    np.testing.assert_allclose(table.select("reliability", "lean"), np.column_stack([slopes, leans]), atol=0.35)
    plain, weighed = (abs(BradleyTerry().fit(pairs, outcome, one).scores_ - truth).mean() for one in (None, weight))
    assert weighed < plain / 3


def test_a_judge_who_casts_most_votes_cannot_vouch_for_their_own(rng):
    truth, pairs = np.linspace(-3, 3, 30), random_pairs(rng, 30, 1500)
    judges = rng.choice(["coin", "a", "b"], 1500, p=[0.6, 0.2, 0.2])
    outcome = rng.random(1500) < expit((judges != "coin") * -np.diff(truth[pairs])[:, 0])
    assert weigh_judges(pairs, outcome, judges=judges).table.filter("unreliable")["judge"].to_list() == ["coin"]


def test_a_judge_who_always_takes_one_side_is_named(rng):
    pairs, judges = random_pairs(rng, 5, 300), rng.integers(3, size=300)
    outcome = (judges == 2) | (np.diff(pairs)[:, 0] > rng.logistic(size=300))
    worst = weigh_judges(pairs, outcome, judges=judges).table.row(0, named=True)
    assert (worst["judge"], worst["unreliable"], worst["weight"] < 0.15, worst["lean"] > 2) == (2, True, True, True)


def test_judges_without_sides_or_without_agreement():
    table, weight = weigh_judges([("x", "y")] * 50 + [("y", "x")] * 50, judges=[1] * 50 + [2] * 50)
    assert (table["lean"].null_count(), table["unreliable"].any(), set(weight)) == (2, False, {1})


def test_the_only_judge_keeps_full_weight():
    table, weight = weigh_judges([("x", "y"), ("y", "x")], weight=[3, 1], judges=["me", "me"])
    assert weight.tolist() == [3, 1]
    assert table.select("judge", "votes", "reliability", "unreliable").rows() == [("me", 4, 1, False)]


def test_careful_judges_with_two_votes_each_leave_the_board_as_it_is(rng):
    moves, weights = [], []
    for _ in range(10):
        truth, pairs = 1.5 * rng.normal(size=20), random_pairs(rng, 20, 600)
        outcome = rng.random(600) < expit(-np.diff(truth[pairs])[:, 0])
        weights.append(weigh_judges(pairs, outcome, judges=np.arange(600) // 2).weight)
        plain, weighed = (BradleyTerry(0.5).fit(pairs, outcome, one).scores_ for one in (None, weights[-1]))
        moves.append(weighed.std() / plain.std())
    assert np.mean(weights) > 0.95
    assert np.mean(moves) == pytest.approx(1, abs=0.04)


@pytest.mark.parametrize("spread", [0, 0.7])
def test_categories_are_shrunk_as_far_as_they_are_alike(rng, spread):
    truth = np.linspace(-1, 1, 8) + spread * rng.normal(size=(40, 8))
    truth -= truth.mean(axis=1, keepdims=True)
    pairs, categories = random_pairs(rng, 8, 4000), rng.integers(40, size=4000)
    outcome = rng.random(4000) < expit(-np.diff(truth[categories[:, None], pairs])[:, 0])
    table, found = leaderboards_by(pairs, outcome, categories=categories)
    assert found == pytest.approx(spread, abs=0.15)
    score, lower, upper = table.sort("category", "item").select("score", "lower", "upper").to_numpy().T
    assert np.mean((lower < truth.ravel()) & (truth.ravel() < upper)) > 0.88
    with pytest.warns(UserWarning, match="Never"):  # noqa: PT031
        BradleyTerry().fit([(0, 1)])
        apart = [BradleyTerry(0.1).fit(pairs[categories == k], outcome[categories == k]).scores_ for k in range(40)]
    assert abs(score - truth.ravel()).mean() < 0.9 * abs(apart - truth).mean()


def test_a_category_is_the_fit_under_a_prior_around_the_overall_scores(rng):
    pairs, categories, home = random_pairs(rng, 5, 600), rng.integers(2, size=600), rng.normal(size=600)
    outcome = rng.random(600) < expit((2 * categories - 1) * np.diff(pairs)[:, 0] / 3 + home)
    overall = BradleyTerry(0).fit(pairs, outcome, covariates=home)
    table, spread = leaderboards_by(pairs, outcome, covariates=home, categories=categories, overall=overall)
    scores, rows = table.filter(category=1).sort("item")["score"].to_numpy(), categories == 1
    design = np.eye(5)[pairs[rows, 0]] - np.eye(5)[pairs[rows, 1]]
    slope = (outcome[rows] - expit(design @ scores + overall.coef_ * home[rows])) @ design
    np.testing.assert_allclose(slope, (scores - overall.scores_) / spread**2, atol=1e-4)


def test_suggested_pairs_are_close_varied_and_bring_in_new_items():
    games = [(a, b) for a in "abcd" for b in "abcd" if a != b]
    model = BradleyTerry().fit(games, weight=[30 if a in "ab" and b in "cd" else 3 for a, b in games])
    assert set(map(frozenset, model.suggest_pairs(2))) == {frozenset("ab"), frozenset("cd")}
    assert len(set(map(frozenset, model.suggest_pairs(99)))) == 6
    batch = model.suggest_pairs(3, items=["a", "e", "f"])
    assert (set(batch[0]), len(set(batch[1] + batch[2])), {"e", "f"} < set(batch[1] + batch[2])) == (
        {"e", "f"},
        4,
        True,
    )


@pytest.mark.parametrize("kind", ["plain", "two leagues", "half", "davidson", "clusters", "penalty", "no prior"])
def test_sampled_intervals_agree_with_the_inverse(rng, monkeypatch, kind):
    pairs, covariate = random_pairs(rng, 200, 12_000), rng.normal(size=12_000)
    if kind == "two leagues":
        pairs = pairs[(pairs[:, 0] % 2 == pairs[:, 1] % 2) | (np.arange(12_000) < 20)]
    seen = np.diff(pairs)[:, 0] / 100 + rng.logistic(size=len(pairs))
    outcome = np.where(abs(seen) < 0.6 * (kind in ("half", "davidson", "penalty")), 0.5, seen > 0)
    model = BradleyTerry(
        {"penalty": 3, "no prior": 0}.get(kind, "auto"), ties="davidson" if kind == "davidson" else "half"
    )
    clusters = rng.integers(300, size=12_000) if kind == "clusters" else None
    exact = model.fit(pairs, outcome, covariates=covariate[: len(pairs)], clusters=clusters).leaderboard()
    monkeypatch.setattr(_intervals, "MAX_EXACT_ITEMS", 0)
    sampled = model.leaderboard()
    errors = ((sampled["upper"] - sampled["score"]) / (exact["upper"] - exact["score"]) - 1).abs()
    assert (errors.mean() < 0.04, errors.max() < 0.12) == (True, True)
    widths = [(board["worst_rank"] - board["best_rank"]).mean() for board in (sampled, exact)]
    assert 0.98 < widths[0] / widths[1] < 1.35
