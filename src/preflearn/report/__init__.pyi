from ._history import plot_history as plot_history
from ._leaderboard_page import leaderboard_page as leaderboard_page
from ._pages import (
    MATRIX_ITEMS as MATRIX_ITEMS,
    backtest_page as backtest_page,
    evaluation_page as evaluation_page,
    ranking_page as ranking_page,
)
from ._plots import (
    plot_backtest as plot_backtest,
    plot_experts as plot_experts,
    plot_matrix as plot_matrix,
    plot_metrics as plot_metrics,
    plot_preferences as plot_preferences,
    plot_scores as plot_scores,
    plot_utility as plot_utility,
    plot_weights as plot_weights,
)
from ._shortlist import shortlist_page as shortlist_page
