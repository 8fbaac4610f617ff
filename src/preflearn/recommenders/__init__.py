"""Recommending items to users."""

from preflearn.recommenders._ids import Index, UnknownIdWarning, group_ids
from preflearn.recommenders._lists import by_popularity, ndcg_and_recall
from preflearn.recommenders._recommender import Recommender

__all__ = ["Index", "Recommender", "UnknownIdWarning", "by_popularity", "group_ids", "ndcg_and_recall"]
