"""What the metrics of ranked lists share: checked input, tied scores, and averaging over groups."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from preflearn._utils.arrays import offsets_of, run_ids, run_offsets, sum_by
from preflearn._utils.checks import as_vector, as_weights, check_option
from preflearn._utils.errors import InputError, NoPreferenceError
from preflearn._utils.imported import pipeline_class
from preflearn._utils.private_api import scoring_call
from preflearn._utils.types import Array, Floats, Ints
from preflearn.targets import Groups

Empty = Literal["skip", "zero", "one"]
Result = Any
"""A float, or with `per_group=True` a dict from group id to float."""


@dataclass(frozen=True)
class RankedLists:
    """Rows sorted by group and then best score first. A *run* is the rows of a group with one score."""

    groups: Groups
    order: Ints
    group: Ints
    grade: Floats
    score: Floats

    @classmethod
    def of(cls, y_true: ArrayLike, y_score: ArrayLike, groups: ArrayLike | None) -> "RankedLists":
        grades = as_vector(y_true, "y_true")
        scores = as_vector(y_score, "y_score", len(grades))
        if not len(grades):
            raise InputError("y_true is empty. Pass at least one row.")
        return cls.sorted(grades, scores, lists_of(groups, len(grades)))

    @classmethod
    def sorted(cls, grades: Floats, scores: Floats, groups: Groups) -> "RankedLists":
        order = groups.best_first(scores)
        return cls(groups, order, groups.codes[order], grades[order], scores[order])

    @cached_property
    def position(self) -> Ints:
        """Each row's place in its list, from 0."""
        return np.arange(len(self.group)) - offsets_of(self.groups.sizes)[self.group]

    @cached_property
    def run_starts(self) -> Ints:
        return run_offsets(self.group, self.score)

    @cached_property
    def run(self) -> Ints:
        return run_ids(self.run_starts)

    @cached_property
    def run_size(self) -> Ints:
        return np.diff(self.run_starts)[self.run]

    @cached_property
    def place_in_run(self) -> Ints:
        return np.arange(len(self.run)) - self.run_starts[self.run]

    def run_total(self, values: Array) -> Floats:
        """Give each row the sum over its run."""
        return sum_by(self.run, values, 0)[self.run]

    def total_before_run(self, values: Array) -> Floats:
        """Give each row the sum over the rows of its group with a higher score."""
        before = np.cumsum(values) - values
        index = np.arange(len(values))
        return before[index - self.place_in_run] - before[index - self.position]

    def tie_averaged(self, values: Array) -> Floats:
        """Return the value expected at each place, if equal scores come in random order."""
        return self.run_total(values) / self.run_size

    def total(self, values: Array) -> Floats:
        return sum_by(self.group, values, len(self.groups))

    def within(self, k: int | None) -> Array:
        return self.position < (np.inf if k is None else k)


def lists_of(groups: ArrayLike | None, n_rows: int) -> Groups:
    """Rows without ids are one list, unless `make_scorer` has kept back the ids of a model that goes by them."""
    if groups is None and (call := scoring_call()) is not None:
        estimator, y_true = call
        if _goes_by_groups(estimator) and np.size(y_true) == n_rows:
            raise InputError(
                "This model was fitted with group ids, but make_scorer gives the metric none, so all rows would be "
                'scored as one list. Use preflearn.model_selection.get_scorer, as in scoring=get_scorer("ndcg@10").'
            )
    return Groups.of(groups, n_rows)


def _goes_by_groups(estimator: Any) -> bool:
    if isinstance(estimator, pipeline_class()):
        return _goes_by_groups(estimator[-1])
    if hasattr(estimator, "best_estimator_"):
        return _goes_by_groups(estimator.best_estimator_)
    return any(getattr(ranker, "is_grouped_", False) for ranker in getattr(estimator, "experts_", [estimator]))


def summarise(
    groups: Groups,
    numerator: Floats,
    denominator: Array,
    empty: Empty,
    per_group: bool,
    lacking: str,
    sample_weight: ArrayLike | None = None,
) -> Result:
    """Average each group's ratio. `empty` says what a group with denominator 0 counts as."""
    check_option(empty, "empty", ("skip", "zero", "one"))
    is_defined = denominator > 0
    values = np.divide(numerator, denominator, out=np.full(len(groups), float(empty == "one")), where=is_defined)
    weight = as_weights(sample_weight, "sample_weight", len(groups), "ranking")
    counted = (is_defined | (empty != "skip")) & (weight > 0)
    if per_group:
        return dict(zip(groups.ids[counted].tolist(), values[counted].tolist(), strict=True))
    if not counted.any():
        raise NoPreferenceError(f"No group has {lacking}, so the metric is undefined. Check y_true and the groups.")
    return float(np.average(values[counted], weights=weight[counted]))
