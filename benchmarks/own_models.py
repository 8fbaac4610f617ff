"""Other libraries' models, trained through `Objective`."""

import numpy as np

from benchmarks.harness import benchmark, say, timed
from benchmarks.ranking_accuracy import mq2008
from benchmarks.ranking_speed import graded_queries
from preflearn import InstanceRanker, Objective, Preferences
from preflearn.metrics import ndcg
from preflearn.torch import preference_loss


@benchmark
def lightgbm_objective():
    """100 LightGBM trees on the queries, with our objectives and with its own"""
    from lightgbm import LGBMRanker, LGBMRegressor

    X, y, groups = graded_queries()
    theirs, _ = timed(lambda: LGBMRanker(verbose=-1, n_jobs=1).fit(X, y, group=np.bincount(groups)))
    say(f"LGBMRanker {theirs:.1f} s")

    def boost(costs):
        objective = Objective(Preferences.from_grades(y, groups, costs=costs))
        return LGBMRegressor(objective=objective.for_lightgbm(), verbose=-1, n_jobs=1).fit(X, y)

    for costs in ("unit", "gain", "ndcg"):
        ours, _ = timed(lambda costs=costs: boost(costs))
        say(f"logistic with {costs} costs {ours:.1f} s: {ours / theirs:.2f}x")


@benchmark
def mq2008_network():
    """MQ2008, five folds, a network with 32 hidden units; epochs and C from the validation part; NDCG@10, empty as 0"""
    import torch

    def quality(predict, X, y, groups):
        return ndcg(y, predict(X), groups=groups, k=10, empty="zero")

    def linear_models(X, y, groups):
        for C in 10.0 ** np.arange(-4, 3):
            yield InstanceRanker(C=C).fit(X, y, groups).predict

    def epochs(X, y, groups):
        torch.manual_seed(0)
        network = torch.nn.Sequential(torch.nn.Linear(X.shape[1], 32), torch.nn.ReLU(), torch.nn.Linear(32, 1)).double()
        optimizer, preferences = torch.optim.Adam(network.parameters(), lr=0.01), Preferences.from_grades(y, groups)
        for _ in range(100):
            optimizer.zero_grad()
            preference_loss(network(torch.tensor(X)), preferences).backward()
            optimizer.step()
            yield lambda rows: network(torch.tensor(rows)).detach().numpy()

    folds = [(mq2008(f, f + 1, f + 2), mq2008(f + 3), mq2008(f + 4)) for f in range(5)]
    for name, candidates in (("linear", linear_models), ("network", epochs)):
        scores = []
        for train, validation, test in folds:
            found = np.array([(quality(one, *validation), quality(one, *test)) for one in candidates(*train)])
            scores.append(found[found[:, 0].argmax(), 1])
        say(f"{name}: {np.mean(scores):.4f}")
