"""Replaying history: test on each pool, then train on it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from preflearn import metrics, model_selection
from preflearn._utils.errors import InputError, counted
from preflearn._utils.sample import Sample
from preflearn.io import Data, Reading, as_table
from preflearn.preprocessing import TableEncoder
from preflearn.tables._fitting import configured
from preflearn.tables._measures import Mean, Measures, Metrics
from preflearn.tables._model import TableModel
from preflearn.tables._preparing import prepared
from preflearn.tables._result import Result, with_origin
from preflearn.tables._single_column import likely_columns
from preflearn.tables._trained import Trained
from preflearn.tables._verdict import Verdict
from preflearn.tables.problems._clicks import Clicks
from preflearn.tables.problems._rank import Rank
from preflearn.targets import Groups

_METRICS = ("hit_rate", "ndcg@10")


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Backtest(Result):
    """A row per pool, with how well a model of the pools before it ranked it."""

    verdict: Verdict
    """The hit rate with its interval, set against a random order and the best single column."""

    def to_dict(self) -> dict[str, Any]:
        """Return what the command prints as JSON."""
        return super().to_dict() | {"verdict": self.verdict.to_dict()}

    def page(self, title: str = "Backtest") -> str:
        """Return a self-contained HTML page."""
        from preflearn.tables.pages._evaluation import backtest_page

        return backtest_page(title, self)


@with_origin
def backtest(model: TableModel, data: Data) -> Backtest:
    """Rank each pool with a model of the pools before it, in the order of their times, or else of the rows.

    The model gives the recipe, for a `Rank` or `Select` problem, and need not be fitted. "auto" chooses anew as the
    past grows; no other kind is tuned. Features are scaled by the first fifth of the pools, so the future stays unseen.
    """
    if not isinstance(model.problem, Rank) or model.problem.single_group:
        raise InputError("A backtest needs pools. Use a Rank or Select problem with a group.")
    recipe = model._recipe()
    if others := recipe.search.given("cv", "time_limit", "baseline", "for_format", "metric"):
        raise InputError(f"`{min(others)}` does not apply to a backtest. Leave it out.")
    reading = model.reading or Reading()
    model.problem.refuse_others(reading.of_tasks(), model.problem.takes)
    problem, table = prepared(model.problem, as_table(data, reading), recipe.features)
    if isinstance(problem, Clicks):
        raise InputError("A backtest would take clicks for grades. Train on earlier showings, and evaluate on later.")
    examples = problem.examples(table)
    order = problem.in_order_of_time(examples.table)
    groups = examples.options["groups"][order]
    pools = Groups.of(groups, len(groups)).rows_in_order()
    early = examples.take(np.sort(order[np.concatenate(pools[: 1 + len(pools) // 5])]))
    encoder = problem.encoder(early, recipe).fit(early.table)
    kind = problem.kind(recipe)
    estimator: Any = configured(problem.unfitted(recipe, kind), kind, recipe, encoder)
    if problem.committee:
        estimator = problem.committee_of(estimator)
    past = examples.sample(encoder.transform(examples.table), order)
    rows = model_selection.backtest(
        estimator, past.X, past.y, metrics=_METRICS, autotune=kind == "auto", **past.options
    )
    if problem.time is not None:
        first_rows = order[[pool[0] for pool in pools]]
        rows = rows.insert_column(1, examples.table.text(problem.time)[first_rows].alias("time"))
    facts: dict[str, Any] = {"pools": len(rows), "tested": rows["pairwise_accuracy"].count()}
    facts |= {"cumulative": rows["cumulative"][-1]} | rows.select(pl.col(_METRICS).mean()).row(0, named=True)
    note = "{pools} pools, {tested} tested, mean pairwise accuracy {cumulative:.4f}, hit rate {hit_rate:.4f}"
    verdict = _verdict(problem, encoder, past, rows["hit_rate"])
    notes = [note.format(**facts), *verdict.lines()]
    read_as = problem.read_as(Trained(estimator, encoder, recipe), table)
    return Backtest(
        rows=rows,
        facts=facts,
        notes=notes,
        read_as=read_as,
        verdict=verdict,
        settings=model._settings(),
        is_of_pandas=table.origin == "pandas",
    )


def _verdict(problem: Rank, encoder: TableEncoder, sample: Sample, hits: pl.Series) -> Verdict:
    """`hits` has an entry per pool, in the order of their first rows. It is null for a pool that was not tested."""
    groups = sample.options["groups"]
    pools = Groups.of(groups, len(groups))
    grades = sample.y - min(sample.y.min(), 0)

    def of_tested(values: Any) -> Metrics:
        return {"hit_rate": Mean(np.where(hits.is_null(), np.nan, values))}

    by_chance = metrics.hit_rate(grades, np.zeros(len(grades)), groups=pools.codes, per_group=True)
    in_order = [by_chance.get(pools.codes[rows[0]], np.nan) for rows in pools.rows_in_order()]
    rivals = {}
    columns = encoder.features_by_column()

    def hit_rate_alone(name: str) -> float:
        X = sample.X[:, columns[name]]
        scores = problem.plain_estimator().fit(X, sample.y, **sample.options).predict(X)
        return float(metrics.hit_rate(grades, scores, groups=pools.codes))

    has_others = sample.X.shape[1] > max(map(len, columns.values()), default=0)
    if has_others and (names := likely_columns(sample, columns, False)):
        name = max(names, key=hit_rate_alone)
        X = sample.X[:, columns[name]]
        alone = model_selection.backtest(problem.plain_estimator(), X, sample.y, metrics=["hit_rate"], **sample.options)
        rivals[f"the column {name!r} alone"] = of_tested(alone["hit_rate"].to_numpy())
    rules = {"a random order": of_tested(in_order)}
    measures = Measures({}, len(hits), of_tested(hits.to_numpy()), lambda: rules, rivals=rivals)
    return measures.verdict(f"{counted(hits.count(), 'pools')}, from earlier ones alone")
