"""Which pairs are asked, and what the answers then show."""

import io
import itertools
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.stats import kendalltau, ttest_rel
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

from preflearn import BradleyTerry, GPObjectRanker, load, save

ALL_PAIRS = set(map(frozenset, itertools.combinations(range(5), 2)))


@pytest.mark.parametrize("goal", ["information", "best"])
@pytest.mark.parametrize("id_column", [None, -1])
def test_a_process_suggests_every_pair_before_it_repeats_one(goal, id_column):
    X = np.array([[0.0], [0.0], [0.0], [1.0], [2.0]])
    X = X if id_column is None else np.column_stack([X, range(5)])
    pairs = [(0, 4)]
    for _ in range(9):
        model = GPObjectRanker(id_column=id_column).fit(X, pairs)
        pairs.append(sorted(model.suggest_pairs(X, goal=goal)[0]))
    assert set(map(frozenset, pairs)) == ALL_PAIRS
    assert set(map(frozenset, model.fit(X, pairs).suggest_pairs(X, 99, goal=goal).tolist())) == ALL_PAIRS


def test_a_stored_process_knows_the_answered_pairs_in_any_order_of_rows(tmp_path):
    X = np.arange(5.0)[:, None]
    answered = [pair for pair in itertools.combinations(range(5), 2) if pair != (0, 1)]
    save(GPObjectRanker().fit(X, answered, np.full(9, 0.5)), tmp_path / "model.plm")
    model = load(tmp_path / "model.plm")
    assert sorted(model.suggest_pairs(X[::-1])[0]) == [3, 4]
    assert sorted(model.suggest_pairs(X, repeat=True)[0]) == [0, 4]


@pytest.mark.filterwarnings("ignore::UserWarning")  # So few games leave some items unbeaten.
def test_a_leaderboard_suggests_every_pair_before_it_repeats_one():
    games = [(0, 4)]
    for _ in range(9):
        games.append(tuple(sorted(BradleyTerry(alpha=0.1).fit(games).suggest_pairs(items=range(5))[0])))
    assert set(map(frozenset, games)) == ALL_PAIRS


@pytest.mark.parametrize("cells", [["serif", "sans"] * 4, [2001, 1987, 2015, 1990, 2022, 1975, 2010, 1999]])
def test_consistent_answers_outweigh_a_column(cli, monkeypatch, cells):
    names = list("abcdefgh")
    pl.DataFrame({"name": names, "about": cells}).write_csv("items.csv")
    rows = [f"{left},{right},left\n" for left, right in itertools.combinations(names, 2)]
    Path("answers.csv").write_text("left,right,winner\n" + "".join(rows))
    monkeypatch.setattr("sys.stdin", io.StringIO("q\n"))
    shown = cli("ask items.csv --answers answers.csv --top 8")
    assert shown.column("item", str) == names
    assert np.diff(shown.column("score")).max() < -0.3


def interview(seed, *, is_random):
    """Put 120 questions on 40 items to a noisy judge. Return Kendall's τ of the order, and the leader's utility."""
    rng = np.random.default_rng(seed)
    truth = rng.normal(size=40)
    X = np.column_stack([rng.integers(3, size=40), range(40)])  # A useless column, and the ids.
    all_pairs = np.column_stack(np.triu_indices(40, 1))
    pairs = rng.choice(all_pairs, 120 if is_random else 20, replace=False)
    model = GPObjectRanker(ConstantKernel(0.1) * RBF() + WhiteKernel(4.0), id_column=-1, optimizer=None)
    luck = rng.normal(scale=0.5, size=120)
    while True:
        model.fit(X, pairs, truth[pairs[:, 0]] - truth[pairs[:, 1]] > luck[: len(pairs)])
        if len(pairs) == 120:
            scores = model.predict(X)
            return kendalltau(scores, truth).statistic, truth[scores.argmax()]
        pairs = np.vstack([pairs, model.suggest_pairs(X, 20)])


def test_chosen_questions_find_the_order_and_the_winner_better_than_random_ones():
    chosen = np.array([interview(seed, is_random=False) for seed in range(40)])
    random = np.array([interview(seed, is_random=True) for seed in range(40)])
    p_of_order, p_of_winner = ttest_rel(chosen, random, alternative="greater").pvalue
    assert p_of_order < 1e-4
    assert p_of_winner < 0.05
