"""Recommending items to users."""

from preflearn.recommenders._recommender import Recommender

__all__ = ["Recommender"]
