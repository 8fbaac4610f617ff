"""Gaussian-process preference learning, against BoTorch and against the table of Chu and Ghahramani."""

import time
import warnings

import numpy as np
import polars as pl
from sklearn.datasets import make_friedman1
from sklearn.gaussian_process.kernels import RBF, ConstantKernel

from benchmarks.harness import benchmark, data, extra_memory, say, timed
from preflearn import GPObjectRanker

# Training pairs, and the error in % with its deviation, from "Preference Learning with Gaussian Processes".
TABLE_1 = {
    "pyrimidines": (100, 14.43, 2.02),
    "triazines": (300, 17.78, 0.97),
    "machinecpu": (500, 12.12, 1.49),
    "boston": (700, 12.85, 0.46),
    "abalone": (1000, 17.29, 0.38),
}


def judge(pairs, utility, rng, noise):
    """Put first the item that a judge prefers who sees each utility with this much noise."""
    seen = utility[pairs] + noise * rng.normal(size=pairs.shape)
    return np.where((seen[:, 0] > seen[:, 1])[:, None], pairs, pairs[:, ::-1])


def random_pairs(n_items, n_pairs, rng):
    first = rng.integers(n_items, size=n_pairs)
    return np.column_stack([first, (first + rng.integers(1, n_items, n_pairs)) % n_items])


def error(scores, pairs):
    return 100 * np.mean(scores[pairs[:, 0]] <= scores[pairs[:, 1]])


def friedman(n_items, n_pairs, seed=0, noise=1.0):
    rng = np.random.default_rng(seed)
    X, utility = make_friedman1(n_items, 5, random_state=seed)
    return X, judge(random_pairs(n_items, n_pairs, rng), utility, rng, noise)


def botorch_model(X, pairs, **options):
    import torch
    from botorch.models.pairwise_gp import PairwiseGP, PairwiseLaplaceMarginalLogLikelihood

    torch.set_num_threads(1)
    torch.manual_seed(0)
    warnings.simplefilter("ignore")
    model = PairwiseGP(torch.tensor(X), torch.tensor(pairs), **options)
    return model, PairwiseLaplaceMarginalLogLikelihood(model.likelihood, model)


@benchmark
def gp_agreement():
    """The mode and the evidence against BoTorch's PairwiseGP at equal hyperparameters"""
    import torch
    from botorch.models.likelihoods.pairwise import PairwiseProbitLikelihood
    from gpytorch.kernels import RBFKernel, ScaleKernel

    PairwiseProbitLikelihood._zlim = 30  # By default it clips margins at 3 deviations, which is another model.
    X, pairs = friedman(100, 300)
    kernel = ScaleKernel(RBFKernel()).double()
    kernel.outputscale, kernel.base_kernel.lengthscale = 4.0, 0.5
    peer, evidence = botorch_model(X, pairs, covar_module=kernel, jitter=1e-10)
    with torch.no_grad():
        theirs, mode = evidence(peer(peer.datapoints), peer.comparisons).item(), peer.utility.numpy()
    model = GPObjectRanker(ConstantKernel(4.0) * RBF(0.5), optimizer=None).fit(X, pairs)
    say(f"largest difference between the modes {np.abs(model.predict(peer.datapoints.numpy()) - mode).max():.1e}")
    say(f"log evidence {model.log_evidence_:.5f} and {theirs:.5f}")


@benchmark
def gp_speed():
    """Friedman-1 with 5 features, a length scale each; error on noise-free pairs of new items. One peer run."""
    import torch
    from botorch.fit import fit_gpytorch_mll

    X_test, pairs_test = friedman(2000, 20_000, seed=1, noise=0)
    for size in ((500, 1000), (1000, 3000)):
        X, pairs = friedman(*size)
        ours, model = timed(lambda X=X, pairs=pairs: GPObjectRanker(ard=True).fit(X, pairs), warm_up=False)
        theirs, peer = timed(lambda X=X, pairs=pairs: fit_gpytorch_mll(botorch_model(X, pairs)[1]).model, 1, False)
        errors = (
            error(model.predict(X_test), pairs_test),
            error(peer.posterior(torch.tensor(X_test)).mean.detach().numpy(), pairs_test),
        )
        say(f"{size[0]} items, {size[1]} pairs: preflearn {ours:.1f} s, BoTorch {theirs:.0f} s: {theirs / ours:.1f}x")
        say("errors {:.2f}% and {:.2f}%".format(*errors))


@benchmark
def gp_scale():
    """Friedman-1 with 100,000 items and 1,000,000 pairs, against the exact model on 1,000 and 3,000"""
    X_test, pairs_test = friedman(2000, 20_000, seed=1, noise=0)
    for size in ((1000, 3000), (100_000, 1_000_000)):
        problem, start = friedman(*size), time.perf_counter()
        memory, model = extra_memory(lambda problem=problem: GPObjectRanker().fit(*problem))
        seconds = time.perf_counter() - start
        say(f"{size[0]:,} items: {seconds:.0f} s, {memory / 1000:.2f} GB")
        say(f"error {error(model.predict(X_test), pairs_test):.2f}%")


def items(name):
    table = pl.read_csv(data("pairs", name, "items.csv.gz"), infer_schema_length=None)
    features = table.drop("target")
    return features.to_dummies(pl.selectors.string()).to_numpy().astype(float), table["target"].to_numpy()


@benchmark
def gp_table():
    """Noise-free pairs; error in % on up to 20,000 other pairs, over 20 draws"""
    for name, ard in (*((name, False) for name in TABLE_1), ("boston", True)):
        (X, target), (n_pairs, *published), errors = items(name), TABLE_1[name], []
        ordered = np.argwhere(target[:, None] > target)
        for seed in range(20):
            drawn = np.random.default_rng(seed).choice(ordered, min(len(ordered), n_pairs + 20_000), replace=False)
            errors.append(error(GPObjectRanker(ard=ard).fit(X, drawn[:n_pairs]).predict(X), drawn[n_pairs:]))
        paper = "10.44 with a length scale each" if ard else "{} ± {}".format(*published)
        say(f"{name}: {np.mean(errors):.2f} ± {np.std(errors, ddof=1):.2f} (paper {paper})")


@benchmark
def gp_questions():
    """Boston; a judge whose noise is 0.25 deviations of the target; suggestions in fives after 10 random pairs"""
    X, target = items("boston")
    ordered, noise, counts = np.argwhere(target[:, None] > target), 0.25 * target.std(), range(10, 201, 5)
    random, suggested = [], []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        pairs = judge(random_pairs(len(X), 200, rng), target, rng, noise)
        random.append(error(GPObjectRanker().fit(X, pairs).predict(X), ordered))
        pairs, errors = pairs[:10], []
        for _ in counts:
            model = GPObjectRanker().fit(X, pairs)
            errors.append(error(model.predict(X), ordered))
            pairs = np.vstack([pairs, judge(model.suggest_pairs(X, 5), target, rng, noise)])
        suggested.append(errors)
    curve = dict(zip(counts, np.mean(suggested, axis=0), strict=True))
    needed = min((count for count in counts if curve[count] <= np.mean(random)), default="over 200")
    say(f"200 random questions: {np.mean(random):.2f}%, which suggested ones reach with {needed}")
    say(", ".join(f"{count}: {curve[count]:.2f}%" for count in (50, 100, 140, 200)))
