"""What all pages share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from preflearn import report
from preflearn._utils.types import Floats
from preflearn.report import Matrix, Ranges, Section
from preflearn.tables._result import Result
from preflearn.tables._verdict import Verdict

SHOWN_ITEMS = 30
MATRIX_ITEMS = 8


def page_of(
    title: str, result: Result, verdict: Sequence[str], next_step: str, sections: Sequence[Section], **about: str
) -> str:
    about = {"Data": ", ".join(result.files) or "a table in memory", **about}
    about["Settings"] = " ".join(result.settings) or "the defaults"
    return report.page(
        title, verdict, next_step, sections, about=about, warnings=result.warnings, read_as=result.read_as
    )


def step_after(verdict: Verdict | None) -> str:
    if verdict is None or not verdict.rivals:
        return "Nothing here is set against a rival. Evaluate on rows whose answers are known."
    if any(rival.p_value is None for rival in verdict.rivals):
        return "These rows are too few to be sure. Test on more before you rely on the model."
    unbeaten = [rival for rival in verdict.rivals if not (rival.differs and rival.lead > 0)]
    if not unbeaten:
        return "Use the model on data like this, and test it again when newer answers are in."
    best = min(unbeaten, key=lambda rival: rival.lead)
    if best.differs:
        return f"Prefer {best.name} for now, and train with more rows or better columns."
    return f"The model is no proven gain over {best.name}. Keep to that, or collect more rows and test again."


def scores_of(board: pl.DataFrame, zero: float = 0.0) -> Ranges:
    bounds: list[Any] = [board[name] for name in ("lower", "upper") if name in board.columns]
    remarks = []
    if "best_rank" in board.columns:
        remarks = [f"place {a}" + f" to {b}" * (a != b) for a, b in board.select("best_rank", "worst_rank").rows()]
    names = [f"{rank}. {item}" for rank, item in board.select("rank", "item").rows()]
    return Ranges(
        names, board["score"], *bounds, remarks=remarks, zero=zero, written="{:,.0f}".format if zero else report.figure
    )


def head_to_head(names: list[Any], points: Floats) -> Section:
    meetings = points + points.T
    has_met = (meetings > 0) & ~np.eye(len(points), dtype=bool)
    shares = np.divide(points, meetings, out=np.full(points.shape, np.nan), where=has_met)
    note = "How often the row beat the column, of their meetings. A tie counts half. Blank where they never met."
    return Section("Head to head", note, [Matrix(list(map(str, names)), shares, meetings)])
