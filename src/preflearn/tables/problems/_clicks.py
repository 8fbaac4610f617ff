"""Clicks on result lists: what `Rank` becomes for a table with positions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from preflearn import clicks, metrics
from preflearn._utils.errors import InputError
from preflearn._utils.ids import canonical_ids
from preflearn._utils.types import Ints, Matrix
from preflearn.io import FileError, Role, Roles, Table, as_ids, as_numbers
from preflearn.tables._encoding import left_out
from preflearn.tables._examples import Examples
from preflearn.tables._feature_problem import Predictions
from preflearn.tables._features import Features
from preflearn.tables._ids_and_times import id_columns
from preflearn.tables._problem import Problem, SelfTrainedProblem
from preflearn.tables._recipe import Recipe
from preflearn.tables._requests import Measuring, Predicting
from preflearn.tables._trained import Trained
from preflearn.tables.problems._rank import OF_CLICKS, Rank

if TYPE_CHECKING:
    from preflearn.tables._held_out import Folds, Repeat
    from preflearn.tables._measures import Measures


def _as_positions(table: Table, name: str) -> Any:
    values = as_numbers(table, name)
    return values if values is not None and (values >= 0).all() and not (values % 1).any() else None


def _as_chances(table: Table, name: str) -> Any:
    values = as_numbers(table, name)
    return values if values is not None and ((values > 0) & (values <= 1)).all() else None


_CLICK = Role("clicked, click, clicks")
_POSITION = Role("position, pos; rank, slot", _as_positions)
_SHOWING = Role("showing, impression, serp, search, request, slate, page view; session, group", as_ids)
_QUERY = Role("qid, query id; query, search term, keyword", as_ids)
_PROPENSITY = Role("propensity", _as_chances)
_MOSTLY = 0.9


@dataclass(frozen=True, kw_only=True, repr=False)
class Clicks(Rank, SelfTrainedProblem):
    headline = "click_dcg@10"

    @classmethod
    def of(cls, problem: Rank, table: Table) -> Self:
        """For grades a group is a query. Here it is one showing of a query, if the table tells them apart."""
        log = cls(**{field.name: getattr(problem, field.name) for field in fields(problem)})
        query = log.query or _QUERY.guess(table, "query", set(log.role_columns()) - {log.group})
        group = log.group
        if group is None or (table.find(group) == query and log.impressions is None):
            group = _SHOWING.guess(table, "group", log.role_columns()) or group or query
        propensity = log.propensity or _PROPENSITY.guess(table, "propensity", log.role_columns())
        return replace(log, group=group, query=None if query == group else query, propensity=propensity)

    def resolved(self, table: Table, features: Features) -> Self:
        if given := self.given("weight", "group_weight", "equal_groups", "costs", "committee"):
            raise InputError(f"Clicks are weighed by their chance of being seen alone. Leave out `{min(given)}`.")
        if self.propensity is not None and self.position_bias is not None:
            raise InputError("`propensity` and `position_bias` both give the chance of being seen. Drop one of them.")
        return super().resolved(table, features)

    def with_ids_of(self, table: Table, features: Features) -> Self:
        """A result's id differs within a showing, as a user's does not, and comes back, as an event's does not."""
        others = id_columns(table, self.free_columns(table, features))
        lists = self.lists(table)
        if self.id is not None or lists is None:
            return replace(self, other_ids_=others)
        counts = {name: pl.DataFrame([lists, table.text(name)]).n_unique() for name in others}
        found = next((name for name in reversed(others) if counts[name] >= _MOSTLY * len(table)), None)
        return replace(self, id=found, other_ids_=[name for name in others if name != found])

    def find(self, table: Table, role: str) -> str | None:
        """New rows have not been shown yet, so their query is their group."""
        found = super().find(table, role)
        return super().find(table, "query") if found is None and role == "group" else found

    def found_roles(self, table: Table) -> Roles:
        roles = super().found_roles(table)
        return {**roles, "query": None} if roles["query"] == roles["group"] else roles

    def usable_rows(self, table: Table, features: Features, trained: Trained | None = None) -> Table:
        return table

    def examples(self, table: Table) -> Examples:
        """Return the log as it is, row for row."""
        lists = self.lists(table)
        options: dict[str, Any] = {"groups": None if lists is None else lists.to_numpy()}
        for role, option in {
            "position": "positions",
            "impressions": "impressions",
            "propensity": "propensities",
        }.items():
            options[option] = (name := self.find(table, role)) and table.numbers(name)
        for role, option in {"query": "queries", "id": "ids"}.items():
            options[option] = (name := self.find(table, role)) and canonical_ids(table.names(name)).to_numpy()
        clicked = table.numbers(self.require(table, "target"), remedy="Use 1 for clicked and 0 for not.")
        options = {name: value for name, value in options.items() if value is not None}
        return Examples(table, clicked, options, options.get("queries", options.get("groups")))

    def train(self, table: Table, recipe: Recipe) -> Trained:
        return self.train_on_parts([table], recipe)

    def train_on_parts(self, parts: Iterable[Table], recipe: Recipe) -> Trained:
        """Each part must hold whole showings."""
        from preflearn.tables._training import train_encoded
        from preflearn.tables.problems._click_results import ClickResults, count_results

        recipe = replace(
            recipe,
            search=replace(recipe.search, metric=recipe.search.metric and metrics.of_clicks(recipe.search.metric)),
        )
        position_bias = self.unfitted(recipe, self.kind(recipe)).position_bias
        table, log, n_rows = count_results(parts, self.examples, lambda part: self._told_apart_by(part, recipe))
        encoder = self.encoder(Examples(table, None), recipe)
        X = encoder.fit_transform(table)
        examples = ClickResults.of(table, log, log.examination(X, position_bias))
        trained = train_encoded(self, examples, encoder, X, recipe)
        trained.estimator.examination_ = examples.examination
        notes = [examples.size_note(), *trained.training.notes]
        return replace(trained, training=replace(trained.training, n_rows=n_rows, notes=notes))

    def folds(self, examples: Examples, order: Ints, n_folds: int | None, repeats: Sequence["Repeat"]) -> "Folds":
        """A result stands for showings at many times and to many users, so only its own id can be held out."""
        from preflearn.tables._held_out import hold_out

        own = [repeat for repeat in repeats if repeat.name in (repr(self.id), "repeated row")]
        return hold_out(examples, order, n_folds, None, own)

    def evaluate(self, trained: Trained, table: Table, request: Measuring) -> "Measures":
        from preflearn.tables._fingerprints import row_fingerprints
        from preflearn.tables._measures import with_column
        from preflearn.tables.problems._click_results import ClickResults

        if given := request.given("empty", "gain", "relevant", "audit"):
            raise InputError(f"`{min(given)}` is for grades, and these are clicks. Leave it out.")
        raw = self.examples(table)
        X = trained.features(table)
        log = clicks.ClickLog.of(raw.y, clicks.fingerprints_of(X), **raw.options, fail=table.fail)
        X = X[log.first_rows]
        results = table.filter(np.isin(np.arange(len(table)), log.first_rows))
        examples = ClickResults.of(
            results, log, log.examination(X, "auto" if request.position_bias is None else request.position_bias)
        )
        own_metric = metrics.full_name(trained.recipe.search.metric or "")
        if request.k is None and request.metric is None and own_metric.startswith(("ndcg@", "click_dcg@")):
            request = replace(request, metric=metrics.of_clicks(own_metric))
        found = self.measure(trained.estimator, X, examples, request)
        roles = {role: self.find(table, role) for role in ("position", "group", "query", "propensity", "impressions")}
        shared = roles | ({} if roles["propensity"] else {"position_bias": examples.examination})
        found = replace(found, fingerprints=row_fingerprints(X), judged_by=shared, examination=examples.examination)
        found = replace(found, notes=[examples.size_note(), *examination_notes(examples.examination, self.id)])
        baseline = table.find(trained.recipe.search.baseline)
        return found if baseline is None else with_column([found], baseline)[0]

    def measure(self, estimator: Any, X: Matrix, examples: Any, request: Measuring) -> "Measures":
        name = metrics.of_clicks(request.full_metric or f"click_dcg@{request.k or 10}")
        if request.metric is not None and not str(request.full_metric).startswith("click_dcg"):
            raise InputError(f"These are clicks, so their NDCG is unknown. Use `metric={name!r}`.")
        return examples.measures(
            estimator.predict(X), name, self.find(examples.table, "query") or self.find(examples.table, "group")
        )

    def chance_columns(
        self, estimator: Any, X: Matrix, table: Table, found: Predictions, request: Predicting
    ) -> dict[str, Any]:
        if not hasattr(estimator, "calibration_"):
            option = min(request.given("probabilities", "accept", "places"))
            raise InputError(f"The chance of a click depends on where a result is shown. Leave out `{option}`.")
        return super().chance_columns(estimator, X, table, found, request)

    def remarks_on_features(self, trained: Trained, table: Table) -> list[str]:
        is_timed = self.time is not None and trained.is_in_training
        return ["Whole queries are held out, whatever their time."] if is_timed else []

    def notes(self, trained: Trained) -> list[str]:
        examination = getattr(trained.estimator, "examination_", None)
        return [] if examination is None else examination_notes(examination, self.id)

    def _told_apart_by(self, table: Table, recipe: Recipe) -> list[str]:
        """Return the columns that the features may come from."""
        features = recipe.features
        others = {*self.reserved(features, table), *left_out(features, table)}
        named = table.expand(*features.text, *features.match)
        return [*(name for name in table.columns if name not in others), *named]


def suited_to(problem: Problem, table: Table, features: Features) -> Problem:
    """A ranking table with positions holds clicks. A model of either kind may be measured on a table of the other."""
    if not isinstance(problem, Rank):
        return problem
    position = problem.find(table, "position")
    is_click = _CLICK.is_named(problem.find(table, "target") or "")
    if position is None and is_click and problem.position is None:
        amounts = table.matching(*features.number, *features.category)
        position = _POSITION.guess(table, "position", [*problem.role_columns(), *amounts])
    if position is not None:
        return Clicks.of(replace(problem, position=problem.position or position), table)
    if problem.position is None or not problem.is_resolved_:
        return problem
    if is_click:
        remedy = "Name their column with `position`, or a column of grades with `target`."
        raise FileError(table.path, f"these clicks have no column {problem.position!r} of positions. {remedy}")
    kept = {name: value for name, value in problem.given().items() if name not in ("position", *OF_CLICKS)}
    return replace(Rank(**kept), group=problem.find(table, "group") or problem.group, is_resolved_=True)


def examination_notes(examination: "clicks.Examination", id_column: str | None) -> list[str]:
    curve = examination.table()
    curve = curve.filter((pl.col("position") <= 10) | (pl.col("position") == pl.col("position").max()))
    rows = {"position": [str(position) for position in curve["position"]]}
    titles = {"seen": "seen"} | ({} if examination.evidence == "given" else {"lower": "95% from", "upper": "95% to"})
    rows |= {title: [f"{value:.2f}" for value in curve[name]] for name, title in titles.items()}
    source = {
        "given": "as it was given",
        "moves": "learned from results that were shown at several positions",
        "features": "learned from results with like features",
    }[examination.evidence]
    lines = [f"The chance of being seen, beside the top position's, {source}:"]
    lines += [f"  {title:8}" + "".join(f" {cell:>5}" for cell in cells) for title, cells in rows.items()]
    if examination.evidence == "features":
        reason = "too few results changed their position" if id_column else "no `id` shows which results moved"
        lines.append(
            f"This log alone cannot separate position from relevance, as {reason}. If the order shown went by more "
            "than these features, the curve is too steep, which flatters the model. To settle it, swap the first "
            "result with a random other one in some of the showings."
        )
    return lines
