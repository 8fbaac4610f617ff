from ._best_worst import best_worst as best_worst
from ._boards import refuse_deciding_covariate as refuse_deciding_covariate
from ._bradley_terry import BradleyTerry as BradleyTerry, board_and_effects as board_and_effects
from ._categories import leaderboards_by as leaderboards_by
from ._choices import Choices as Choices
from ._contests import Contests as Contests, name_digests as name_digests
from ._dynamic_ratings import (
    DynamicRatings as DynamicRatings,
    places_among_held as places_among_held,
    ratings_until as ratings_until,
)
from ._intervals import MAX_SCORED_ITEMS as MAX_SCORED_ITEMS
from ._judges import weigh_judges as weigh_judges
from ._mallows import Mallows as Mallows
from ._ordering import cheapest_order as cheapest_order
from ._plackett_luce import PlackettLuce as PlackettLuce, plackett_luce_bounds as plackett_luce_bounds
from ._profile import Profile as Profile, borda_points as borda_points, shared_ranks as shared_ranks
from ._reliability import Votes as Votes, p_of_random_places as p_of_random_places
from ._runners import Runners as Runners
from ._times import as_dates as as_dates, as_times as as_times
from ._voting import (
    Consensus as Consensus,
    borda as borda,
    bucket_order as bucket_order,
    copeland as copeland,
    kemeny as kemeny,
    reported as reported,
)
from ._worths import minimise as minimise
