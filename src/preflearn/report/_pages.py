"""The self-contained HTML page of each command."""

import base64
import io
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib import resources
from typing import Any, NamedTuple

import jinja2
import matplotlib
import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from preflearn._utils.errors import counted
from preflearn._utils.types import Floats
from preflearn.metrics import METRICS, Answers, named_metric
from preflearn.report import _plots as plots

PLOTTED_ITEMS, MATRIX_ITEMS = 30, 12
_AUDIT_NOTE = (
    "The model gets as many places in each pool as were filled. An impact ratio is a group's rate over the highest "
    "rate. Below 0.8 is a usual sign of adverse impact. A higher one proves no fairness."
)


class Section(NamedTuple):
    title: str
    note: str = ""
    picture: str | None = None
    table: pl.DataFrame | None = None
    scrolls: bool = True
    terms: Mapping[str, str] | None = None
    """Words of the section, with what they mean."""


def evaluation_page(
    title: str,
    facts: Mapping[str, Any],
    metrics: pl.DataFrame,
    *,
    verdict: Sequence[str],
    answers: Answers | None,
    tables: Mapping[str, pl.DataFrame],
    confusion: tuple[Floats, Sequence[str]] | None,
    weights: Mapping[str, float],
) -> str:
    note = (
        "Intervals are about 95%, by groups or users, or else by rows. The baseline is the best rule that needs no "
        "model, such as a random order, a constant answer or the most popular items."
    )
    shares = metrics.filter(pl.max_horizontal(pl.col("value", "baseline").abs()) <= 1)
    picture = _picture(lambda ax: plots.plot_metrics(shares, ax), len(shares) + 1) if len(shares) else None
    sections = [
        Section("Metrics", note, picture, metrics, terms=meanings_of(metrics["metric"])),
        *([] if answers is None else _calibration_sections(answers)),
        *(
            Section(name, _AUDIT_NOTE if "rate_by_model" in rows.columns else "", table=rows)
            for name, rows in tables.items()
        ),
    ]
    if confusion is not None:
        picture = _picture(
            lambda ax: plots.plot_matrix(*confusion, ax).set(xlabel="predicted", ylabel="true"), len(confusion[1]) + 5
        )
        sections.append(Section("Confusion", "Counts, shaded by their share of each row.", picture))
    if weights:
        picture = _picture(lambda ax: plots.plot_weights(weights, ax), len(weights))
        sections.append(
            Section(
                "The largest weights",
                "Numbers are standardised, except in logits, and where scaling was turned off.",
                picture,
            )
        )
    return _page(title, facts, sections, verdict)


def meanings_of(names: Iterable[str]) -> dict[str, str]:
    """Explain those names that are metrics. Those that differ only in their cut-off or their layers share an entry."""
    alike: dict[str, list[str]] = {}
    for name in names:
        if name.partition("@")[0] in METRICS:
            metric = named_metric(name)
            alike.setdefault(metric.meaning + (" Less is better." if metric.sign < 0 else ""), []).append(name)
    return {", ".join(own): meaning for meaning, own in alike.items()}


def _calibration_sections(answers: Answers) -> list[Section]:
    calibration = (
        "Answers are sorted into tenths by their stated chance. On the line, chances can be taken "
        f"at their word. The mean difference, or expected calibration error, is {answers.calibration_error():.3f}."
    )
    coverage = "The surest answers are taken first. Precision is the share of those taken that are right."
    return [
        Section("Do the chances come true?", calibration, _picture(lambda ax: plots.plot_calibration(answers, ax), 10)),
        Section("Coverage against precision", coverage, _picture(lambda ax: plots.plot_coverage(answers, ax), 8)),
    ]


def ranking_page(
    title: str, facts: Mapping[str, Any], board: pl.DataFrame, points: Floats | None, more: Sequence[Section] = ()
) -> str:
    """`points` counts how often each of the first items of the board beat each other, a tie counting half."""
    best, sections = board.head(PLOTTED_ITEMS), []
    if "score" in board.columns:
        note = f"The best {len(best)}" + (", with their intervals." if "lower" in board.columns else ".")
        sections.append(Section("Scores", note, _picture(lambda ax: plots.plot_scores(best, ax), len(best))))
    sections += more
    if points is not None:
        names, meetings = board["item"].to_list()[: len(points)], points + points.T
        has_met = (meetings > 0) & ~np.eye(len(points), dtype=bool)
        shares = np.divide(points, meetings, out=np.full(points.shape, np.nan), where=has_met)
        picture = _picture(
            lambda ax: plots.plot_matrix(shares, names, ax, shares=True, counts=meetings), 1.4 * len(names) + 6
        )
        note = "How often the row beat the column, of their meetings, a tie counting half. Blank where they never met."
        sections.append(Section("Head to head", note, picture))
    return _page(title, facts, [*sections, Section("All items", table=board)], _leader(board))


def _leader(board: pl.DataFrame) -> list[str]:
    if len(board) < 2:
        return []
    first, second = board.head(2).to_dicts()
    if "rank" in first and first["rank"] == second["rank"]:
        return [f"{first['item']} and {second['item']} share the first place."]
    verdict = f"{first['item']} comes first, ahead of {second['item']}."
    if first.get("lower") is None or second.get("upper") is None:
        return [verdict]
    if first["lower"] > board["upper"][1:].max():
        return [f"{verdict} Its interval lies above all the others."]
    return [f"{verdict} Its interval overlaps others, so the order may change with more data."]


def backtest_page(title: str, facts: Mapping[str, Any], results: pl.DataFrame, verdict: Sequence[str] = ()) -> str:
    note, terms = "Each pool is ranked by a model of the pools before it.", meanings_of(results.columns)
    hits = _picture(lambda ax: plots.plot_backtest(results, ax, metric="hit_rate").set(ylabel="hit rate"), 10)
    sections = [
        Section("Accuracy over time", note, _picture(lambda ax: plots.plot_backtest(results, ax), 10)),
        Section("The shortlist over time", picture=hits, terms=terms),
    ]
    tested = results.drop_nulls("pairwise_accuracy")
    latest = tested.tail(max(1, len(tested) // 4))
    over_time = (
        f"From the past alone, the model ordered {facts['cumulative']:.0%} of the pairs rightly (chance gives 50%), "
        f"and its hit rate was {facts['hit_rate']:.0%}. "
        f"On the latest {counted(len(latest), 'tested pools')} these were "
        f"{latest['pairwise_accuracy'].to_numpy().mean():.0%} and {latest['hit_rate'].to_numpy().mean():.0%}."
    )
    if "experts" in results.columns:
        sections.append(
            Section("Which experts voted", picture=_picture(lambda ax: plots.plot_experts(results, ax), 10))
        )
    return _page(title, facts, [*sections, Section("All pools", table=results)], [*verdict, over_time])


def _picture(draw: Callable[[Axes], Any], n_rows: float) -> str:
    figure, buffer = Figure(figsize=(8, 0.9 + 0.26 * n_rows), layout="constrained"), io.BytesIO()
    # Text stays text, so the browser's fonts cover the scripts that Matplotlib's lack.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        draw(figure.subplots())
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    return base64.b64encode(buffer.getvalue()).decode()


def _page(title: str, facts: Mapping[str, Any], sections: list[Section], verdict: Sequence[str] = ()) -> str:
    """The first line of the verdict is the main one."""
    template = jinja2.Environment(autoescape=True).from_string(
        resources.files(__package__).joinpath("page.html").read_text("utf-8")
    )
    return template.render(title=title, facts=facts, sections=sections, verdict=verdict, cell=_cell)


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.3f}" if abs(value) < 100 else f"{value:,.0f}"
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return "" if value is None else str(value)
