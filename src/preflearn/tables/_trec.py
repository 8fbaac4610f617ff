"""TREC runs, measured against their judgements as trec_eval does."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from preflearn import metrics
from preflearn._utils.errors import InputError
from preflearn.io import PathLike, read_qrels, read_trec_run
from preflearn.tables._comparison import Comparison, comparison_of
from preflearn.tables._evaluation import Evaluation, evaluation_of
from preflearn.tables._measures import Mean, Measures, Metrics
from preflearn.tables._requests import Measuring


def evaluate_run(run: PathLike, qrels: PathLike, **options: Any) -> Evaluation:
    """Measure a TREC run. The options are `metric`, `k`, `empty`, `relevant` and `missing` of `Measuring`."""
    return evaluation_of("trec", _measures(run, qrels, options))


def compare_runs(runs: Sequence[PathLike], qrels: PathLike, **options: Any) -> Comparison:
    """Set each TREC run against the first. The options are those of `evaluate_run`."""
    if len(runs) < 2:
        raise InputError("Name two or more different runs, and then the qrels.")
    return comparison_of({str(run): _measures(run, qrels, options) for run in runs})


def _measures(run: PathLike, qrels: PathLike, options: dict[str, Any]) -> Measures:
    if options.keys() - {"metric", "k", "empty", "relevant", "missing"}:
        raise InputError("A TREC run takes `metric`, `k`, `empty`, `relevant` and `missing`. Leave out the rest.")
    request = Measuring(**options)
    settings = request.given("k", "empty", "relevant", "missing")
    if (k := (request.full_metric or "").partition("@")[2]).isdecimal():
        settings["k"] = int(k)
    judged = read_qrels(qrels)
    ranked = read_trec_run(run)
    queries, values = metrics.trec_measures_by_query(judged, ranked, **settings)
    counts = {"queries": len(queries), "missing_queries": len(judged.keys() - ranked.keys())}
    found: Metrics = {name: Mean(column) for name, column in values.items()}
    return Measures(counts, len(queries), found, ids=pl.Series("query", queries)).only(request.full_metric)
