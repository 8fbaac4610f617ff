"""Plots. Each draws on a Matplotlib `ax`, by default a new one, and returns it."""

from preflearn.report._history import plot_history
from preflearn.report._leaderboard_page import leaderboard_page as leaderboard_page
from preflearn.report._pages import (
    MATRIX_ITEMS as MATRIX_ITEMS,
    backtest_page as backtest_page,
    evaluation_page as evaluation_page,
    ranking_page as ranking_page,
)
from preflearn.report._plots import (
    plot_backtest,
    plot_experts,
    plot_matrix,
    plot_metrics,
    plot_preferences,
    plot_scores,
    plot_utility,
    plot_weights,
)
from preflearn.report._shortlist import shortlist_page as shortlist_page

__all__ = [
    "plot_backtest",
    "plot_experts",
    "plot_history",
    "plot_matrix",
    "plot_metrics",
    "plot_preferences",
    "plot_scores",
    "plot_utility",
    "plot_weights",
]
