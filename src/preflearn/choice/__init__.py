"""Models whose coefficients are the result, with their standard errors."""

from preflearn.choice._checks import CellError
from preflearn.choice._choice_model import ChoiceModel, log_chances_of_answers, segments_of
from preflearn.choice._ordered_logit import OrderedLogit

__all__ = ["CellError", "ChoiceModel", "OrderedLogit", "log_chances_of_answers", "segments_of"]
