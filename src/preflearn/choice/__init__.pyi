from ._checks import check_size
from ._choice_model import ChoiceModel, design_of, log_chances_of_answers, places_of_people, segments_of
from ._designs import Plan, plan_best_worst, plan_choices
from ._likelihood import Logit
from ._market import draws_of, importance_draws, share_draws
from ._ordered_logit import OrderedLogit
from ._sets import Steps
from ._tables import posterior_columns
from ._tastes import CONVERGED, Tastes

__all__ = [
    "CONVERGED",
    "ChoiceModel",
    "Logit",
    "OrderedLogit",
    "Plan",
    "Steps",
    "Tastes",
    "check_size",
    "design_of",
    "draws_of",
    "importance_draws",
    "log_chances_of_answers",
    "places_of_people",
    "plan_best_worst",
    "plan_choices",
    "posterior_columns",
    "segments_of",
    "share_draws",
]
