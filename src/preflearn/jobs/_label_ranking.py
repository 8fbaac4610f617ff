"""The task `label-rank`."""

from typing import Any

from preflearn import metrics
from preflearn._utils.types import Floats, Ints, Matrix
from preflearn.estimators import LabelRanker
from preflearn.gp import GPLabelRanker
from preflearn.io import Table, rank_columns, written_orderings
from preflearn.jobs._categories import label_ranking_measures
from preflearn.jobs._job import GP_SETTINGS, Report, Results, last_step
from preflearn.jobs._rows import RowJob, best_labels, label_lists, label_table, widened
from preflearn.targets import ranks_from_orderings, ranks_from_scores


class LabelRankingJob(RowJob):
    accepts = (*RowJob.accepts, *GP_SETTINGS)
    has_label_sets = True

    def machine_and_target(self, table: Table) -> tuple[Any, Any]:
        names, machine = self.targets(table), self.choose(LabelRanker(), GPLabelRanker())
        if len(names) > 1:
            self.settings["labels"] = names
            return machine, self._ranks(table, names)
        self.settings["has_orderings"] = self._has_orderings(table)
        if not self.settings["has_orderings"]:
            return machine, label_table(sets := label_lists(table, names[0]), self.learn_labels(table, sets))
        labels = self.learn_labels(table, [tier for ordering in written_orderings(table, names) for tier in ordering])
        return machine, self._ranks(table, labels)

    def telling_rows(self, table: Table) -> Ints:
        """These are the first rows with each label, and the first with an ordering."""
        names = self.targets(table)
        if len(names) > 1:
            return super().telling_rows(table)
        words = table.text(names[0]).str.extract_all(r"[^>=|]+|>").alias("word").to_frame().with_row_index()
        return words.explode("word").unique("word", keep="first")["index"].to_numpy()

    def results(self, machine: Any, X: Matrix, table: Table, top: int | None) -> Results:
        scores = machine.decision_function(X)
        labels = self.label_names(scores.shape[1])
        deviations = machine.decision_function(X, return_std=True)[1] if isinstance(machine, GPLabelRanker) else None
        if top is not None:
            best = best_labels(scores, labels, top)
            best.columns.update({} if deviations is None else {"deviation": deviations[best.rows, best.labels]})
            return best
        columns: dict[str, Any] = dict(zip(labels, ranks_from_scores(scores).T, strict=True))
        for j, label in enumerate(labels):
            columns |= (
                {} if deviations is None else {f"score_{label}": scores[:, j], f"deviation_{label}": deviations[:, j]}
            )
        return Results(columns)

    def evaluate(self, model: Any, table: Table) -> Report:
        scores = last_step(model).decision_function(self.features(model, table))
        true = self._ranks(table, self.label_names(scores.shape[1]))
        wide = widened(scores, true.shape[1], scores.min() - 1)
        measures = (metrics.kendall_tau, metrics.spearman_rho, metrics.position_error, metrics.misordered_labels)
        found = {measure.__name__: measure(true, ranks_from_scores(wide)) for measure in measures}
        if len(self.targets(table)) == 1 and not self._has_orderings(table):
            found |= label_ranking_measures(true == 1, wide)
        return Report(
            {"rows": len(table), "labels": scores.shape[1], "unseen_labels": true.shape[1] - scores.shape[1]}, found
        )

    def _ranks(self, table: Table, labels: list[str]) -> Floats:
        names = self.targets(table)
        if len(names) > 1:
            return rank_columns(table, labels if "labels" in self.settings else names)
        if not self._has_orderings(table):
            return 2.0 - label_table(label_lists(table, names[0]), labels).toarray()
        orderings = written_orderings(table, names)
        named = [[label for tier in ordering for label in tier] for ordering in orderings]
        return ranks_from_orderings(
            orderings, list(dict.fromkeys([*labels, *(label for row in named for label in row)]))
        )

    def _has_orderings(self, table: Table) -> bool:
        if self.is_settled:
            return self.settings["has_orderings"]
        return table.text(self.one_target(table)).str.contains(">").any()
