"""The tasks `classify`, `multilabel` and `layered`."""

import warnings
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from preflearn import metrics
from preflearn._utils.types import Array, Floats, Ints, Matrix
from preflearn.estimators import LayeredClassifier, MultiLabelClassifier, PreferenceClassifier, label_scores
from preflearn.gp import GPClassifier
from preflearn.io import Table, as_written, split_cells
from preflearn.jobs._chances import label_answers
from preflearn.jobs._estimate import Headline
from preflearn.jobs._evaluation import Evaluation, Mean, Metrics, confusion_of, on_rows
from preflearn.jobs._features import features_for
from preflearn.jobs._job import GP_SETTINGS, Results
from preflearn.jobs._label_metrics import f1_metrics, label_ranking_metrics, position_errors
from preflearn.jobs._rows import RowJob, best_labels, distinct_labels, joined, label_table, widened
from preflearn.metrics import Answers, layer_confusion
from preflearn.model_selection import last_step
from preflearn.targets import PRIMARY, SECONDARY, check_partial_label_sets, ranks_from_scores

_LAYERS = ("other", "secondary", "primary")
_YES_OR_NO = "Use yes and no, or 1 and 0."


class CategoryJob(RowJob):
    secondary_names: ClassVar[tuple[str, ...]] = ()
    """The usual names of a column of further labels."""

    def required_rows(self, table: Table) -> Ints:
        """These are the first rows with each label. In a column per label, those with each of its values."""
        names = [*self.targets(table), self.optional_column(table, "secondary", *self.secondary_names)]
        first_rows: dict[tuple[str, str], int] = {}
        for name in filter(None, names):
            for row, labels in enumerate(split_cells(table.text(name), table.options.joined_by)):
                for label in labels or [""]:
                    first_rows.setdefault((name, label), row)
        return np.array(list(first_rows.values()), dtype=np.int64)


class ClassifyJob(CategoryJob):
    accepts = (*RowJob.accepts, "joined_by", *GP_SETTINGS)

    def machine_and_target(self, table: Table) -> tuple[Any, Any]:
        sets = self._label_sets(table)
        distinct_labels(table, sets)  # Only to check their number: the model keeps them as its classes.
        y = np.array(sets)
        return self.choose(PreferenceClassifier(), GPClassifier()), y if y.shape[1] > 1 else y[:, 0]

    def constant_score(self, machine: Any, y: Any, weight: Floats) -> float:
        sets = y.reshape(len(y), -1)
        counts = np.sort(weight @ label_table(sets, []))
        return counts[-sets.shape[1] :].sum() / counts.sum()

    def constant_answers(self, machine: Any, y: Any, weight: Floats) -> Array:
        classes, codes = np.unique(y, return_inverse=True)
        return classes[[np.bincount(codes, weight).argmax()]]

    def results(self, machine: Any, X: Matrix, table: Table, top: int | None) -> Results:
        scores, labels = self._scores(machine, X), as_written(machine.classes_)
        is_gp = isinstance(machine, GPClassifier)
        if top is not None:
            return best_labels(scores, labels, top, "probability" if is_gp else "score")
        best = np.argsort(-scores, kind="stable")[:, : getattr(machine, "q_", 1)]
        columns: dict[str, Any] = {"prediction": ["|".join(labels[j] for j in row) for row in best]}
        if is_gp:
            columns |= {f"p_{label}": scores[:, j] for j, label in enumerate(labels)}
        return Results(columns)

    @staticmethod
    def _scores(machine: Any, X: Matrix) -> Floats:
        return machine.predict_proba(X) if isinstance(machine, GPClassifier) else label_scores(machine, X)

    def evaluate(self, model: Any, table: Table) -> Evaluation:
        machine, X = last_step(model), features_for(model, table)
        true = label_table(self._label_sets(table), as_written(machine.classes_)).toarray()
        scores = self._scores(machine, X)

        def measure(scores: Floats) -> Metrics:
            ranks = widened(ranks_from_scores(scores), true.shape[1], scores.shape[1] + 1)
            is_chosen = ranks <= getattr(machine, "q_", 1)
            return {
                "accuracy": Mean((true * is_chosen).sum(axis=1) / true.sum(axis=1)),
                "macro_f1": f1_metrics(true, is_chosen)["macro_f1"],
                "position_error": position_errors(true > 0, ranks),
            }

        answers = (
            Answers.of_best(scores, true) if isinstance(machine, GPClassifier) else label_answers(machine, scores, true)
        )
        details: dict[str, Any] = {"answers": answers}
        if true.sum() == len(true):
            labels = as_written(machine.classes_)
            details["confusion"] = confusion_of(true.argmax(axis=1), scores.argmax(axis=1), labels)
            details["errors"] = lambda: self.errors(table, [row[0] for row in self._label_sets(table)], labels, scores)
        return Evaluation.of(_counts(true, scores), measure, scores, **details)

    def _label_sets(self, table: Table) -> list[list[str]]:
        name = self.one_target(table)
        sets = self.label_lists(table, name)
        sizes = np.array([len(row) for row in sets])
        table.refuse(sizes == 0, f"{name!r} is empty. Fill it in, or remove the row.")
        message = (
            f"this row has {{}} labels, but the first has {sizes[0]}. For any number of them, use the task multilabel."
        )
        table.refuse(sizes != sizes[0], message, sizes)
        return sets


class MultiLabelJob(CategoryJob):
    accepts = (*RowJob.accepts, "joined_by")
    has_label_sets = True
    own_headline = Headline("micro_f1")

    def machine_and_target(self, table: Table) -> tuple[Any, Any]:
        names = self.targets(table)
        if len(names) == 1:
            sets = self.label_lists(table, names[0])
            return MultiLabelClassifier(), label_table(sets, self.learn_labels(table, sets))
        is_piece = self.learned.labels is not None  # It may lack what the other pieces have.
        labels = self.learn_labels(table, [names])
        y = _label_columns(table, labels)
        if not is_piece:
            _refuse_gaps_for_absence(table, labels, y)
        return MultiLabelClassifier(), sparse.csr_array(y)

    def constant_score(self, machine: Any, y: Matrix, weight: Floats) -> float:
        """This is the micro F1 of giving every row the k most frequent labels, for the best k."""
        true, unknown = check_partial_label_sets(y)
        order = np.argsort(-(weight @ true))
        hits, given = np.cumsum((weight @ true)[order]), np.cumsum((weight.sum() - weight @ unknown)[order])
        return np.max(2 * hits / (given + hits[-1])) if hits[-1] else 0.0

    def results(self, machine: Any, X: Matrix, table: Table, top: int | None) -> Results:
        scores = label_scores(machine, X)
        labels = self.label_names(scores.shape[1])
        if top is not None:
            return best_labels(scores, labels, top)
        return Results({"prediction": joined(scores > 0, labels, scores)})

    def evaluate(self, model: Any, table: Table) -> Evaluation:
        names = self.targets(table)
        if len(names) > 1:
            table, true = _with_known_labels(table, _label_columns(table, self.learned.labels or names))
        scores = label_scores(last_step(model), features_for(model, table))
        if len(names) == 1:
            true = label_table(self.label_lists(table, names[0]), self.label_names(scores.shape[1])).toarray()

        def measure(scores: Floats) -> Metrics:
            wide = widened(scores, max(true.shape[1], 2), min(scores.min(), 0) - 1)
            is_true = widened(true, wide.shape[1], 0)
            return f1_metrics(is_true, wide > 0) | label_ranking_metrics(is_true, wide)

        answers = label_answers(last_step(model), scores, true)
        return Evaluation.of(_counts(true, scores), measure, scores, answers=answers)


def _label_columns(table: Table, names: list[str]) -> Floats:
    """Read a column per label as 1, 0, or NaN for unknown."""
    columns = []
    for name in map(table.require, names):
        values = table.numbers(name, allow_gaps=True, remedy=_YES_OR_NO)
        is_odd = ~np.isin(values, (0, 1)) & ~np.isnan(values)
        table.refuse(is_odd, f"{name!r} is {{}}. {_YES_OR_NO}", table.text(name))
        columns.append(values)
    return np.column_stack(columns)


def _with_known_labels(table: Table, true: Floats) -> tuple[Table, Floats]:
    """The metrics of a row's ranking need all of its labels."""
    is_partial = np.isnan(true.sum(axis=1))
    if is_partial.all():
        table.fail(0, "every row has an unknown label. Write 0 or no where a label is absent.")
    if is_partial.any():
        warnings.warn(
            f"{is_partial.sum():,} of {len(table):,} rows have an unknown label, and are skipped.", stacklevel=2
        )
    return table.filter(~is_partial), true[~is_partial]


def _refuse_gaps_for_absence(table: Table, names: list[str], true: Floats) -> None:
    for name, values in zip(names, true.T, strict=True):
        if np.isnan(values).any() and not (values == 0).any():
            table.fail(0, f"{name!r} has gaps, which mean unknown, and is never absent. Write 0 or no where it is.")


def _primary_accuracy(machine: Any, X: Matrix, y: Matrix, sample_weight: Floats | None = None) -> float:
    return float(np.average(label_scores(machine, X).argmax(axis=1) == y.argmax(axis=1), weights=sample_weight))


class LayeredJob(CategoryJob):
    accepts = (*RowJob.accepts, "joined_by", "secondary", "scheme", "arcs")
    secondary_names = ("secondary",)
    # F1³ would reward a constant for naming no secondary categories.
    own_headline = Headline("primary_accuracy", _primary_accuracy)

    def machine_and_target(self, table: Table) -> tuple[Any, Any]:
        primary, secondary = self._layers(table)
        return LayeredClassifier(), _layer_table(primary, secondary, self.learn_labels(table, primary + secondary))

    def constant_score(self, machine: Any, y: Matrix, weight: Floats) -> float:
        return np.max(weight @ (y == PRIMARY)) / weight.sum()

    def results(self, machine: Any, X: Matrix, table: Table, top: int | None) -> Results:
        scores, layers = machine.decision_function(X), machine.predict(X)
        labels = self.label_names(scores.shape[1])
        if top is None:
            primary, secondary = joined(layers == PRIMARY, labels, scores), joined(layers == SECONDARY, labels, scores)
            return Results({"primary": primary, "secondary": secondary})
        best = best_labels(scores, labels, top)
        best.columns["layer"] = np.array(_LAYERS)[layers[best.rows, best.labels]]
        return best

    def evaluate(self, model: Any, table: Table) -> Evaluation:
        machine, X = last_step(model), features_for(model, table)
        layers, scores = machine.predict(X), machine.decision_function(X)
        labels, (primary, secondary) = self.label_names(layers.shape[1]), self._layers(table)
        true = _layer_table(primary, secondary, labels)
        predicted = widened(layers, true.shape[1], 0)

        def measure(predicted: Ints) -> Metrics:
            tables = true, sparse.csr_array(predicted)
            found = {"layered_f1": on_rows(metrics.layered_f1, *tables)}
            for pair in metrics.layer_pair_f1(*tables):
                found[f"f1_{pair}"] = on_rows(partial(_layer_pair_f1, pair), *tables)
            return found | {"primary_accuracy": Mean(true.argmax(axis=1) == predicted.argmax(axis=1))}

        confusion = layer_confusion(true, predicted), list(_LAYERS)
        return Evaluation.of(
            _counts(true, layers),
            measure,
            predicted,
            confusion=confusion,
            main="primary_accuracy",
            answers=label_answers(machine, scores, (true == PRIMARY).toarray()),
            errors=lambda: self.errors(table, [row[0] for row in primary], labels, scores),
        )

    def _layers(self, table: Table) -> tuple[list[list[str]], list[list[str]]]:
        name = self.one_target(table)
        primary, secondary = (
            self.label_lists(table, name),
            self.label_lists(table, self.column(table, "secondary", *self.secondary_names)),
        )
        sizes = np.array([len(row) for row in primary])
        table.refuse(sizes == 0, f"this row has no primary category in {name!r}. Give it exactly one.")
        table.refuse(
            sizes > 1,
            "this row has several primary categories, {}. Keep one, and make the others secondary.",
            table.text(name),
        )
        return primary, [
            [label for label in row if label != first] for (first,), row in zip(primary, secondary, strict=True)
        ]


def _layer_table(primary: list[list[str]], secondary: list[list[str]], labels: list[str]) -> Matrix:
    both = label_table(primary + secondary, labels)
    return PRIMARY * both[: len(primary)] + SECONDARY * both[len(primary) :]


def _layer_pair_f1(pair: str, true: Matrix, predicted: Matrix) -> float:
    return metrics.layer_pair_f1(true, predicted)[pair]


def _counts(true: Matrix, predicted: Matrix) -> dict[str, int]:
    return {"rows": true.shape[0], "labels": predicted.shape[1], "unseen_labels": true.shape[1] - predicted.shape[1]}
