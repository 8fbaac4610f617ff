"""What a model was trained on, and what it has learned."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from preflearn._utils.errors import InputError, counted
from preflearn._utils.types import Floats, Matrix
from preflearn.estimators import MarginMachine, explain, importances, is_explainable, label_scores
from preflearn.io import FileError, Table, as_written, listed, read_text
from preflearn.jobs._features import encoder_of, feature_names, features_for, require_reasons
from preflearn.jobs._fingerprints import fingerprints
from preflearn.jobs._job import Job
from preflearn.model_selection import last_step

_SAMPLED_ROWS, _MAX_CORRELATED_COLUMNS = 2000, 500
_TOGETHER, _KEPT_PAIRS, _KEPT_IMPORTANCES = 0.9, 10, 1000


def note_training(job: Job, model: Any, paths: Sequence[Path], n_rows: int, table: Table | None) -> None:
    """Keep what `inspect` cannot read off the model itself. `table` holds the rows with the features."""
    job.learned.files, job.learned.n_rows = fingerprints(paths), n_rows
    if table is None or encoder_of(model) is None or not is_explainable(model[-1]) or job.learned.has_text_pairs:
        return
    is_linear, n_numbers = hasattr(model[-1], "coef_"), len(model[0].means_)
    if is_linear and not 1 < n_numbers <= _MAX_CORRELATED_COLUMNS:
        return
    with warnings.catch_warnings(action="ignore"):
        X = model[0].transform(table.filter(np.arange(len(table)) % (1 + len(table) // _SAMPLED_ROWS) == 0))
    if n_numbers <= _MAX_CORRELATED_COLUMNS:
        job.learned.correlated = _correlated(X[:, :n_numbers])
    if not is_linear:
        shares = importances(model[-1], X)
        largest = np.argsort(-shares, kind="stable")[:_KEPT_IMPORTANCES]
        job.learned.importances = [[int(column), float(shares[column])] for column in largest if shares[column]]


def _correlated(numbers: Matrix) -> list[list[Any]]:
    if numbers.shape[1] < 2 or numbers.shape[0] < 10:
        return []
    with np.errstate(invalid="ignore", divide="ignore"):  # A constant moves with nothing.
        table = np.corrcoef(numbers.toarray() if sparse.issparse(numbers) else numbers, rowvar=False)
    pairs = sorted(np.argwhere(np.triu(np.abs(table) >= _TOGETHER, 1)).tolist(), key=lambda pair: -abs(table[*pair]))
    return [[a, b, round(float(table[a, b]), 3)] for a, b in pairs[:_KEPT_PAIRS]]


def names_of(model: Any, written: Path | None) -> list[str]:
    """`written` is a file that names SVMlight's features, a line each, from the first index on."""
    names, encoder = feature_names(model), encoder_of(model)
    if names is None:
        names = np.array([f"x{column}" for column in range(getattr(last_step(model), "n_features_in_", 0))])
    if written is None:
        return list(map(str, names))
    if feature_names(model) is not None and getattr(encoder, "indices_", None) is None:
        raise InputError("--names is for a model of numbered features, and this one has names. Leave it out.")
    lines = [line.strip() for line in read_text(written).decode().rstrip().splitlines()]
    places = np.arange(len(names)) if encoder is None else encoder.indices_ - encoder.index_base_
    if len(lines) <= places.max() or not all(lines):
        raise FileError(
            written, f"the model has {counted(places.max() + 1, 'features')}. Name each on a line of its own."
        )
    numbers = [lines[place] for place in places]
    return numbers if encoder is None else numbers + [f"{numbers[gap]} is missing" for gap in encoder.gap_columns_]


def facts_of(job: Job, model: Any, names: list[str]) -> list[str]:
    learned, lines = job.learned, [f"A {type(last_step(model)).__name__} for the task {job.task}."]
    if learned.n_rows is not None:
        files = f" of {listed(learned.files.values(), 4)}" if learned.files else ""
        lines = [f"Trained for the task {job.task} on {counted(learned.n_rows, 'rows')}{files}: {job.describe(model)}."]
    lines += job.quality(model)
    if learned.correlated:
        pairs = ", ".join(f"{names[a]} and {names[b]} ({r:+.2f})" for a, b, r in learned.correlated[:5])
        lines.append(f"These columns move together, so the credit between them, even its sign, is arbitrary: {pairs}.")
    return lines


def learned_table(job: Job, model: Any, names: list[str], table: Table | None) -> tuple[pl.DataFrame | None, str]:
    """Return the weights or importances, the largest first, and how to read them."""
    machine = last_step(model)
    if (summary := job.summary(model)) is not None:
        return summary, ""
    if not is_explainable(machine):
        return None, "This kind of model has no weight or importance per feature."
    if table is None and hasattr(machine, "coef_"):
        return _weights(job, model, names), (
            "A weight is the change in score per unit of its column (per day for dates), or against the reference "
            "level. Standardised weights are per standard deviation. There are no standard errors: the fit is "
            "penalised, and its preferences are not independent. The tasks choice and ordered-logit give them."
        )
    if table is not None:
        shares = importances(machine, features_for(model, table))
    elif job.learned.importances is not None:
        shares = np.zeros(len(names))
        for column, share in job.learned.importances:
            shares[column] = share
    else:
        return None, "Importances are measured on rows. Pass some after the model."
    found = pl.DataFrame({"feature": names, "importance": shares}).sort(
        "importance", descending=True, maintain_order=True
    )
    return found, "An importance is a feature's share of how far the features move the scores."


def _weights(job: Job, model: Any, names: list[str]) -> pl.DataFrame:
    machine, encoder = last_step(model), encoder_of(model)
    weights, scales = np.atleast_2d(machine.coef_).copy(), np.ones(len(names))
    references: list[str | None] = [None] * len(names)
    is_standardised = np.zeros(len(names), dtype=bool)
    if encoder is not None:
        n_numbers = len(encoder.scales_)
        scales[:n_numbers], is_standardised[:n_numbers] = encoder.scales_, encoder.scale and not encoder.is_sparse_
        start = n_numbers + len(encoder.gap_columns_)
        for levels in encoder.levels_.values():
            stop = start + len(levels)
            weights[:, start:stop] -= weights[:, [start]]
            references[start:stop], start = [levels[0]] * len(levels), stop
    labels = job.learned.labels or as_written(getattr(machine, "classes_", np.zeros(0)))
    if len(labels) != len(weights):
        labels = list(map(str, range(len(weights))))
    label, column = np.divmod(np.argsort(-np.abs(weights), axis=None, kind="stable"), len(names))
    found = {
        "label": pl.Series(labels)[label],
        "feature": pl.Series(names)[column],
        "weight": weights[label, column] / scales[column],
        "standardised": pl.Series(np.where(is_standardised[column], weights[label, column], np.nan), nan_to_null=True),
        "reference": pl.Series(references, dtype=pl.String)[column],
    }
    is_idle = {"label": len(weights) == 1, "standardised": not is_standardised.any(), "reference": not any(references)}
    return pl.DataFrame({name: values for name, values in found.items() if not is_idle.get(name)})


def why_above(
    job: Job, model: Any, names: list[str], table: Table, rows: tuple[str, str], within: str | None
) -> tuple[pl.DataFrame, str]:
    """Split the gap between two rows' scores among the features."""
    machine = last_step(model)
    if not isinstance(machine, MarginMachine):
        raise InputError(f"The scores of a {type(machine).__name__} have no part per feature. Leave out --why.")
    require_reasons(machine, "--why")
    picked = [_find_row(job, table, name, within) for name in rows]
    X = features_for(model, table)
    first, second = (X[[row]] for row in picked)
    scores: Floats = label_scores(machine, first) - label_scores(machine, second)
    if scores.shape[1] > 1:
        raise InputError("--why needs a model with one score per row. For labels, use predict --explain 5.")
    (terms,) = explain(machine, first, against=second, k=len(names) + 1, feature_names=names)
    features = [name for name, _ in terms]
    found = {
        "feature": pl.Series(features, dtype=pl.String),
        "term": pl.Series([term for _, term in terms], dtype=pl.Float64),
    }
    for side, row in zip(("first", "second"), picked, strict=True):
        own = table.filter(np.arange(len(table)) == row)
        columns = (own.find(name, name.split("=")[0], name.removesuffix(" is missing")) for name in features)
        found[side] = pl.Series([column and own.text(column)[0] for column in columns], dtype=pl.String)
    gap = float(scores[0, 0])
    verdict = f"{rows[0]} scores {abs(gap):.3f} {'above' if gap >= 0 else 'below'} {rows[1]}. The terms sum to that."
    return pl.DataFrame(found), verdict


def _find_row(job: Job, table: Table, name: str, within: str | None) -> int:
    ids = job.row_names(table)
    is_named = ids.cast(pl.String) == name
    if within is not None:
        if (groups := job.groups(table)) is None:
            raise InputError("--in names a group, but this model has none. Leave it out.")
        is_named &= groups == within
    found = is_named.arg_true()
    if len(found) != 1:
        remedy = "Name the group with --in." if len(found) else f"Check it and --in. Some are {listed(ids.head(3))}."
        raise FileError(table.path, f"{len(found)} rows have the {ids.name} {name!r}. {remedy}")
    return found[0]
