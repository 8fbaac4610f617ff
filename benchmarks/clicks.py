"""Learning and judging from simulated clicks on the real grades of MQ2008."""

import itertools
import subprocess
import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.harness import benchmark, say, timed, train
from benchmarks.ranking_accuracy import mq2008
from preflearn.metrics import ndcg
from preflearn.tables import compare
from preflearn.targets import Groups

PLACES = np.arange(1.0, 11)
CURVES = {
    "eta 0": PLACES**0,
    "eta 1": PLACES**-1,
    "eta 2": PLACES**-2,
    "no power": np.array([1, 0.9, 0.75, 0.35, 0.3, 0.28, 0.12, 0.1, 0.1, 0.15]),
}
CLICK_CHANCES = np.array([0.1, 0.4, 1])
FEATURES = [f"f{number}" for number in range(1, 47)]
WEAK_RANKERS = {"BM25": "f25", "PageRank": "f41"}
SEEDS = range(3)


def judged(*parts):
    X, grades, queries = mq2008(*parts)
    rows = pl.DataFrame(X, FEATURES).with_columns(query=queries, grade=grades.astype(int))
    return rows.with_row_index("doc")


def log_of(rows, order, curve, seed, n_showings=10):
    """The file lists no query's rows by grade, but ties are broken at random all the same."""
    rng = np.random.default_rng(seed)
    scores = rows[order].to_numpy() + 1e-9 * rng.random(len(rows))
    top = rows.with_columns(position=Groups.of(rows["query"].to_numpy(), len(rows)).ranks(scores))
    top = top.filter(pl.col("position") <= len(curve))
    log = pl.concat(top.with_columns(showing=pl.col("query") * 1000 + turn) for turn in range(n_showings))
    log = log.sort("showing", "position")
    chances = CLICK_CHANCES[log["grade"].to_numpy()] * curve[log["position"].to_numpy() - 1]
    return log.drop("grade").with_columns(clicked=rng.random(len(log)) < chances)


def true_ndcg(rows, scores):
    return ndcg(rows["grade"], scores, groups=rows["query"], k=10)


def peers(log):
    """Each with its defaults, and its own correction for position."""
    import lightgbm
    import xgboost

    X, clicked = log.select(FEATURES).to_numpy(), log["clicked"].to_numpy().astype(int)
    sizes = log["showing"].rle().struct["len"].to_numpy()
    rows = lightgbm.Dataset(X, clicked, group=sizes, position=log["position"].to_numpy() - 1)
    theirs = xgboost.XGBRanker(lambdarank_unbiased=True, lambdarank_pair_method="topk", n_jobs=1)
    return {
        "LightGBM": lightgbm.train({"objective": "lambdarank", "verbose": -1, "num_threads": 1}, rows),
        "XGBoost": theirs.fit(X, clicked, group=sizes),
    }


@benchmark
def clicks():
    """Ten showings of each query's top ten in S1 to S3, by plain train; true NDCG@10 on S4 and S5; mean of 3 logs"""
    warnings.simplefilter("ignore")
    past, test = judged(0, 1, 2), judged(3, 4)
    say(f"from the true grades: {true_ndcg(test, train('rank', past, '--id doc').predict(test)):.3f}")
    for (ranker, order), (name, curve) in itertools.product(WEAK_RANKERS.items(), CURVES.items()):
        found, errors = {"shown": [true_ndcg(test, test[order])]}, []
        for seed in SEEDS:
            log = log_of(past, order, curve, seed)
            model = train("rank", log, "--id doc")
            errors.append(np.abs(model.examination_(PLACES[:5]) / curve[:5] - 1).max())
            raw = train("rank", log, "--id doc --position-bias 0 --model linear")
            scores = {"preflearn": model.predict(test), "uncorrected": raw.predict(test)}
            scores |= {peer: fitted.predict(test.select(FEATURES).to_numpy()) for peer, fitted in peers(log).items()}
            for method, own in scores.items():
                found.setdefault(method, []).append(true_ndcg(test, own))
        figures = ", ".join(f"{method} {np.mean(values):.3f}" for method, values in found.items())
        say(f"{ranker}, {name}: {figures}; the curve is off by at most {', '.join(f'{one:.0%}' for one in errors)}")


@benchmark
def click_verdicts():
    """Five linear rankers from S1 to S3, compared in pairs on three logs of S4 and S5 for each order and curve"""
    warnings.simplefilter("ignore")
    past, test = judged(0, 1, 2), judged(3, 4)
    columns = {"all": "f*", "BM25": "f25", "PageRank": "f41", "title": "f3,f13,f23", "language model": "f40"}
    models = {name: train("rank", past, f"--id doc --model linear --columns {own}") for name, own in columns.items()}
    truth = {name: true_ndcg(test, model.predict(test)) for name, model in models.items()}
    say(", ".join(f"{name} {value:.3f}" for name, value in truth.items()))
    for (ranker, order), (name, curve) in itertools.product(WEAK_RANKERS.items(), CURVES.items()):
        rows = []
        for seed, pair in itertools.product(SEEDS, itertools.combinations(models, 2)):
            log = log_of(test, order, curve, seed)
            found = compare([models[one] for one in pair], log, target="clicked").rows.row(1, named=True)
            lead = truth[pair[1]] - truth[pair[0]]
            rows.append((abs(lead) >= 0.05, found["difference"] * lead > 0, found["p_value"] < 0.05))
        is_clear, is_right, is_significant = np.array(rows).T
        say(
            f"{ranker}, {name}: {is_right[is_clear].sum()} of {is_clear.sum()} clear pairs in the true order; "
            f"{(is_significant & ~is_right).sum()} of {len(rows)} significant the wrong way"
        )


@benchmark
def long_click_log():
    """train rank --model linear on CSV logs of 4,000 results with 8 features, whose top ten changes at each showing"""
    rng = np.random.default_rng(0)
    results = pl.DataFrame(rng.normal(size=(4000, 8)).round(3)).with_row_index("doc")
    relevance = 1 / (1 + np.exp(1 - results["column_0"].to_numpy()))
    with TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        for block in range(10):
            queries = rng.integers(200, size=100_000)
            docs = 20 * queries[:, None] + np.arange(20)
            order = np.argsort(results["column_1"].to_numpy()[docs] + rng.normal(size=docs.shape))[:, :10]
            docs = np.take_along_axis(docs, order, axis=1)
            log = results[docs.ravel()].with_columns(
                showing=np.arange(100_000).repeat(10) + block * 100_000,
                query=queries.repeat(10),
                position=np.tile(np.arange(1, 11), 100_000),
                clicked=(rng.random(docs.shape) < relevance[docs] / PLACES).ravel().astype(int),
            )
            with path.open("a") as file:
                log.write_csv(file, include_header=block == 0)
            if block in (0, 9):
                line = f"train rank {path} --id doc --model linear -o {folder}/m.plm"
                code = f"from benchmarks.harness import *; command({line!r}); print(round(peak_megabytes()))"
                run = [sys.executable, "-c", code]
                seconds, peak = timed(lambda run=run: subprocess.check_output(run, text=True), runs=1, warm_up=False)
                say(f"{block + 1} million rows, {path.stat().st_size / 1e6:.0f} MB: {seconds:.0f} s, {peak.strip()} MB")
