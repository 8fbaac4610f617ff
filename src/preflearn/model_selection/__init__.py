"""Choosing a model's settings on held-out groups."""

from preflearn.model_selection._autotune import autotune
from preflearn.model_selection._backtest import backtest
from preflearn.model_selection._calibrate import calibrate
from preflearn.model_selection._compare import compare, comparison_table as comparison_table
from preflearn.model_selection._fitting import fit_and_test as fit_and_test
from preflearn.model_selection._folds import (
    Split as Split,
    compares_pairs as compares_pairs,
    forward_splits as forward_splits,
    split as split,
    units_of as units_of,
)
from preflearn.model_selection._held_out import FoldModel as FoldModel, Tested as Tested
from preflearn.model_selection._pipelines import last_step as last_step
from preflearn.model_selection._resampling import Difference as Difference, bootstrap_interval as bootstrap_interval
from preflearn.model_selection._scoring import (
    HeldOutScore as HeldOutScore,
    Scoring as Scoring,
    full_name as full_name,
    get_scorer,
    metric_function as metric_function,
)
from preflearn.model_selection._tune import tune

__all__ = ["autotune", "backtest", "calibrate", "compare", "get_scorer", "tune"]
