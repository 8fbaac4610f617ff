"""One ranking of items from many votes, with no features.

The functions take `Y`, a table with a ranking per row: 1 is best, equal values tie, NaN is unranked.
"""

from preflearn.consensus._best_worst import best_worst
from preflearn.consensus._boards import refuse_deciding_covariate as refuse_deciding_covariate
from preflearn.consensus._bradley_terry import BradleyTerry, board_and_effects as board_and_effects
from preflearn.consensus._categories import leaderboards_by as leaderboards_by
from preflearn.consensus._dynamic_ratings import DynamicRatings as DynamicRatings
from preflearn.consensus._intervals import MAX_SCORED_ITEMS as MAX_SCORED_ITEMS
from preflearn.consensus._judges import weigh_judges as weigh_judges
from preflearn.consensus._mallows import Mallows
from preflearn.consensus._ordering import cheapest_order as cheapest_order
from preflearn.consensus._plackett_luce import (
    Choices as Choices,
    PlackettLuce,
    plackett_luce_bounds as plackett_luce_bounds,
)
from preflearn.consensus._profile import Profile as Profile, borda_points as borda_points, shared_ranks as shared_ranks
from preflearn.consensus._times import as_dates as as_dates, as_times as as_times
from preflearn.consensus._voting import Consensus, borda, bucket_order, copeland, kemeny, reported as reported
from preflearn.consensus._worths import minimise as minimise

__all__ = [
    "BradleyTerry",
    "Consensus",
    "Mallows",
    "PlackettLuce",
    "best_worst",
    "borda",
    "bucket_order",
    "copeland",
    "kemeny",
]
