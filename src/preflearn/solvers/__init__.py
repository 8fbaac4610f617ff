"""Minimise ½‖w‖² + C · risk, and prove how close the result is. Nothing here is public."""

import lazy_loader

SOLVERS = ("auto", "newton", "dual", "online")

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
