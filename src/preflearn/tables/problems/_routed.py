"""The tasks with one main category per row, which may have parents."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
import polars as pl

from preflearn import estimators
from preflearn._utils.errors import InputError
from preflearn._utils.options import Value
from preflearn._utils.types import Array, Floats, Matrix
from preflearn.io import Table, as_written
from preflearn.tables._chances import judges_each_label
from preflearn.tables._examples import Examples
from preflearn.tables._feature_problem import Predictions, is_gp
from preflearn.tables._features import Features
from preflearn.tables._measures import Mean, Measures
from preflearn.tables._requests import Measuring, Predicting
from preflearn.tables.problems._label_tree import PRECISIONS, LabelTree, deepest, read_parents, route_cuts
from preflearn.tables.problems._labels import LabelProblem, label_lists

if TYPE_CHECKING:
    from preflearn.tables._experiment import Experiment, FoldFit

_SHOWN_PRECISIONS = (0.8, 0.9)


@dataclass(frozen=True, kw_only=True, repr=False)
class RoutedProblem(LabelProblem):
    parents: Annotated[Any, Value("FILE")] = None
    """A tree of the categories, with the columns label and parent. In Python, a mapping too."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.parents is not None:  # The model keeps the tree, and not its file.
            object.__setattr__(self, "parents", read_parents(self.parents))

    @abstractmethod
    def measure_labels(self, estimator: Any, X: Matrix, examples: Examples, request: Measuring) -> Measures: ...

    def resolved(self, table: Table, features: Features) -> Self:
        problem = super().resolved(table, features)
        if problem.parents is not None:
            LabelTree(problem.parents, problem.labels_ or ())
            if max(map(len, label_lists(table, problem.one_target(table)))) > 1:
                raise InputError("`parents` needs one main label per row. Leave it out, or use the task layered.")
        return problem

    def learn_from_folds(self, estimator: Any, experiment: "Experiment", fits: Sequence["FoldFit"]) -> list[str]:
        if self.parents is None or not hasattr(estimator, "acceptance_") or judges_each_label(estimator):
            return []
        parts = []
        for fit in fits:
            X, examples = experiment.held_out(fit)
            tree = self._tree(fit.estimator)
            chances = _chances(fit.estimator, X, getattr(estimator, "calibration_", None))
            names, sums = tree.upper_levels(chances)
            parts.append((chances.max(axis=1), sums, tree.are_right(names, self._true(examples.table))))
        best, sums, is_right = (np.concatenate(own) for own in zip(*parts, strict=True))
        estimator.route_cuts_ = route_cuts(best, sums, is_right, estimator.acceptance_)
        return []

    def chance_columns(
        self, estimator: Any, X: Matrix, table: Table, found: Predictions, request: Predicting
    ) -> dict[str, Any]:
        if self.parents is None or request.accept is None or not hasattr(estimator, "route_cuts_"):
            return super().chance_columns(estimator, X, table, found, request)
        routes = self._routes(estimator, estimator.predict_proba(X), request.accept)
        column = pl.Series(routes.tolist(), dtype=pl.String)[slice(None) if found.rows is None else found.rows]
        return super().chance_columns(estimator, X, table, found, request) | {"route": column}

    def measure(self, estimator: Any, X: Matrix, examples: Examples, request: Measuring) -> Measures:
        found = self.measure_labels(estimator, X, examples, request)
        if self.parents is None or not (request.full_metric or "level").startswith("level"):
            return found
        tree = self._tree(estimator)
        true = self._true(examples.table)
        depths = np.array(list(map(len, tree.paths(true))))
        chances = _chances(estimator, X, getattr(estimator, "calibration_", None))
        levels = {}
        for level in range(1, min(tree.n_levels, depths.max()) + 1):
            is_right = tree.are_right(tree.likeliest(chances, level)[0][:, None], true)[:, 0]
            values = np.where(depths >= level, is_right, np.nan)
            levels[f"level_accuracy@{level}"] = Mean(values, examples.options.get("sample_weight"))
        routes = {}
        for precision in _SHOWN_PRECISIONS if hasattr(estimator, "route_cuts_") else ():
            named = self._routes(estimator, chances, precision)
            if n_routed := np.count_nonzero(named):
                is_right = tree.are_right(named[:, None], true)
                routes[str(precision)] = {
                    "routed": float(n_routed / len(named)),
                    "right": float(is_right.sum() / n_routed),
                }
        notes = [
            "With `accept={}`, {routed:.1%} of the rows get a route, and {right:.1%} of those are right.".format(
                precision, **own
            )
            for precision, own in routes.items()
        ]
        return replace(found, metrics=found.metrics | levels, notes=notes, facts={"routes": routes})

    def _routes(self, estimator: Any, chances: Floats, precision: float) -> Array:
        """A row whose own label is accepted goes there. One that is sure of no level gets None."""
        names, sums = self._tree(estimator).upper_levels(chances)
        levels = deepest(sums, estimator.route_cuts_[np.searchsorted(PRECISIONS, precision - 1e-9)])
        routes = names[np.arange(len(names)), levels]
        routes[levels < 0] = None
        labels = np.array([path[-1] for path in self._tree(estimator).paths(self._labels(estimator))], dtype=object)
        return np.where(
            chances.max(axis=1) >= estimator.acceptance_.at(precision)[0], labels[chances.argmax(axis=1)], routes
        )

    def _labels(self, estimator: Any) -> Sequence[str]:
        return self.score_names() or as_written(estimator.classes_)

    def _tree(self, estimator: Any) -> LabelTree:
        return LabelTree(self.parents, self._labels(estimator))

    def _true(self, table: Table) -> list[str]:
        return [row[0] for row in label_lists(table, self.one_target(table))]


def _chances(estimator: Any, X: Matrix, calibration: Any) -> Floats:
    """Without a calibration, the best label has it all."""
    if is_gp(estimator):
        return estimator.predict_proba(X)
    scores = estimators.label_scores(estimator, X)
    return 1.0 * (scores == scores.max(axis=1, keepdims=True)) if calibration is None else calibration.of(scores)
