"""Whether the score that training states holds on new data. Set PREFLEARN_SIMULATIONS for fewer runs than 200."""

import os
import time
import warnings

import numpy as np
import polars as pl
from scipy.stats import sem

from benchmarks.harness import benchmark, say
from preflearn.tables import Ordinal, Rank, TableModel

SCENARIOS = ("signal", "noise", "repeated ids", "drift")
N_ROWS = 300
N_NEW_ROWS = 12_000
LIST_LENGTH = 5
ROWS_PER_ID = 5
PAST_YEARS = np.arange(2000, 2020)
NEW_YEARS = np.arange(2020, 2022)
TURN_PER_YEAR = np.pi / 2 / len(PAST_YEARS)


def simulated(scenario, n_rows, years, rng):
    """Return rows with four features and a grade from 0 to 3, in lists of five."""
    X = rng.normal(size=(n_rows, 4))
    noise = rng.normal(size=n_rows)
    columns = {}
    angle = 0.0
    if scenario == "repeated ids":  # A person keeps their features and most of their noise, which trees can memorise.
        person = rng.permutation(n_rows) // ROWS_PER_ID
        X = X[person]
        noise = 0.9 * noise[person] + np.sqrt(1 - 0.9**2) * rng.normal(size=n_rows)
        columns["person_id"] = person + (0 if years is PAST_YEARS else N_ROWS)
    if scenario == "drift":  # The second feature takes the place of the first.
        columns["year"] = years.repeat(n_rows // len(years))
        angle = TURN_PER_YEAR * (columns["year"] - PAST_YEARS[0])
    signal = np.cos(angle) * X[:, 0] + np.sin(angle) * X[:, 1] + 0.5 * np.abs(X[:, 2]) - 0.4
    merit = np.sqrt(2) * noise if scenario == "noise" else signal + noise
    columns["grade"] = np.digitize(merit, [-1, 0, 1])
    columns["query"] = np.arange(n_rows) // LIST_LENGTH
    return pl.DataFrame(X, ["a", "b", "c", "d"]).hstack(pl.DataFrame(columns))


def one_run(task, scenario, seed):
    """Return the verdict of training, and the same metric on new rows."""
    rng = np.random.default_rng([SCENARIOS.index(scenario), seed])
    past = simulated(scenario, N_ROWS, PAST_YEARS, rng)
    new = simulated(scenario, N_NEW_ROWS, NEW_YEARS, rng)
    if task == "rank":
        problem = Rank(target="grade", group="query")
    else:  # A row's time may be a feature, so only the user can say that it is none.
        problem = Ordinal(target="grade", time="year" if scenario == "drift" else None)
        past = past.drop("query")
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # On noise, training rightly warns.
        model = TableModel(problem).fit(past)
        stated = model.held_out_
        return stated, model.evaluate(new, metric=stated.metric).metrics[stated.metric]


def report(task):
    n_simulations = int(os.environ.get("PREFLEARN_SIMULATIONS", 200))
    for scenario in SCENARIOS:
        start = time.process_time()
        verdicts, found = zip(*(one_run(task, scenario, seed) for seed in range(n_simulations)), strict=True)
        stated = np.array([verdict.score for verdict in verdicts])
        lower, upper = np.transpose([verdict.bounds for verdict in verdicts])
        say(
            f"{scenario}: {np.mean((lower <= found) & (found <= upper)):.1%} of {n_simulations} intervals hold, "
            f"{np.mean([verdict.beats_baseline for verdict in verdicts]):.1%} beat the baseline; "
            f"stated {stated.mean():.3f}, found {np.mean(found):.3f} (± {sem(stated - found):.3f}), "
            f"width {np.mean(upper - lower):.3f}; {time.process_time() - start:.0f} s"
        )


@benchmark
def stated_scores_lists():
    """Plain training of `Rank` on 60 simulated lists: its 95% interval, against pairwise accuracy on 2,400 new ones"""
    report("rank")


@benchmark
def stated_scores_rows():
    """Plain training of `Ordinal` on 300 simulated rows: its 95% interval, against the MAE on 12,000 new ones"""
    report("ordinal")
