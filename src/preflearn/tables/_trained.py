"""What training leaves, and the features that its estimator takes."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from sklearn.utils import assert_all_finite, get_tags

from preflearn._utils.types import Array, Ints
from preflearn.io import FileError, Table
from preflearn.preprocessing import TableEncoder
from preflearn.tables._recipe import Recipe
from preflearn.tables._verdict import Verdict

_MAX_DENSE_FEATURES = 1000


@dataclass(frozen=True, eq=False)
class SingleColumn:
    """A plain model of the one column that says most."""

    name: str
    features: Ints
    estimator: Any

    @property
    def title(self) -> str:
        return f"the column {self.name!r} alone"


@dataclass(frozen=True, eq=False, kw_only=True)
class Training:
    """What a model keeps of its training data."""

    n_rows: int | None = None
    files: dict[str, str] = field(default_factory=dict)
    """The files' names, by their fingerprints."""
    row_fingerprints: Array | None = None
    """The lowest fingerprints of rows that occur once."""
    repeated_share: float = 0.0
    """The share of the rows that are like another."""
    correlated: Sequence[Sequence[Any]] = ()
    """Pairs of features that move together, by number, each with its correlation."""
    importances: Sequence[Sequence[Any]] | None = None
    """Features by number, each with its share."""
    single_column: SingleColumn | None = None
    notes: Sequence[str] = ()
    read_as: Sequence[str] = ()
    """What each column was taken for."""


@dataclass(frozen=True, eq=False)
class Trained:
    estimator: Any
    encoder: Any = None
    """A `TableEncoder`; or for a model that was fitted in Python, its Pipeline's earlier steps, if any."""
    recipe: Recipe = field(default_factory=Recipe)
    held_out: Verdict | None = None
    training: Training = field(default_factory=Training)

    @property
    def table_encoder(self) -> TableEncoder | None:
        return self.encoder if isinstance(self.encoder, TableEncoder) else None

    @property
    def is_in_training(self) -> bool:
        """Whether the rows at hand are those that it is being trained on. They are counted last."""
        return self.training.n_rows is None

    def feature_names(self) -> Array | None:
        if self.table_encoder is not None:
            return self.table_encoder.get_feature_names_out()
        return getattr(self.estimator, "feature_names_in_", None)

    def features(self, table: Table) -> Any:
        if self.table_encoder is not None:
            return self.table_encoder.transform(table)
        X = _plain_features(self.estimator if self.encoder is None else self.encoder[0], table)
        try:  # scikit-learn checks the rows for the user's own steps, and says what is wrong in a plain ValueError.
            X = X if self.encoder is None else self.encoder.transform(X)
            assert_all_finite(X, allow_nan=get_tags(self.estimator).input_tags.allow_nan)
        except ValueError as error:
            remedy = "Correct them, or train on the raw table, which takes missing values and new categories."
            message = f"the model cannot take these rows: {str(error).rstrip('.')}. {remedy}"
            raise FileError(table.path, message) from error
        return X


def compared_kinds(estimator: Any) -> pl.DataFrame | None:
    """Return the table of a search among kinds of model, if there was one."""
    search = getattr(estimator, "search_", None)
    if search is None or "model" not in search.columns or search["model"].n_unique() == 1:
        return None
    return search.select(column for column in search if column.null_count() < len(search))


def _plain_features(first_step: Any, table: Table) -> Any:
    if isinstance(first_step, TableEncoder):
        return table
    if table.matrix is not None:
        matrix = table.matrix.copy()
        n_features = first_step.n_features_in_
        is_base_guessed = table.options.index_base is None and table.index_base == 1
        if is_base_guessed and matrix.shape[1] < n_features:
            warnings.warn("The file does not show where its indices start; taking 1. Pass `index_base`.", stacklevel=2)
        matrix.resize(len(table), n_features)
        return np.asarray(matrix.toarray()) if n_features <= _MAX_DENSE_FEATURES else matrix
    if hasattr(first_step, "feature_names_in_"):
        columns: dict[str, Any] = {name: table.numbers(name) for name in first_step.feature_names_in_}
        if isinstance(id_column := getattr(first_step, "id_column", None), str):
            columns[id_column] = table.text(id_column)
        return pl.DataFrame(columns)
    raise FileError(
        table.path,
        "the model was fitted on an array, so it knows no column names. Fit it on a data frame, or pass SVMlight data.",
    )
