"""Several evaluations of the same rows, set against the first."""

import numpy as np
import polars as pl

from preflearn._utils.errors import InputError
from preflearn.io import PathLike, read_qrels, read_trec_run
from preflearn.jobs._evaluation import Evaluation, Mean, Metrics
from preflearn.metrics import is_less_better, trec_measures_by_query
from preflearn.model_selection import Difference, comparison_table

_SHOWN_UNITS = 3


def evaluate_run(run: PathLike, qrels: PathLike, **options: object) -> Evaluation:
    """Measure a TREC run. The options are those of `trec_measures`."""
    judged, ranked = read_qrels(qrels), read_trec_run(run)
    queries, values = trec_measures_by_query(judged, ranked, **options)  # type: ignore[arg-type]
    counts = {"queries": len(queries), "missing_queries": len(judged.keys() - ranked.keys())}
    metrics: Metrics = {name: Mean(column) for name, column in values.items()}
    return Evaluation(counts, len(queries), metrics, dict, ids=pl.Series("query", queries))


def compare_evaluations(found: dict[str, Evaluation]) -> pl.DataFrame:
    """Return a row per metric and model."""
    first, *others = found.values()
    shared = [name for name in first.metrics if all(name in other.metrics for other in others)]
    if not shared or any(other.unit_names().to_list() != first.unit_names().to_list() for other in others):
        raise InputError("These models differ in their metrics, rows or groups. Compare models of one task and target.")
    tables, everything = [], np.arange(first.n_units)
    for name in shared:
        values = [one.metrics[name](everything) for one in found.values()]
        table = comparison_table(list(found), values, [_difference(other, first, name) for other in others])
        tables.append(table.select(pl.lit(name).alias("metric"), pl.all()))
    return pl.concat(tables)


def _difference(own: Evaluation, other: Evaluation, name: str) -> Difference:
    a, b = own.metrics[name], other.metrics[name]
    if name in own.without_interval:
        return Difference(a(np.arange(own.n_units)) - b(np.arange(own.n_units)))
    if isinstance(a, Mean) and isinstance(b, Mean) and a.is_plain:
        return Difference.of_means(a.values * 1.0, b.values * 1.0, -1 if is_less_better(name) else 1)
    return Difference.of_metrics(a, b, own.n_units)


def side_by_side(found: dict[str, Evaluation], metric: str) -> pl.DataFrame | None:
    """Return each model's value for each query or row, if the metric has such."""
    tables = {name: one.by_unit() for name, one in found.items()}
    first = next(iter(tables.values()))
    if metric not in first.columns:
        return None
    return first[:, :1].with_columns(table[metric].alias(name) for name, table in tables.items())


def verdicts(table: pl.DataFrame, metric: str, units: pl.DataFrame | None) -> list[str]:
    """Say for each rival whether it beats the first model, and where each does best."""
    (first, *rivals), lines = table.filter(pl.col("metric") == metric).to_dicts(), []
    sign, words = -1 if is_less_better(metric) else 1, metric.replace("_", " ")
    for rival in rivals:
        name, p_value = rival["model"], rival["p_value"]
        figures = f"{words} {rival['value']:.3f} against {first['value']:.3f}"
        if p_value is None:
            lines.append(f"These rows are too few to test {name} against {first['model']}: {figures}.")
        elif p_value < 0.05:
            word = "better" if sign * rival["difference"] > 0 else "worse"
            lines.append(f"{name} is {word} than {first['model']}: {figures}, p = {p_value:.2g}.")
        else:
            lines.append(f"These rows cannot tell {name} from {first['model']}: {figures}, p = {p_value:.2g}.")
        if units is not None:
            leads = units.select(unit=pl.nth(0).cast(pl.String), lead=sign * (units[name] - units[first["model"]]))
            lines += _where_ahead(name, leads, units.columns[0])
            lines += _where_ahead(first["model"], leads.with_columns(-pl.col("lead")), units.columns[0])
    if len(rivals) > 1:
        lines.append(
            f"With {len(rivals)} rivals, ask for p < {0.05 / len(rivals):.2g} to keep the risk of a fluke at 5%."
        )
    return lines


def _where_ahead(name: str, leads: pl.DataFrame, noun: str) -> list[str]:
    ahead = leads.filter(pl.col("lead") > 1e-12).sort("lead", descending=True, maintain_order=True)
    best = ", ".join(ahead["unit"].head(_SHOWN_UNITS).fill_null(""))
    return [f"  {name} leads on {len(ahead):,} of {leads['lead'].count():,}, most at {noun} {best}."] if best else []
