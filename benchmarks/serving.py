"""Scoring a request's raw rows with a loaded model."""

from functools import partial

import polars as pl

from benchmarks.harness import benchmark, data, say, timed
from preflearn.tables import Rank, TableModel

N_ROWS = 100


def horse_races():
    """Return the training rows, the first test rows, and the names of the features."""
    races = pl.read_csv(data("ltr", "hk_horse_racing", "data.csv.gz"), infer_schema_length=None)
    features = races.columns[-40:]
    past = races.filter(pl.col("split") != "test").select("race_id", "relevance", *features)
    return past, races.filter(split="test").select("race_id", *features).head(N_ROWS), features


def lightgbm_booster(past, features):
    from lightgbm import LGBMRanker

    sizes = past["race_id"].rle().struct["len"].to_numpy()
    rows = with_categories(past.to_pandas()[features])
    return LGBMRanker(verbose=-1, n_jobs=1).fit(rows, past["relevance"].to_numpy(), group=sizes).booster_


def with_categories(frame):
    return frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number").columns, "category"))


@benchmark
def serving():
    """`TableModel.predict` on 100 raw rows of horse races, by trees, beside LightGBM on the same pandas frame"""
    past, new, features = horse_races()
    model = TableModel(Rank(target="relevance", group="race_id"), model="trees").fit(past)
    booster = lightgbm_booster(past, features)
    frame = new.to_pandas()[features]
    ready = with_categories(frame)

    def milliseconds(call):
        return 1000 * timed(call, runs=301)[0]

    theirs = milliseconds(lambda: booster.predict(with_categories(frame), num_threads=1))
    prepared = milliseconds(partial(booster.predict, ready, num_threads=1))
    say(f"LightGBM: {theirs:.2f} ms, or {prepared:.2f} ms if the frame's text is of the dtype category already")
    for name, rows in (("pandas", new.to_pandas()), ("Polars", new), ("dicts", new.to_dicts())):
        ours = milliseconds(partial(model.predict, rows))
        say(f"from {name}: {ours:.2f} ms, {ours / theirs:.2f}x and {ours / prepared:.2f}x LightGBM's time")
    alone = milliseconds(partial(model.estimator_.predict, model.encoder_.transform(new)))
    say(f"the trees alone: {alone:.2f} ms")
