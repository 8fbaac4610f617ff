"""Recommending items to users."""

from preflearn.recommenders._recommender import Recommender, best_unseen, by_popularity, ndcg_and_recall, rows_of

__all__ = ["Recommender", "best_unseen", "by_popularity", "ndcg_and_recall", "rows_of"]
