"""Ranking and selection on simulated data, against an SVM on listed pairs."""

import time

import numpy as np
from sklearn.svm import LinearSVC

from benchmarks.harness import benchmark, extra_memory, say, timed
from preflearn import InstanceRanker, Preferences
from preflearn.datasets import make_pools, make_queries


def bank_pools():
    return make_pools(199, 4070, 102, n_selected=267)


def graded_queries():
    return make_queries(300, 120, 136)


def long_list(n_rows):
    return make_queries(1, n_rows, 50, shares=(0.75, 0.25))[:2]


def listed_pairs(y, groups):
    """Return winners and losers, for groups that lie in consecutive rows."""
    starts = np.flatnonzero(np.diff(groups, prepend=-1))
    pairs = []
    for start, grades in zip(starts, np.split(y, starts[1:]), strict=True):
        better = np.flatnonzero(grades > grades.min())
        winner, loser = np.nonzero(grades[better, None] > grades)
        pairs.append(np.stack([better[winner], loser]) + start)
    return np.hstack(pairs)


def pair_svm(X, y, groups, C):
    winner, loser = listed_pairs(y, groups)
    sign = np.resize([1.0, -1.0], len(winner))
    differences = X[np.where(sign > 0, winner, loser)]
    differences -= X[np.where(sign > 0, loser, winner)]
    svm = LinearSVC(C=C, loss="hinge", fit_intercept=False, tol=0.1, max_iter=100_000, random_state=0)
    return svm.fit(differences, sign).coef_[0]


def against_pair_svm(X, y, groups, C):
    winner, loser = listed_pairs(y, groups)

    def objective(weights):
        scores = X @ weights
        return weights @ weights / 2 + C * np.maximum(1 - scores[winner] + scores[loser], 0).sum()

    ours, model = timed(lambda: InstanceRanker(C=C).fit(X, y, groups))
    memory, _ = extra_memory(lambda: InstanceRanker(C=C).fit(X, y, groups))
    theirs, weights = timed(lambda: pair_svm(X, y, groups, C), warm_up=False)
    say(f"{len(winner):,} pairs")
    say(f"preflearn {ours:.2f} s in {model.n_iter_} steps, LinearSVC {theirs:.1f} s: {theirs / ours:.0f}x")
    say(f"our objective relative to the peer's: {objective(model.coef_) / objective(weights) - 1:+.3%}")
    say(f"extra memory {memory:.0f} MB, {memory * 1e6 / X.nbytes:.0%} of X")


@benchmark
def pools():
    """199 pools of 4,070 rows and 102 features, 267 selected, C=0.01"""
    against_pair_svm(*bank_pools(), C=0.01)


@benchmark
def queries():
    """300 queries of 120 rows and 136 features, 5 grades, C=0.01"""
    against_pair_svm(*graded_queries(), C=0.01)


@benchmark
def one_list():
    """One list with 50 features, a quarter positive, C=1e-6"""

    def measure(n_rows):
        X, y = long_list(n_rows)
        ranker = InstanceRanker(C=1e-6, single_group=True)
        seconds, model = timed(lambda: ranker.fit(X, y))
        memory, _ = extra_memory(lambda: ranker.fit(X, y))
        pairs = Preferences.from_grades(y).n_arcs
        say(f"{n_rows:,} rows, {pairs:.2g} pairs: {seconds:.2f} s, {memory:.0f} MB extra")
        say(f"  duality gap {model.duality_gap_:.1e}")
        return np.array([seconds, memory])

    small = measure(100_000)
    say("ten times the rows take {:.1f}x the time and {:.1f}x the memory".format(*measure(1_000_000) / small))


@benchmark
def kernel_pools():
    """The pools again, with the RBF kernel, C=0.01"""
    X, y, groups = bank_pools()
    InstanceRanker(kernel="rbf", n_components=10).fit(*make_pools())
    start = time.perf_counter()
    memory, model = extra_memory(lambda: InstanceRanker(kernel="rbf", C=0.01).fit(X, y, groups))
    seconds = time.perf_counter() - start
    say(f"{seconds:.0f} s, {memory / 1000:.2f} GB beyond X, rank {len(model.support_)}")
    say(f"duality gap {model.duality_gap_:.1e}")


@benchmark
def smooth_losses():
    """The list of a million rows again, with the logistic and softmax losses"""
    X, y = long_list(1_000_000)

    def measure(loss, C):
        seconds, model = timed(lambda: InstanceRanker(loss=loss, C=C, single_group=True).fit(X, y))
        say(f"{loss}, C={C:g}: {seconds:.2f} s in {model.n_iter_} steps, duality gap {model.duality_gap_:.1e}")
        return seconds

    hinge = measure("hinge", 1e-6)
    # Softmax has a graph per winner, not per arc, so it takes C=0.75 to weigh the data as heavily.
    for loss, C in (("logistic", 1e-6), ("softmax", 1e-6), ("softmax", 0.75)):
        say(f"  {measure(loss, C) / hinge:.1f}x the hinge's time")
