"""Which job serves which task."""

from typing import Any

from preflearn.io import FileError, PathLike, refuse_url
from preflearn.jobs._categories import ClassifyJob, LayeredJob, MultiLabelJob
from preflearn.jobs._choices import ChoiceJob
from preflearn.jobs._forecasting import ForecastJob
from preflearn.jobs._job import Job
from preflearn.jobs._label_ranking import LabelRankingJob
from preflearn.jobs._ordered_logit import OrderedLogitJob
from preflearn.jobs._pairs import PairsJob
from preflearn.jobs._ranking import RankingJob
from preflearn.jobs._recommending import RecommendJob
from preflearn.jobs._settings import from_header
from preflearn.jobs._values import OrdinalJob, RegressionJob
from preflearn.model_selection import last_step
from preflearn.persistence import read_model

JOBS: dict[str, type[Job]] = {
    "rank": RankingJob,
    "select": RankingJob,
    "pairs": PairsJob,
    "label-rank": LabelRankingJob,
    "classify": ClassifyJob,
    "multilabel": MultiLabelJob,
    "ordinal": OrdinalJob,
    "regress": RegressionJob,
    "layered": LayeredJob,
    "recommend": RecommendJob,
    "leaderboard": ForecastJob,
    "choice": ChoiceJob,
    "ordered-logit": OrderedLogitJob,
}
_TASK_OF_CLASS = {
    "BradleyTerry": "leaderboard",
    "DynamicRatings": "leaderboard",
    "InstanceRanker": "rank",
    "Committee": "rank",
    "Recommender": "recommend",
    "ChoiceModel": "choice",
    "OrderedLogit": "ordered-logit",
    "ObjectRanker": "pairs",
    "GPObjectRanker": "pairs",
    "GPLabelRanker": "label-rank",
    "GPClassifier": "classify",
    "PairwiseObjectRanker": "pairs",
    "PairwiseLabelRanker": "label-rank",
    "NeighborsLabelRanker": "label-rank",
    "LabelRanker": "label-rank",
    "PreferenceClassifier": "classify",
    "MultiLabelClassifier": "multilabel",
    "OrdinalRegressor": "ordinal",
    "PreferenceRegressor": "regress",
    "LayeredClassifier": "layered",
}


def open_model(path: PathLike) -> tuple[Any, Job]:
    """Load a model with its job. One saved from Python gets the job that suits its class."""
    refuse_url(path)
    model, stored = read_model(path)
    if stored is None:
        estimator = last_step(model)
        name = type(estimator).__name__
        if name not in _TASK_OF_CLASS:
            raise FileError(path, f"the command line has no task for a {name}. Use preflearn.load in Python.")
        is_one_list = not getattr(estimator, "is_grouped_", True)
        settings = {"group": getattr(estimator, "group_column", None), "single_group": is_one_list}
        stored = {"task": _TASK_OF_CLASS[name], "settings": settings}
    try:
        return model, JOBS[stored["task"]](stored["task"], *from_header(stored["settings"]))
    except (KeyError, TypeError):
        raise FileError(path, "its task is unknown to this version. Upgrade preflearn, or train it again.") from None
