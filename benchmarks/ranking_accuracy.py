"""Ranking and selection on public data. Every setting is chosen without the test rows."""

from functools import partial

import numpy as np
import polars as pl
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

from benchmarks.harness import benchmark, data, say, timed
from benchmarks.ranking_speed import listed_pairs
from preflearn import InstanceRanker
from preflearn.io import read_svmlight
from preflearn.metrics import ndcg, pairwise_accuracy
from preflearn.model_selection import tune


def mq2008(*parts):
    found = read_svmlight([data("ltr", "mq2008", f"S{part % 5 + 1}.txt.gz") for part in parts])
    return found.X.toarray(), found.y, found.groups


@benchmark
def mq2008_objective():
    """MQ2008 fold 1, squared hinge, C=1, solved tightly"""
    X, y, groups = mq2008(0, 1, 2)
    ours, model = timed(lambda: InstanceRanker(loss="squared_hinge", tol=1e-10).fit(X, y, groups))
    winner, loser = listed_pairs(y, groups)
    differences, sign = X[winner] - X[loser], np.resize([1.0, -1.0], len(winner))
    svm = LinearSVC(fit_intercept=False, dual=False, tol=1e-10)
    theirs, weights = timed(lambda: svm.fit(differences * sign[:, None], sign).coef_[0])
    objective = weights @ weights / 2 + np.sum(np.maximum(1 - differences @ weights, 0) ** 2)
    say(f"{len(winner):,} pairs; preflearn {model.objective_:.4f} in {ours:.3f} s")
    say(f"LinearSVC {objective:.4f} in {theirs:.2f} s")


def dlib_queries(X, is_relevant, groups):
    import dlib

    queries = dlib.ranking_pairs()
    for group in np.unique(groups):
        query = dlib.ranking_pair()
        for rows, side in ((query.relevant, is_relevant), (query.nonrelevant, ~is_relevant)):
            rows.extend([dlib.vector(row.tolist()) for row in X[side & (groups == group)]])
        if len(query.relevant) and len(query.nonrelevant):
            queries.append(query)
    return queries


def against_dlib(X, y, groups, C):
    """dlib gets the loosest `epsilon` that meets our default `tol`, and its data ready in its own types."""
    import dlib

    queries, (winner, loser) = dlib_queries(X, y, groups), listed_pairs(y, groups)
    optimum = InstanceRanker(C=C, tol=1e-8).fit(X, y, groups).objective_

    def excess(weights):
        scores = X @ weights
        return (weights @ weights / 2 + C * np.maximum(1 - scores[winner] + scores[loser], 0).sum()) / optimum - 1

    trainer = dlib.svm_rank_trainer()
    trainer.c, trainer.epsilon = C * len(winner), 0.1  # Its loss is the mean over the pairs.
    while (their_excess := excess(np.array(trainer.train(queries).weights))) > InstanceRanker().tol:
        trainer.epsilon /= 2
    theirs, _ = timed(lambda: trainer.train(queries), warm_up=False)
    ours, model = timed(lambda: InstanceRanker(C=C).fit(X, y, groups))
    say(f"  C={C}: preflearn {ours:.3f} s, dlib {theirs:.3f} s: {theirs / ours:.1f}x")
    say(f"    above the optimum by {excess(model.coef_):.3%} and {their_excess:.3%}")


@benchmark
def dlib_speed():
    """All of MQ2008 and of OHSUMED as relevant or not, beside dlib's ranking SVM on the same objective"""
    for name in ("mq2008", "ohsumed"):
        found = read_svmlight([data("ltr", name, f"S{part}.txt.gz") for part in range(1, 6)])
        say(name)
        for C in (0.01, 1):
            against_dlib(found.X.toarray(), found.y > 0, found.groups, C)


@benchmark
def mq2008_ndcg():
    """MQ2008, five folds, settings from the validation part; NDCG@10 with empty queries as 0"""
    from lightgbm import LGBMRanker

    def quality(model, X, y, groups):
        return ndcg(y, model.predict(X), groups=groups, k=10, empty="zero")

    def ours(X, y, groups):
        return [InstanceRanker(C=C).fit(X, y, groups) for C in 10.0 ** np.arange(-4, 3)]

    def trees(X, y, groups, grid=({},)):
        sizes = np.diff(np.flatnonzero(np.diff(groups, prepend=-1, append=-1)))
        return [LGBMRanker(verbose=-1, n_jobs=1, **settings).fit(X, y, group=sizes).booster_ for settings in grid]

    grid = [
        {"num_leaves": leaves, "n_estimators": n, "learning_rate": 0.05}
        for leaves in (4, 8, 31)
        for n in (30, 100, 300)
    ]
    folds = [(mq2008(f, f + 1, f + 2), mq2008(f + 3), mq2008(f + 4)) for f in range(5)]
    for name, candidates in (
        ("preflearn", ours),
        ("LightGBM default", trees),
        ("LightGBM tuned", partial(trees, grid=grid)),
    ):
        scores = []
        for train, validation, test in folds:
            models = candidates(*train)
            scores.append(quality(models[np.argmax([quality(model, *validation) for model in models])], *test))
        say(f"{name}: {np.mean(scores):.4f}")


@benchmark
def allstar():
    """Baseball All-Star selection, trained to 2004; mean pairwise accuracy of the later pools"""
    table = pl.read_csv(data("selection", "mlb_allstar", "data.csv.gz"))
    is_past = (table["time"] <= 2004).to_numpy()
    X = table.drop("event", "time", "candidate", "selected").to_numpy()
    X = StandardScaler().fit(X[is_past]).transform(X)
    train, test = (
        (X[rows], table["selected"].to_numpy()[rows], table["event"].to_numpy()[rows]) for rows in (is_past, ~is_past)
    )

    def accuracy(model, X, y, groups):
        return pairwise_accuracy(y, model.decision_function(X), groups=groups)

    def best_classifier(candidates):
        parts = [[[column[rows] for column in train] for rows in fold] for fold in GroupKFold(3).split(*train)]
        scores = [np.mean([accuracy(model.fit(*fit[:2]), *held) for fit, held in parts]) for model in candidates]
        return candidates[np.argmax(scores)].fit(*train[:2])

    for kernel in ("rbf", "linear"):
        model = tune(InstanceRanker(kernel=kernel), *train)
        say(f"preflearn {kernel}, tuned (C={model.C}, gamma={model.gamma}): {model.score(*test):.4f}")
    svms = [SVC(C=C, gamma=g, class_weight=w) for C in (0.1, 1, 10) for g in (0.001, 0.01) for w in (None, "balanced")]
    for name, candidates in (
        ("binary RBF SVM, default", [SVC()]),
        ("binary RBF SVM, tuned with class weights", svms),
        ("logistic regression, tuned", [LogisticRegression(C=C, max_iter=1000) for C in (0.001, 0.01, 0.1, 1, 10)]),
    ):
        say(f"{name}: {accuracy(best_classifier(candidates), *test):.4f}")
