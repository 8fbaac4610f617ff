"""Simulated logs of clicks, whose relevance and position bias are known."""

import numpy as np
import polars as pl

from preflearn.targets import Groups

FEATURES = ["match", "freshness", "links"]
CURVE = np.array([1, 0.8, 0.35, 0.3, 0.15])


def judged(n_queries, seed=0):
    """Six results a query, with their chances of a click once they are seen."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(6 * n_queries, 3)).round(3)
    chance = 1 / (1 + np.exp(1 - X @ [1.2, 0.6, 0] - 0.5 * rng.normal(size=len(X))))
    rows = pl.DataFrame(X, FEATURES).with_row_index("doc")
    return rows.with_columns(query=pl.format(f"q{seed}-{{}}", pl.col("doc") // 6), chance=chance)


def log_of(rows, order="links", n_showings=10, curve=CURVE, shuffle=0.0, seed=0):
    """Show the first five by a column, with so much noise in each showing."""
    rng = np.random.default_rng(seed)
    log = pl.concat(rows.with_columns(showing=pl.format(f"{{}}/{turn}", "query")) for turn in range(n_showings))
    scores = log[order].to_numpy() + shuffle * rng.normal(size=len(log))
    log = log.with_columns(position=Groups.of(log["showing"].to_numpy(), len(log)).ranks(scores))
    log = log.filter(pl.col("position") <= len(curve)).sort("showing", "position")
    clicked = rng.random(len(log)) < log["chance"].to_numpy() * curve[log["position"].to_numpy() - 1]
    return log.select("showing", "query", "doc", "position", *FEATURES, clicked=clicked.astype(int))


def arguments(log):
    """Those of `InstanceRanker.fit`."""
    columns = {"y": "clicked", "groups": "showing", "positions": "position", "queries": "query", "ids": "doc"}
    return {"X": log.select(FEATURES).to_numpy()} | {name: log[column].to_numpy() for name, column in columns.items()}
