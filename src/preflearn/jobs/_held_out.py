"""The score of the folds' models."""

import math
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import stats

from preflearn._utils.sample import Sample
from preflearn._utils.types import Ints
from preflearn.model_selection import FoldModel, compares_pairs, units_of

_PARTS = 20


def held_out_score(
    folds: list[FoldModel], score: Callable[[Any, Sample], float], groups: Any = None
) -> tuple[float, tuple[float, float] | None]:
    """Return the folds' mean score, NaN if there is none, and a 95% interval from the spread of about 20 parts.

    No part cuts a group. `groups` has an id per target, for a machine whose samples have none.
    """
    scores, by_part = [], []
    for machine, sample, index in folds:
        scores.append(score(machine, sample))
        units = units_of(machine, sample.y, sample.options.get("groups") if groups is None else groups[index])
        by_part += part_scores(score, machine, sample, units, len(folds))
    if np.isnan(scores).all():
        return np.nan, None
    value, known = float(np.nanmean(scores)), list(filter(np.isfinite, by_part))
    if len(known) < 5 or not np.ptp(known):
        return value, None
    return value, _interval(value, known)


def _interval(value: float, seen: list[float]) -> tuple[float, float]:
    margin = stats.t.ppf(0.975, len(seen) - 1) * stats.sem(seen)
    lower, upper = np.clip([value - margin, value + margin], min(value, *seen), max(value, *seen))
    return float(lower), float(upper)


def part_scores(
    score: Callable[[Any, Sample], float], machine: Any, sample: Sample, units: Ints, n_folds: int
) -> list[float]:
    """Score a fold in parts that cut no unit. A part may be too small to have a score, and then gets NaN."""
    part = np.unique(units, return_inverse=True)[1] % math.ceil(_PARTS / n_folds)
    scores = [np.nan] * (part.max() + 1)
    for number in range(len(scores)):
        rows = sample.take(np.flatnonzero(part == number), sample.X if compares_pairs(machine) else None)
        with suppress(ValueError), warnings.catch_warnings(action="ignore"):
            scores[number] = score(machine, rows)
    return scores
