"""Committees under drift, and online ordinal regression."""

import itertools

import numpy as np
import polars as pl
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import benchmark, data, say
from benchmarks.ordinal import splits
from preflearn import Committee, InstanceRanker, OrdinalRegressor
from preflearn.datasets import make_promotions
from preflearn.losses import Sigmoid
from preflearn.metrics import mean_absolute_error, pairwise_accuracy
from preflearn.model_selection import backtest
from preflearn.targets._groups import Groups

RULES = ("max", "sum", "min_position", "sum_position")


def cumulative(model, history):
    return 100 * backtest(model, *history)["cumulative"][-1]


def table_4(chunk_size, X, y, pools):
    """Every rule and number of closest experts, from one replay, as they all share their experts."""
    committee, grid = Committee(InstanceRanker(C=0.01), chunk_size, selection="closest"), {}
    for time, rows in enumerate(Groups.of(pools, len(y)).rows_in_order()):
        for rule, count in itertools.product(RULES, (1, 3, 5, 7, 9)) if time and np.ptp(y[rows]) else ():
            scores = committee.set_params(rule=rule, n_experts=count).predict(X[rows])
            grid.setdefault(rule, {}).setdefault(count, []).append(pairwise_accuracy(y[rows], scores))
        committee.partial_fit(X[rows], y[rows])
    return {rule: " ".join(f"{100 * np.mean(values):.1f}" for values in row.values()) for rule, row in grid.items()}


def selections(name):
    table = pl.read_csv(data("selection", name, "data.csv.gz"), infer_schema_length=None).sort(
        "time", maintain_order=True
    )
    X = table.drop("event", "time", "candidate", "selected").to_numpy()
    return StandardScaler().fit(X[: len(X) // 5]).transform(X), table["selected"].to_numpy(), table["event"].to_numpy()


@benchmark
def drift():
    """Cumulative pairwise accuracy in %, testing before training; linear experts with C=0.01"""
    for name in ("simulated", "mlb_allstar", "mlb_hall_of_fame"):
        history, expert = make_promotions() if name == "simulated" else selections(name), InstanceRanker(C=0.01)
        say(f"{name}: one model on all the past {cumulative(expert, history):.1f}")
        for selection in ("accuracy", "window", "closest"):
            say(f"  committee by {selection}: {cumulative(Committee(expert, selection=selection), history):.1f}")
        for chunk_size in (4, 5, 6) if name != "simulated" else ():
            say(f"  chunks of {chunk_size}, r = 1 3 5 7 9: {table_4(chunk_size, *history)}")


@benchmark
def online_ordinal():
    """Mean test MAE of linear ordinal regression after five online passes, with grades replaced at random"""
    names = "era esl lev swd winequality-red abalone bank computer california census".split()
    parts = [part for name in names for part in splits(name)]
    for noise, loss in itertools.product((0, 0.3), ("hinge", "sigmoid", Sigmoid(slope=3.0))):
        rng, errors = np.random.default_rng(0), []
        for (X, y), (X_test, y_test) in parts:
            y, model = (
                np.where(rng.random(len(y)) < noise, rng.choice(np.unique(y), len(y)), y),
                OrdinalRegressor(loss=loss),
            )
            for _ in range(5):
                model.partial_fit(X, y)
            errors.append(mean_absolute_error(y_test, model.predict(X_test)))
        say(f"{noise:.0%} noise, {loss}: {np.mean(errors):.4f}")
