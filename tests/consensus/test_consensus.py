import itertools
from functools import partial

import choix
import numpy as np
import pytest
from scipy import optimize
from sklearn.exceptions import ConvergenceWarning

from preflearn import Mallows, PlackettLuce, load, orderings_from_ranks, save
from preflearn.consensus import _ordering, borda, bucket_order, copeland, kemeny

NAN = np.nan
ALL_OF_FOUR = np.array(list(itertools.permutations(range(1, 5))))


def messy_votes(seed, n_items, n_voters=7):
    rng = np.random.default_rng(seed)
    ranks = rng.integers(1, n_items + 3, (n_voters, n_items))
    return np.where(rng.random(ranks.shape) < 0.15, NAN, ranks), rng.integers(1, 4, n_voters)


def test_points():
    assert (borda([[1, 2, 2, 9]]).scores.tolist(), borda([[1, 2, 2, 9]]).ranks.tolist()) == (
        [3, 1.5, 1.5, 0],
        [1, 2, 2, 4],
    )
    completions = ALL_OF_FOUR[ALL_OF_FOUR[:, 2] < ALL_OF_FOUR[:, 0]]
    assert borda([[2, NAN, 1, NAN]], [12]).scores == pytest.approx(borda(completions).scores)
    assert borda([[2, NAN, 1, NAN]], unranked="last").scores.tolist() == [2, 0.5, 3, 0.5]
    assert copeland([[1, 2, 3], [3, 1, 2], [NAN, 2, 1]], [3, 2, 5]).scores.tolist() == [2, 0.5, 0.5]


@pytest.mark.parametrize("enumerates", [True, False])
@pytest.mark.parametrize("seed", range(12))
def test_exact_orders_match_brute_force(monkeypatch, seed, enumerates):
    if not enumerates:
        monkeypatch.setattr(_ordering, "_ENUMERATED_STRICT", 1)
        monkeypatch.setattr(_ordering, "_ENUMERATED_TIED", 1)
    Y, weight = messy_votes(seed, 7)
    wins = np.einsum("v,vab->ab", weight, Y[:, :, None] < Y[:, None, :])
    orders = np.array(list(itertools.permutations(range(7))))
    found = kemeny(Y, weight)
    assert (found.distance, found.is_optimal) == (
        ((orders[:, :, None] > orders[:, None, :]) * wins).sum(axis=(1, 2)).min(),
        True,
    )
    assert (sorted(found.ranks), wins[found.ranks[:, None] > found.ranks].sum()) == (list(range(1, 8)), found.distance)

    Y = Y[:, :5]
    met = np.einsum("v,vab->ab", weight, ~np.isnan(Y[:, :, None] + Y[:, None, :]))
    share = 0.5 + (wins - wins.T)[:5, :5] / (2 * np.maximum(met, 1))
    buckets = np.vstack([bucket_order(Y, weight).ranks, list(itertools.product(range(5), repeat=5))])
    distances = (np.abs((np.sign(buckets[:, None, :] - buckets[:, :, None]) + 1) / 2 - share) * (met > 0)).sum(
        axis=(1, 2)
    ) / 2
    assert bucket_order(Y, weight).distance == pytest.approx(distances.min()) == pytest.approx(distances[0])


@pytest.mark.parametrize("seed", range(4))
def test_kemeny_matches_dynamic_programming_where_local_search_does_not_suffice(seed):
    Y = np.random.default_rng(seed).random((5, 14)).argsort() + 1
    wins, best = (Y[:, :, None] < Y[:, None, :]).sum(axis=0), np.zeros(1 << 14)
    has = (np.arange(1 << 14)[:, None] >> np.arange(14)) & 1
    as_last = has @ wins.T
    for subset in range(1, 1 << 14):
        members = np.flatnonzero(has[subset])
        best[subset] = (best[subset ^ (1 << members)] + as_last[subset, members]).min()
    assert kemeny(Y).distance == best[-1]


def test_at_the_time_limit_the_ranking_comes_with_a_bound():
    Y = np.random.default_rng(0).random((9, 25)).argsort() + 1
    with pytest.warns(ConvergenceWarning, match="not proven"):
        rushed = kemeny(Y, time_limit=0)
    assert not rushed.is_optimal
    assert rushed.lower_bound <= kemeny(Y).distance <= rushed.distance


def test_plackett_luce_agrees_with_choix(rng):
    Y = np.where(rng.random((60, 6)) < 0.2, NAN, rng.random((60, 6)).argsort() + 1)
    expected = choix.ilsr_rankings(6, orderings_from_ranks(Y), tol=1e-12)
    np.testing.assert_allclose(PlackettLuce(0).fit(Y).scores_, expected, atol=1e-7)


def test_top_one_lists_need_to_be_declared():
    Y = [[1, NAN, NAN], [1, NAN, NAN], [NAN, 1, NAN], [NAN, NAN, 1]]
    assert PlackettLuce(0, unranked="last").fit(Y).worths_ == pytest.approx([0.5, 0.25, 0.25])
    with pytest.raises(ValueError, match='"last"'):
        PlackettLuce().fit(Y)
    with pytest.raises(ValueError, match="Never beaten by the rest: 0"):
        PlackettLuce(0).fit([[1, 2, 3], [1, 3, 2]])


@pytest.mark.parametrize("seed", range(3))
def test_plackett_luce_maximises_its_likelihood_with_ties(seed):
    Y, weight = messy_votes(seed, 4, 30)
    model = PlackettLuce(0.5).fit(Y, weight)
    fitted = model.scores_

    def loss(scores):
        model.scores_ = scores
        return scores @ scores / 4 - model.log_likelihood(Y, weight)

    np.testing.assert_allclose(optimize.minimize(loss, np.zeros(4)).x, fitted, atol=1e-4)


@pytest.mark.parametrize("kind", [partial(PlackettLuce, alpha=0), Mallows])
def test_probabilities_sum_to_one_match_samples_and_are_recovered(kind, tmp_path):
    save(kind().fit(ALL_OF_FOUR, np.exp(-0.4 * ALL_OF_FOUR @ [1, 3, 0, 2])), tmp_path / "m.plm")
    model = load(tmp_path / "m.plm")
    chances = np.exp([model.log_likelihood([ranks]) for ranks in ALL_OF_FOUR])
    drawn = model.sample(40_000, random_state=0)
    assert chances.sum() == pytest.approx(1)
    np.testing.assert_allclose((drawn[:, None] == ALL_OF_FOUR).all(axis=2).mean(axis=0), chances, atol=0.006)
    assert kind().fit(ALL_OF_FOUR, chances).log_likelihood_ == pytest.approx(chances @ np.log(chances))
    assert np.exp(model.log_likelihood([[2, 1, 2, 2]])) == pytest.approx(chances[ALL_OF_FOUR[:, 1] == 1].sum())
