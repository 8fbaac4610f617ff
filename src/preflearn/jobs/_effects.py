"""Features whose coefficients will be read: in their own units, with reference levels, and with no gap filled."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy import sparse

from preflearn._utils.errors import InputError
from preflearn._utils.types import Floats, Mask
from preflearn.choice import CellError
from preflearn.io import FileError, Table, listed, without_missing
from preflearn.jobs._job import Job
from preflearn.preprocessing import MAX_CATEGORIES, RowsWarning, TableEncoder

EFFECT_SETTINGS = ("weight", "count", "ignore", "columns", "category", "reference", "alpha")


def plain_encoder(job: Job, table: Table, *reserved: str | None) -> TableEncoder:
    """Return an encoder that keeps units and rare levels, and writes 0 for a gap."""
    if table.matrix is not None:
        raise FileError(table.path, f"the task {job.task} needs named columns. Save the data as CSV or Parquet.")
    job.settings.no_scale = True
    encoder = job.encode(table, *reserved)[0]
    encoder.set_params(categories=list(encoder.levels_), ignore=[*encoder.ignore, *_left_out(encoder, table)])
    encoder.fit(table)
    for name, levels in encoder.levels_.items():
        if len(levels) >= MAX_CATEGORIES:
            raise FileError(table.path, f"{name!r} has {MAX_CATEGORIES:,} levels or more. Leave it out with --ignore.")
    encoder.means_, encoder.gap_columns_ = np.zeros_like(encoder.means_), encoder.gap_columns_[:0]
    return encoder


def plain_features(encoder: TableEncoder, table: Table, may_be_empty: dict[str, Mask] | None = None) -> Floats:
    """Encode the rows. A gap or a new level would pass for 0 or for the reference, so they are refused."""
    with warnings.catch_warnings(action="ignore", category=RowsWarning):
        X = encoder.transform(table)
    X, names = X.toarray() if sparse.issparse(X) else X, list(encoder.get_feature_names_out())
    for column in [*encoder.kinds_, *encoder.levels_]:
        if column in encoder.levels_:
            levels = encoder.levels_[column]
            first = names.index(f"{column}={levels[0]}")
            is_lost = ~X[:, first : first + len(levels)].any(axis=1)
            message = f"{{}} is a new level of {column!r}, with no coefficient. Use one of {listed(levels)}."
            table.refuse(is_lost & ~is_empty(table, column), message, table.text(column))
        else:
            is_lost = np.isnan(table.parse(column, encoder.kinds_[column])[0])
        is_lost &= ~(may_be_empty or {}).get(column, np.False_)
        table.refuse(is_lost, f"{column!r} has no value. Fill it in, or remove the row.")
    return X


def counts_of(table: Table, name: str | None) -> Floats | None:
    if name is None:
        return None
    counts = table.numbers(name)
    is_bad = (counts < 0) | (counts != np.floor(counts)) | (counts > 2**53)
    message = f"{{}} in {name!r} is no count. Use whole numbers from 0, or pass sampling weights to --weight."
    table.refuse(is_bad, message, table.text(name))
    return counts


@contextmanager
def naming_lines(table: Table) -> Iterator[None]:
    """Name a cell that the estimator refuses by its line in the file."""
    try:
        yield
    except CellError as error:
        table.fail(error.row, error.problem)


def is_empty(table: Table, column: str) -> Mask:
    return without_missing(table.text(column)).is_null().to_numpy()


def features_of(encoder: TableEncoder, column: str) -> list[str]:
    return [f"{column}={level}" for level in encoder.levels_[column]] if column in encoder.levels_ else [column]


def reference_levels(encoder: TableEncoder, wanted: Sequence[str]) -> list[str]:
    """Return one feature of each category: the one that is wanted as COL=LEVEL, or else its first."""
    chosen = {column: features_of(encoder, column)[0] for column in encoder.levels_}
    known = {name.casefold(): (column, name) for column in chosen for name in features_of(encoder, column)}
    for text in wanted:
        if text.casefold() not in known:
            raise InputError(f"--reference {text!r} is no level of a category. They are: {listed(known) or 'none'}.")
        column, level = known[text.casefold()]
        chosen[column] = level
    return list(chosen.values())


def describe_fit(machine: Any, levels: Sequence[str] | None) -> list[str]:
    facts = [f"log-likelihood {machine.log_likelihood_:.3f}", f"AIC {machine.aic_:.1f}", f"BIC {machine.bic_:.1f}"]
    return [*facts, f"against {listed(levels)}"] if levels else facts


def _left_out(encoder: TableEncoder, table: Table) -> list[str]:
    """The first fit has warned of these already."""
    used = [*encoder.kinds_, *encoder.levels_]
    return [name for name in table.columns if name not in used and f"{name}[0]" not in used]
