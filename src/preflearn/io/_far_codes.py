"""Codes for no answer, such as 99 on a scale of 1 to 5."""

import re
import warnings

import numpy as np

from preflearn._utils.types import Floats
from preflearn.io._table import Table

_CODE = re.compile(r"-\d+|9+[6-9]|9|(\d)\1+")
_MOST_STEPS = 11
_MOST_CODES = 3
_LEAST_DISTANCE = 4
_SAMPLED_ROWS = 2000


def question_far_codes(table: Table, name: str, values: Floats, *, skips: str | None) -> None:
    """Refuse them, unless the model can do without those rows' values: then warn.

    `skips` is the option that leaves out rows without a value, if the task needs one.
    """
    codes = _far_codes(values) or (_other_codes(values) if skips else [])
    if not codes:
        return
    advice = " ".join([f"`na={[f'{name}={code}' for code in codes]!r}`", *filter(None, [skips])])
    message = (
        f"{' and '.join(map(str, codes))} in {name!r} lies far from the column's other values. If it means no answer, "
        f"pass {advice}. If it is an amount, pass the column to `number`."
    )
    if skips is not None:
        table.refuse(np.isin(values, codes), message)
    warnings.warn(message, stacklevel=2)


def _far_codes(values: Floats) -> list[int]:
    if len(np.unique(values[:_SAMPLED_ROWS])) > _MOST_STEPS + _MOST_CODES + 1:
        return []
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if not len(distinct) or (distinct % 1).any() or np.abs(distinct).max() > 1e9:
        return []
    starts = np.flatnonzero(np.diff(distinct) >= _LEAST_DISTANCE) + 1
    scale = max(np.split(np.arange(len(distinct)), starts), key=lambda run: counts[run].sum())
    steps = distinct[scale]
    codes = [int(code) for code in np.delete(distinct, scale)]
    is_scale = len(steps) > 1 and -5 <= steps[0] <= 1 and np.ptp(steps) < _MOST_STEPS
    are_codes = len(codes) <= _MOST_CODES and all(_CODE.fullmatch(str(code)) for code in codes)
    return codes if is_scale and are_codes else []


def _other_codes(values: Floats) -> list[int]:
    """Where a code would do most harm, also find −1 or 8 beside 1 to 5, and 99 beside a fine scale."""
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if len(distinct) < 4:
        return []
    lowest, highest = distinct[0], distinct[-1]
    steps = np.arange(1, len(distinct))
    if lowest in (-1, -2, -3) and np.isin(distinct[1:], np.arange(1, _MOST_STEPS)).all():
        return [int(lowest)]
    if highest == 8 and len(steps) <= 5 and np.array_equal(distinct[:-1], steps):
        return [8]
    is_far = highest in (99, 999, 9999) and counts[-1] > 1 and highest - distinct[-2] > 2 * (distinct[-2] - lowest)
    return [int(highest)] if is_far else []
