"""Models whose coefficients are the result, with their standard errors."""

from preflearn.choice._checks import CellError
from preflearn.choice._choice_model import ChoiceModel, log_chances_of_answers, segments_of
from preflearn.choice._likelihood import Logit
from preflearn.choice._ordered_logit import OrderedLogit
from preflearn.choice._sets import Steps

__all__ = ["CellError", "ChoiceModel", "Logit", "OrderedLogit", "Steps", "log_chances_of_answers", "segments_of"]
