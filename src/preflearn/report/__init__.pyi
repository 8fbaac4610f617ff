from ._blocks import (
    MOST_MATRIX_NAMES as MOST_MATRIX_NAMES,
    Chart as Chart,
    Matrix as Matrix,
    Ranges as Ranges,
    Rows as Rows,
    figure as figure,
    percent as percent,
)
from ._history import plot_history as plot_history
from ._page import Section as Section, page as page
from ._plots import (
    plot_backtest as plot_backtest,
    plot_calibration as plot_calibration,
    plot_coverage as plot_coverage,
    plot_demand as plot_demand,
    plot_experts as plot_experts,
    plot_matrix as plot_matrix,
    plot_metrics as plot_metrics,
    plot_preferences as plot_preferences,
    plot_scores as plot_scores,
    plot_utility as plot_utility,
    plot_weights as plot_weights,
)
