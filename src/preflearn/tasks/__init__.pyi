from ._chances import Observed, SelectionChances, SigmoidChances, SoftmaxChances
from ._classes import Classes, ClassificationTask, as_class_array, class_table
from ._given import PairsTask, PreferencesTask
from ._grades import CumulativeLogit, GradesTask, Scale
from ._label_ranking import LabelRankingTask, as_ranks, is_label_sets, label_ranking_score
from ._label_sets import LabelSetsTask
from ._layers import LayersTask
from ._ranking import Lists, RankingTask
from ._task import Readout, Targets, Task
from ._values import RegressionTask

__all__ = [
    "Classes",
    "ClassificationTask",
    "CumulativeLogit",
    "GradesTask",
    "LabelRankingTask",
    "LabelSetsTask",
    "LayersTask",
    "Lists",
    "Observed",
    "PairsTask",
    "PreferencesTask",
    "RankingTask",
    "Readout",
    "RegressionTask",
    "Scale",
    "SelectionChances",
    "SigmoidChances",
    "SoftmaxChances",
    "Targets",
    "Task",
    "as_class_array",
    "as_ranks",
    "class_table",
    "is_label_sets",
    "label_ranking_score",
]
