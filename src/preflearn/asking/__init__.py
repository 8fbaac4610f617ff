"""Asking people to compare items: the questions, the answer file, and the page, which needs the extra `web`."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
