"""The page of a choice model's shares and demand."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from preflearn import report
from preflearn.report import Chart, Ranges, Section
from preflearn.tables._result import Result
from preflearn.tables._trained import Trained
from preflearn.tables.pages._common import page_of, step_after
from preflearn.tables.problems._market import Market


def market_page(title: str, result: Result, shares: pl.DataFrame, problem: Any, trained: Trained) -> str:
    """`shares` are those of the shelf as it is, among all the people."""
    shares = shares.sort("share", descending=True, maintain_order=True)
    first = shares.row(0, named=True)
    verdict = [f"{first['option']!r} gets the largest share of all the people, {first['share']:.1%}"]
    verdict[0] += f" (95%: {first['lower']:.1%} to {first['upper']:.1%})." if "lower" in first else "."
    if others := [f"{option!r} {share:.1%}" for option, share, *_ in shares[1:6].rows()]:
        verdict.append(f"Then come {', '.join(others)}.")
    sections = [
        Section("Shares", "The bars are 95% intervals." * ("lower" in first), [_ranges(shares, "option", "share")])
    ]
    rows = result.rows
    trait = rows.columns[0] if "people" in rows.columns else None
    swept = rows.columns[rows.columns.index("option") + 1]
    for own in [rows] if trait is None else rows.partition_by(trait, maintain_order=True):
        among = "" if trait is None else f" where {trait} is {own[trait][0] or 'missing'} ({own['people'][0]:,} people)"
        if swept != "share":
            sections.append(_demand(own, swept, among))
        elif trait is not None:
            sections.append(Section(f"Shares{among}", "", [_ranges(own, "option", "share")]))
    sections += _model_sections(problem, trained)
    step = "Compare shelves by these shares. They are of stated choices, and know nothing of awareness or availability."
    if trained.held_out is not None and not trained.held_out.beats_baseline:
        step = step_after(trained.held_out)
    return page_of(title, result, [*verdict, *result.notes], step, sections, Model=problem.describe(trained))


def _demand(rows: pl.DataFrame, swept: str, among: str) -> Section:
    note = f"Each option's share as its own {swept} changes, while the others stay as they are."
    if rows[swept].dtype.is_numeric():
        return Section(f"Demand{among}", note, [Chart.drawn(lambda ax: report.plot_demand(rows, swept, ax))])
    named = rows.with_columns(option=pl.format("{}: {}", "option", pl.col(swept)))
    return Section(f"Demand{among}", note, [_ranges(named, "option", "share")])


def _model_sections(problem: Any, trained: Trained) -> Iterator[Section]:
    if trained.table_encoder is not None:
        importances = Market(trained.estimator, trained.table_encoder).importances()
        if len(importances):
            yield Section("Importance", "", [_ranges(importances, "attribute", "importance")])
    worths = problem.estimates(trained)
    if "segment" in worths.columns:
        worths = worths.with_columns(term=pl.format("{}, in segment {}", "term", "segment"))
    remarks = [f"spread {spread:.2f}" for spread in worths.get_column("spread", default=[])]
    note = "Those of the average person. The spread is how much people differ." if remarks else ""
    values = worths["mean" if remarks else "coefficient"]
    yield Section(
        "Part-worths", note, [Ranges(worths["term"], values, worths["lower"], worths["upper"], remarks=remarks)]
    )
    if "wtp" in worths.columns:
        ratios = Ranges(*worths.select("term", "wtp", "wtp_lower", "wtp_upper").drop_nulls("wtp"))
        yield Section("Willingness to pay", f"In units of {problem.price}.", [ratios])


def _ranges(rows: pl.DataFrame, name: str, value: str) -> Ranges:
    bounds: list[Any] = [rows[own] for own in ("lower", "upper") if own in rows.columns]
    return Ranges(rows[name].to_list(), rows[value], *bounds, written="{:.1%}".format)
