"""Label ranking on the KEBI sets."""

import numpy as np
import polars as pl
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.harness import benchmark, data, say
from preflearn import LabelRanker, NeighborsLabelRanker, PairwiseLabelRanker
from preflearn.metrics import kendall_tau
from preflearn.model_selection import tune

SETS = "iris wine glass authorship vehicle housing stock vowel bodyfat segment wisconsin".split()


def cross_validate(name, fit, deleted):
    table = pl.read_csv(data("label_ranking", name, "data.csv.gz"), infer_schema_length=None)
    X, Y = (table.select(pl.col(f"^{prefix}.*$")).to_numpy().astype(float) for prefix in "AL")
    rng, scores = np.random.default_rng(0), []
    for train, test in KFold(5, shuffle=True, random_state=0).split(X):
        scaler = StandardScaler().fit(X[train])
        model = fit(scaler.transform(X[train]), np.where(rng.random(Y[train].shape) < deleted, np.nan, Y[train]))
        scores.append(kendall_tau(Y[test], model.predict(scaler.transform(X[test]))))
    return np.mean(scores)


def report(label, fit):
    for deleted in (0, 0.6):
        scores = [cross_validate(name, fit, deleted) for name in SETS]
        say(f"{label}, {deleted:.0%} of ranks deleted: {np.mean(scores):.4f} ({' '.join(f'{s:.3f}' for s in scores)})")


@benchmark
def label_ranking():
    """Mean Kendall's τ over 11 sets, five folds each"""
    say(" ".join(SETS))
    report("RBF LabelRanker, tuned", lambda X, Y: tune(LabelRanker(kernel="rbf"), X, Y))


@benchmark
def label_relations():
    """The pairwise and neighbour rankers on the same sets, untuned"""
    report("pairwise logistic regression", lambda X, Y: PairwiseLabelRanker().fit(X, Y))
    report("pairwise RBF SVC", lambda X, Y: PairwiseLabelRanker(SVC()).fit(X, Y))
    for name in ("borda", "plackett_luce", "mallows"):
        report(f"10 neighbours, {name}", lambda X, Y, name=name: NeighborsLabelRanker(aggregation=name).fit(X, Y))
