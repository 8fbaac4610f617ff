"""Logs of clicks: their repeated showings merged, and the chance that each position is seen."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
