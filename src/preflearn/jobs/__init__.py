"""What the command line's tasks mean: which columns say what, and which results come out.

A job connects tables to an estimator. Nothing here is public.
"""

from preflearn.jobs._answer_sheet import Answer
from preflearn.jobs._best_worst import best_worst_table
from preflearn.jobs._cluster import check_job, train_on_cluster
from preflearn.jobs._consensus import consensus_table, shares_in_rankings
from preflearn.jobs._features import largest_weights, last_step
from preflearn.jobs._forecasting import ForecastJob
from preflearn.jobs._interview import Interview
from preflearn.jobs._job import Job
from preflearn.jobs._leaderboard import fixed_standings, moving_standings, shares_in_games
from preflearn.jobs._panel import Panel
from preflearn.jobs._ranking import RankingJob
from preflearn.jobs._registry import JOBS, open_model
from preflearn.jobs._settings import Settings, without_unset
from preflearn.jobs._streaming import predict_files

__all__ = [
    "JOBS",
    "Answer",
    "ForecastJob",
    "Interview",
    "Job",
    "Panel",
    "RankingJob",
    "Settings",
    "best_worst_table",
    "check_job",
    "consensus_table",
    "fixed_standings",
    "largest_weights",
    "last_step",
    "moving_standings",
    "open_model",
    "predict_files",
    "shares_in_games",
    "shares_in_rankings",
    "train_on_cluster",
    "without_unset",
]
