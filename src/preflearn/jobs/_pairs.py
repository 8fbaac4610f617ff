"""The task `pairs`: comparisons in one table, and the compared items in another."""

import warnings
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

import numpy as np
import polars as pl
from sklearn.pipeline import Pipeline

from preflearn import metrics
from preflearn._utils.errors import InputError, NoPreferenceError
from preflearn._utils.types import Array, Floats, Ints, Matrix
from preflearn.estimators import ObjectRanker
from preflearn.gp import GPObjectRanker, relative_deviations
from preflearn.io import FileError, Table, fold_spaces, read_comparisons
from preflearn.jobs._chances import CHANCE_SETTINGS, side_columns
from preflearn.jobs._evaluation import Evaluation, Metrics, shuffled
from preflearn.jobs._features import encoder_of, features_for
from preflearn.jobs._job import (
    ENCODER_SETTINGS,
    GP_SETTINGS,
    MACHINE_SETTINGS,
    Job,
    Results,
    TrainingSet,
    ranked_results,
)
from preflearn.jobs._models import splits_for
from preflearn.jobs._settings import Role
from preflearn.jobs._text_folds import linked_groups, splits_by_text
from preflearn.jobs._text_pairs import (
    PROMPT,
    TEXT,
    answers_of,
    distinct_answers,
    holds_prose,
    named_prompt,
    single_answers,
    text_column,
    text_outcomes,
    text_sides,
)
from preflearn.metrics import Answers
from preflearn.model_selection import FoldModel, last_step, split
from preflearn.targets import Groups


class PairsJob(Job):
    accepts = (
        "items",
        "id",
        "group",
        "first",
        "second",
        "scores",
        "target",
        "weight",
        *GP_SETTINGS,
        *ENCODER_SETTINGS,
        *MACHINE_SETTINGS,
    )

    def train(self, table: Table) -> Pipeline:
        data = self.training_set(table)
        if self.items is None:  # A text is all that there is to know about it.
            encoder, X = self.encode(data.table, *data.reserved)
        else:
            encoder, X = self.encode(data.table, *data.reserved, numbers_items=True, id_column=self.settings.id)
            data.machine.set_params(id_column=-1)
        return self.fit(data, encoder, X, self.splits(data, table))

    def describe(self, model: Any) -> str:
        if self.items is not None and last_step(model).id_column is None:
            return f"{super().describe(model)}, and no own terms for the items, which a cluster does not learn"
        return super().describe(model)

    def quality(self, model: Any) -> list[str]:
        machine = last_step(model)
        if getattr(machine, "id_column", None) is None:
            return super().quality(model)
        parts = (
            f"The features explain {machine.feature_share_:.0%} of the variance between items, and each item's own "
            "term the rest. A new item has no such term, so it is ranked less surely than a compared one."
        )
        return [*super().quality(model), parts]

    def training_set(self, table: Table) -> TrainingSet:
        if self.settings.match and not self.learned.has_text_pairs and (sides := self._text_sides(table)):
            self.learned.prompt_column = named_prompt(table, sides, list(self.settings.match))
        items, pairs, outcome = self._comparisons(table)
        if self.settings.text:
            self.settings.words = self.settings.words or "phrases"
        if self.learned.has_text_pairs:
            # Without a column of prompts, two answers may begin alike by chance.
            has_prompts = self.learned.prompt_column or items.text(PROMPT).count() > len(items) / 2
            self.settings.match = [f"{PROMPT},{TEXT}"] if has_prompts else []
        options = {"outcome": outcome, "pair_weight": table.weights(self.optional_column(table, "weight"))}
        reserved = [PROMPT if self.items is None else self.settings.id]
        machine = self.choose(ObjectRanker(), GPObjectRanker())
        return TrainingSet(items, machine, pairs, options, reserved, self._groups(table, items, pairs))

    def splits(self, data: TrainingSet, table: Table) -> Any:
        cv = splits_for(
            self.settings, table, table.names(self.settings.group).to_numpy() if self.settings.group else None
        )
        if cv == 0 or isinstance(cv, list):
            return cv
        if data.groups is None:
            return (self.settings.text and splits_by_text(data.y, cv)) or cv
        if not data.groups.any():
            raise FileError(
                table.path, f"{self.settings.group!r} has one value, so none can be held out. Drop --group."
            )
        return split(data.groups, data.y, cv)

    def baselines(self, data: TrainingSet, folds: list[FoldModel]) -> dict[str, float]:
        lengths = self._lengths(data.table)
        if lengths is None or self.settings.metric is not None:
            return super().baselines(data, folds)
        scores = []
        for _, sample, _ in folds:
            with suppress(NoPreferenceError):  # A fold may hold nothing but ties.
                scores.append(metrics.comparison_accuracy(sample.y, lengths, **sample.options))
        score = float(np.mean(scores))
        return {'"longer wins"': score} if score >= 0.5 else {'"shorter wins"': 1 - score}

    def predict(self, model: Any, table: Table, top: int | None, n_reasons: int | None) -> pl.DataFrame:
        if not self.learned.has_text_pairs:
            return super().predict(model, self._with_ids(model, table), top, n_reasons)
        sides = text_sides(table, self.settings)
        if sides is None:
            return self._predict_texts(model, table, top, n_reasons)
        if top or n_reasons:
            raise InputError("--top and --explain need one text per row. Give a table with a column text.")
        machine, X = last_step(model), features_for(model, answers_of(table, sides, self._prompt_column))
        scores = machine.predict(X).reshape(-1, 2).T
        columns = {f"score_{side.lower()}": column for side, column in zip(sides, scores, strict=True)}
        if self.settings.given(*CHANCE_SETTINGS):
            columns |= side_columns(machine, self.settings, X)
        return pl.DataFrame(columns)

    def _predict_texts(self, model: Any, table: Table, top: int | None, n_reasons: int | None) -> pl.DataFrame:
        """Rank the answers to each prompt apart. With --top, say which answers are left."""
        prompt = table.find(self._prompt_column)
        if self.settings.group and not table.find(self.settings.group):
            lists = "each prompt's texts are ranked apart" if prompt else "all texts are ranked together"
            warnings.warn(f"There is no column {self.settings.group!r}, so {lists}.", stacklevel=2)
        self.settings.group = table.find(self.settings.group) or prompt
        self.settings.id = table.find(self.settings.id, "id")
        results = super().predict(model, single_answers(table, self._prompt_column), top, n_reasons)
        if top is None or self.settings.id is not None:
            return results
        name = text_column(table)
        return results.with_columns(table.text(name).alias(name)[results["row"] - 1 - table.first_row])

    def carried_columns(self, table: Table, *roles: Role) -> dict[str, pl.Series]:
        """A group alone would not say which of its rows a result is about."""
        carried = super().carried_columns(table, *roles)
        if carried and not super().carried_columns(table, "id"):
            carried["row"] = pl.Series(table.first_row + 1 + np.arange(len(table)))
        return carried

    def results(self, machine: Any, X: Matrix, table: Table, top: int | None) -> Results:
        name = table.find(self.settings.group)
        groups = None
        if name is not None:
            is_prompt = self.learned.has_text_pairs and name == table.find(self._prompt_column)
            groups = (table.text(name).fill_null("") if is_prompt else table.names(name)).to_numpy()
        if not isinstance(machine, GPObjectRanker):
            return ranked_results(machine.predict(X), groups, top)
        scores, deviations = machine.predict(X, return_std=True)
        found = ranked_results(scores, groups, top)
        rows = slice(None) if found.rows is None else found.rows
        found.columns.update(deviation=deviations[rows], relative_deviation=relative_deviations(machine, X[rows]))
        return found

    def evaluate(self, model: Any, table: Table) -> Evaluation:
        items, pairs, outcome = self._comparisons(table)
        machine, X = last_step(model), features_for(model, self._with_ids(model, items))
        scores = machine.predict(X)
        n_items = pairs.size if self.learned.has_text_pairs and self.items is None else len(items)  # Repeats count.
        counts = {"items": n_items, "comparisons": len(pairs), "ties": int(np.sum(outcome == 0.5))}

        groups = self._groups(table, items, pairs)
        units = np.arange(len(pairs)) if groups is None else groups
        n_decided = np.bincount(units, outcome != 0.5)

        def measure(scores: Floats) -> Metrics:
            """Pool the comparisons of the units, which are resampled whole."""
            agreement = np.sign(scores[pairs[:, 0]] - scores[pairs[:, 1]]) * np.sign(outcome - 0.5)
            n_right = (np.bincount(units, agreement) + n_decided) / 2
            return {"accuracy": lambda drawn: _share(n_right[drawn].sum(), n_decided[drawn].sum())}

        lengths = self._lengths(items)
        rivals = {} if lengths is None else {"longer wins": measure(lengths)}
        if len(n_decided) < len(pairs):
            counts["groups"] = len(n_decided)
        answers = None
        if hasattr(machine, "calibration_") and n_decided.any():
            answers = Answers.of_pairs(machine.predict_pair_proba(X, pairs), outcome)
        return Evaluation(
            counts, len(n_decided), measure(scores), lambda: measure(shuffled(scores)), rivals=rivals, answers=answers
        )

    def _with_ids(self, model: Any, items: Table) -> Table:
        """Where --id names another column than in training, the model finds the ids under the name that it knows."""
        known = getattr(encoder_of(model), "id_column", None)
        name = items.find(self.settings.id)
        if known is None or name is None or items.find(known):
            return items
        sources = (replace(one, frame=one.frame.with_columns(one.text(name).alias(known))) for one in items.sources)
        return replace(items, sources=tuple(sources))

    def _groups(self, table: Table, items: Table, pairs: Ints) -> Ints | None:
        """Number each comparison's group: as --group says, or for texts by what links them."""
        if (name := self.optional_column(table, "group")) is not None:
            return Groups.of(table.names(name).to_numpy(), len(table)).codes
        if not self.settings.text:
            return None
        groups = linked_groups(pairs, items.text(PROMPT) if self.learned.has_text_pairs else None)
        return None if groups is None else Groups.of(groups, len(pairs)).codes

    def _lengths(self, items: Table) -> Floats | None:
        if not self.settings.text:
            return None
        lengths = [items.text(name).str.len_chars().fill_null(0) for name in items.expand(*self.settings.text)]
        return np.sum(lengths, axis=0, dtype=float)

    @property
    def _prompt_column(self) -> str:
        return self.learned.prompt_column or PROMPT

    def _text_sides(self, table: Table) -> tuple[str, str] | None:
        """Return the two compared columns, if they hold the texts themselves."""
        sides = text_sides(table, self.settings) if self.items is None else None
        return sides if sides and (self.settings.text or holds_prose(table, sides)) else None

    def _comparisons(self, table: Table) -> tuple[Table, Ints, Floats]:
        if sides := self._text_sides(table):
            self.settings.text, self.learned.has_text_pairs = [TEXT], True
            answers, pairs = distinct_answers(answers_of(table, sides, self._prompt_column))
            return answers, pairs, text_outcomes(table, sides, self.settings)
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
        comparisons = read_comparisons(table, self.settings.first, self.settings.second, winner, self.settings.scores)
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


def _share(n_right: float, n_decided: float) -> float:
    if not n_decided:
        raise NoPreferenceError("Every comparison is a tie, so there is nothing to measure. Add some with a winner.")
    return float(n_right / n_decided)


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
