"""What the tasks with one answer per row share."""

import re
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

import numpy as np
import polars as pl

from preflearn._utils.errors import InputError
from preflearn._utils.options import COLUMN, Column
from preflearn._utils.types import Floats, Matrix
from preflearn.io import FileError, Role, Roles, Table, as_written, listed, telling_columns
from preflearn.tables._chances import acceptance_notes, chance_columns, judges_each_label, require_chances
from preflearn.tables._examples import Examples
from preflearn.tables._feature_problem import FeatureProblem, Predictions
from preflearn.tables._features import Features
from preflearn.tables._problem import ID
from preflearn.tables._requests import Measuring, Predicting
from preflearn.tables._trained import Trained

if TYPE_CHECKING:
    from preflearn.tables._measures import Measures

Targets = Annotated[str | Sequence[str] | None, COLUMN]
_TARGET = Role("target; label, labels, class, grade, rating, stars, primary")


@dataclass(frozen=True, kw_only=True, repr=False)
class RowProblem(FeatureProblem):
    common: ClassVar[tuple[str, ...]] = ("target", "id", "group", "time")
    usual: ClassVar = {"id": ID}
    passed_on: ClassVar[tuple[str, ...]] = ("coding",)

    target: Targets = None
    """The answers to learn. Several columns: a,b,c or 'L*'."""
    id: Column = None
    """The name of each row. It is no feature, and rows that share one are held out together."""
    group: Column = None
    """Rows that are alike, such as one customer's. They are held out together."""
    time: Column = None
    """When each row took place. The later ones are held out."""
    weight: Column = None
    """The weight of each row."""
    coding: Literal["one_vs_all", "one_vs_one", "random"] | None = None
    """How labels, or several targets, share their weights. By default one_vs_all."""

    @abstractmethod
    def y(self, table: Table) -> Any:
        """Return the targets as the estimator takes them."""

    def learned(self, table: Table) -> Self:
        """Return the problem with what the targets show, such as their labels."""
        return self

    def resolved(self, table: Table, features: Features) -> Self:
        if table.matrix is not None and self.target not in (None, "target", ("target",)):
            raise FileError(table.path, "`target` names a column, but this format has none. Leave it out.")
        targets = target_columns(table, self.target, super().role_columns())
        for name in targets:
            if table.text(name).is_null().all():
                raise FileError(table.path, f"{name!r} is empty in every row. Name the answers with `target`.")
        return replace(self, target=targets).with_columns_of(table).learned(table).with_ids_of(table, features)

    def targets(self, table: Table) -> list[str]:
        return target_columns(table, self.target)

    def one_target(self, table: Table) -> str:
        names = self.targets(table)
        if len(names) > 1:
            raise FileError(table.path, f"the task {self.task} takes one target column, not {listed(names)}. Name one.")
        return names[0]

    def role_columns(self) -> list[str]:
        return [*super().role_columns(), *([self.target] if isinstance(self.target, str) else self.target or ())]

    def found_roles(self, table: Table) -> Roles:
        targets = table.matching(self.target) if isinstance(self.target, str) else map(table.find, self.target or ())
        return {"target": list(filter(None, targets)), **super().found_roles(table)}

    def examples(self, table: Table) -> Examples:
        group = self.find(table, "group")
        groups = None if group is None else table.names(group).to_numpy()
        weights = table.weights(self.find(table, "weight"))
        return Examples(table, self.y(table), {} if weights is None else {"sample_weight": weights}, groups)

    def evaluate(self, trained: Trained, table: Table, request: Measuring) -> "Measures":
        return self.clustered_by_id(super().evaluate(trained, table, request), table)

    def predicts_in_parts(self, request: Predicting) -> bool:
        return True

    def result_ids(self, table: Table) -> dict[str, pl.Series]:
        return self.carried_columns(table, "id")

    def list_names(self) -> list[str]:
        return []

    def score_names(self) -> Sequence[str] | None:
        return self.target if isinstance(self.target, tuple) and len(self.target) > 1 else None

    def notes(self, trained: Trained) -> list[str]:
        what = "the true labels" if judges_each_label(trained.estimator) else "the answers"
        return acceptance_notes(trained.estimator, what)

    def chance_columns(
        self, estimator: Any, X: Matrix, table: Table, found: Predictions, request: Predicting
    ) -> dict[str, Any]:
        require_chances(estimator)
        if not hasattr(estimator, "predict_proba"):
            raise InputError("This model gives deviations, not chances. Train it without `model='gp'`.")
        chances = estimator.predict_proba(X)
        is_each = judges_each_label(estimator)
        if found.labels is not None:
            may_accept = is_each or found.columns["rank"] == 1
            return chance_columns(estimator, request, chances[found.rows, found.labels], may_accept)
        if not is_each:
            return chance_columns(estimator, request, chances.max(axis=1))
        if request.accept is not None:
            raise InputError("Several labels of a row can be right, so `accept` needs a line for each. Add `top=5`.")
        labels = self.score_names() or as_written(getattr(estimator, "classes_", np.arange(chances.shape[1])))
        return {f"p_{label}": column for label, column in zip(labels, chances.T, strict=True)}


def target_columns(table: Table, given: str | Sequence[str] | None, taken: Sequence[str] = ()) -> list[str]:
    names = table.roles.get("target") or given or table.roles.get("labels")
    if names is None:
        numbered = [name for name in table.free_columns(taken) if re.fullmatch(r"L\d+", name)]
        names = numbered if len(numbered) > 1 else list(filter(None, [_TARGET.guess(table, "target", taken)]))
    if not names:
        raise FileError(table.path, f"name the target column with `target`. {telling_columns(table.columns)}")
    return table.expand(names) if isinstance(names, str) else [table.require(name) for name in names]


def best_labels(scores: Floats, labels: Sequence[Any], top: int, name: str = "score") -> Predictions:
    """List each row's best labels, a line each."""
    best = np.argsort(-scores, axis=1, kind="stable")[:, :top]
    rows = np.arange(len(best)).repeat(best.shape[1])
    label = best.ravel()
    ranks = np.tile(np.arange(1, best.shape[1] + 1), len(best))
    return Predictions({"label": pl.Series(list(labels))[label], name: scores[rows, label], "rank": ranks}, rows, label)


def per_target(names: Sequence[str] | None, predictions: Any) -> Predictions:
    if predictions.ndim == 1:
        return Predictions({"prediction": predictions})
    columns = zip(names or range(predictions.shape[1]), predictions.T, strict=True)
    return Predictions({f"prediction_{name}": column for name, column in columns})
