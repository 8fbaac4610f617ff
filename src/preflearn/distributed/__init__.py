"""Rows that stay on Dask's workers. Nothing here is public, and Dask is imported only once its data turns up."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
