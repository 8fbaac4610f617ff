"""One label per row, or a fixed number of them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from preflearn import estimators, gp, metrics
from preflearn._utils.ids import places_of
from preflearn._utils.types import Array, Floats, Ints, Matrix
from preflearn.io import Table, as_written
from preflearn.tables._chances import label_answers
from preflearn.tables._examples import Examples
from preflearn.tables._feature_problem import Predictions, is_gp
from preflearn.tables._features import Features
from preflearn.tables._measures import Mean, Measures, Metrics, confusion_of
from preflearn.tables._missing import complete_rows
from preflearn.tables._recipe import KINDS
from preflearn.tables._requests import Measuring, Predicting
from preflearn.tables._trained import Trained
from preflearn.tables.problems._label_metrics import f1_metrics, position_errors
from preflearn.tables.problems._labels import label_counts, label_lists, label_table, widened
from preflearn.tables.problems._routed import RoutedProblem
from preflearn.tables.problems._rows import best_labels
from preflearn.targets import ranks_from_scores


@dataclass(frozen=True, kw_only=True, repr=False)
class Classify(RoutedProblem):
    """One label per row, or a fixed number joined by |."""

    task = "classify"
    kinds = (*RoutedProblem.kinds, "gp")
    estimators = ("PreferenceClassifier", "GPClassifier")
    takes = (*RoutedProblem.takes, *KINDS["gp"], "skip_incomplete")
    needs_a_mark = False

    def learned(self, table: Table) -> Self:
        return replace(self, labels_=self.learn_labels(table, self.one_target(table)))

    def score_names(self) -> None:
        """The estimator keeps the labels as its classes."""

    def usable_rows(self, table: Table, features: Features, trained: Trained | None = None) -> Table:
        name = self.one_target(table)
        return complete_rows(table, {name: table.text(name).is_null().to_numpy()})

    def y(self, table: Table) -> Array:
        name = self.one_target(table)
        sets = label_lists(table, name)
        sizes = np.array([len(row) for row in sets])
        table.refuse(sizes == 0, f"{name!r} is empty. Fill it in, or remove the row.")
        message = f"this row has {{}} labels, but the first has {sizes[0]}. For any number, use the task multilabel."
        table.refuse(sizes != sizes[0], message, sizes)
        y = np.array(sets)
        if self.labels_ is not None:
            places = places_of(y.ravel(), self.labels_).reshape(y.shape)
            y = _classes(self.labels_)[places] if (places >= 0).all() else y
        return y if y.shape[1] > 1 else y[:, 0]

    def estimator(self, kind: str | None) -> Any:
        return gp.GPClassifier() if kind == "gp" else estimators.PreferenceClassifier()

    def searched_metric(self) -> None:
        """The estimator's own score takes several labels a row too."""

    def results(self, estimator: Any, X: Matrix, table: Table, request: Predicting) -> Predictions:
        scores = _scores(estimator, X)
        labels = as_written(estimator.classes_)
        if request.top is not None:
            return best_labels(scores, labels, request.top, "probability" if is_gp(estimator) else "score")
        best = np.argsort(-scores, kind="stable")[:, : getattr(estimator, "q_", 1)]
        columns: dict[str, Any] = {"prediction": ["|".join(labels[j] for j in row) for row in best]}
        if is_gp(estimator):
            columns |= {f"p_{label}": scores[:, j] for j, label in enumerate(labels)}
        return Predictions(columns)

    def measure_labels(self, estimator: Any, X: Matrix, examples: Examples, request: Measuring) -> Measures:
        table = examples.table
        labels = as_written(estimator.classes_)
        sets = examples.y.astype(str).reshape(len(table), -1).tolist()
        true = label_table(sets, labels).toarray()
        weights = examples.options.get("sample_weight")
        scores = _scores(estimator, X)

        def measure(scores: Floats) -> Metrics:
            ranks = widened(ranks_from_scores(scores), true.shape[1], scores.shape[1] + 1)
            is_chosen = ranks <= getattr(estimator, "q_", 1)
            found: Metrics = {"accuracy": Mean((true * is_chosen).sum(axis=1) / true.sum(axis=1), weights)}
            if request.full_metric == "accuracy":
                return found
            f1 = f1_metrics(true, is_chosen, weights)
            found |= {"macro_f1": f1["macro_f1"], "position_error": position_errors(true > 0, ranks, weights)}
            return f1 if request.full_metric == "micro_f1" else found

        def of_column(name: str) -> Metrics:
            named = label_table(label_lists(table, name), labels)[:, : len(labels)]
            is_unknown = named.sum(axis=1) == 0
            return measure(named.toarray() - 1.0 * is_unknown[:, None] * true[:, : len(labels)])

        frequencies = np.average(true, axis=0, weights=weights)

        def guessed_f1(rows: Ints) -> float:
            """Guessing each class as often as it occurs gives it a precision and a recall of its share."""
            shares = np.average(true[rows], axis=0, weights=None if weights is None else weights[rows])
            return float(shares[shares > 0].mean())

        found = Measures(
            label_counts(true, len(labels)),
            len(table),
            measure(scores),
            rules=lambda: {
                "a constant answer": measure(np.tile(frequencies, (len(table), 1))),
                "a random guess": {"macro_f1": guessed_f1},
            },
            of_column=lambda name: [of_column(name)],
            clusters=examples.groups,
            answers=metrics.Answers.of_best(scores, true)
            if is_gp(estimator)
            else label_answers(estimator, scores, true),
        )
        if len(sets[0]) > 1:
            return found
        unseen = dict.fromkeys(
            row[0] for row, is_known in zip(sets, true[:, : len(labels)].any(axis=1), strict=True) if not is_known
        )
        return replace(
            found,
            confusion=confusion_of(true.argmax(axis=1), scores.argmax(axis=1), [*labels, *unseen]),
            tables=lambda: self.errors(table, [row[0] for row in sets], labels, scores),
        )


def _classes(labels: Any) -> Array:
    """Labels that are all whole numbers are predicted as numbers."""
    names = pl.Series(labels, dtype=pl.String)
    numbers = names.cast(pl.Int64, strict=False)
    return numbers.to_numpy() if numbers.cast(pl.String).eq_missing(names).all() else np.array(labels)


def _scores(estimator: Any, X: Matrix) -> Floats:
    return estimator.predict_proba(X) if is_gp(estimator) else estimators.label_scores(estimator, X)
