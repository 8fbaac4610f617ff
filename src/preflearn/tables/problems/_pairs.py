"""Comparisons of two items, or of two texts."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from preflearn._utils.errors import InputError
from preflearn.io import Contest, FileError, Table, read_as
from preflearn.preprocessing import TableEncoder
from preflearn.tables._chances import acceptance_notes, chance_columns, require_chances
from preflearn.tables._examples import Examples
from preflearn.tables._features import Features
from preflearn.tables._problem import Arguments
from preflearn.tables._recipe import Recipe
from preflearn.tables._requests import Predicting
from preflearn.tables._trained import Trained
from preflearn.tables.problems._answers import (
    PROMPT,
    TEXT,
    answers_of,
    distinct_answers,
    find_prompt,
    holds_prose,
    named_prompt,
    single_answers,
    text_column,
    text_sides,
)
from preflearn.tables.problems._item_pairs import ItemPairs


@dataclass(frozen=True, kw_only=True, repr=False)
class Pairs(ItemPairs):
    """Comparisons of two items, or of two texts.

    Items are named by id, and their features come from a second table. Two columns of texts, such as chosen and
    rejected, need no such table, and give a reward model.
    """

    task = "pairs"

    def resolved(self, table: Table, features: Features) -> ItemPairs:
        sides = None
        if table.items is None:
            named = [table.require(name) for name in (self.first, self.second) if name]
            sides = text_sides(table, self.first, self.second) if len(named) != 1 else None
        if sides is None or not (features.text or holds_prose(table, sides)):
            return super().resolved(table, features)
        prompt = named_prompt(table, sides, list(features.match)) if features.match else find_prompt(table, sides)
        return TextPairs(**self.given(), prompt_=prompt, texts_=(TEXT,)).with_columns_of(table)


@dataclass(frozen=True, kw_only=True, repr=False)
class TextPairs(ItemPairs):
    """What `Pairs` resolves to if the comparisons hold the texts themselves. A text is all there is to know of it."""

    reads_texts = True
    explains_shortlists = False

    prompt_: str | None = None
    """The column of prompts, if it was named."""

    def contest(self, table: Table) -> Contest:
        sides = text_sides(table, self.first, self.second)
        if sides is None:
            return super().contest(table)
        taken = [self.group, self.weight, self._prompt(table)]
        return Contest.find(table, sides, self.target, self.scores, option="target", taken=taken, first_is_better=True)

    def read_as(self, trained: Trained, table: Table) -> list[str]:
        if table.items is not None:
            return super().read_as(trained, table)
        roles: dict[str, Any] = {"prompt": table.find(self._prompt(table))}
        sides = text_sides(table, self.first, self.second)
        if sides is None:
            return read_as(
                table,
                roles
                | {"text": text_column(table), "group": self.find(table, "group"), "id": table.find(self.id, "id")},
            )
        try:
            return read_as(table, self.compared_roles(table) | roles)
        except FileError:  # Texts to be scored need no winner.
            return read_as(table, roles | {"texts": sides})

    def examples(self, table: Table) -> Examples:
        sides = text_sides(table, self.first, self.second)
        if sides is None:
            return super().examples(table)
        answers, pairs = distinct_answers(answers_of(table, sides, self.prompt_ or PROMPT))
        texts = np.column_stack([table.text(name).fill_null("").to_numpy() for name in sides])
        outcome = self.contest(table).outcomes(table, texts)
        return self.compared(table, answers, pairs, outcome, answers.text(PROMPT))

    def reserved(self, features: Features, table: Table) -> list[str]:
        return [PROMPT]

    def encoder(self, examples: Examples, recipe: Recipe) -> TableEncoder:
        answers = examples.feature_rows
        # Without a column of prompts, two answers may begin alike by chance.
        has_prompts = self.prompt_ or answers.text(PROMPT).count() > len(answers) / 2
        features = replace(recipe.features, text=TEXT, match=[f"{PROMPT},{TEXT}"] if has_prompts else ())
        encoder = super().encoder(examples, replace(recipe, features=features))
        length = "controlled" if self.control_length else "connected"  # Or padding would win the reward.
        return encoder.set_params(numbers_items=False, id_column=None, length=length)

    def unfitted(self, recipe: Recipe, kind: str | None) -> Any:
        return super().unfitted(recipe, kind).set_params(id_column=None)

    def count_items(self, examples: Examples) -> int:
        """A text counts as often as it occurs."""
        return examples.y.size if examples.table.items is None else super().count_items(examples)

    def arguments(self, trained: Trained, table: Table, given: dict[str, Any]) -> Arguments:
        return (trained.features(single_answers(table, self._prompt(table))),), given

    def predict_table(self, trained: Trained, table: Table, request: Predicting) -> pl.DataFrame:
        sides = text_sides(table, self.first, self.second)
        if sides is None:
            return self._predict_texts(trained, table, request)
        if request.given("top", "explain"):
            raise InputError("`top` and `explain` need one text per row. Give a table with a column text.")
        estimator = trained.estimator
        X = trained.features(answers_of(table, sides, self.prompt_ or PROMPT))
        scores = estimator.predict(X).reshape(-1, 2).T
        columns = {f"score_{side.lower()}": column for side, column in zip(sides, scores, strict=True)}
        if request.wants_chances:  # The chance is the first's, and the likelier side is what is accepted.
            require_chances(estimator)
            chances = estimator.predict_pair_proba(X, np.arange(X.shape[0]).reshape(-1, 2))
            columns |= chance_columns(estimator, request, np.maximum(chances, 1 - chances))
            columns |= {"probability": chances} if request.probabilities else {}
        return pl.DataFrame(columns)

    def lists(self, table: Table) -> pl.Series | None:
        group = self.find(table, "group")
        is_prompt = group is not None and group == table.find(self._prompt(table))
        return table.text(str(group)).fill_null("") if is_prompt else super().lists(table)

    def list_names(self) -> list[str]:
        return [*super().list_names(), self.prompt_ or PROMPT]

    def notes(self, trained: Trained) -> list[str]:
        return acceptance_notes(trained.estimator, "the comparisons")

    def _prompt(self, table: Table) -> str:
        return table.find(self.prompt_) or PROMPT

    def _predict_texts(self, trained: Trained, table: Table, request: Predicting) -> pl.DataFrame:
        """Rank the answers to each prompt apart. With `top`, say which answers are left."""
        prompt = table.find(self._prompt(table))
        if self.group and not table.find(self.group):
            lists = "each prompt's texts are ranked apart" if prompt else "all texts are ranked together"
            warnings.warn(f"There is no column {self.group!r}, so {lists}.", stacklevel=2)
        problem = replace(self, group=table.find(self.group) or prompt, id=table.find(self.id, "id"))
        results = ItemPairs.predict_table(problem, trained, single_answers(table, self._prompt(table)), request)
        if request.top is None or problem.id is not None:
            return results
        name = text_column(table)
        return results.with_columns(table.text(name).alias(name)[results["row"] - 1 - table.first_row])
