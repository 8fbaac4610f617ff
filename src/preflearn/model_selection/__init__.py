"""Choosing a model's settings on held-out groups."""

from preflearn.model_selection._autotune import autotune, autotune_with_folds as autotune_with_folds
from preflearn.model_selection._backtest import backtest
from preflearn.model_selection._calibrate import calibrate
from preflearn.model_selection._compare import compare, comparison_table as comparison_table
from preflearn.model_selection._folds import (
    Split as Split,
    compares_pairs as compares_pairs,
    forward_splits as forward_splits,
    split as split,
)
from preflearn.model_selection._held_out import (
    FoldModel as FoldModel,
    fit_with_folds as fit_with_folds,
    held_out_score as held_out_score,
    stops_early as stops_early,
)
from preflearn.model_selection._pipelines import last_step as last_step
from preflearn.model_selection._resampling import Difference as Difference, bootstrap_interval as bootstrap_interval
from preflearn.model_selection._scoring import (
    HeldOutScore as HeldOutScore,
    Scoring as Scoring,
    full_name as full_name,
    get_scorer,
    metric_function as metric_function,
)
from preflearn.model_selection._tune import tune, tune_with_folds as tune_with_folds

__all__ = ["autotune", "backtest", "calibrate", "compare", "get_scorer", "tune"]
