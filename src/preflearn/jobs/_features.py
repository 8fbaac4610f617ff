"""A model's features: their values for a table, their names, and their weights."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from sklearn.pipeline import Pipeline
from sklearn.utils import assert_all_finite, get_tags

from preflearn._utils.errors import InputError
from preflearn._utils.types import Array
from preflearn.estimators import MarginMachine, is_explainable
from preflearn.io import FileError, Table
from preflearn.model_selection import last_step
from preflearn.preprocessing import TableEncoder

_SHOWN_WEIGHTS = 15


def encoder_of(model: Any) -> Any:
    """Return the model's TableEncoder. One that was saved from Python may have none."""
    return model[0] if isinstance(model, Pipeline) and isinstance(model[0], TableEncoder) else None


def require_reasons(machine: Any, flag: str) -> None:
    if is_explainable(machine):
        return
    kind = "a kernel" if isinstance(machine, MarginMachine) else f"a {type(machine).__name__}"
    raise InputError(
        f"This model's scores come from {kind}, and have no part per feature. Leave out {flag}, or train a linear "
        "model (no --model, --kernel or --committee) or trees (--model trees in their place)."
    )


def feature_names(model: Any) -> Array | None:
    if (encoder := encoder_of(model)) is not None:
        return encoder.get_feature_names_out()
    return getattr(last_step(model), "feature_names_in_", None)


def features_for(model: Any, table: Table) -> Any:
    """Return what the model's last step takes, also for a model that was saved from Python."""
    first = model[0] if isinstance(model, Pipeline) else model
    if isinstance(first, TableEncoder):
        return first.transform(table)
    X = _plain_features(first, table)
    try:  # scikit-learn checks the rows for the user's own steps, and says what is wrong in a plain ValueError.
        if first is not last_step(model):
            X = model[:-1].transform(X)
        assert_all_finite(X, allow_nan=get_tags(last_step(model)).input_tags.allow_nan)
    except ValueError as error:
        remedy = "Correct them, or train on the command line, which fills gaps and takes new categories."
        raise FileError(table.path, f"the model cannot take these rows: {str(error).rstrip('.')}. {remedy}") from error
    return X


def _plain_features(estimator: Any, table: Table) -> Any:
    if table.matrix is not None:
        matrix, n_features = table.matrix.copy(), estimator.n_features_in_
        is_base_guessed = table.sources[0].options.index_base is None and table.index_base == 1
        if is_base_guessed and matrix.shape[1] < n_features:
            warnings.warn("The file does not show where its indices start; taking 1. Pass --index-base.", stacklevel=2)
        matrix.resize(len(table), n_features)
        return matrix.toarray() if n_features <= 1000 else matrix
    if hasattr(estimator, "feature_names_in_"):
        columns: dict[str, Any] = {name: table.numbers(name) for name in estimator.feature_names_in_}
        if isinstance(id_column := getattr(estimator, "id_column", None), str):
            columns[id_column] = table.text(id_column)
        return pl.DataFrame(columns)
    raise FileError(
        table.path,
        "the model was fitted on an array, so it knows no column names. Fit it on a data frame, or pass SVMlight data.",
    )


def largest_weights(model: Any, labels: Sequence[Any] | None) -> dict[str, float]:
    machine = last_step(model)
    if not hasattr(machine, "coef_"):
        return {}
    weights, names = np.atleast_2d(machine.coef_), feature_names(model)
    labels = labels or getattr(machine, "classes_", [])
    if hasattr(machine, "terms_"):
        names, labels = machine.terms_, [f"segment {number + 1}" for number in range(len(weights))]
    if len(labels) != len(weights):
        labels = range(len(weights))
    if names is not None:  # One element of an embedding means nothing to a reader.
        weights = weights * [":embedding[" not in str(name) for name in names]
    found = {}
    for index in np.argsort(-np.abs(weights), axis=None)[:_SHOWN_WEIGHTS]:
        label, column = divmod(int(index), weights.shape[1])
        name = f"x{column}" if names is None else str(names[column])
        found[f"{labels[label]}: {name}" if len(weights) > 1 else name] = float(weights[label, column])
    return found
