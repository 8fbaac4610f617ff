"""Choosing a model's settings on held-out groups."""

from preflearn.model_selection._autotune import autotune
from preflearn.model_selection._backtest import backtest
from preflearn.model_selection._scoring import get_scorer
from preflearn.model_selection._tune import tune

__all__ = ["autotune", "backtest", "get_scorer", "tune"]
