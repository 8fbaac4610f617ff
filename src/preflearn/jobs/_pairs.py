"""The task `pairs`: comparisons in one table, and the compared items in another."""

from typing import Any

import numpy as np
import polars as pl
from sklearn.pipeline import Pipeline

from preflearn import metrics
from preflearn._types import Floats, Ints, Matrix
from preflearn.io._comparisons import read_comparisons
from preflearn.io._files import FileError
from preflearn.io._table import Table
from preflearn.jobs._job import (
    ENCODER_SETTINGS,
    MACHINE_SETTINGS,
    Job,
    Report,
    Results,
    features_for,
    last_step,
    ranked_results,
)
from preflearn.tasks import ObjectRanker


class PairsJob(Job):
    accepts = ("items", "id", "first", "second", "target", "weight", *ENCODER_SETTINGS, *MACHINE_SETTINGS)

    def train(self, table: Table) -> Pipeline:
        items, pairs, outcome = self._comparisons(table)
        encoder, X = self.encode(items, self.settings.get("id"))
        weight = table.weights(self.optional_column(table, "weight"))
        return self.fit(encoder, ObjectRanker(), X, pairs, outcome=outcome, pair_weight=weight)

    def results(self, machine: Any, X: Matrix, table: Table, top: int | None) -> Results:
        return ranked_results(machine.predict(X), None, top)

    def evaluate(self, model: Any, table: Table) -> Report:
        items, pairs, outcome = self._comparisons(table)
        scores = last_step(model).predict(features_for(model, items))
        counts = {"items": len(items), "comparisons": len(pairs), "ties": int(np.sum(outcome == 0.5))}
        return Report(counts, {"accuracy": metrics.comparison_accuracy(pairs, scores, outcome=outcome)})

    def _comparisons(self, table: Table) -> tuple[Table, Ints, Floats]:
        if self.items is None:
            raise FileError(table.path, "comparisons name their items by id. Pass the table of items with --items.")
        comparisons = read_comparisons(table, *map(self.settings.get, ("first", "second", "target")))
        row_of = item_rows(self.items, self.column(self.items, "id", "id", "item", "name"))
        pairs = np.array([[row_of.get(name, -1) for name in side] for side in comparisons.pairs.T]).T
        for side in range(2):
            message = f"the item {{}} is not in {self.items.path}. Add it there, or correct the id."
            table.refuse(pairs[:, side] < 0, message, comparisons.pairs[:, side])
        return self.items, pairs, comparisons.outcome


def item_rows(items: Table, id_column: str) -> dict[str, int]:
    ids = items.ids(id_column)
    items.refuse(~pl.Series(ids).is_first_distinct(), "the id {} occurs twice. Give each item one row.", ids)
    return {name: row for row, name in enumerate(ids)}
