"""What the command line's tasks mean: which columns say what, and which results come out.

A job connects tables to an estimator. Nothing here is public.
"""

from preflearn.jobs._answer_sheet import Answer
from preflearn.jobs._audit import audit_lines, with_impact_ratios
from preflearn.jobs._best_worst import best_worst_table
from preflearn.jobs._cluster import check_job, train_on_cluster
from preflearn.jobs._comparison import compare_evaluations, evaluate_run, side_by_side, verdicts
from preflearn.jobs._consensus import consensus_table, points_in_rankings
from preflearn.jobs._evaluation import Evaluation
from preflearn.jobs._features import largest_weights
from preflearn.jobs._fingerprints import seen_in_training
from preflearn.jobs._forecasting import ForecastJob
from preflearn.jobs._inspection import facts_of, learned_table, names_of, note_training, why_above
from preflearn.jobs._interview import Interview
from preflearn.jobs._job import Job
from preflearn.jobs._leaderboard import Standings as Standings, fixed_standings, moving_standings, points_in_games
from preflearn.jobs._panel import Panel
from preflearn.jobs._ranking import SHORTLIST_METRICS, RankingJob
from preflearn.jobs._registry import JOBS, open_model
from preflearn.jobs._settings import Settings, without_unset
from preflearn.jobs._shortlist import best_first, list_column, prepare_shortlist
from preflearn.jobs._streaming import predict_files
from preflearn.model_selection import last_step

__all__ = [
    "JOBS",
    "SHORTLIST_METRICS",
    "Answer",
    "Evaluation",
    "ForecastJob",
    "Interview",
    "Job",
    "Panel",
    "RankingJob",
    "Settings",
    "audit_lines",
    "best_first",
    "best_worst_table",
    "check_job",
    "compare_evaluations",
    "consensus_table",
    "evaluate_run",
    "facts_of",
    "fixed_standings",
    "largest_weights",
    "last_step",
    "learned_table",
    "list_column",
    "moving_standings",
    "names_of",
    "note_training",
    "open_model",
    "points_in_games",
    "points_in_rankings",
    "predict_files",
    "prepare_shortlist",
    "seen_in_training",
    "side_by_side",
    "train_on_cluster",
    "verdicts",
    "why_above",
    "with_impact_ratios",
    "without_unset",
]
