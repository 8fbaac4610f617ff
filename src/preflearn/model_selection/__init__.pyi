from ._autotune import autotune as autotune
from ._backtest import backtest as backtest
from ._calibrate import calibrate as calibrate
from ._compare import compare as compare, comparison_table as comparison_table
from ._dependence import design_effect as design_effect
from ._fitting import fit_and_test as fit_and_test
from ._folds import (
    Split as Split,
    compares_pairs as compares_pairs,
    forward_splits as forward_splits,
    split as split,
    units_of as units_of,
)
from ._held_out import FEW_TARGETS as FEW_TARGETS, FoldModel as FoldModel, Tested as Tested
from ._pipelines import last_step as last_step
from ._resampling import (
    Difference as Difference,
    bootstrap_interval as bootstrap_interval,
    holm as holm,
    student_interval as student_interval,
)
from ._scoring import (
    HeldOutScore as HeldOutScore,
    Scoring as Scoring,
    get_scorer as get_scorer,
    metric_function as metric_function,
)
from ._tune import tune as tune
