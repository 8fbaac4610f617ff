"""Choosing a model's settings on held-out groups."""

import lazy_loader

__getattr__, __dir__, _ = lazy_loader.attach_stub(__name__, __file__)
__all__ = ["autotune", "backtest", "calibrate", "compare", "get_scorer", "tune"]
