"""Plots. Each draws on a Matplotlib `ax`, by default a new one, and returns it."""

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

__all__ = [
    "plot_backtest",
    "plot_experts",
    "plot_matrix",
    "plot_metrics",
    "plot_preferences",
    "plot_scores",
    "plot_utility",
    "plot_weights",
]
