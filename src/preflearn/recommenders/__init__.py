"""Recommending items to users."""

from preflearn.recommenders._lists import Index, by_popularity, ndcg_and_recall
from preflearn.recommenders._recommender import Recommender

__all__ = ["Index", "Recommender", "by_popularity", "ndcg_and_recall"]
