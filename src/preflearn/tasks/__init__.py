"""A task says which preferences its targets mean, and how scores are read."""

from preflearn.tasks._chances import Observed, SelectionChances, SigmoidChances, SoftmaxChances
from preflearn.tasks._classes import Classes, ClassificationTask, as_class_array, class_table
from preflearn.tasks._given import PairsTask, PreferencesTask
from preflearn.tasks._grades import CumulativeLogit, GradesTask, Scale
from preflearn.tasks._label_ranking import LabelRankingTask, as_ranks, is_label_sets, label_ranking_score
from preflearn.tasks._label_sets import LabelSetsTask
from preflearn.tasks._layers import LayersTask
from preflearn.tasks._ranking import Lists, RankingTask
from preflearn.tasks._task import Readout, Targets, Task
from preflearn.tasks._values import RegressionTask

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
