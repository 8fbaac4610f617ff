"""What the tasks with named labels share: reading them, and writing them."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import polars as pl
from scipy import sparse

from preflearn._utils.arrays import offsets_of
from preflearn._utils.ids import fold_spaces, one_spelling, places_of
from preflearn._utils.types import Array, Floats, Ints, Matrix
from preflearn.io import MAX_LABELS, FileError, Table, likely_mark, split_cells, warn_of_case
from preflearn.tables._measures import Measures
from preflearn.tables._requests import Measuring
from preflearn.tables._trained import Trained
from preflearn.tables.problems._rows import RowProblem

_SHOWN = 10
_EXCERPT = 160


@dataclass(frozen=True, kw_only=True, repr=False)
class LabelProblem(RowProblem):
    takes = (*RowProblem.takes, "joined_by")
    needs_a_mark: ClassVar[bool] = True
    """Whether labels that seem to be joined by another mark than | are refused, and not only questioned."""

    labels_: Sequence[str] | None = None
    """The name of each score. An estimator that was fitted in Python knows its labels by number alone."""

    def score_names(self) -> Sequence[str] | None:
        return self.labels_

    def label_names(self, n_labels: int) -> list[str]:
        return list(self.labels_ or map(str, range(n_labels)))

    def evaluate(self, trained: Trained, table: Table, request: Measuring) -> Measures:
        if self.labels_ is not None or (hasattr(trained.estimator, "classes_") and not self.has_label_sets):
            return super().evaluate(trained, table, request)
        first_row = trained.features(table.filter(np.arange(len(table)) == 0))
        numbers = self.label_names(np.size(trained.estimator.decision_function(first_row)))
        targets = self.targets(table)
        return replace(self, labels_=targets if len(targets) > 1 else numbers).evaluate(trained, table, request)

    def required_rows(self, table: Table) -> Ints:
        """These are the first rows with each label. In a column per label, those with each of its values."""
        first_rows: dict[tuple[str, str], int] = {}
        for name in filter(None, [*self.targets(table), self.find(table, "secondary")]):
            for row, labels in enumerate(split_cells(table.text(name), table.options.joined_by)):
                for label in labels or [""]:
                    first_rows.setdefault((name, label), row)
        return np.array(list(first_rows.values()), dtype=np.int64)

    def learn_labels(self, table: Table, *columns: str) -> list[str]:
        """Return the distinct labels of columns in which they are joined by |, or by the user's mark."""
        for name in columns:
            cells = table.text(name)
            if table.options.joined_by is None and not cells.str.contains("|", literal=True).any():
                self._question_mark(table, name, likely_mark(cells))
        return distinct_labels(table, [row for name in columns for row in label_lists(table, name)])

    def errors(self, table: Table, true: list[str], labels: list[str], scores: Floats) -> dict[str, pl.DataFrame]:
        """Show where the best label is not the true one. A mistake is the surer the larger its lead over the next."""
        leaders = np.sort(scores, axis=1)[:, -2:]
        texts = [
            table.text(name) for name in table.columns if name not in self.role_columns() and _is_prose(table, name)
        ]
        rows = pl.DataFrame({column.name: column for column in [self.row_names(table), *texts[:1]]})
        return errors_by_category(true, [labels[j] for j in scores.argmax(axis=1)], np.ptp(leaders, axis=1), rows)

    def _question_mark(self, table: Table, column: str, mark: str | None) -> None:
        if mark is None:
            return
        spelled = "space" if mark == " " else mark
        message = (
            f"the labels in {column!r} seem to be joined by {mark!r}. Pass `joined_by={spelled!r}`, "
            "or `joined_by='|'` if each cell is one label."
        )
        if self.needs_a_mark:
            raise FileError(table.path, message)
        warnings.warn(f"{table.path}: {message}", stacklevel=2)


def label_lists(table: Table, column: str) -> list[list[str]]:
    cells = fold_spaces(table.text(column))
    return [list(dict.fromkeys(row)) for row in split_cells(cells, table.options.joined_by)]


def distinct_labels(table: Table, sets: Sequence[Sequence[str]]) -> list[str]:
    written = pl.Series(sorted({label for row in sets for label in row}), dtype=pl.String)
    labels = sorted(set(one_spelling(written)), key=_natural_key)
    if len(labels) > MAX_LABELS:
        raise FileError(
            table.path, f"there are {len(labels):,} labels, past the limit of {MAX_LABELS:,}. Check `target`."
        )
    warn_of_case(labels)
    return labels


def label_table(sets: Sequence[Sequence[str]], labels: Sequence[str]) -> Matrix:
    """Return a sparse 0/1 table. Labels that are not among `labels` get further columns."""
    named = list(dict.fromkeys(label for row in sets for label in row))
    places = places_of(named, labels)
    n_unknown = np.count_nonzero(places < 0)
    places[places < 0] = len(labels) + np.arange(n_unknown)
    column_of = dict(zip(named, places.tolist(), strict=True))
    rows = [list(dict.fromkeys(column_of[label] for label in row)) for row in sets]
    columns = [column for row in rows for column in row]
    entries = (np.ones(len(columns), dtype=np.int8), columns, offsets_of(np.array([len(row) for row in rows])))
    return sparse.csr_array(entries, shape=(len(sets), len(labels) + n_unknown))


def widened(table: Array, n_labels: int, fill: float) -> Array:
    """Add columns for labels that the model never saw, and so gets wrong."""
    return np.pad(table, ((0, 0), (0, n_labels - table.shape[1])), constant_values=fill)


def joined(is_member: Array, labels: Sequence[str], scores: Floats) -> list[str]:
    """Write each row's labels, best first, joined by |."""
    members = (np.flatnonzero(row) for row in is_member)
    return [
        "|".join(labels[j] for j in row[np.argsort(-score[row])]) for row, score in zip(members, scores, strict=True)
    ]


def label_counts(true: Matrix, n_labels: int) -> dict[str, int]:
    return {"rows": true.shape[0], "labels": n_labels, "unseen_labels": true.shape[1] - n_labels}


def _natural_key(name: str) -> list[object]:
    """Sort L2 before L10."""
    return [(len(part), part) if position % 2 else part for position, part in enumerate(re.split(r"([0-9]+)", name))]


def _is_prose(table: Table, name: str) -> bool:
    column = table.sources[0].column(name).head(20)
    return column.dtype == pl.String and column.str.count_matches(" ").sum() >= 2 * len(column)


def errors_by_category(
    true: list[str], predicted: list[str], sureness: Floats, rows: pl.DataFrame
) -> dict[str, pl.DataFrame]:
    """Return tables by their titles. `rows` holds what lets a reader find or recognise each row."""
    answers = pl.DataFrame({"true": true, "predicted": predicted})
    is_right = pl.col("true") == pl.col("predicted")
    of_true = answers.group_by(category="true").agg(rows=pl.len(), errors=(~is_right).sum(), recall=is_right.mean())
    of_predicted = answers.group_by(category="predicted").agg(precision=is_right.mean())
    categories = of_true.join(of_predicted, "category", "left").sort("errors", "category", descending=[True, False])
    pairs = answers.filter(~is_right).group_by("true", "predicted").len("rows")
    pairs = pairs.sort("rows", "true", "predicted", descending=[True, False, False]).head(_SHOWN)
    wrong = np.flatnonzero(answers.select(~is_right).to_series())
    surest = wrong[np.argsort(-sureness[wrong], kind="stable")[:_SHOWN]]
    shown = rows[surest].with_columns(pl.col(pl.String).str.slice(0, _EXCERPT))
    shown = shown.rename({name: f"input_{name}" for name in answers.columns}, strict=False)
    tables = {
        "Errors by category": categories,
        "The most confused pairs": pairs,
        "The surest mistakes": answers[surest].hstack(shown),
    }
    return {title: table for title, table in tables.items() if len(table)}
