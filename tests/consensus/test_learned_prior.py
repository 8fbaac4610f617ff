"""The prior whose spread is learned, in Bradley-Terry, Plackett-Luce and best-worst scaling."""

import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from scipy.special import expit, log_expit, softmax

from preflearn import BradleyTerry, PlackettLuce, load, save
from preflearn.consensus import Choices, Profile, _prior, best_worst, plackett_luce_bounds
from preflearn.consensus._games import GameCounts

pytestmark = pytest.mark.filterwarnings("ignore:.*rest partly on the prior")


def play(rng, spread, n_items=60, n_games=600):
    truth, first = spread * rng.normal(size=n_items), rng.integers(n_items, size=n_games)
    pairs = np.column_stack([first, (first + rng.integers(1, n_items, n_games)) % n_items])
    return truth, pairs, rng.random(n_games) < expit(truth[pairs[:, 0]] - truth[pairs[:, 1]])


def covered(board, truth):
    board = board.sort("item")
    truth = truth[board["item"].to_numpy()]
    centred = truth - truth.mean()
    return np.mean((board["lower"].to_numpy() < centred) & (centred < board["upper"].to_numpy()))


@pytest.mark.parametrize("spread", [0.5, 1, 2.2, 3])
def test_the_spread_is_found_and_intervals_hold_the_truth(rng, spread):
    hits, spreads = [], []
    for _ in range(80):
        truth, pairs, outcome = play(rng, spread)
        model = BradleyTerry().fit(pairs, outcome)
        hits.append(covered(model.leaderboard(), truth))
        spreads.append(model.spread_)
    assert 0.93 <= np.mean(hits) <= 0.97
    assert np.median(spreads) == pytest.approx(spread, rel=0.1)


def test_scores_are_close_to_the_posterior_means_by_importance_sampling(rng):
    _, pairs, outcome = play(rng, 1.5, 5, 25)
    spreads = rng.exponential(size=(300_000, 1))
    draws = spreads * rng.normal(size=(len(spreads), 5))
    draws -= draws.mean(axis=1, keepdims=True)
    weights = softmax(log_expit((draws[:, pairs[:, 0]] - draws[:, pairs[:, 1]]) * (2 * outcome - 1)).sum(axis=1))
    means = weights @ draws
    deviations = np.sqrt(weights @ (draws - means) ** 2)
    model = BradleyTerry().fit(pairs, outcome)
    assert (abs(model.scores_ - means) < 0.25 * deviations).all()
    np.testing.assert_allclose(np.sqrt(model.covariance().diagonal()), deviations, rtol=0.2)


@pytest.mark.parametrize("n_items", [2, 4, 30])
def test_with_known_scores_the_spread_is_the_most_probable_one(n_items):
    truth, pairs = np.linspace(-0.6, 0.6, n_items), np.argwhere(~np.eye(n_items, dtype=bool))
    model = BradleyTerry().fit(pairs, weight=1e5 * expit(truth[pairs[:, 0]] - truth[pairs[:, 1]]))
    spreads = np.geomspace(0.1, 3, 2000)
    log_posterior = -(n_items - 1) * np.log(spreads) - truth @ truth / 2 / spreads**2 + np.log(spreads) - spreads
    assert model.spread_ == pytest.approx(spreads[log_posterior.argmax()], rel=0.01)


def test_an_unbeaten_newcomer_leaves_the_others_as_they_were(rng):
    _, pairs, outcome = play(rng, 2.2, 30, 1500)
    before = BradleyTerry().fit(pairs, outcome).scores_
    after = BradleyTerry().fit([*pairs.tolist(), (30, 0)], [*outcome, 1]).scores_[:30]
    assert np.ptp(after - before) < 0.02 * np.ptp(before)


def test_coin_tosses_give_a_flat_board_whose_intervals_stay_open(rng):
    for n_items, n_games in ((2, 100), (20, 400), (400, 8000)):
        board = BradleyTerry().fit(*play(rng, 0, n_items, n_games)[1:]).leaderboard()
        assert board["score"].abs().max() < 0.3
        assert (board["upper"] - board["lower"]).min() > 0.1
        assert board["best_rank"].max() <= 2


def test_unbeaten_records_give_finite_scores_that_grow_with_the_evidence():
    chances = [BradleyTerry().fit([("A", "B")], weight=[wins]).predict_proba([("A", "B")])[0] for wins in (1, 10, 100)]
    assert 0.55 < chances[0] < 0.7 < 0.9 < chances[1] < 0.97 < chances[2] < 1
    assert BradleyTerry().fit([("A", "B")]).leaderboard()["best_rank"].to_list() == [1, 1]
    ordered = BradleyTerry().fit(np.column_stack(np.triu_indices(8, 1)))
    assert (np.diff(ordered.scores_) < 0).all()
    assert ordered.scores_[0] < 10


def test_the_most_lopsided_and_the_most_even_records_settle():
    chain = BradleyTerry().fit([(item, item + 1) for item in range(200)], weight=[50] * 200)
    assert (np.diff(chain.scores_) < 0).all()
    even = BradleyTerry().fit([("A", "B"), ("B", "A")], weight=[1e9, 1e9])
    assert even.spread_ < 0.05


def test_a_ladder_keeps_its_range(rng):
    """Each item meets only its neighbours in strength, so nearly all games are close."""
    truth, first = np.linspace(-2.5, 2.5, 150), rng.integers(150, size=12_000)
    pairs = np.column_stack([first, first + rng.integers(1, 16, 12_000)])
    pairs = pairs[pairs[:, 1] < 150]
    outcome = rng.random(len(pairs)) < expit(truth[pairs[:, 0]] - truth[pairs[:, 1]])
    learned, plain = (BradleyTerry(alpha).fit(pairs, outcome).scores_.std() for alpha in ("auto", 0))
    assert learned == pytest.approx(plain, rel=0.25)


def test_equal_records_in_a_round_robin_share_a_rank():
    games = [("a", "b"), ("a", "c"), ("d", "a"), ("b", "c"), ("b", "d"), ("c", "d")]
    assert BradleyTerry().fit(games).leaderboard()["rank"].to_list() == [1, 1, 3, 3]


@pytest.mark.parametrize("spread", [1, 2])
def test_many_items_with_few_games_each(rng, spread):
    truth, pairs, outcome = play(rng, spread, 4000, 10_000)
    model = BradleyTerry().fit(pairs, outcome)
    assert model.spread_ == pytest.approx(spread, rel=0.15)
    assert 0.92 < covered(model.leaderboard(), truth) < 0.97


def test_probes_agree_with_the_exact_trace_whatever_the_names(rng, monkeypatch):
    _, pairs, outcome = play(rng, 1, 300, 3000)
    probed = BradleyTerry().fit(pairs, outcome).spread_
    assert BradleyTerry().fit(pairs.astype(str), outcome).spread_ == pytest.approx(probed, rel=1e-6)
    monkeypatch.setattr(_prior, "MAX_EXACT_TRACE", 300)
    assert BradleyTerry().fit(pairs, outcome).spread_ == pytest.approx(probed, rel=0.01)


def test_the_bootstrap_allows_for_the_prior(rng):
    _, pairs, outcome = play(rng, 1, 10, 300)
    model = BradleyTerry().fit([*pairs.tolist(), (10, 0)], [*outcome, 1])
    boards = model.leaderboard(), model.leaderboard(interval="bootstrap", n_bootstrap=300)
    np.testing.assert_allclose(*(board["upper"] - board["lower"] for board in boards), rtol=0.25)


def test_an_item_that_one_judge_saw_is_no_surer_for_clustering(rng):
    _, pairs, outcome = play(rng, 1, 8, 2000)
    judges = np.where((pairs == 0).any(axis=1), 0, rng.integers(1, 30, 2000))
    plain, clustered = (BradleyTerry().fit(pairs, outcome, clusters=one).covariance() for one in (None, judges))
    assert clustered[0, 0] == pytest.approx(plain[0, 0])


@pytest.mark.parametrize("spread", [0.5, 3])
def test_intervals_of_rankings_and_of_best_and_worst_hold_the_truth(rng, spread):
    of_rankings, of_picks, rows = [], [], np.arange(100)
    for _ in range(25):
        truth = spread * rng.normal(size=30)
        shown = np.array([rng.choice(30, 4, replace=False) for _ in rows])
        utility, Y = truth[shown] + rng.gumbel(size=shown.shape), np.full((100, 30), np.nan)
        np.put_along_axis(Y, shown, np.argsort(np.argsort(-utility)) + 1, axis=1)
        bounds, centred = plackett_luce_bounds(PlackettLuce().fit(Y), Y, None), truth - truth.mean()
        of_rankings.append((bounds["lower"] < centred) & (centred < bounds["upper"]))
        best, dislike = utility.argmax(axis=1), rng.gumbel(size=shown.shape) - truth[shown]
        dislike[rows, best] = -np.inf
        of_picks.append(covered(best_worst(shown, shown[rows, best], shown[rows, dislike.argmax(axis=1)]), truth))
    assert 0.92 < np.mean(of_rankings) < 0.98
    assert 0.92 < np.mean(of_picks) < 0.98


def test_rankings_of_two_are_games(rng):
    _, pairs, outcome = play(rng, 2, 12, 80)
    won = np.where(outcome[:, None], pairs, pairs[:, ::-1])
    Y = np.full((80, 12), np.nan)
    np.put_along_axis(Y, won, [[1, 2]], axis=1)
    scores = BradleyTerry().fit(won).scores_
    np.testing.assert_allclose(PlackettLuce().fit(Y).scores_, scores, atol=0.02)
    np.testing.assert_allclose(best_worst(won, *won.T).sort("item")["score"], scores, atol=0.02)


def test_averaged_hessians_are_the_slopes_of_their_gradients(rng):
    _, pairs, _ = play(rng, 1, 5, 40)
    outcome, variances = rng.choice([0, 0.5, 1], 40), rng.random(5)
    counted = GameCounts.count(5, pairs, outcome, np.ones(40), rng.normal(size=(40, 1)), None, True)
    games = GameCounts(**vars(counted) | {"own_variances": variances})
    choices = Choices(Profile.of(rng.choice([1, 2, 3, np.nan], (20, 5)), None, "unseen"))
    theta = rng.normal(size=7)
    for expand, point in (
        (games.expander(games.counts), theta),
        (partial(choices.expand, variances=variances), theta[:5]),
    ):
        units = np.eye(len(point))
        slopes = [
            (expand(point + 1e-5 * unit).gradient - expand(point - 1e-5 * unit).gradient) / 2e-5 for unit in units
        ]
        np.testing.assert_allclose([expand(point).hessian_times(unit) for unit in units], slopes, atol=1e-6)
    here = games.expander(games.counts)(theta)
    np.testing.assert_allclose(games.sparse_hessian(theta) @ theta, here.hessian_times(theta))
    np.testing.assert_allclose(games.residuals(theta).sum(axis=0), here.gradient)


@pytest.mark.parametrize("models_ties", [False, True])
@pytest.mark.parametrize("n_covariates", [0, 2])
@pytest.mark.parametrize("is_averaged", [False, True])
def test_compiled_loops_agree_with_matrices(rng, monkeypatch, models_ties, n_covariates, is_averaged):
    _, pairs, _ = play(rng, 1, 5, 40)
    covariates = rng.normal(size=(40, n_covariates))
    games = GameCounts.count(5, pairs, rng.choice([0, 0.5, 1], 40), rng.random(40), covariates, None, models_ties)
    expand = games.expander(games.counts).averaged_over(rng.random(5) if is_averaged else None)
    theta, vector = rng.normal(size=(2, games.n_parameters))
    by_matrices = expand(theta)
    monkeypatch.setattr("preflearn.consensus._games._FEW_ROWS", 0)
    by_loops = expand(theta)
    np.testing.assert_allclose(by_loops.gradient, by_matrices.gradient)
    np.testing.assert_allclose(by_loops.diagonal, by_matrices.diagonal)
    np.testing.assert_allclose(by_loops.hessian_times(vector), by_matrices.hessian_times(vector))


def test_a_small_leaderboard_imports_only_what_it_uses():
    program = """
import sys
from preflearn.consensus import BradleyTerry
BradleyTerry().fit([(game % 30, (game + 1 + game % 7) % 30) for game in range(1000)]).leaderboard()
assert not {"numba", "preflearn.choice", "preflearn.consensus._dynamic_ratings"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_games_added_to_a_loaded_model_give_the_fit_to_all(rng, tmp_path):
    _, pairs, outcome = play(rng, 1, 8, 400)
    judges = np.arange(400) // 30
    save(BradleyTerry().fit(pairs[:200], outcome[:200], clusters=judges[:200]), tmp_path / "m.plm")
    model = load(tmp_path / "m.plm")
    with pytest.raises(ValueError, match="all games have clusters"):
        model.partial_fit(pairs[200:], outcome[200:])
    model.partial_fit(pairs[200:], outcome[200:], clusters=judges[200:])
    np.testing.assert_allclose(model.covariance(), BradleyTerry().fit(pairs, outcome, clusters=judges).covariance())
