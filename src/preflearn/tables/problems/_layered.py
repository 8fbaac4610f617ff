"""A primary category and secondary ones."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Literal, Self

import numpy as np
from scipy import sparse

from preflearn import estimators, metrics
from preflearn._utils.options import Column
from preflearn._utils.types import Floats, Ints, Matrix
from preflearn.io import Role, Table
from preflearn.tables._chances import label_answers
from preflearn.tables._examples import Examples
from preflearn.tables._feature_problem import Predictions
from preflearn.tables._measures import Mean, Measures, Metrics, best_of, on_rows
from preflearn.tables._requests import Measuring, Predicting
from preflearn.tables.problems._labels import joined, label_counts, label_lists, label_table, widened
from preflearn.tables.problems._routed import RoutedProblem
from preflearn.tables.problems._rows import best_labels
from preflearn.targets import PRIMARY, SECONDARY

_LAYERS = ("other", "secondary", "primary")
_MOST_CONSTANT_LABELS = 3


@dataclass(frozen=True, kw_only=True, repr=False)
class Layered(RoutedProblem):
    """A primary category, and secondary ones joined by |."""

    task = "layered"
    estimators = ("LayeredClassifier",)
    common = ("target", "secondary", "id", "group", "time")
    usual: ClassVar = RoutedProblem.usual | {"secondary": Role("secondary")}
    passed_on = ("coding", "scheme", "arcs")
    headline = "primary_accuracy"  # F1³ would reward a constant for naming no secondary categories.

    secondary: Column = None
    """The secondary categories."""
    scheme: Literal["one_threshold", "ordinal"] | None = None
    """One threshold for all layers, the default, or one between each two."""
    arcs: Literal["all", "adjacent"] | None = None
    """Which layers to compare. By default adjacent ones."""

    def learned(self, table: Table) -> Self:
        labels = self.learn_labels(table, self.one_target(table), self.require(table, "secondary"))
        return replace(self, labels_=labels)

    def y(self, table: Table) -> Matrix:
        name = self.one_target(table)
        primary = label_lists(table, name)
        sizes = np.array([len(row) for row in primary])
        table.refuse(sizes == 0, f"this row has no primary category in {name!r}. Give it exactly one.")
        message = "this row has several primary categories, {}. Keep one, and make the others secondary."
        table.refuse(sizes > 1, message, table.text(name))
        both = label_table(primary + label_lists(table, self.require(table, "secondary")), self.labels_ or ())
        return (PRIMARY * both[: len(table)]).maximum(SECONDARY * both[len(table) :])

    def estimator(self, kind: str | None) -> Any:
        return estimators.LayeredClassifier()

    def chosen_by(self) -> str:
        return "layered_f1"

    def searched_metric(self) -> Any:
        return _primary_accuracy

    def results(self, estimator: Any, X: Matrix, table: Table, request: Predicting) -> Predictions:
        scores = estimator.decision_function(X)
        layers = estimator.predict(X)
        labels = self.label_names(scores.shape[1])
        if request.top is None:
            return Predictions(
                {_LAYERS[layer]: joined(layers == layer, labels, scores) for layer in (PRIMARY, SECONDARY)}
            )
        best = best_labels(scores, labels, request.top)
        best.columns["layer"] = np.array(_LAYERS)[layers[best.rows, best.labels]]
        return best

    def measure_labels(self, estimator: Any, X: Matrix, examples: Examples, request: Measuring) -> Measures:
        table = examples.table
        true = examples.y
        weights = examples.options.get("sample_weight")
        scores = estimator.decision_function(X)
        predicted = widened(estimator.predict(X), true.shape[1], 0)
        primary = true.argmax(axis=1)

        def measure(predicted: Ints) -> Metrics:
            found: Metrics = {}
            if request.full_metric != "primary_accuracy":
                layers = partial(on_rows, weights=weights)
                tables = (true, sparse.csr_array(predicted))
                found["layered_f1"] = layers(metrics.layered_f1, *tables)
                found |= {
                    f"f1_{pair}": layers(partial(_pair_f1, pair), *tables) for pair in metrics.layer_pair_f1(*tables)
                }
            return found | {"primary_accuracy": Mean(primary == predicted.argmax(axis=1), weights)}

        def constant() -> dict[str, Metrics]:
            """Name the commonest primary category, with none or some of the commonest labels beside it."""
            commonest = np.argsort(-(true > 0).sum(axis=0), kind="stable")
            answers = np.zeros((_MOST_CONSTANT_LABELS + 1, true.shape[1]), dtype=np.int8)
            for count, answer in enumerate(answers):
                answer[commonest[:count]] = SECONDARY
            answers[:, np.bincount(primary, weights).argmax()] = PRIMARY
            rules = (measure(np.tile(answer, (len(table), 1))) for answer in answers)
            return {"a constant answer": best_of(rules, len(table))}

        def errors() -> Any:
            names = [row[0] for row in label_lists(table, self.one_target(table))]
            return self.errors(table, names, self.label_names(scores.shape[1]), scores)

        return Measures(
            label_counts(true, scores.shape[1]),
            len(table),
            measure(predicted),
            rules=constant,
            clusters=examples.groups,
            answers=label_answers(estimator, scores, (true == PRIMARY).toarray()),
            tables=errors,
            confusion=(metrics.layer_confusion(true, predicted), list(_LAYERS)),
        )


def _primary_accuracy(estimator: Any, X: Matrix, y: Matrix, sample_weight: Floats | None = None) -> float:
    is_right = estimators.label_scores(estimator, X).argmax(axis=1) == y.argmax(axis=1)
    return float(np.average(is_right, weights=sample_weight))


def _pair_f1(pair: str, true: Matrix, predicted: Matrix, sample_weight: Floats | None = None) -> float:
    return metrics.layer_pair_f1(true, predicted, sample_weight=sample_weight)[pair]
