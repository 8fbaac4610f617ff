"""One ranking of items from many votes, with no features.

The functions take `Y`, a table with a ranking per row: 1 is best, equal values tie, NaN is unranked.
"""

import lazy_loader

# Each name that __init__.pyi lists is imported when it is first used.
__getattr__, __dir__, _ = lazy_loader.attach_stub(__name__, __file__)

__all__ = [
    "BradleyTerry",
    "Consensus",
    "Mallows",
    "PlackettLuce",
    "Runners",
    "best_worst",
    "borda",
    "bucket_order",
    "copeland",
    "kemeny",
]
