"""Bradley-Terry and Kemeny against their peers, and the coverage of intervals."""

import numpy as np
from scipy import sparse
from scipy.special import expit, log_expit
from sklearn.linear_model import LogisticRegression

from benchmarks.gaussian_process import random_pairs
from benchmarks.harness import benchmark, say, timed
from preflearn import BradleyTerry, orderings_from_ranks
from preflearn.consensus import kemeny


def preflearn_scores(pairs, n_items):
    return BradleyTerry(0).fit(pairs).scores_


def logistic_regression(pairs, n_items, C=np.inf):
    sign = np.resize([1.0, -1.0], len(pairs))
    entries = np.column_stack([sign, -sign]).ravel(), pairs.ravel(), 2 * np.arange(len(pairs) + 1)
    X = sparse.csr_array(entries, shape=(len(pairs), n_items))
    # The tolerance is on the mean loss, so it must shrink with the items for the likelihood to be as good.
    return LogisticRegression(C=C, fit_intercept=False, tol=1e-3 / n_items).fit(X, sign).coef_[0]


def evalica_scores(pairs, n_items):
    import evalica
    import pandas as pd

    found = evalica.bradley_terry(*pairs.T.tolist(), [evalica.Winner.X] * len(pairs), index=pd.Index(range(n_items)))
    return np.log(found.scores.sort_index().to_numpy())


def choix_scores(pairs, n_items):
    import choix

    return choix.ilsr_pairwise(n_items, pairs.tolist())


def choix_on_counts(pairs, n_items):
    import choix

    wins = np.bincount(pairs[:, 0] * n_items + pairs[:, 1], minlength=n_items**2).reshape(n_items, n_items)
    return choix.ilsr_pairwise_dense(wins.astype(float))


@benchmark
def bradley_terry():
    """1,000,000 comparisons of 200 items: time and log-likelihood"""
    rng, n_items, seconds = np.random.default_rng(0), 200, []
    pairs, truth = random_pairs(n_items, 1_000_000, rng), rng.normal(size=n_items)
    pairs = np.where(rng.random((len(pairs), 1)) < expit(-np.diff(truth[pairs])), pairs, pairs[:, ::-1])
    for fit in (preflearn_scores, logistic_regression, evalica_scores, choix_scores, choix_on_counts):
        elapsed, scores = timed(lambda fit=fit: fit(pairs, n_items))
        likelihood = log_expit(-np.diff(scores[pairs])).sum()
        seconds.append(elapsed)
        say(f"{fit.__name__}: {elapsed:.3f} s ({elapsed / seconds[0]:.1f}x ours), {likelihood:.2f}")


@benchmark
def kemeny_speed():
    """Exact Kemeny for 21 voters, who see scores from 0 to 1 with noise of deviation 1, or at random. One peer run."""
    from corankco import Dataset, ScoringScheme
    from corankco.algorithms.exact.exactalgorithmpulp import ExactAlgorithmPulp

    scheme = ScoringScheme([[0.0, 1.0, 1.0, 0.0, 0.0, 0.0], [1.0, 1.0, 0.0, 0.0, 0.0, 0.0]])
    for n_items, signal in ((30, 1), (50, 1), (30, 0)):
        seen = signal * np.linspace(0, 1, n_items) + np.random.default_rng(0).normal(size=(21, n_items))
        Y = seen.argsort().argsort() + 1
        votes = Dataset.from_raw_list([[{item} for item in ordering] for ordering in orderings_from_ranks(Y)])
        ours, found = timed(lambda Y=Y: kemeny(Y))
        theirs, peer = timed(
            lambda votes=votes: ExactAlgorithmPulp().compute_consensus_rankings(votes, scheme, True), 1, warm_up=False
        )
        say(f"{n_items} items, signal {signal}: preflearn {ours:.3f} s, corankco {theirs:.1f} s: {theirs / ours:.0f}x")
        say(f"distances {found.distance:g} and {peer.kemeny_score:g}")


@benchmark
def coverage():
    """How often 95% intervals hold the truth: 10 items, 2,000 games by 50 judges"""
    truth = np.linspace(-1, 1, 10)

    def games(rng, tie_share, bias):
        pairs, judge = random_pairs(10, 2000, rng), rng.integers(50, size=2000)
        chance = expit(-np.diff(truth[pairs])[:, 0])
        # Ties, and judges' biases, leave each pair's expected result as the model has it.
        taste = rng.choice([-1.0, 1.0], (50, 10))[judge[:, None], pairs]
        chance += bias * np.minimum(chance, 1 - chance) * -np.diff(taste)[:, 0] / 2
        tie, spot = 2 * tie_share * np.minimum(chance, 1 - chance), rng.random(2000)
        return pairs, np.select([spot < tie, spot < chance + tie / 2], [0.5, 1], 0), judge

    for label, interval, tie_share, bias, is_clustered, runs in (
        ("Hessian", "hessian", 0, 0, False, 500),
        ("Hessian, with ties", "hessian", 0.5, 0, False, 500),
        ("bootstrap, with ties", "bootstrap", 0.5, 0, False, 150),
        ("biased judges, ignored", "hessian", 0, 0.9, False, 500),
        ("biased judges, clustered", "hessian", 0, 0.9, True, 500),
    ):
        rng, hits = np.random.default_rng(0), []
        for _ in range(runs):
            pairs, outcome, judge = games(rng, tie_share, bias)
            model = BradleyTerry().fit(pairs, outcome, clusters=judge if is_clustered else None)
            board = model.leaderboard(interval=interval, n_bootstrap=200).sort("item")
            hits.append((board["lower"].to_numpy() < truth) & (truth < board["upper"].to_numpy()))
        say(f"{label}: {np.mean(hits):.1%}")
