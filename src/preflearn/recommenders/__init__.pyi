from ._ids import Index as Index, group_ids as group_ids, warn_of_unknown as warn_of_unknown
from ._lists import by_popularity as by_popularity, ndcg_and_recall as ndcg_and_recall
from ._recommender import Recommender as Recommender
