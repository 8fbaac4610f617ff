"""A ranking of labels per row."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.stats import rankdata

from preflearn import estimators, gp, metrics
from preflearn._utils.ids import places_of
from preflearn._utils.types import Floats, Ints, Matrix
from preflearn.io import Table, rank_columns, written_orderings
from preflearn.tables._chances import label_answers
from preflearn.tables._examples import Examples
from preflearn.tables._feature_problem import Predictions, is_gp
from preflearn.tables._measures import Mean, Measures, Metrics, best_of
from preflearn.tables._recipe import KINDS
from preflearn.tables._requests import Measuring, Predicting
from preflearn.tables.problems._label_metrics import label_ranking_metrics, misordered_labels, position_errors
from preflearn.tables.problems._labels import (
    LabelProblem,
    distinct_labels,
    label_counts,
    label_lists,
    label_table,
    widened,
)
from preflearn.tables.problems._rows import best_labels
from preflearn.targets import ranks_from_orderings, ranks_from_scores


@dataclass(frozen=True, kw_only=True, repr=False)
class LabelRank(LabelProblem):
    """A column of ranks per label, or one such as a>b=c>d or a|b."""

    task = "label-rank"
    kinds = (*LabelProblem.kinds, "gp")
    estimators = ("LabelRanker", "GPLabelRanker", "PairwiseLabelRanker", "NeighborsLabelRanker")
    takes = (*LabelProblem.takes, *KINDS["gp"])
    has_label_sets = True
    headline = "kendall_tau"

    has_orderings_: bool | None = None

    def learned(self, table: Table) -> Self:
        names = self.targets(table)
        if len(names) > 1:
            return replace(self, labels_=names)
        if not self._has_orderings(table):
            return replace(self, labels_=self.learn_labels(table, names[0]), has_orderings_=False)
        tiers = [tier for ordering in self._orderings(table) for tier in ordering]
        return replace(self, labels_=distinct_labels(table, tiers), has_orderings_=True)

    def y(self, table: Table) -> Matrix:
        """Return ranks, or a sparse table of label sets. Labels that the model lacks get further columns."""
        names = self.targets(table)
        labels = list(self.labels_ or ())
        if len(names) > 1:
            return rank_columns(table, labels)
        if not self._has_orderings(table):
            return label_table(label_lists(table, names[0]), labels)
        orderings = self._orderings(table)
        named = list(dict.fromkeys(label for ordering in orderings for tier in ordering for label in tier))
        spelled = {
            name: name if place < 0 else labels[place]
            for name, place in zip(named, places_of(named, labels), strict=True)
        }
        orderings = [[[spelled[label] for label in tier] for tier in ordering] for ordering in orderings]
        return ranks_from_orderings(orderings, list(dict.fromkeys([*labels, *spelled.values()])))

    def estimator(self, kind: str | None) -> Any:
        return gp.GPLabelRanker() if kind == "gp" else estimators.LabelRanker()

    def searched_metric(self) -> None:
        """The estimator's own score takes sets of labels too."""

    def required_rows(self, table: Table) -> Ints:
        """These are the first rows with each label, and the first with an ordering."""
        names = self.targets(table)
        if len(names) > 1:
            return np.zeros(0, dtype=np.int64)
        cells = table.text(names[0]).str.replace_all(table.options.joined_by or "|", "|", literal=True)
        words = cells.str.extract_all(r"[^>=|]+|>").alias("word").to_frame().with_row_index()
        return words.explode("word").unique("word", keep="first")["index"].to_numpy()

    def results(self, estimator: Any, X: Matrix, table: Table, request: Predicting) -> Predictions:
        scores = estimator.decision_function(X)
        labels = self.label_names(scores.shape[1])
        deviations = estimator.decision_function(X, return_std=True)[1] if is_gp(estimator) else None
        if request.top is not None:
            best = best_labels(scores, labels, request.top)
            if deviations is not None:
                best.columns["deviation"] = deviations[best.rows, best.labels]
            return best
        columns: dict[str, Any] = dict(zip(labels, ranks_from_scores(scores).T, strict=True))
        if deviations is not None:
            for j, label in enumerate(labels):
                columns |= {f"score_{label}": scores[:, j], f"deviation_{label}": deviations[:, j]}
        return Predictions(columns)

    def measure(self, estimator: Any, X: Matrix, examples: Examples, request: Measuring) -> Measures:
        scores = estimator.decision_function(X)
        has_sets = sparse.issparse(examples.y)
        true = 2.0 - examples.y.toarray() if has_sets else examples.y
        is_first = true == np.fmin.reduce(true, axis=1, keepdims=True)
        weights = examples.options.get("sample_weight")
        rows = np.arange(len(true))

        def measure(scores: Floats) -> Metrics:
            wide = widened(scores, true.shape[1], scores.min() - 1)
            ranks = ranks_from_scores(wide)
            found: Metrics = {
                "kendall_tau": Mean.by_id(metrics.kendall_tau(true, ranks, per_group=True), rows, weights)
            }
            if request.full_metric == "kendall_tau":
                return found
            found["spearman_rho"] = Mean.by_id(metrics.spearman_rho(true, ranks, per_group=True), rows, weights)
            found["position_error"] = position_errors(is_first, ranks, weights)
            found["misordered_labels"] = misordered_labels(true, ranks, weights)
            return found | label_ranking_metrics(true == 1, wide, weights) if has_sets else found

        def constant() -> dict[str, Metrics]:
            """Order the labels by Borda's count, or by how often each comes first."""
            places = rankdata(true, axis=1, nan_policy="omit")
            leads = np.nan_to_num((np.sum(~np.isnan(true), axis=1, keepdims=True) + 1) / 2 - places)
            merits = (np.average(values, axis=0, weights=weights) for values in (leads, is_first))
            return {"a constant answer": best_of((measure(np.tile(one, (len(true), 1))) for one in merits), len(true))}

        return Measures(
            label_counts(true, scores.shape[1]),
            len(true),
            measure(scores),
            rules=constant,
            clusters=examples.groups,
            answers=None
            if np.isnan(true).any()
            else label_answers(estimator, scores, true == 1 if has_sets else is_first),
        )

    def _has_orderings(self, table: Table) -> bool:
        """Names that another mark joins are in order if every row has them all."""
        name = self.one_target(table)
        if table.text(name).str.contains(">").any():
            return True
        has_own_mark = table.options.joined_by not in (None, "|")
        if self.has_orderings_ is not None and (has_own_mark or table.is_part):
            return self.has_orderings_
        return has_own_mark and len(set(map(frozenset, label_lists(table, name)))) == 1

    def _orderings(self, table: Table) -> list[list[list[str]]]:
        name = self.one_target(table)
        mark = ">" if table.text(name).str.contains(">").any() else table.options.joined_by
        return written_orderings(table, [name], mark)
