"""Which models suit the data, and in which order to try them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import clone

from preflearn._utils.errors import NoPreferenceError
from preflearn._utils.items import split_items
from preflearn._utils.sample import Sample
from preflearn._utils.types import Ints, MatrixLike
from preflearn.estimators import CrossValidation, InstanceRanker, ObjectRanker, split_ids
from preflearn.model_selection._candidates import (
    FittedCandidate,
    boosted,
    dense_columns,
    has_many_labels,
    least_squares,
    n_scores,
    needs_closed_form,
    on_columns,
    one_hot,
    searched,
    untuned,
    why_no_kernel,
    why_no_trees,
    with_scorer,
    with_smooth_scorer,
)
from preflearn.model_selection._folds import Split
from preflearn.model_selection._judge import Judge
from preflearn.model_selection._scoring import HeldOutScore
from preflearn.scorers import OneHot, OneHotEncoding, Trees, check_numbers, dense_part

_FITTED_SCORES_PER_SECOND = 2_000_000  # Rows times labels. A fit takes many passes over them, and is hardly faster.
_NOISY_ROWS = 100_000
_SMOOTHER_TREES = {"extra_trees": True, "n_leaves": 16}
_MANY_SCORES = 500_000  # Rows times labels. Past so many, each kind gets one try.


def make_plain(machine: Any, sample: Sample) -> None:
    """Set the machine to its simplest model that takes these rows."""
    if machine.scorer is not None or _has_only_numbers(machine, sample.X):
        return
    X = _as_trees_take(machine, sample, []).X
    if not sparse.issparse(X):
        encoded = replace(sample, X=OneHotEncoding.fit(X).transform(X))
        scorer = CrossValidation(_without_id_columns(machine), encoded, []).scorer_and_objective({})[0]
        machine.set_params(**with_scorer(machine, OneHot(scorer)))


def _as_trees_take(machine: Any, sample: Sample, splits: list[Split]) -> CrossValidation:
    return CrossValidation(clone(machine).set_params(**with_smooth_scorer(machine, Trees())), sample, splits)


class Entry(NamedTuple):
    model: str
    fit: Callable[[float], FittedCandidate]
    """Takes a deadline."""


class Plan:
    """The folds as each kind of model takes them, and the models to try on them."""

    def __init__(
        self,
        machine: Any,
        sample: Sample,
        splits: list[Split],
        units: Ints,
        scores: tuple[HeldOutScore, HeldOutScore],
        losses: Sequence[str] | None,
    ) -> None:
        self._sample = sample
        self._splits = splits
        self._units = units
        self._scores = scores
        self._given_losses = losses
        self.skipped: dict[str, str] = {}
        self._encoding: OneHotEncoding | None = None
        self._for_weights: CrossValidation | None = None
        """What linear and kernel models are tried on, if they can be."""
        if machine.scorer is not None:
            self.skipped = dict.fromkeys(("linear", "kernel"), "a scorer was given")
            self.validation = CrossValidation(machine, sample, splits)
        elif _has_only_numbers(machine, sample.X):
            self.validation = self._for_weights = CrossValidation(machine, sample, splits)
        else:
            self.validation = _as_trees_take(machine, sample, splits)
            self._encode(machine)
        if not self.validation.folds:
            raise NoPreferenceError("There is too little data to hold any out. Fit one model, or lower `cv`.")

    @property
    def least_fit_time(self) -> float:
        return n_scores(self.validation) / _FITTED_SCORES_PER_SECOND

    def keep_one_fold(self) -> None:
        self._splits = self.validation.splits[:1]
        for validation in filter(None, (self.validation, self._for_weights)):
            validation.keep_one_fold()

    def entries(self) -> list[Entry]:
        """List what to try: one model of each kind, the simplest first, and then the others."""
        validation = self._for_weights
        if validation is None:
            return self._tree_entries(self.validation)
        curved = self._curved_entries(validation)
        if needs_closed_form(validation):
            return [Entry("linear", lambda _: self._as_given(least_squares(self.judge(validation)))), *curved]
        losses = [] if validation.machine.kernel == "precomputed" else self._losses(validation)[::-1]
        if n_scores(validation) > _MANY_SCORES:
            losses = losses[-1:] if has_many_labels(validation) else losses[:1]
        linear = [self._searching("linear", validation, {"kernel": "linear", "loss": loss}) for loss in losses]
        return linear[:1] + curved + linear[1:]

    def cheapest(self) -> tuple[FittedCandidate | None, float]:
        """Return a model to fall back on, and the least time that another will take. Trees need none: they stop."""
        validation = self._for_weights
        if validation is None:
            return None, 0.0
        if validation.machine.kernel == "precomputed":
            return untuned(self.judge(validation)), 0.0
        least_time = (len(validation.folds) + 1) * self.least_fit_time
        return self._as_given(least_squares(self.judge(validation))), least_time

    def judge(self, validation: CrossValidation) -> Judge:
        return Judge([validation], [self._units], *self._scores)

    def _encode(self, machine: Any) -> None:
        """Make numbers of categories and missing values, for the models that take neither."""
        X = self.validation.X
        if sparse.issparse(X):
            self.skipped = dict.fromkeys(("linear", "kernel"), "sparse features with missing values")
            return
        machine = _without_id_columns(machine)
        self._encoding = OneHotEncoding.fit(X)
        self._for_weights = CrossValidation(machine, replace(self._sample, X=self._encoding.transform(X)), self._splits)

    def _as_given(self, candidate: FittedCandidate) -> FittedCandidate:
        return candidate if self._encoding is None else one_hot(self.validation, self._encoding, candidate)

    def _curved_entries(self, validation: CrossValidation) -> list[Entry]:
        machine = validation.machine
        columns = dense_columns(validation.X) if self._encoding is None and machine.kernel == "linear" else None
        if columns is None:
            return self._kernel_entries(validation) + self._tree_entries(self.validation)
        sample = replace(self._sample, X=dense_part(validation.X, columns))
        dense = CrossValidation(_without_id_columns(machine), sample, self._splits)
        return [
            Entry(model, partial(on_columns, validation, columns, fit))
            for model, fit in self._kernel_entries(dense) + self._tree_entries(dense)
        ]

    def _searching(self, model: str, validation: CrossValidation, settings: dict[str, Any]) -> Entry:
        return Entry(model, lambda deadline: self._as_given(searched(self.judge(validation), settings, deadline)))

    def _kernel_entries(self, validation: CrossValidation) -> list[Entry]:
        kernel = validation.machine.kernel
        if kernel == "linear" and (why := why_no_kernel(validation)):
            self.skipped["kernel"] = why
            return []
        settings = {"kernel": "rbf" if kernel == "linear" else kernel, "loss": self._losses(validation)[-1]}
        return [self._searching("kernel", validation, settings)]

    def _tree_entries(self, validation: CrossValidation) -> list[Entry]:
        if self._for_weights is not None and self._for_weights.machine.loss == "hinge":
            self.skipped["trees"] = "they need a smooth loss"
            return []
        if self._for_weights is not None and (why := why_no_trees(validation)):
            self.skipped["trees"] = why
            return []
        machine = validation.machine
        trees = machine.scorer if isinstance(machine.scorer, Trees) else Trees()
        tries = [(validation, trees)]
        if not trees.extra_trees and validation.X.shape[0] <= _NOISY_ROWS:
            tries.append((validation, clone(trees).set_params(**_SMOOTHER_TREES)))
        if validation is self.validation and self._may_gain_from_ndcg_costs():
            tries.append((CrossValidation(clone(machine).set_params(costs="ndcg"), self._sample, self._splits), trees))
        if n_scores(validation) > _MANY_SCORES:
            tries = tries[-1:] if tries[-1][0] is not validation else tries[:1]
        values_to_beat: dict[CrossValidation, float] = {}

        def fit(own: CrossValidation, scorer: Trees, deadline: float) -> FittedCandidate:
            candidate = boosted(self.judge(own), scorer, deadline, values_to_beat.get(own, np.inf))
            values_to_beat[own] = candidate.fitted.held_out_value
            return candidate

        return [Entry("trees", partial(fit, own, scorer)) for own, scorer in tries]

    def _losses(self, validation: CrossValidation) -> Sequence[Any]:
        if self._given_losses:
            return self._given_losses
        machine = validation.machine
        has_own_loss = machine.loss != type(machine).loss or machine.solver == "dual"
        if has_own_loss or machine.loss == validation.smooth_loss:
            return [machine.loss]
        return [machine.loss, validation.smooth_loss]

    def _may_gain_from_ndcg_costs(self) -> bool:
        machine = self.validation.machine
        options = self._sample.options
        if not isinstance(machine, InstanceRanker) or not self._scores[0].weighs_the_top:
            return False
        is_plain = (machine.costs, machine.mapping, machine.loss) == ("unit", "disagreement", "auto")
        return is_plain and "positions" not in options and np.min(self._sample.y) >= 0


def _without_id_columns(machine: Any) -> Any:
    """Return the machine for features whose ids were already split off."""
    if isinstance(machine, InstanceRanker):
        return clone(machine).set_params(group_column=None)
    return clone(machine).set_params(id_column=None) if isinstance(machine, ObjectRanker) else machine


def _has_only_numbers(machine: Any, X: MatrixLike) -> bool:
    features = split_items(getattr(machine, "id_column", None), X)[0]
    try:
        check_numbers(split_ids(getattr(machine, "group_column", None), features)[0])
    except (ValueError, TypeError):
        return False
    return True
