"""Learning from raw tables, with the defaults, answers and files of the command line.

Data is a pandas or Polars frame, a list of dicts, or paths.
"""

import lazy_loader

__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)

# Only preflearn's other packages use these. All else is public, so that a new task needs no line here.
_INTERNAL = (
    "ANSWER DESIGN_COLUMNS ITEM RESPONDENT "
    "Clicks KINDS KINDS_BY_FORMAT Problem Rated RowProblem Search SingleColumn TextPairs Training "
    "encoder_for id_columns ignoring problems_by_task"
).split()
__all__ = [name for name in _names if name not in _INTERNAL]
