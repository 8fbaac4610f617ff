"""Node values, preferences and a loss give a value, a gradient and a curvature. Only `Objective` is public."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
