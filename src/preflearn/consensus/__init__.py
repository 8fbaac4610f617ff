"""One ranking of items from many votes, with no features.

The functions take `Y`, a table with a ranking per row: 1 is best, equal values tie, NaN is unranked.
"""

from preflearn.consensus._bradley_terry import BradleyTerry
from preflearn.consensus._mallows import Mallows
from preflearn.consensus._plackett_luce import PlackettLuce
from preflearn.consensus._voting import Consensus, borda, bucket_order, copeland, kemeny

__all__ = ["BradleyTerry", "Consensus", "Mallows", "PlackettLuce", "borda", "bucket_order", "copeland", "kemeny"]
