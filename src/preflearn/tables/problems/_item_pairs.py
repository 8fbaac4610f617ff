"""Comparisons in one table, and the compared items in another."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import polars as pl

from preflearn import estimators, gp, metrics
from preflearn._utils.errors import InputError, NoPreferenceError
from preflearn._utils.ids import places_of
from preflearn._utils.options import Column, Value
from preflearn._utils.types import Array, Floats, Ints, Matrix
from preflearn.io import (
    Contest,
    FileError,
    Table,
    item_id_column,
    item_ids,
    item_pairs,
    question_row_numbers,
    read_as,
    require_sides,
    telling_columns,
)
from preflearn.preprocessing import TableEncoder
from preflearn.tables._chances import require_chances
from preflearn.tables._examples import Examples
from preflearn.tables._feature_problem import FeatureProblem, Predictions, is_gp, ranked_results
from preflearn.tables._features import Features
from preflearn.tables._held_out import Folds, Repeat, linked_by_texts, splits_by_item
from preflearn.tables._measures import Mean, Measures, Metrics
from preflearn.tables._problem import row_numbers
from preflearn.tables._recipe import KINDS, Recipe
from preflearn.tables._requests import Measuring, Predicting
from preflearn.tables._trained import Trained
from preflearn.tables.problems._length_bias import LengthBias

if TYPE_CHECKING:
    from preflearn.tables._experiment import Experiment, FoldFit


@dataclass(frozen=True, kw_only=True, repr=False)
class ItemPairs(FeatureProblem):
    task = "pairs"
    kinds = (*FeatureProblem.kinds, "gp")
    estimators = ("ObjectRanker", "GPObjectRanker", "PairwiseObjectRanker")
    common = ("first", "second", "target", "id", "group")
    takes = (*FeatureProblem.takes, *KINDS["gp"], "items", "first_wins", "second_wins")

    first: Column = None
    """The first item of each comparison."""
    second: Column = None
    """The second item of each comparison."""
    target: Column = None
    """Who won: a side, an id, or a tie."""
    scores: Annotated[str | None, Value("COL,COL")] = None
    """The two sides' points, or one column such as 2-0."""
    id: Annotated[str | None, Value("ID_COL")] = None
    """The name of each item, in the table of items."""
    group: Column = None
    """Comparisons that are alike, such as those of one topic. They are held out together."""
    weight: Column = None
    """How many comparisons each row stands for."""
    control_length: bool = False
    """For texts: fit the effect of their length, and leave it out of the score."""

    texts_: tuple[str, ...] = ()
    """The items' columns of prose."""

    def resolved(self, table: Table, features: Features) -> "ItemPairs":
        items = self._items(table)
        problem = replace(self.with_columns_of(table), id=item_id_column(items, self.id))
        if problem.id is None:
            question_row_numbers(items)
        return replace(problem, texts_=tuple(items.expand(*features.text))).with_ids_of(items, features)

    def contest(self, table: Table) -> Contest:
        items = self._items(table)
        ids = item_ids(items, item_id_column(items, self.id))
        sides = require_sides(table, self.first, self.second, lambda cells: (places_of(cells, ids) >= 0).mean() > 0.5)
        return Contest.find(table, sides, self.target, self.scores, option="target", taken=[self.group, self.weight])

    def usable_rows(self, table: Table, features: Features, trained: Trained | None = None) -> Table:
        return self.contest(table).decided(table)

    def read_as(self, trained: Trained, table: Table) -> list[str]:
        items = table if table.items is None else table.items
        roles = {role: self.find(items, role) for role in (["id"] if table.items else ["id", "group"])}
        remarks = [] if roles["id"] or table.items is None else ["An item is known by its row's number, from 1."]
        of_items = self.read_with_features(trained, items, roles, remarks, "items")
        return of_items if table.items is None else [*read_as(table, self.compared_roles(table)), *of_items]

    def compared_roles(self, table: Table) -> dict[str, Any]:
        return {**self.contest(table).roles, **{role: self.find(table, role) for role in ("group", "weight")}}

    def examples(self, table: Table) -> Examples:
        items = self._items(table)
        comparisons = self.contest(table).comparisons(table)
        name = item_id_column(items, self.id)
        pairs = item_pairs(table, comparisons.pairs, item_ids(items, name), items.path)
        if name is not None:  # The order of the items must change no model.
            items, places = items.sorted_by(name)
            pairs = places[pairs]
        return self.compared(table, items, pairs, comparisons.outcome, None)

    def compared(self, table: Table, items: Table, pairs: Ints, outcome: Floats, prompts: pl.Series | None) -> Examples:
        options = {"outcome": outcome}
        if (weights := table.weights(self.find(table, "weight"))) is not None:
            options["pair_weight"] = weights
        groups: Array | None = None
        if (group := self.find(table, "group")) is not None:
            groups = table.names(group).to_numpy()
        elif self.texts_:
            groups = linked_by_texts(pairs, prompts)
        return Examples(table, pairs, options, groups, items)

    def reserved(self, features: Features, table: Table) -> list[str]:
        return [*filter(None, [self.id]), *self.other_ids_]

    def role_columns(self) -> list[str]:
        """The other roles lie in the table of comparisons, which has no features."""
        return [] if self.id is None else [self.id]

    def encoder(self, examples: Examples, recipe: Recipe) -> TableEncoder:
        if self.texts_ and recipe.features.words is None:
            recipe = replace(recipe, features=replace(recipe.features, words="phrases"))
        if self.control_length and not self.texts_:
            raise InputError("`control_length` needs texts. Name their column with `text`, or leave it out.")
        length = "controlled" if self.control_length else "plain"
        return super().encoder(examples, recipe).set_params(numbers_items=True, id_column=self.id, length=length)

    def estimator(self, kind: str | None) -> Any:
        return gp.GPObjectRanker() if kind == "gp" else estimators.ObjectRanker()

    def unfitted(self, recipe: Recipe, kind: str | None) -> Any:
        estimator = super().unfitted(recipe, kind)
        if "id_column" not in estimator.get_params():
            raise InputError(f"A {type(estimator).__name__} is fitted to arrays. Use ObjectRanker or GPObjectRanker.")
        return estimator.set_params(id_column=-1)

    def plain_estimator(self) -> Any:
        return super().plain_estimator().set_params(id_column=None)

    def searched_metric(self) -> None:
        """The estimator's own score is the accuracy."""

    def folds(self, examples: Examples, order: Ints, n_folds: int | None, repeats: Sequence[Repeat]) -> Folds:
        """Texts will be new, and words can learn one by heart. Other items will mostly be compared again."""
        folds = super().folds(examples, order, n_folds, repeats)
        if folds.splits is not None:
            return folds
        if self.texts_ and (splits := splits_by_item(examples.y[order], n_folds)):
            return Folds(splits, "{count} held-out {noun}, of new texts")
        return replace(folds, phrase="{count} held-out {noun}, of known items")

    def predict_table(self, trained: Trained, table: Table, request: Predicting) -> pl.DataFrame:
        if table.items is not None:
            raise InputError("`items` does not apply to predicting for the task pairs. Pass the items as the data.")
        return super().predict_table(trained, self._with_known_id(trained, table), request)

    def evaluate(self, trained: Trained, table: Table, request: Measuring) -> Measures:
        items = table.items and self._with_known_id(trained, table.items)
        return super().evaluate(trained, replace(table, items=items), request)

    def result_ids(self, table: Table) -> dict[str, pl.Series]:
        """A group alone would not say which of its rows a result is about."""
        carried = super().result_ids(table)
        return carried | {"row": row_numbers(table)} if carried and self.find(table, "id") is None else carried

    def lists(self, table: Table) -> pl.Series | None:
        group = self.find(table, "group")
        return None if group is None else table.names(group)

    def results(self, estimator: Any, X: Matrix, table: Table, request: Predicting) -> Predictions:
        lists = self.lists(table)
        groups = None if lists is None else lists.to_numpy()
        if not is_gp(estimator):
            return ranked_results(estimator.predict(X), groups, request.top)
        scores, deviations = estimator.predict(X, return_std=True)
        found = ranked_results(scores, groups, request.top)
        rows = slice(None) if found.rows is None else found.rows
        found.columns.update(deviation=deviations[rows], relative_deviation=gp.relative_deviations(estimator, X[rows]))
        return found

    def chance_columns(
        self, estimator: Any, X: Matrix, table: Table, found: Predictions, request: Predicting
    ) -> dict[str, Any]:
        """An item's chance is that of beating the middle one."""
        require_chances(estimator)
        if request.accept is not None:
            raise InputError("`accept` needs answers that are right or wrong, and these rows are no comparisons.")
        rows = np.arange(X.shape[0]) if found.rows is None else found.rows
        middle = np.argsort(estimator.predict(X), kind="stable")[X.shape[0] // 2]
        return {"probability": estimator.predict_pair_proba(X, np.column_stack([rows, np.full(len(rows), middle)]))}

    def measure(self, estimator: Any, X: Matrix, examples: Examples, request: Measuring) -> Measures:
        items = examples.feature_rows
        pairs = examples.y
        outcome = examples.options["outcome"]
        if (outcome == 0.5).all():
            raise NoPreferenceError(
                "Every comparison is a tie, so there is nothing to measure. Add some with a winner."
            )

        def measure(scores: Floats) -> Metrics:
            agreement = np.sign(scores[pairs[:, 0]] - scores[pairs[:, 1]]) * np.sign(outcome - 0.5)
            is_right = np.where(outcome == 0.5, np.nan, (agreement + 1) / 2)
            return {"accuracy": Mean(is_right, examples.options.get("pair_weight"))}

        def rules() -> dict[str, Metrics]:
            found = {"a coin toss": measure(np.zeros(len(items)))}
            if self.texts_:
                lengths = self._lengths(items)
                found |= {'"longer wins"': measure(lengths), '"shorter wins"': measure(-lengths)}
            return found

        def of_column(name: str) -> list[Metrics]:
            return [measure(sign * items.numbers(name)) for sign in (1, -1)]

        counts = {"items": self.count_items(examples), "comparisons": len(pairs), "ties": int(np.sum(outcome == 0.5))}
        if examples.groups is not None and (n_groups := len(set(examples.groups.tolist()))) < len(pairs):
            counts["groups"] = n_groups
        answers = None
        if hasattr(estimator, "calibration_"):
            answers = metrics.Answers.of_pairs(estimator.predict_pair_proba(X, pairs), outcome)
        scores = estimator.predict(X)
        found = Measures(counts, len(pairs), measure(scores), rules, of_column, examples.groups, answers=answers)
        if not self.texts_:
            return found
        bias = LengthBias.of([(scores, examples)], self._lengths(items))
        return replace(found, notes=bias.notes(), facts={"length": asdict(bias)})

    def learn_from_folds(self, estimator: Any, experiment: "Experiment", fits: Sequence["FoldFit"]) -> list[str]:
        if not self.texts_:
            return []
        parts = [(fit.estimator.predict(experiment.sample.X), experiment.held_out(fit)[1]) for fit in fits]
        return LengthBias.of(parts, self._lengths(experiment.examples.feature_rows)).notes()

    def count_items(self, examples: Examples) -> int:
        return len(examples.feature_rows)

    def notes(self, trained: Trained) -> list[str]:
        if getattr(trained.estimator, "id_column", None) is None:
            return []
        return [
            f"The features explain {trained.estimator.feature_share_:.0%} of the variance between items, and each "
            "item's own term the rest. A new item has no such term, so it is ranked less surely than a compared one."
        ]

    def _lengths(self, items: Table) -> Floats:
        return np.sum([items.text(name).str.len_chars().fill_null(0) for name in self.texts_], axis=0, dtype=float)

    def _items(self, table: Table) -> Table:
        if table.items is not None:
            return table.items
        if table.find("completion") and table.find("label"):
            message = "completions with labels are no comparisons. Use the task classify, with `text='completion'`."
            raise FileError(table.path, message)
        raise FileError(
            table.path,
            "comparisons name their items by id. Pass the table of items with `items`. "
            "If two columns hold the texts themselves, name them with `first` and `second`, and the first with `text` "
            f"too. {telling_columns(table.columns)}",
        )

    def _with_known_id(self, trained: Trained, items: Table) -> Table:
        """Where `id` names another column than in training, the model finds the ids under the name that it knows."""
        known = trained.table_encoder and trained.table_encoder.id_column
        name = items.find(self.id)
        if known is None or name is None or items.find(known):
            return items
        sources = (replace(one, frame=one.frame.with_columns(one.text(name).alias(known))) for one in items.sources)
        return replace(items, sources=tuple(sources))
