"""Any number of labels per row."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from preflearn import estimators
from preflearn._utils.types import Floats, Matrix
from preflearn.io import Table
from preflearn.tables._chances import label_answers
from preflearn.tables._examples import Examples
from preflearn.tables._feature_problem import Predictions
from preflearn.tables._measures import Mean, Measures, Metrics, best_of
from preflearn.tables._requests import Measuring, Predicting
from preflearn.tables.problems._label_metrics import f1_metrics, label_ranking_metrics
from preflearn.tables.problems._labels import (
    LabelProblem,
    distinct_labels,
    joined,
    label_counts,
    label_lists,
    label_table,
    widened,
)
from preflearn.tables.problems._rows import best_labels

_YES_OR_NO = "Use yes and no, or 1 and 0."


@dataclass(frozen=True, kw_only=True, repr=False)
class MultiLabel(LabelProblem):
    """Any number of labels joined by |, or a yes/no column each."""

    task = "multilabel"
    estimators = ("MultiLabelClassifier",)
    has_label_sets = True
    headline = "micro_f1"

    def learned(self, table: Table) -> Self:
        names = self.targets(table)
        if len(names) == 1:
            return replace(self, labels_=self.learn_labels(table, names[0]))
        for name in names:
            values = _label_column(table, name)
            if np.isnan(values).any() and not (values == 0).any():
                problem = f"{name!r} has blanks, which mean unknown, and is never absent."
                table.fail(0, f"{problem} Write 0 or no where it is.")
        return replace(self, labels_=distinct_labels(table, [names]))

    def y(self, table: Table) -> Matrix:
        names = self.targets(table)
        assert self.labels_ is not None
        if len(names) == 1:
            return label_table(label_lists(table, names[0]), self.labels_)
        return sparse.csr_array(np.column_stack([_label_column(table, name) for name in self.labels_]))

    def estimator(self, kind: str | None) -> Any:
        return estimators.MultiLabelClassifier()

    def searched_metric(self) -> None:
        """The estimator's own score takes unknown labels too."""

    def results(self, estimator: Any, X: Matrix, table: Table, request: Predicting) -> Predictions:
        scores = estimators.label_scores(estimator, X)
        labels = self.label_names(scores.shape[1])
        if request.top is not None:
            return best_labels(scores, labels, request.top)
        return Predictions({"prediction": joined(scores > 0, labels, scores)})

    def measure(self, estimator: Any, X: Matrix, examples: Examples, request: Measuring) -> Measures:
        is_by_cell = request.full_metric in ("micro_f1", "macro_f1")
        if not is_by_cell:
            examples, X = _with_known_labels(examples, X)
        scores = estimators.label_scores(estimator, X)
        cells = examples.y.toarray()
        true = widened(np.nan_to_num(cells), max(cells.shape[1], 2), 0)
        is_known = widened(~np.isnan(cells), true.shape[1], True)
        weights = examples.options.get("sample_weight")

        def measure(scores: Floats) -> Metrics:
            wide = widened(scores, true.shape[1], min(scores.min(), 0) - 1)
            if request.full_metric == "accuracy":
                return {"accuracy": Mean(np.mean((true > 0) == (wide > 0), axis=1), weights)}
            found = f1_metrics(true, (wide > 0) & is_known, weights)
            return found if is_by_cell else found | label_ranking_metrics(true, wide, weights)

        def constant() -> dict[str, Metrics]:
            """Give every row the commonest labels: as many as suit micro F1, all that occur, or those of most rows."""
            shares = np.average(true, axis=0, weights=weights)
            falling = -np.sort(-shares)
            f1 = np.cumsum(falling) / (np.cumsum(is_known.mean(axis=0)[np.argsort(-shares)]) + shares.sum())
            cuts = {falling[f1.argmax()] - 1e-12, 1e-12, 0.5}
            rules = (measure(np.tile(shares - cut, (len(true), 1))) for cut in sorted(cuts))
            return {"a constant answer": best_of(rules, len(true))}

        return Measures(
            label_counts(cells, scores.shape[1]),
            len(true),
            measure(scores),
            rules=constant,
            clusters=examples.groups,
            answers=label_answers(estimator, scores, cells),
        )


def _label_column(table: Table, name: str) -> Floats:
    """Read 1, 0, or NaN for unknown."""
    values = table.numbers(name, allow_missing=True, remedy=_YES_OR_NO)
    is_odd = ~np.isin(values, (0, 1)) & ~np.isnan(values)
    table.refuse(is_odd, f"{name!r} is {{}}. {_YES_OR_NO}", table.text(name))
    return values


def _with_known_labels(examples: Examples, X: Matrix) -> tuple[Examples, Matrix]:
    """The metrics of a row's ranking need all of its labels."""
    is_partial = np.isnan(examples.y.sum(axis=1))
    if is_partial.all():
        examples.table.fail(0, "every row has an unknown label. Write 0 or no where a label is absent.")
    if not is_partial.any():
        return examples, X
    warnings.warn(
        f"{is_partial.sum():,} of {len(is_partial):,} rows have an unknown label, and are skipped.", stacklevel=2
    )
    rows = np.flatnonzero(~is_partial)
    return examples.take(rows), X[rows]
