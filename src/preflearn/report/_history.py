"""Ratings over time."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator

from preflearn.consensus import DynamicRatings
from preflearn.report._plots import _axes, _short

_LEADERS = 5


def plot_history(
    model: DynamicRatings,
    items: Sequence[Any] | None = None,
    ax: Axes | None = None,
    *,
    level: float = 0.95,
    elo: bool = False,
) -> Axes:
    """Draw the `history` of some items with its intervals, by default of the five present leaders."""
    ax = _axes(ax)
    lines = []
    if items is None:
        board = model.leaderboard()
        items = (board.filter(kind=model.kinds_[0]) if "kind" in board.columns else board)["item"].to_list()[:_LEADERS]
    for item in items:
        time, score, lower, upper = (column.to_numpy() for column in model.history(item, level=level, elo=elo))
        lines += ax.plot(time, score, linewidth=1.2, marker="o", markersize=3, markevery=[-1])
        ax.fill_between(time, lower, upper, color=lines[-1].get_color(), alpha=0.1, linewidth=0)
    names = [_short(item) for item in items]
    for label in ax.legend(lines, names, frameon=False, loc="upper left", bbox_to_anchor=(1, 1)).get_texts():
        label.set_parse_math(False)
    ax.set_ylabel("score")
    ax.xaxis.set_major_locator(AutoDateLocator(minticks=2, maxticks=6) if model.has_dates_ else MaxNLocator(5))
    if model.has_dates_:
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    return ax
