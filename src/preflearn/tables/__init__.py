"""Learning from raw tables, with the defaults, answers and files of the command line.

Data is a pandas or Polars frame, a list of dicts, or paths.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
