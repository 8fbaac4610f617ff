"""Learning from preferences: exact, fast and at home in scikit-learn."""

import lazy_loader

__version__ = "0.3.0"

# Names load on first use, so that a command imports only what it needs.
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in _names if name != "torch"]  # It would hide PyTorch after `from preflearn import *`.
