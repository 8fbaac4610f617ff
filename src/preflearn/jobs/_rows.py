"""What the jobs with one answer per row share: target columns, label names, and lists of the best labels."""

import re
import warnings
from abc import abstractmethod
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, ClassVar

import numpy as np
import polars as pl
from scipy import sparse

from preflearn._utils.arrays import offsets_of
from preflearn._utils.checks import as_weights
from preflearn._utils.errors import InputError
from preflearn._utils.types import Array, Floats, Matrix
from preflearn.io import (
    MAX_LABELS,
    FileError,
    Table,
    as_written,
    joined_by_flag,
    likely_mark,
    listed,
    split_cells,
    warn_of_case,
)
from preflearn.jobs._chances import chance_columns, judges_each_label, require_chances
from preflearn.jobs._errors import errors_by_category
from preflearn.jobs._job import ENCODER_SETTINGS, MACHINE_SETTINGS, Job, Results, TrainingSet
from preflearn.model_selection import FoldModel, HeldOutScore, full_name

_TARGET_NAMES = ("target", "label", "labels", "class", "grade", "rating", "primary")


class RowJob(Job):
    accepts: ClassVar[tuple[str, ...]] = (
        "target",
        "id",
        "weight",
        "time",
        "coding",
        *ENCODER_SETTINGS,
        *MACHINE_SETTINGS,
    )

    @abstractmethod
    def machine_and_target(self, table: Table) -> tuple[Any, Any]: ...

    def training_set(self, table: Table) -> TrainingSet:
        machine, y = self.machine_and_target(table)
        weight = self.optional_column(table, "weight")
        others = (
            self.optional_column(table, "id", "id"),
            self.optional_column(table, "secondary"),
            weight,
            self.optional_column(table, "time"),
        )
        return TrainingSet(table, machine, y, {"sample_weight": table.weights(weight)}, [*self.targets(table), *others])

    def predicts_in_parts(self, top: int | None) -> bool:
        return True

    def chance_columns(self, machine: Any, X: Matrix, table: Table, found: Results) -> dict[str, Any]:
        require_chances(machine)
        if not hasattr(machine, "predict_proba"):
            raise InputError("This model gives deviations, not chances. Train it without --model gp.")
        chances, is_each = machine.predict_proba(X), judges_each_label(machine)
        if found.labels is not None:
            may_accept = is_each or found.columns["rank"] == 1
            return chance_columns(machine, self.settings, chances[found.rows, found.labels], may_accept)
        if not is_each:
            return chance_columns(machine, self.settings, chances.max(axis=1))
        if self.settings.accept is not None:
            raise InputError("Several labels of a row can be right, so --accept needs a line for each. Add --top 5.")
        labels = self.learned.labels or as_written(getattr(machine, "classes_", np.arange(chances.shape[1])))
        return {f"p_{label}": column for label, column in zip(labels, chances.T, strict=True)}

    def errors(self, table: Table, true: list[str], labels: list[str], scores: Floats) -> dict[str, pl.DataFrame]:
        """Show where the best label is not the true one. A mistake is the surer the larger its lead over the next."""
        leaders = np.sort(scores, axis=1)[:, -2:]
        shown = [self.row_names(table), *map(table.text, table.expand(*self.settings.text)[:1])]
        rows = pl.DataFrame({column.name: column for column in shown})
        return errors_by_category(true, [labels[j] for j in scores.argmax(axis=1)], np.ptp(leaders, axis=1), rows)

    def label_lists(self, table: Table, column: str) -> list[list[str]]:
        """Read a column of labels joined by |, or by the user's mark."""
        cells, mark = self.names(table.text(column)), table.options.joined_by
        if mark is None and self.learned.labels is None and not cells.str.contains("|", literal=True).any():
            self._question_mark(table, column, likely_mark(cells))
        return [list(dict.fromkeys(row)) for row in split_cells(cells, mark)]

    def _question_mark(self, table: Table, column: str, mark: str | None) -> None:
        if mark is None:
            return
        message = (
            f"the labels in {column!r} seem to be joined by {mark!r}. Pass {joined_by_flag(mark)}, "
            "or --joined-by '|' if each cell is one label."
        )
        if self.task != "classify":
            raise FileError(table.path, message)
        warnings.warn(f"{table.path}: {message}", stacklevel=2)

    def constant_score(self, machine: Any, y: Any, weight: Floats) -> float | None:
        """Return the `own_headline` of the best answer that is the same for all rows."""
        return None

    def constant_answers(self, machine: Any, y: Any, weight: Floats) -> Sequence[Any] | Array:
        """Return the constant answers to try by any other metric."""
        return ()

    def baselines(self, data: TrainingSet, folds: list[FoldModel]) -> dict[str, float]:
        metric = self.settings.metric
        is_own = metric is None or full_name(metric) == self.own_headline.name
        scores = []
        for machine, sample, rows in folds:
            weight = as_weights(sample.options.get("sample_weight"), "sample_weight", len(rows))
            if is_own:
                scores.append(self.constant_score(machine, sample.y, weight))
            else:
                score, answers = HeldOutScore(machine, metric), self.constant_answers(machine, sample.y, weight)
                scores.append(max((score(_always(one, machine), sample) for one in answers), default=None))
        if None in scores:
            return super().baselines(data, folds)
        found = {"a constant answer": float(np.nanmean(np.array(scores)))}
        if is_own:
            return found
        found |= super().baselines(data, folds)  # By a macro F1, for one, the shuffle is the stronger.
        return dict([max(found.items(), key=lambda rule: rule[1])])

    def targets(self, table: Table) -> list[str]:
        names = table.roles.get("target") or self.settings.target or table.roles.get("labels")
        if names is None:
            numbered = [name for name in table.columns if re.fullmatch(r"L\d+", name)]
            names = numbered if len(numbered) > 1 else [self.column(table, "target", *_TARGET_NAMES)]
        names = table.expand(names) if isinstance(names, str) else [table.require(name) for name in names]
        self.settings.target = names
        return names

    def one_target(self, table: Table) -> str:
        names = self.targets(table)
        if len(names) > 1:
            raise FileError(table.path, f"the task {self.task} takes one target column, not {listed(names)}. Name one.")
        return names[0]

    def label_names(self, n_labels: int) -> list[str]:
        """A model that was saved from Python knows its labels by number alone."""
        return self.learned.labels or [str(label) for label in range(n_labels)]

    def learn_labels(self, table: Table, sets: Sequence[Sequence[str]]) -> list[str]:
        if self.learned.labels is None:
            self.learned.labels = distinct_labels(table, sets)
        return self.learned.labels


def distinct_labels(table: Table, sets: Sequence[Sequence[str]]) -> list[str]:
    labels = sorted({label for row in sets for label in row}, key=natural_key)
    if len(labels) > MAX_LABELS:
        raise FileError(
            table.path, f"there are {len(labels):,} labels, past the limit of {MAX_LABELS:,}. Check --target."
        )
    warn_of_case(labels)
    return labels


def natural_key(name: str) -> list[Any]:
    """Sort L2 before L10."""
    return [(len(part), part) if position % 2 else part for position, part in enumerate(re.split(r"([0-9]+)", name))]


def label_table(sets: Sequence[Sequence[str]], labels: Sequence[str]) -> Matrix:
    """Return a sparse 0/1 table. Labels that are not among `labels` get further columns."""
    column_of = {label: column for column, label in enumerate(labels)}
    columns = [column_of.setdefault(label, len(column_of)) for row in sets for label in row]
    entries = (np.ones(len(columns), dtype=np.int8), columns, offsets_of(np.array([len(row) for row in sets])))
    return sparse.csr_array(entries, shape=(len(sets), len(column_of)))


def widened(table: Array, n_labels: int, fill: float) -> Array:
    """Add columns for labels that the model never saw, and so gets wrong."""
    return np.pad(table, ((0, 0), (0, n_labels - table.shape[1])), constant_values=fill)


def joined(is_member: Array, labels: Sequence[str], scores: Floats) -> list[str]:
    """Write each row's labels, best first, joined by |."""
    members = (np.flatnonzero(row) for row in is_member)
    return [
        "|".join(labels[j] for j in row[np.argsort(-score[row])]) for row, score in zip(members, scores, strict=True)
    ]


def best_labels(scores: Floats, labels: Sequence[Any], top: int, name: str = "score") -> Results:
    """List each row's best labels, a line each."""
    best = np.argsort(-scores, axis=1, kind="stable")[:, :top]
    rows, label = np.arange(len(best)).repeat(best.shape[1]), best.ravel()
    ranks = np.tile(np.arange(1, best.shape[1] + 1), len(best))
    return Results({"label": pl.Series(list(labels))[label], name: scores[rows, label], "rank": ranks}, rows, label)


def _always(answer: Any, machine: Any) -> SimpleNamespace:
    """Return a model that gives every row this answer, on the machine's scale of grades if it has one."""
    scale = {name: getattr(machine, name, None) for name in ("order", "order_")}
    return SimpleNamespace(predict=lambda X: np.repeat([answer], X.shape[0], axis=0), **scale)
