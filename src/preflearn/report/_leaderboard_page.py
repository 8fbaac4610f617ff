"""The page of `leaderboard`."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from preflearn._utils.types import Floats
from preflearn.consensus import DynamicRatings
from preflearn.report._history import plot_history
from preflearn.report._pages import Section, _picture, ranking_page

_PLOTTED_HISTORIES = 5


def leaderboard_page(
    title: str,
    facts: Mapping[str, Any],
    overall: pl.DataFrame,
    points: Floats,
    *,
    by_category: pl.DataFrame | None,
    judges: pl.DataFrame | None,
    ratings: DynamicRatings | None,
    level: float,
    elo: bool,
) -> str:
    sections = []
    if ratings is not None:
        leaders = overall["item"].to_list()[:_PLOTTED_HISTORIES]
        picture = _picture(lambda ax: plot_history(ratings, leaders, ax, level=level, elo=elo), 12)
        note = "The leaders' ratings as known at each time, with their intervals, on the scale of the latest table."
        sections.append(Section("History", note, picture))
    if by_category is not None:
        sections.append(Section("By category", "Each is shrunk towards the overall scores.", table=by_category))
    if judges is not None:
        note = "A typical judge's reliability is 1, and a coin's is 0. A positive lean favours the first side."
        sections.append(Section("Judges", note, table=judges))
    return ranking_page(title, facts, overall, points, sections)
