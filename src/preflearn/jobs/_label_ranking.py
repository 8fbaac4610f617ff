"""The task `label-rank`."""

from typing import Any

import numpy as np

from preflearn import metrics
from preflearn._utils.types import Floats, Ints, Matrix
from preflearn.estimators import LabelRanker
from preflearn.gp import GPLabelRanker
from preflearn.io import Table, rank_columns, written_orderings
from preflearn.jobs._chances import label_answers
from preflearn.jobs._estimate import Headline
from preflearn.jobs._evaluation import Evaluation, Mean, Metrics
from preflearn.jobs._features import features_for
from preflearn.jobs._job import GP_SETTINGS, Results
from preflearn.jobs._label_metrics import label_ranking_metrics, misordered_labels, position_errors
from preflearn.jobs._rows import RowJob, best_labels, label_table, widened
from preflearn.model_selection import last_step
from preflearn.targets import ranks_from_orderings, ranks_from_scores


class LabelRankingJob(RowJob):
    accepts = (*RowJob.accepts, "joined_by", *GP_SETTINGS)
    has_label_sets = True
    own_headline = Headline("kendall_tau")

    def machine_and_target(self, table: Table) -> tuple[Any, Any]:
        names, machine = self.targets(table), self.choose(LabelRanker(), GPLabelRanker())
        if len(names) > 1:
            self.learned.labels = names
            return machine, rank_columns(table, names)
        if self.learned.has_orderings is None:
            self.learned.has_orderings = self._has_orderings(table)
        if not self.learned.has_orderings:
            sets = self.label_lists(table, names[0])
            return machine, label_table(sets, self.learn_labels(table, sets))
        orderings = self._orderings(table)
        return machine, _ranks(orderings, self.learn_labels(table, [tier for row in orderings for tier in row]))

    def required_rows(self, table: Table) -> Ints:
        """These are the first rows with each label, and the first with an ordering."""
        names = self.targets(table)
        if len(names) > 1:
            return super().required_rows(table)
        cells = table.text(names[0]).str.replace_all(table.options.joined_by or "|", "|", literal=True)
        words = cells.str.extract_all(r"[^>=|]+|>").alias("word").to_frame().with_row_index()
        return words.explode("word").unique("word", keep="first")["index"].to_numpy()

    def results(self, machine: Any, X: Matrix, table: Table, top: int | None) -> Results:
        scores = machine.decision_function(X)
        labels = self.label_names(scores.shape[1])
        deviations = machine.decision_function(X, return_std=True)[1] if isinstance(machine, GPLabelRanker) else None
        if top is not None:
            best = best_labels(scores, labels, top)
            if deviations is not None:
                best.columns["deviation"] = deviations[best.rows, best.labels]
            return best
        columns: dict[str, Any] = dict(zip(labels, ranks_from_scores(scores).T, strict=True))
        if deviations is not None:
            for j, label in enumerate(labels):
                columns |= {f"score_{label}": scores[:, j], f"deviation_{label}": deviations[:, j]}
        return Results(columns)

    def evaluate(self, model: Any, table: Table) -> Evaluation:
        scores = last_step(model).decision_function(features_for(model, table))
        names, labels = self.targets(table), self.label_names(scores.shape[1])
        has_sets = len(names) == 1 and not self._has_orderings(table)
        if has_sets:
            true = 2.0 - label_table(self.label_lists(table, names[0]), labels).toarray()
        elif len(names) == 1:
            true = _ranks(self._orderings(table), labels)
        else:
            true = rank_columns(table, self.learned.labels or names)

        def measure(scores: Floats) -> Metrics:
            wide = widened(scores, true.shape[1], scores.min() - 1)
            ranks, rows = ranks_from_scores(wide), np.arange(len(true))
            found: Metrics = {
                "kendall_tau": Mean.by_id(metrics.kendall_tau(true, ranks, per_group=True), rows),
                "spearman_rho": Mean.by_id(metrics.spearman_rho(true, ranks, per_group=True), rows),
                "position_error": position_errors(true == np.fmin.reduce(true, axis=1, keepdims=True), ranks),
                "misordered_labels": misordered_labels(true, ranks),
            }
            return found | label_ranking_metrics(true == 1, wide) if has_sets else found

        counts = {"rows": len(table), "labels": len(labels), "unseen_labels": true.shape[1] - len(labels)}
        is_first = true == (1 if has_sets else np.fmin.reduce(true, axis=1, keepdims=True))
        answers = None if np.isnan(true).any() else label_answers(last_step(model), scores, is_first)
        return Evaluation.of(counts, measure, scores, answers=answers)

    def _has_orderings(self, table: Table) -> bool:
        """Names that another mark joins are in order if every row has them all."""
        name = self.one_target(table)
        if table.text(name).str.contains(">").any():
            return True
        if table.options.joined_by in (None, "|"):
            return False
        if self.learned.has_orderings is not None:
            return self.learned.has_orderings
        return len(set(map(frozenset, self.label_lists(table, name)))) == 1

    def _orderings(self, table: Table) -> list[list[list[str]]]:
        name = self.one_target(table)
        mark = ">" if table.text(name).str.contains(">").any() else table.options.joined_by
        return written_orderings(table, [name], mark)


def _ranks(orderings: list[Any], labels: list[str]) -> Floats:
    """Labels that are not among `labels` get further columns."""
    named = [label for ordering in orderings for tier in ordering for label in tier]
    return ranks_from_orderings(orderings, list(dict.fromkeys(labels + named)))
