from ._aggregate import Aggregating as Aggregating, Aggregation as Aggregation, aggregate as aggregate
from ._backtest import Backtest as Backtest, backtest as backtest
from ._boards import Showing as Showing
from ._comparison import Comparison as Comparison, compare as compare
from ._design import (
    Design as Design,
    Designing as Designing,
    design_best_worst as design_best_worst,
    design_choices as design_choices,
)
from ._encoding import TableEncoder as TableEncoder, encoder_for as encoder_for, ignoring as ignoring
from ._evaluation import Evaluation as Evaluation
from ._features import Features as Features
from ._ids_and_times import id_columns as id_columns
from ._leaderboard import Leaderboard as Leaderboard, leaderboard as leaderboard
from ._model import TableModel as TableModel
from ._problem import Problem as Problem
from ._recipe import (
    KINDS as KINDS,
    KINDS_BY_FORMAT as KINDS_BY_FORMAT,
    Cluster as Cluster,
    Hyperparameters as Hyperparameters,
    Search as Search,
)
from ._reliability import Reliability as Reliability
from ._requests import Measuring as Measuring, Predicting as Predicting, Reading as Reading
from ._result import Result as Result
from ._shortlist import Shortlist as Shortlist
from ._tasks import problems_by_task as problems_by_task
from ._trained import SingleColumn as SingleColumn, Training as Training
from ._trec import compare_runs as compare_runs, evaluate_run as evaluate_run
from ._verdict import Rival as Rival, Verdict as Verdict
from .problems._choice import Choice as Choice
from .problems._classify import Classify as Classify
from .problems._clicks import Clicks as Clicks
from .problems._fielded import (
    ANSWER as ANSWER,
    DESIGN_COLUMNS as DESIGN_COLUMNS,
    ITEM as ITEM,
    RESPONDENT as RESPONDENT,
)
from .problems._games import Games as Games
from .problems._label_rank import LabelRank as LabelRank
from .problems._layered import Layered as Layered
from .problems._multilabel import MultiLabel as MultiLabel
from .problems._odds_ratios import OddsRatios as OddsRatios
from .problems._ordinal import Ordinal as Ordinal
from .problems._pairs import Pairs as Pairs, TextPairs as TextPairs
from .problems._races import Races as Races
from .problems._rank import Rank as Rank
from .problems._rated import Rated as Rated
from .problems._recommend import Recommend as Recommend
from .problems._regress import Regress as Regress
from .problems._rows import RowProblem as RowProblem
from .problems._select import Select as Select
