"""Models whose coefficients are the result, with their standard errors."""

from preflearn.choice._choice_model import ChoiceModel
from preflearn.choice._ordered_logit import OrderedLogit

__all__ = ["ChoiceModel", "OrderedLogit"]
