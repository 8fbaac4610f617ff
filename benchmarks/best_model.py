"""Plain `train` and trees, beside LightGBM, CatBoost, FLAML and AutoGluon."""

import time
from contextlib import chdir
from functools import partial
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import polars as pl
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler

from benchmarks import label_ranking, ordinal
from benchmarks.harness import benchmark, command, data, say, timed, train
from benchmarks.ranking_speed import graded_queries, long_list
from preflearn import InstanceRanker, LabelRanker, OrdinalRegressor, PreferenceClassifier, Trees
from preflearn.datasets import make_queries
from preflearn.io import read_svmlight
from preflearn.metrics import mean_absolute_error, ndcg, pairwise_accuracy
from preflearn.model_selection import autotune, tune
from preflearn.preprocessing import TableEncoder

GRADE_SETS = "california census computer bank winequality-red abalone".split()
PEER_SECONDS = 200
RANK_ROLES = "--target y --group query"


def catboost_regressor(X, y):
    from catboost import CatBoostRegressor

    return CatBoostRegressor(thread_count=1, verbose=0, allow_writing_files=False).fit(X, y)


def lightgbm_regressor(X, y):
    from lightgbm import LGBMRegressor

    return LGBMRegressor(verbose=-1, n_jobs=1).fit(X, y).booster_


def flaml_predictions(X, y, new):
    from flaml import AutoML

    model = AutoML()
    model.fit(
        X, y.astype(float), task="regression", metric="mae", time_budget=PEER_SECONDS, n_jobs=1, seed=0, verbose=0
    )
    return model.predict(new)


def autogluon_predictions(X, y, new):
    from autogluon.tabular import TabularPredictor

    with TemporaryDirectory() as folder:
        model = TabularPredictor("y", problem_type="regression", eval_metric="mae", path=folder, verbosity=0)
        model.fit(as_table(X, y).to_pandas(), presets="best", time_limit=PEER_SECONDS, num_cpus=1)
        return model.predict(as_table(new).to_pandas()).to_numpy()


def as_table(X, y=None, groups=None):
    columns = {"y": y, "query": groups}
    table = pl.DataFrame(X, schema=[f"x{column}" for column in range(X.shape[1])], orient="row")
    return table.with_columns(
        pl.Series(name, values.tolist()) for name, values in columns.items() if values is not None
    )


def on_arrays(model):
    return SimpleNamespace(predict=lambda X: model.predict(as_table(X)))


def train_grades(X, y):
    return on_arrays(train("ordinal", as_table(X, y), "--target y"))


def train_label_ranks(X, Y):
    ranks = pl.DataFrame(Y, [f"L{label}" for label in range(Y.shape[1])], orient="row")
    return on_arrays(train("label-rank", as_table(X).hstack(ranks.fill_nan(None))))


def training_seconds(table, task, *variants):
    """Time `train TASK` on this table once with each of these flags, reading and saving included."""
    with TemporaryDirectory() as folder, chdir(folder):
        table.write_parquet("rows.parquet")
        lines = [f"train {task} rows.parquet {flags} -o model.plm" for flags in variants]
        return [timed(partial(command, line), runs=1, warm_up=False)[0] for line in lines]


def catboost_ranker(X, y, groups):
    from catboost import CatBoostRanker

    model = CatBoostRanker(iterations=300, thread_count=1, verbose=0, allow_writing_files=False)
    return model.fit(X, y, group_id=np.repeat(*np.unique(run_numbers(groups), return_counts=True)))


def lightgbm_ranker(X, y, groups, **settings):
    from lightgbm import LGBMRanker

    return LGBMRanker(verbose=-1, n_jobs=1, **settings).fit(X, y, group=np.bincount(run_numbers(groups))).booster_


def run_numbers(groups):
    return np.cumsum(np.append(0, groups[1:] != groups[:-1]))


class Part(NamedTuple):
    """The same rows as a table for `train`, and as the peers' features, grades and groups."""

    table: pl.DataFrame
    arrays: tuple


def letor_folds(name):
    files = [data("ltr", name, f"S{part}.txt.gz") for part in range(1, 6)]
    for test in files:
        past = read_svmlight([file for file in files if file != test])
        scaler = StandardScaler().fit(past.X.toarray())
        parts = []
        for rows in (past, read_svmlight(test, like=past)):
            X = rows.X.toarray()
            parts.append(Part(as_table(X, rows.y, rows.groups), (scaler.transform(X), rows.y, rows.groups)))
        yield parts


def past_and_future(table, is_past, features):
    """Return one fold. The peers get the features that the command line would make."""
    X = TableEncoder().fit(table[features].filter(is_past)).transform(table[features])
    columns = X if isinstance(X, np.ndarray) else X.toarray(), table["y"].to_numpy(), table["query"].to_numpy()
    masks = is_past.to_numpy(), ~is_past.to_numpy()
    return [[Part(table.filter(rows), tuple(column[rows] for column in columns)) for rows in masks]]


def ranking_sets():
    """Yield each set's name, its folds, the metric's name, and the metric."""
    for name in ("mq2008", "ohsumed"):
        yield name, letor_folds(name), "ndcg@10", partial(ndcg, k=10, empty="zero")
    races = pl.read_csv(data("ltr", "hk_horse_racing", "data.csv.gz"), infer_schema_length=None)
    features = races.columns[-40:]
    table = races.select(*features, y="relevance", query="race_id")
    yield "horse racing", past_and_future(table, races["split"] != "test", features), "ndcg@3", partial(ndcg, k=3)
    stars = pl.read_csv(data("selection", "mlb_allstar", "data.csv.gz")).sort("event", maintain_order=True)
    features = stars.drop("event", "time", "candidate", "selected").columns
    table = stars.rename({"selected": "y", "event": "query"})
    yield "All-Star", past_and_future(table, stars["time"] <= 2004, features), "pairwise_accuracy", pairwise_accuracy


def listed(values):
    return f"{np.mean(values):.4f} ({' '.join(f'{value:.4f}' for value in values)})"


@benchmark
def auto_grades():
    """Mean MAE of splits 0 to 2; the peers are regressors at their defaults, rounded to the nearest grade"""
    say(" ".join(GRADE_SETS))
    for label, fit in (("train", train_grades), ("CatBoost", catboost_regressor), ("LightGBM", lightgbm_regressor)):

        def error(past, new, fit=fit):
            return mean_absolute_error(new[1], fit(*past).predict(new[0]).round().clip(min(past[1]), max(past[1])))

        say(
            f"{label}: {listed([np.mean([error(*split) for split in ordinal.splits(name, 3)]) for name in GRADE_SETS])}"
        )


@benchmark
def auto_grades_tuned_peers():
    """MAE on split 0 over that of CatBoost's defaults. Each peer gets 200 s, and its answers are rounded to a grade"""
    say(" ".join(GRADE_SETS))
    sets = [next(ordinal.splits(name, 1)) for name in GRADE_SETS]

    def errors(predictions):
        return np.array(
            [
                mean_absolute_error(truth, predictions(X, y, new).round().clip(min(y), max(y)))
                for (X, y), (new, truth) in sets
            ]
        )

    defaults = errors(lambda X, y, new: catboost_regressor(X, y).predict(new))
    for label, predictions in (
        ("train", lambda X, y, new: train_grades(X, y).predict(new)),
        ("FLAML", flaml_predictions),
        ("AutoGluon", autogluon_predictions),
    ):
        try:
            say(f"{label}: {listed(errors(predictions) / defaults)}")
        except ModuleNotFoundError as missing:
            say(f"{label}: skipped, as {missing.name} is not installed")


@benchmark
def auto_ranking():
    """NDCG@10 on MQ2008 and OHSUMED with empty queries as 0, NDCG@3 on horse races, All-Star's pairwise accuracy"""
    line = "{}: train {:.4f}, with --metric {:.4f}, CatBoost {:.4f}, LightGBM {:.4f}"
    results = []
    for name, folds, scoring, metric in ranking_sets():
        scores = []
        for past, new in folds:
            X, y, groups = new.arrays
            variants = RANK_ROLES, f"{RANK_ROLES} --metric {scoring}"
            found = [train("rank", past.table, flags).predict(new.table) for flags in variants]
            found += [fit(*past.arrays).predict(X) for fit in (catboost_ranker, lightgbm_ranker)]
            scores.append([metric(y, predicted, groups=groups) for predicted in found])
        results.append(np.mean(scores, axis=0))
        say(line.format(name, *results[-1]))
    say(line.format("mean", *np.mean(results, axis=0)))


@benchmark
def auto_labels():
    """Mean Kendall's τ over 11 sets, five folds each"""
    say(" ".join(label_ranking.SETS))
    label_ranking.report("train", train_label_ranks)


@benchmark
def auto_labels_peers():
    """The same with all ranks, by a regressor per label on the ranks"""

    class PerLabel:
        def __init__(self, fit, X, Y):
            self.models = [fit(X, column) for column in Y.T]

        def predict(self, X):
            return np.column_stack([model.predict(X) for model in self.models])

    def catboost_on_ranks(X, Y):
        from catboost import CatBoostRegressor

        settings = {"thread_count": 1, "verbose": 0, "allow_writing_files": False}
        return CatBoostRegressor(iterations=300, loss_function="MultiRMSE", **settings).fit(X, Y)

    for label, fit in (
        ("LightGBM", partial(PerLabel, lightgbm_regressor)),
        ("CatBoost, all at once", catboost_on_ranks),
    ):
        say(f"{label}: {listed([label_ranking.cross_validate(name, fit, 0) for name in label_ranking.SETS])}")


@benchmark
def trees_speed():
    """100 trees of 31 leaves on all features: the queries beside LGBMRanker, then one list"""
    trees = Trees(100, learning_rate=0.1, min_leaf_rows=20, feature_fraction=1.0)
    queries = graded_queries()
    theirs = timed(lambda: lightgbm_ranker(*queries), warm_up=False)[0]
    for costs in ("unit", "ndcg"):
        ours = timed(lambda costs=costs: InstanceRanker(scorer=trees, costs=costs).fit(*queries), warm_up=False)[0]
        say(f"{costs} costs {ours:.2f} s, LGBMRanker {theirs:.2f} s: {ours / theirs:.2f}x its time")
    ranker = InstanceRanker(scorer=trees, single_group=True)
    small, large = (timed(partial(ranker.fit, *long_list(size)), warm_up=False)[0] for size in (10_000, 100_000))
    say(f"one list: {small:.2f} s for 10,000 rows, {large:.2f} s for 100,000")


@benchmark
def predict_latency():
    """`predict` on 100 rows of the queries: a linear model beside a LightGBM booster of 100 trees"""
    queries = graded_queries()
    rows = queries[0][:100]
    ranker, booster = InstanceRanker(C=0.01).fit(*queries), lightgbm_ranker(*queries)
    calls = partial(ranker.predict, rows), partial(booster.predict, rows, num_threads=1)
    ours, theirs = (timed(call, runs=1001)[0] * 1e6 for call in calls)
    say(f"preflearn {ours:.0f} µs, LightGBM {theirs:.0f} µs: {theirs / ours:.1f}x")


def speed_sets():
    """Yield each set's name; the task, flags and table for `train`; and CatBoost's fit with its arguments."""
    for name in GRADE_SETS:
        rows = next(ordinal.splits(name, 1))[0]
        yield name, "ordinal", "--target y", as_table(*rows), catboost_regressor, rows
    for name, folds, _, _ in ranking_sets():
        past = next(iter(folds))[0]
        yield name, "rank", RANK_ROLES, past.table, catboost_ranker, past.arrays


@benchmark
def auto_speed():
    """One run of plain `train` on the first split of each set, beside one fit of CatBoost"""
    training_seconds(as_table(*long_list(300)), "ordinal", "--target y")
    ratios = []
    for name, task, flags, table, theirs, rows in speed_sets():
        (own,) = training_seconds(table, task, flags)
        peer = timed(partial(theirs, *rows), runs=1, warm_up=False)[0]
        ratios.append(own / peer)
        say(f"{name}: {own:.1f} s, CatBoost {peer:.1f} s: {own / peer:.1f}x")
    say(f"median {np.median(ratios):.1f}x, at most {max(ratios):.1f}x")


@benchmark
def auto_time_limit():
    """autotune on the same rows, with a third of its own time as time_limit"""
    autotune(OrdinalRegressor(), *long_list(300))
    for name, task, _, _, _, rows in speed_sets():
        fit = partial(autotune, OrdinalRegressor() if task == "ordinal" else InstanceRanker(), *rows)
        limit = timed(fit, runs=1, warm_up=False)[0] / 3
        say(f"{name}: {timed(partial(fit, time_limit=limit), runs=1, warm_up=False)[0] / limit:.0%} of {limit:.1f} s")


def many_classes():
    rng = np.random.default_rng(0)
    y = np.arange(12_500) % 2500
    return rng.normal(size=(2500, 20))[y] + 0.5 * rng.normal(size=(len(y), 20)), y


def many_items():
    """50,000 users take 20 items each, of 50,000. Most are the popular ones of the user's taste."""
    rng = np.random.default_rng(0)
    users = np.arange(50_000).repeat(20)
    tastes = np.where(rng.random(len(users)) < 0.8, users % 50, rng.integers(50, size=len(users)))
    return pl.DataFrame({"user": users, "item": 1000 * tastes + (1000 * rng.random(len(users)) ** 2).astype(int)})


@benchmark
def auto_speed_large():
    """Plain `train` on large simulated data, beside the cheapest kind of model that it tries"""
    training_seconds(as_table(*long_list(300)), "ordinal", "--target y")
    for name, table, task, roles, cheapest in (
        ("a million rows", as_table(*make_queries(50_000, 20, 20)), "rank", RANK_ROLES, "--model linear"),
        ("2,500 classes", as_table(*many_classes()), "classify", "--target y", "--time-limit 0.001"),
        ("50,000 items", many_items(), "recommend", "--user user --item item", "--model factors"),
    ):
        own, least = training_seconds(table, task, roles, f"{roles} {cheapest}")
        say(f"{name}: {own:.0f} s, with {cheapest} {least:.0f} s: {own / least:.1f}x")


@benchmark
def auto_many_classes():
    """autotune with time_limit=10 on 10,000 simulated rows of 2,500 classes"""
    X, y = many_classes()
    start = time.perf_counter()
    model = autotune(PreferenceClassifier(), X[:10_000], y[:10_000], time_limit=10)
    say(f"{time.perf_counter() - start:.1f} s, accuracy {model.score(X[10_000:], y[10_000:]):.3f} on new rows")


@benchmark
def kernel_tuning():
    """One run of an RBF tune on California's split 0, and on the first of five folds of segment"""
    table = pl.read_csv(data("label_ranking", "segment", "data.csv.gz"), infer_schema_length=None)
    X, Y = (table.select(pl.col(f"^{prefix}.*$")).to_numpy().astype(float) for prefix in "AL")
    past, test = next(KFold(5, shuffle=True, random_state=0).split(X))
    X = StandardScaler().fit(X[past]).transform(X)
    for name, kind, (known, new) in (
        ("california", OrdinalRegressor, next(ordinal.splits("california", 1))),
        ("segment", LabelRanker, ((X[past], Y[past]), (X[test], Y[test]))),
    ):
        kind(kernel="rbf", n_components=5).fit(*known)
        start = time.perf_counter()
        model = tune(kind(kernel="rbf"), *known)
        say(f"{name}: {time.perf_counter() - start:.1f} s, score {model.score(*new):.4f}")
