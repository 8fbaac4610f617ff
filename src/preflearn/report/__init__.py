"""Plots. Each draws on a Matplotlib `ax`, by default a new one, and returns it."""

import lazy_loader

__getattr__, __dir__, _ = lazy_loader.attach_stub(__name__, __file__)
__all__ = [
    "plot_backtest",
    "plot_demand",
    "plot_experts",
    "plot_history",
    "plot_matrix",
    "plot_metrics",
    "plot_preferences",
    "plot_scores",
    "plot_utility",
    "plot_weights",
]
