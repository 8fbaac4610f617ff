"""The task `pairs`: comparisons in one table, and the compared items in another."""

from typing import Any, cast

import numpy as np
import polars as pl

from preflearn import metrics
from preflearn._utils.errors import InputError
from preflearn._utils.types import Array, Floats, Ints, Matrix
from preflearn.estimators import ObjectRanker
from preflearn.gp import GPObjectRanker, relative_deviations
from preflearn.io import FileError, Table, fold_spaces, read_comparisons
from preflearn.jobs._evaluation import Evaluation, Metrics, shuffled
from preflearn.jobs._features import features_for, last_step
from preflearn.jobs._job import (
    ENCODER_SETTINGS,
    GP_SETTINGS,
    MACHINE_SETTINGS,
    Job,
    Results,
    TrainingSet,
    ranked_results,
)
from preflearn.jobs._text_pairs import TEXT, answers_of, holds_prose, single_answers, text_outcomes, text_sides


class PairsJob(Job):
    accepts = (
        "items",
        "id",
        "first",
        "second",
        "scores",
        "target",
        "weight",
        *GP_SETTINGS,
        *ENCODER_SETTINGS,
        *MACHINE_SETTINGS,
    )

    def training_set(self, table: Table) -> TrainingSet:
        items, pairs, outcome = self._comparisons(table)
        options = {"outcome": outcome, "pair_weight": table.weights(self.optional_column(table, "weight"))}
        reserved = [] if self.items is None else [self.settings.id]
        return TrainingSet(items, self.choose(ObjectRanker(), GPObjectRanker()), pairs, options, reserved)

    def predict(self, model: Any, table: Table, top: int | None, n_reasons: int | None) -> pl.DataFrame:
        if not self.learned.has_text_pairs:
            return super().predict(model, table, top, n_reasons)
        sides = text_sides(table, self.settings)
        if sides is None:
            return super().predict(model, single_answers(table), top, n_reasons)
        if top or n_reasons:
            raise InputError("--top and --explain need one text per row. Give a table with a column text.")
        scores = model.predict(answers_of(table, sides)).reshape(-1, 2).T
        return pl.DataFrame({f"score_{side.lower()}": column for side, column in zip(sides, scores, strict=True)})

    def results(self, machine: Any, X: Matrix, table: Table, top: int | None) -> Results:
        if not isinstance(machine, GPObjectRanker):
            return ranked_results(machine.predict(X), None, top)
        scores, deviations = machine.predict(X, return_std=True)
        found = ranked_results(scores, None, top)
        rows = slice(None) if found.rows is None else found.rows
        found.columns.update(deviation=deviations[rows], relative_deviation=relative_deviations(machine, X[rows]))
        return found

    def evaluate(self, model: Any, table: Table) -> Evaluation:
        items, pairs, outcome = self._comparisons(table)
        scores = last_step(model).predict(features_for(model, items))
        counts = {"items": len(items), "comparisons": len(pairs), "ties": int(np.sum(outcome == 0.5))}

        def measure(scores: Floats) -> Metrics:
            def accuracy(rows: Ints) -> float:
                return metrics.comparison_accuracy(pairs[rows], scores, outcome=outcome[rows])

            return {"accuracy": accuracy}

        return Evaluation(counts, len(pairs), measure(scores), lambda: measure(shuffled(scores)))

    def _comparisons(self, table: Table) -> tuple[Table, Ints, Floats]:
        sides = text_sides(table, self.settings) if self.items is None else None
        if sides and (self.settings.text or holds_prose(table, sides)):
            self.settings.text, self.learned.has_text_pairs = [TEXT], True
            pairs = np.arange(2 * len(table)).reshape(-1, 2)
            return answers_of(table, sides), pairs, text_outcomes(table, sides, self.settings)
        if self.items is None and table.find("completion") and table.find("label"):
            raise FileError(
                table.path, "completions with labels are no comparisons. Use train classify --text completion."
            )
        if self.items is None:
            raise FileError(
                table.path,
                "comparisons name their items by id. Pass the table of items with --items. "
                "If two columns hold the texts themselves, pass --first A --second B --text A.",
            )
        winner = cast(str | None, self.settings.target)
        scores = table.expand(self.settings.scores) if self.settings.scores else None
        comparisons = read_comparisons(table, self.settings.first, self.settings.second, winner, scores)
        return self.items, item_pairs(table, comparisons.pairs, self.item_ids(), self.items.path), comparisons.outcome

    def item_ids(self) -> list[str]:
        """Return the id column; or else the first column, if it is text that never repeats; or else row numbers."""
        assert self.items is not None
        items, name = self.items, self.optional_column(self.items, "id", "id", "item", "name")
        if name is None:
            name = items.columns[0]
            first = items.text(name)
            if first.n_unique() < len(first) or first.has_nulls() or not items.parse(name, "numbers")[1].all():
                return [str(row) for row in range(1, len(items) + 1)]
            self.settings.id = name
        ids = items.ids(name)
        items.refuse(~items.names(name).is_first_distinct(), "the id {} occurs twice. Give each item one row.", ids)
        return ids.tolist()


def item_pairs(table: Table, named: Array, ids: list[str], items_path: str) -> Ints:
    """Turn ids into row numbers. An id may carry the apostrophe that keeps a spreadsheet from running it."""
    ids = fold_spaces(pl.Series(ids)).to_list()
    row_of = {f"'{name}": row for row, name in enumerate(ids)} | {name: row for row, name in enumerate(ids)}
    pairs = np.array([[row_of.get(name, -1) for name in fold_spaces(pl.Series(side))] for side in named.T]).T
    for side in range(2):
        message = (
            f"the item {{}} is not in {items_path}. Add it there, correct the id, or name the id column with --id."
        )
        table.refuse(pairs[:, side] < 0, message, named[:, side])
    return pairs
