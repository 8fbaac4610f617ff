"""Models whose coefficients are the result, with their standard errors; and the designs of their surveys."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
