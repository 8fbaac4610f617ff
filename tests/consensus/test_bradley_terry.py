import choix
import numpy as np
import pytest
from scipy import optimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from preflearn import BradleyTerry, load, save


def simulate(rng, n_items=8, n_games=800, tie_weight=0.0, noise=0.0):
    truth = np.linspace(-1, 1, n_items)
    first = rng.integers(n_items, size=n_games)
    pairs = np.column_stack([first, (first + rng.integers(1, n_items, n_games)) % n_items])
    judge = rng.integers(40, size=n_games)
    taste = truth + noise * rng.normal(size=(40, n_items))
    half = (taste[judge, pairs[:, 0]] - taste[judge, pairs[:, 1]]) / 2
    spot = rng.random(n_games) * (2 * np.cosh(half) + tie_weight)
    return truth, pairs, np.select([spot < np.exp(half), spot < 2 * np.cosh(half)], [1, 0], 0.5), judge


def gaps(model):
    return -np.diff(model.scores_)


def test_three_wins_to_one():
    model = BradleyTerry(0).fit([("A", "B")] * 3 + [("B", "A")])
    assert (gaps(model)[0], model.predict_proba([("A", "B")])[0]) == pytest.approx((1.0986, 0.75), abs=5e-5)
    assert np.sqrt([1, -1] @ model.covariance() @ [1, -1]) == pytest.approx(1.1547, abs=5e-5)
    board = model.leaderboard(elo=True)
    assert (board["item"].to_list(), board["games"].to_list()) == (["A", "B"], [4, 4])
    assert board["score"][0] - board["score"][1] == pytest.approx(190.85, abs=5e-3)


def test_a_tie_totals_one_game_and_lopsided_records_converge():
    assert gaps(BradleyTerry(0).fit([("A", "B")] * 3, [1, 0.5, 0.5])) == pytest.approx([np.log(2)])
    lopsided = BradleyTerry(0).fit([tuple(p) for p in ("AB", "BA", "BC", "CB")], weight=[9999, 1] * 2)
    assert gaps(lopsided) == pytest.approx([9.2102] * 2, abs=5e-5)


@pytest.mark.parametrize(
    ("pairs", "message", "scores"),
    [
        ([("A", "B")], "Never beaten by the rest: 'A'. Never beating the rest: 'B'", [0.3374, -0.3374]),
        ([(0, 1), (1, 2), (2, 3)], "rest: 0. Never beating the rest: 3", [0.4124, 0.0584, -0.0584, -0.4124]),
        ([("A", "B"), ("B", "A"), ("C", "D"), ("D", "C")], "2 groups never meet: 'A', 'B'; 'C', 'D'", [0] * 4),
    ],
)
def test_items_without_a_finite_score_are_named(pairs, message, scores):
    with pytest.raises(ValueError, match=message):
        BradleyTerry(0).fit(pairs)
    for alpha in (1, "auto"):
        with pytest.warns(UserWarning, match=message):
            model = BradleyTerry(alpha).fit(pairs)
        assert np.sign(model.scores_.round(6)).tolist() == np.sign(scores).tolist()
        if alpha == 1:
            assert model.scores_ == pytest.approx(scores, abs=5e-5)
        assert np.isfinite(model.leaderboard()["upper"].to_numpy()).all()


@pytest.mark.parametrize("n_items", [8, 120])
def test_agreement_with_choix(rng, n_items):
    _, pairs, outcome, _ = simulate(rng, n_items, 1400)
    won = np.where(outcome[:, None] == 1, pairs, pairs[:, ::-1])
    expected = choix.opt_pairwise(n_items, won.tolist(), alpha=0.25, tol=1e-10)  # Its penalty is alpha · ‖θ‖².
    np.testing.assert_allclose(BradleyTerry(0.5).fit(pairs, outcome).scores_, expected, atol=1e-5)


def test_covariates_agree_with_logistic_regression(rng):
    _, pairs, _, _ = simulate(rng)
    design = np.column_stack(
        [np.eye(8)[pairs[:, 0]] - np.eye(8)[pairs[:, 1]], np.ones(800), 100 * rng.normal(size=800)]
    )
    outcome, weight = rng.random(800) < expit(design @ [*np.linspace(-1, 1, 8), 0.5, 0.01]), rng.random(800)
    peer = LogisticRegression(fit_intercept=False, solver="newton-cg", tol=1e-10)
    peer.fit(design, outcome, 1e12 * weight)  # Such weights drown the penalty.
    model = BradleyTerry(0).fit(pairs, outcome, weight, design[:, 8:])
    np.testing.assert_allclose(model.predict_proba(pairs, design[:, 8:]), peer.predict_proba(design)[:, 1], atol=1e-6)
    with pytest.raises(ValueError, match="Covariate 1"):
        BradleyTerry(1).fit(pairs, outcome, covariates=design[:, [8, 8]])
    for covariate, message in ((design[:, 0], "follows from the items"), (outcome, "tells the winner")):
        with pytest.raises(ValueError, match=message):
            BradleyTerry().fit(pairs, outcome, covariates=covariate)


def test_davidson_agrees_with_a_plain_optimiser(rng):
    _, pairs, outcome, _ = simulate(rng, tie_weight=1.0)

    def loss(theta):
        worth, tie = np.exp(theta[:8])[pairs], np.exp(theta[8])
        tied = tie * np.sqrt(worth.prod(axis=1))
        return -np.log(np.select([outcome == 1, outcome == 0], list(worth.T), tied) / (worth.sum(axis=1) + tied)).sum()

    best, model = optimize.minimize(loss, np.zeros(9)), BradleyTerry(0, ties="davidson").fit(pairs, outcome)
    assert (model.log_likelihood_, model.tie_weight_) == pytest.approx((-best.fun, np.exp(best.x[8])), rel=1e-5)
    assert model.predict_tie_proba(pairs).mean() == pytest.approx(np.mean(outcome == 0.5))


@pytest.mark.parametrize(("ties", "tie_weight"), [("half", 0), ("davidson", 1)])
def test_intervals_cover_the_truth(rng, ties, tie_weight):
    hits = []
    for _ in range(200):
        truth, pairs, outcome, _ = simulate(rng, tie_weight=tie_weight)
        board = BradleyTerry(ties=ties).fit(pairs, outcome).leaderboard().sort("item")
        hits += [(board["lower"].to_numpy() < truth) & (truth < board["upper"].to_numpy())]
    assert 0.93 <= np.mean(hits) <= 0.97


def test_the_bootstrap_agrees_with_the_hessian_and_clusters_widen_both(rng):
    _, pairs, outcome, judge = simulate(rng, n_games=8000, tie_weight=1.0, noise=1.0)
    widths = []
    for clusters in (None, judge):
        model = BradleyTerry().fit(pairs, outcome, clusters=clusters)
        boards = model.leaderboard(), model.leaderboard(interval="bootstrap", n_bootstrap=200)
        assert boards[0]["score"].equals(boards[1]["score"])
        assert all(
            ((board["best_rank"] <= board["rank"]) & (board["rank"] <= board["worst_rank"])).all() for board in boards
        )
        widths += [(board["upper"] - board["lower"]).mean() for board in boards]
    assert widths[::2] == pytest.approx(widths[1::2], rel=0.12)
    assert widths[2] > 2 * widths[0]


def test_draws_that_lose_a_rare_item_are_counted_and_stay_sane(rng, tmp_path):
    _, pairs, outcome, _ = simulate(rng)
    save(BradleyTerry(0).fit([*pairs.tolist(), (0, "rare"), ("rare", 0)], [*outcome, 1, 1]), tmp_path / "m.plm")
    with pytest.warns(UserWarning, match=r"In \d\d of 100 bootstrap draws"):
        board = load(tmp_path / "m.plm").leaderboard(interval="bootstrap", n_bootstrap=100)
    assert -4 < board["lower"].min() < board["upper"].max() < 4
