"""The tasks `classify`, `multilabel` and `layered`."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics import coverage_error, f1_score, label_ranking_average_precision_score, label_ranking_loss

from preflearn import metrics
from preflearn._utils.types import Floats, Matrix
from preflearn.estimators import LayeredClassifier, MultiLabelClassifier, PreferenceClassifier
from preflearn.gp import GPClassifier
from preflearn.io import Table, as_written
from preflearn.jobs._job import GP_SETTINGS, Report, Results, confusion_of, last_step
from preflearn.jobs._rows import RowJob, best_labels, joined, label_lists, label_table, widened
from preflearn.metrics import layer_confusion
from preflearn.targets import PRIMARY, SECONDARY

_LAYERS = ("other", "secondary", "primary")


class ClassifyJob(RowJob):
    accepts = (*RowJob.accepts, *GP_SETTINGS)

    def machine_and_target(self, table: Table) -> tuple[Any, Any]:
        sets = self._label_sets(table)
        self.learn_labels(table, sets)
        del self.settings["labels"]  # The model keeps them as its classes.
        return self.choose(PreferenceClassifier(), GPClassifier()), np.array(sets) if len(sets[0]) > 1 else np.array(
            sets
        )[:, 0]

    def results(self, machine: Any, X: Matrix, table: Table, top: int | None) -> Results:
        scores, labels = self._scores(machine, X), as_written(machine.classes_)
        is_gp = isinstance(machine, GPClassifier)
        if top is not None:
            return best_labels(scores, labels, top, "probability" if is_gp else "score")
        best = np.argsort(-scores, kind="stable")[:, : getattr(machine, "q_", 1)]
        columns = {"prediction": ["|".join(labels[j] for j in row) for row in best]}
        return Results(columns | {f"p_{label}": scores[:, j] for j, label in enumerate(labels) if is_gp})

    @staticmethod
    def _scores(machine: Any, X: Matrix) -> Floats:
        return machine.predict_proba(X) if isinstance(machine, GPClassifier) else machine._label_scores(X)

    def evaluate(self, model: Any, table: Table) -> Report:
        machine, X = last_step(model), self.features(model, table)
        true = label_table(self._label_sets(table), as_written(machine.classes_)).toarray()
        scores = self._scores(machine, X)
        ranks = widened(np.argsort(np.argsort(-scores, kind="stable")) + 1.0, true.shape[1], scores.shape[1] + 1)
        is_chosen = (ranks <= getattr(machine, "q_", 1)).astype(int)
        occurs = np.flatnonzero(true.any(axis=0) | is_chosen.any(axis=0))
        found = {
            "accuracy": float((true * is_chosen).sum() / true.sum()),
            "macro_f1": f1_score(true, is_chosen, average="macro", labels=occurs),
            "position_error": metrics.position_error(2 - true, ranks),
        }
        confusion = confusion_of(true.argmax(axis=1), scores.argmax(axis=1), range(scores.shape[1]))
        is_shown = true.sum() == len(true)
        return Report(
            _counts(true, scores),
            found,
            confusion=(confusion[0], list(map(str, machine.classes_))) if confusion and is_shown else None,
        )

    def _label_sets(self, table: Table) -> list[list[str]]:
        name = self.one_target(table)
        sets = label_lists(table, name)
        sizes = np.array([len(row) for row in sets])
        table.refuse(sizes == 0, f"{name!r} is empty. Fill it in, or remove the row.")
        message = (
            f"this row has {{}} labels, but the first has {sizes[0]}. For any number of them, use the task multilabel."
        )
        table.refuse(sizes != sizes[0], message, sizes)
        return sets


class MultiLabelJob(RowJob):
    has_label_sets = True

    def machine_and_target(self, table: Table) -> tuple[Any, Any]:
        names = self.targets(table)
        labels = self.learn_labels(table, [names] if len(names) > 1 else label_lists(table, names[0]))
        return MultiLabelClassifier(), self._label_table(table, labels)

    def results(self, machine: Any, X: Matrix, table: Table, top: int | None) -> Results:
        scores = machine._label_scores(X)
        labels = self.label_names(scores.shape[1])
        return (
            Results({"prediction": joined(scores > 0, labels, scores)})
            if top is None
            else best_labels(scores, labels, top)
        )

    def evaluate(self, model: Any, table: Table) -> Report:
        scores = last_step(model)._label_scores(self.features(model, table))
        true = self._label_table(table, self.label_names(scores.shape[1])).toarray()
        wide = widened(scores, max(true.shape[1], 2), min(scores.min(), 0) - 1)
        is_true, is_chosen = widened(true, wide.shape[1], 0), (wide > 0).astype(int)
        occurs = np.flatnonzero(is_true.any(axis=0) | is_chosen.any(axis=0))
        found = {
            f"{average}_f1": f1_score(is_true, is_chosen, average=average, labels=occurs) if len(occurs) else 1.0
            for average in ("micro", "macro")
        }
        return Report(_counts(true, scores), found | label_ranking_measures(is_true, wide))

    def _label_table(self, table: Table, labels: list[str]) -> Matrix:
        names = self.targets(table)
        if len(names) == 1:
            return label_table(label_lists(table, names[0]), labels)
        columns = {name: table.numbers(name, remedy="Use yes and no, or 1 and 0.") for name in names}
        for name, values in columns.items():
            table.refuse(~np.isin(values, (0, 1)), f"{name!r} is {{}}. Use yes and no, or 1 and 0.", table.text(name))
        return sparse.csr_array(
            np.column_stack(
                [columns[table.require(name)] for name in labels]
                if "labels" in self.settings
                else list(columns.values())
            )
        )


class LayeredJob(RowJob):
    accepts = (*RowJob.accepts, "secondary", "scheme", "arcs")

    def machine_and_target(self, table: Table) -> tuple[Any, Any]:
        primary, secondary = self._layers(table)
        return LayeredClassifier(), _layer_table(primary, secondary, self.learn_labels(table, primary + secondary))

    def results(self, machine: Any, X: Matrix, table: Table, top: int | None) -> Results:
        scores, layers = machine.decision_function(X), machine.predict(X)
        labels = self.label_names(scores.shape[1])
        if top is None:
            return Results(
                {
                    name: joined(layers == layer, labels, scores)
                    for name, layer in (("primary", PRIMARY), ("secondary", SECONDARY))
                }
            )
        best = best_labels(scores, labels, top)
        best.columns["layer"] = np.array(_LAYERS)[layers[best.rows, best.labels]]
        return best

    def evaluate(self, model: Any, table: Table) -> Report:
        layers = last_step(model).predict(self.features(model, table))
        true = _layer_table(*self._layers(table), self.label_names(layers.shape[1]))
        predicted = widened(layers, true.shape[1], 0)
        found = {"layered_f1": metrics.layered_f1(true, predicted)}
        found |= {f"f1_{pair}": value for pair, value in metrics.layer_pair_f1(true, predicted).items()}
        found["primary_accuracy"] = float(np.mean(true.argmax(axis=1) == predicted.argmax(axis=1)))
        return Report(_counts(true, layers), found, confusion=(layer_confusion(true, predicted), list(_LAYERS)))

    def _layers(self, table: Table) -> tuple[list[list[str]], list[list[str]]]:
        name = self.one_target(table)
        primary, secondary = label_lists(table, name), label_lists(table, self.column(table, "secondary", "secondary"))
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


def label_ranking_measures(true: Matrix, scores: Floats) -> dict[str, float]:
    """Measure how well each row's labels are ranked above the others, as scikit-learn defines it."""
    return {
        "average_precision": label_ranking_average_precision_score(true, scores),
        "ranking_loss": label_ranking_loss(true, scores),
        "coverage": coverage_error(true, scores),
    }


def _counts(true: Matrix, predicted: Matrix) -> dict[str, int]:
    return {"rows": true.shape[0], "labels": predicted.shape[1], "unseen_labels": true.shape[1] - predicted.shape[1]}
