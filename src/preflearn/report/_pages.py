"""The self-contained HTML page of each command."""

import base64
import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from importlib import resources
from typing import Any, NamedTuple

import jinja2
import matplotlib
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from preflearn._utils.types import Floats
from preflearn.report import _plots as plots

PLOTTED_ITEMS, MATRIX_ITEMS = 30, 12


class Section(NamedTuple):
    title: str
    note: str = ""
    picture: str | None = None
    table: pl.DataFrame | None = None


def evaluation_page(
    title: str,
    facts: Mapping[str, Any],
    metrics: pl.DataFrame,
    tables: Mapping[str, pl.DataFrame],
    confusion: tuple[Floats, Sequence[str]] | None,
    weights: Mapping[str, float],
) -> str:
    note = (
        "Intervals are about 95%, from resampling the groups or users, or else the rows. The baseline knows nothing of "
        "the row: it is the model's answers shuffled, or for lists of recommendations the most popular items."
    )
    shares = metrics.filter(pl.max_horizontal(pl.col("value", "baseline").abs()) <= 1)
    picture = _picture(lambda ax: plots.plot_metrics(shares, ax), len(shares) + 1) if len(shares) else None
    sections = [
        Section("Metrics", note, picture, metrics),
        *(Section(name, table=rows) for name, rows in tables.items()),
    ]
    if confusion is not None:
        picture = _picture(
            lambda ax: plots.plot_matrix(*confusion, ax).set(xlabel="predicted", ylabel="true"), len(confusion[1]) + 5
        )
        sections.append(Section("Confusion", "Counts, shaded by their share of each row.", picture))
    if weights:
        picture = _picture(lambda ax: plots.plot_weights(weights, ax), len(weights))
        sections.append(
            Section("The largest weights", "Numbers are standardised, except in logits and with --no-scale.", picture)
        )
    return _page(title, facts, sections)


def ranking_page(
    title: str, facts: Mapping[str, Any], board: pl.DataFrame, win_shares: Floats | None, more: Sequence[Section] = ()
) -> str:
    """`win_shares` is between the first items of the board."""
    best, sections = board.head(PLOTTED_ITEMS), []
    if "score" in board.columns:
        note = f"The best {len(best)}" + (", with their intervals." if "lower" in board.columns else ".")
        sections.append(Section("Scores", note, _picture(lambda ax: plots.plot_scores(best, ax), len(best))))
    sections += more
    if win_shares is None:
        return _page(title, facts, [*sections, Section("All items", table=board)])
    names = board["item"].to_list()[: len(win_shares)]
    picture = _picture(lambda ax: plots.plot_matrix(win_shares, names, ax, shares=True), len(names) + 6)
    note = "How often the row beat the column, a tie counting half. Blank where they never met."
    return _page(title, facts, [*sections, Section("Head to head", note, picture), Section("All items", table=board)])


def backtest_page(title: str, facts: Mapping[str, Any], results: pl.DataFrame) -> str:
    note = "Each pool is ranked by a model of the pools before it."
    sections = [Section("Accuracy over time", note, _picture(lambda ax: plots.plot_backtest(results, ax), 10))]
    if "experts" in results.columns:
        sections.append(
            Section("Which experts voted", picture=_picture(lambda ax: plots.plot_experts(results, ax), 10))
        )
    return _page(title, facts, [*sections, Section("All pools", table=results)])


def _picture(draw: Callable[[Axes], Any], n_rows: int) -> str:
    figure, buffer = Figure(figsize=(8, 0.9 + 0.26 * n_rows), layout="constrained"), io.BytesIO()
    # Text stays text, so the browser's fonts cover the scripts that Matplotlib's lack.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        draw(figure.subplots())
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    return base64.b64encode(buffer.getvalue()).decode()


def _page(title: str, facts: Mapping[str, Any], sections: list[Section]) -> str:
    template = jinja2.Environment(autoescape=True).from_string(
        resources.files(__package__).joinpath("page.html").read_text("utf-8")
    )
    return template.render(title=title, facts=facts, sections=sections, cell=_cell)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3f}" if abs(value) < 100 else f"{value:,.0f}"
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return "" if value is None else str(value)
