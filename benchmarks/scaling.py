"""More threads, more data, and how close fits come to what the machine allows."""

import numpy as np

from benchmarks.harness import benchmark, extra_memory, say, timed
from benchmarks.layered import arxiv_documents
from benchmarks.ranking_speed import bank_pools, graded_queries, long_list
from preflearn import InstanceRanker, LabelRanker, LayeredClassifier, MultiLabelClassifier, OrdinalRegressor
from preflearn.datasets import make_queries
from preflearn.solvers._features import FeatureMatrix


def read_rate(n_threads=1):
    """Return the bytes per second of the fastest read that we know of, on a matrix far larger than the cache."""
    X, ones = np.ones((1_000_000, 100)), np.ones((100, 1))
    ways = (lambda: X.ravel() @ X.ravel(), lambda: X @ ones, lambda: FeatureMatrix(X, n_threads).times(ones))
    return X.nbytes / min(timed(way, runs=7)[0] for way in ways)


@benchmark
def threads():
    """The pools and the queries with n_jobs=2"""
    for name, arguments in (("pools", bank_pools()), ("queries", graded_queries())):
        fits = [lambda n=n, data=arguments: InstanceRanker(C=0.01, n_jobs=n).fit(*data) for n in (1, 2)]
        (one, alone), (two, shared) = (timed(fit, runs=7) for fit in fits)
        difference = shared.objective_ / alone.objective_ - 1
        say(f"{name}: {one:.3f} s on one thread, {two:.3f} s on two: {one / two:.2f}x, objective {difference:+.0e}")
    say(f"reading memory alone: {read_rate(2) / read_rate():.2f}x")


@benchmark
def floors():
    """Fits against the time that their products with X must take"""
    rate, square = read_rate(), np.ones((1500, 1500))
    flops = 2 * 1500**3 / timed(lambda: square @ square.copy())[0]
    say(f"one core reads {rate / 1e9:.1f} GB/s, and multiplies matrices at {flops / 1e9:.0f} GFLOP/s")

    def report(name, model, arguments, one_pass):
        seconds, _ = timed(lambda: model.fit(*arguments))
        floor = (2 * model.n_iter_ + 1) * one_pass  # Scores and a gradient per step, and the first gradient.
        say(f"{name}: one pass {one_pass:.4f} s, {model.n_iter_} steps, floor {floor:.3f} s")
        say(f"  fit {seconds:.2f} s: {seconds / floor:.1f}x the floor")

    for name, model, make in (
        ("pools", InstanceRanker(C=0.01), bank_pools),
        ("queries", InstanceRanker(C=0.01), graded_queries),
        ("one list", InstanceRanker(C=1e-6, single_group=True), lambda: long_list(1_000_000)),
    ):
        arguments = make()
        report(name, model, arguments, arguments[0].nbytes / rate)
    (X, Y), _ = arxiv_documents()
    # A pass must also touch every weight and every score once.
    n_bytes = 12 * X.nnz + 8 * Y.shape[1] * sum(X.shape)
    model = LayeredClassifier(C=0.3, validation_fraction=0)
    report("arxiv", model, (X, Y), max(n_bytes / rate, 2 * X.nnz * Y.shape[1] / flops))


def label_data(n_rows, n_features, n_labels):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_features))
    scores = X @ rng.normal(size=(n_features, n_labels)) / n_features**0.5 + rng.normal(size=(n_rows, n_labels))
    return X, (-scores).argsort().argsort() + 1


def grown(task, n_rows, n_features, n_labels):
    if task in (InstanceRanker, OrdinalRegressor):
        X, y, groups = make_queries(n_rows // 100, 100, n_features, shares=[1] * n_labels)
        return (X, y, groups) if task is InstanceRanker else (X, y)
    X, ranks = label_data(n_rows, n_features, n_labels)
    return X, ranks if task is LabelRanker else ranks <= 2


@benchmark
def growth():
    """Time and extra memory from 20,000 rows, 30 features and 5 labels or grades, to ten times as many of each"""
    for task in (InstanceRanker, OrdinalRegressor, LabelRanker, MultiLabelClassifier):
        results = []
        for shape in ((20_000, 30, 5), (200_000, 30, 5), (20_000, 300, 5), (20_000, 30, 50)):
            arguments, model = grown(task, *shape), task(C=0.01)
            seconds, _ = timed(lambda model=model, arguments=arguments: model.fit(*arguments), warm_up=not results)
            results.append((seconds, extra_memory(lambda model=model, arguments=arguments: model.fit(*arguments))[0]))
        cells = (f"{seconds:.2f} s {memory:.0f} MB" for seconds, memory in results)
        say("{}: {}; rows {}; features {}; labels {}".format(task.__name__, *cells))
