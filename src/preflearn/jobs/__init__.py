"""What the command line's tasks mean: which columns say what, and which results come out.

A job connects tables to an estimator. Nothing here is public.
"""

from preflearn.jobs._assessment import metric_table, weightiest_features
from preflearn.jobs._cluster import check_job, train_on_cluster
from preflearn.jobs._consensus import consensus_table, fit_games, shares_in_games, shares_in_rankings
from preflearn.jobs._interview import Interview
from preflearn.jobs._job import Job, Report
from preflearn.jobs._ranking import RankingJob
from preflearn.jobs._registry import JOBS, open_model

__all__ = [
    "JOBS",
    "Interview",
    "Job",
    "RankingJob",
    "Report",
    "check_job",
    "consensus_table",
    "fit_games",
    "metric_table",
    "open_model",
    "shares_in_games",
    "shares_in_rankings",
    "train_on_cluster",
    "weightiest_features",
]
