"""Raw columns to features: scaled numbers, filled gaps, one-hot categories."""

import shlex
import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from preflearn._utils.errors import InputError
from preflearn._utils.ids import canonical_ids
from preflearn._utils.items import row_digests, with_ids
from preflearn._utils.types import Array, Floats, Ints, Matrix
from preflearn.io import FileError, Table, listed, without_missing
from preflearn.preprocessing._embeddings import TextEmbedder
from preflearn.preprocessing._frames import as_table
from preflearn.preprocessing._items import item_ids, number_items
from preflearn.preprocessing._scaling import is_gap, means_and_scales, sparse_scales
from preflearn.preprocessing._text_features import TextFeatures
from preflearn.preprocessing._usual_values import UsualValues
from preflearn.preprocessing._vectors import spread_vectors, vector_columns
from preflearn.preprocessing._warnings import is_empty, warn_of
from preflearn.preprocessing._words import TextVectorizer, distinct

MAX_CATEGORIES = 1000
_MAX_DENSE_VALUES = 1 << 28


class NoFeatureError(FileError):
    """A table has nothing but ids and targets."""


class TableEncoder(TransformerMixin, BaseEstimator):
    """The first step of a model trained on the command line. It takes a data frame, or SVMlight's matrix.

    Parameters
    ----------
    ignore, categories, texts : lists of column names
        Columns that are no features, that are categories even if they look like numbers, and that are prose.
    scale : bool
        Standardise numbers.
    phrases : bool
        Keep every word of `texts`, with numbers and word pairs, and add their lengths.
    matches : list of (query, text) column names
        Add how well each such text matches its query. The two are no features of their own, unless in `texts`.
    embedder : TextEmbedder, optional
        Add the embeddings and lengths of `texts`, and the embeddings' cosine to `matches`.
    numbers_items : bool
        After the features, add a column with each row's number in `fit`, for a ranker with `id_column=-1`.
    id_column : str, optional
        What a row is known again by. By default its features.
    """

    def __init__(
        self,
        *,
        ignore: Sequence[str] = (),
        categories: Sequence[str] = (),
        texts: Sequence[str] = (),
        scale: bool = True,
        phrases: bool = False,
        matches: Sequence[Sequence[str]] = (),
        embedder: TextEmbedder | None = None,
        numbers_items: bool = False,
        id_column: str | None = None,
    ) -> None:
        self.ignore = ignore
        self.categories = categories
        self.texts = texts
        self.scale = scale
        self.phrases = phrases
        self.matches = matches
        self.embedder = embedder
        self.numbers_items = numbers_items
        self.id_column = id_column

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Matrix:
        table = as_table(X)
        self.preparation_ = 1  # A new way to read cells gets the next number; stored models keep theirs.
        self.na_ = list(table.options.na)
        self.kinds_: dict[str, str] = {}
        self.levels_: dict[str, list[str]] = {}
        self.vectorizers_: dict[str, TextVectorizer] = {}
        words = [self._learn_text(table, table.require(name)) for name in self.texts]
        self.index_base_, self.indices_, self.is_sparse_ = table.index_base, None, False
        self.text_features_ = self._text_features(table)
        if table.matrix is None:
            matched = [name for match in self.matches for name in match]
            ignored = {table.require(name) for name in (*self.ignore, *self.texts, *matched)}
            categories = {table.require(name) for name in self.categories}
            table = spread_vectors(table, [name for name in table.columns if name not in ignored | categories])
            columns = [
                self._learn_column(table, name, name in categories) for name in table.columns if name not in ignored
            ]
            numbers = _side_by_side([column for column in columns if column is not None], len(table))
        else:
            self.indices_ = np.unique(table.matrix.indices).astype(np.int64) + table.index_base
            size = len(table) * len(self.indices_)
            self.is_sparse_ = bool(
                table.matrix.nnz < size / 5 and (len(self.indices_) > 200 or size > _MAX_DENSE_VALUES)
            )
            numbers = self._numbered_features(table)
        if not numbers.shape[1] and not self.levels_ and not words and not self.matches:
            raise NoFeatureError(table.path, "no column is left to learn from. Add feature columns, or ignore fewer.")
        self._learn_scaling(numbers)
        self.usual_values_ = None if self.is_sparse_ else self._usual_values(table, numbers)
        dense = [] if self.text_features_ is None else [self.text_features_.fit_transform(table)]
        return self._numbered(table, self._assemble(table, numbers, words + dense), reset=True)

    def transform(self, X: Any) -> Matrix:
        check_is_fitted(self)
        table = as_table(X, self.index_base_, self.indices_, self.na_)
        if (table.matrix is None) != (self.indices_ is None):
            wanted = "a table with named columns" if self.indices_ is None else "SVMlight data"
            raise FileError(table.path, f"the model was trained on {wanted}. Give it the same kind of data.")
        if self.indices_ is not None:
            numbers = self._numbered_features(table)
            if self.is_sparse_:
                warn_of(
                    is_empty(numbers), "rows have no feature that the model knows", ". They all get the same answer."
                )
            self._warn_of_unusual(table, numbers)
            return self._numbered(table, self._assemble(table, numbers, []))
        table = spread_vectors(table, [name for name in table.columns if f"{name}[0]" in self.kinds_], self.kinds_)
        words = [vectorizer.transform(table.text(name)) for name, vectorizer in self.vectorizers_.items()]
        for name, weights in zip(self.vectorizers_, words, strict=True):
            is_unread = is_empty(weights) if self.embedder is None else table.text(name).is_null().to_numpy()
            outcome = ". Only their length counts." if self.phrases else ". Their answers ignore the text."
            warn_of(is_unread, f"texts in {name!r} are empty or have no word that the model knows", outcome)
        for name, levels in self.levels_.items():
            keys = folded_categories(table.text(name))
            is_unknown = keys.is_not_null() & pl.Series(_level_codes(table, name, levels) < 0)
            examples = listed(keys.filter(is_unknown).unique(maintain_order=True).head(3))
            warn_of(
                is_unknown.to_numpy(),
                f"rows have a value of {name!r} that the model does not know",
                f", such as {examples}. It counts as a gap.",
            )
        columns = [table.numbers(name, allow_gaps=True, kind=kind) for name, kind in self.kinds_.items()]
        if not self.scale and not self.means_.any():  # A model of effects has learned nothing to fill a gap with.
            for name, values in zip(self.kinds_, columns, strict=True):
                warn_of(np.isnan(values), f"rows have no value of {name!r}", ". It counts as 0.")
        dense = [] if self.text_features_ is None else [self.text_features_.transform(table)]
        numbers = _side_by_side(columns, len(table))
        self._warn_of_unusual(table, numbers)
        return self._numbered(table, self._assemble(table, numbers, words + dense))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        names = list(self.kinds_) if self.indices_ is None else [str(index) for index in self.indices_]
        names += [f"{names[column]} is missing" for column in self.gap_columns_]
        names += [f"{name}={level}" for name, levels in self.levels_.items() for level in levels]
        for name, vectorizer in self.vectorizers_.items():
            names += [term if len(self.vectorizers_) == 1 else f"{name}:{term}" for term in vectorizer.terms_]
        names += [] if self.text_features_ is None else self.text_features_.names()
        return np.array(names, dtype=object)

    def _usual_values(self, table: Table, numbers: Floats) -> UsualValues:
        is_amount = [kind == "numbers" for kind in self.kinds_.values()] or [True] * numbers.shape[1]
        return UsualValues.of(self._with_categories(table, numbers), is_amount + [False] * len(self.levels_))

    def _warn_of_unusual(self, table: Table, numbers: Floats) -> None:
        if self.usual_values_ is not None:
            names = [*self.get_feature_names_out()[: numbers.shape[1]], *self.levels_]
            self.usual_values_.warn_of_unusual(self._with_categories(table, numbers), names)

    def _with_categories(self, table: Table, numbers: Floats) -> Floats:
        is_filled = [table.text(name).is_not_null().to_numpy() for name in self.levels_]
        return np.column_stack([numbers, *(np.where(filled, 0.0, np.nan) for filled in is_filled)])

    def _learn_column(self, table: Table, name: str, is_category: bool) -> Floats | None:
        """Decide what a column is. Return its values if they are numbers."""
        is_declared = table.is_categorical(name)
        if is_declared and not is_category and table.text(name).drop_nulls().n_unique() <= 2:
            values = table.parse(name, "numbers")[0]
            if np.count_nonzero(~np.isnan(values)) == table.text(name).count() > 0:  # Such as 0 and 1, or yes and no.
                self.kinds_[name] = "numbers"
                return values
        for kind in () if is_category or is_declared else ("numbers", "dates"):
            values, is_bad = table.parse(name, kind)
            if np.count_nonzero(~np.isnan(values)) > np.count_nonzero(is_bad):
                if is_bad.any():
                    remedy = "Otherwise correct it, or pass --category {0} or --ignore {0}.".format(shlex.quote(name))
                    table.numbers(name, allow_gaps=True, kind=kind, remedy=remedy)
                self.kinds_[name] = kind
                return values
        keys = table.text(name) if is_declared else folded_categories(table.text(name))
        counts = keys.drop_nulls().alias("level").value_counts(name="count")
        counts = counts.sort(["count", "level"], descending=[True, False]).head(MAX_CATEGORIES)
        levels = sorted((counts if is_category else counts.filter(pl.col("count") > 1))["level"])
        if levels:
            self.levels_[name] = levels
        else:
            warnings.warn(
                f"The column {name!r} is left out, as no value in it occurs twice. If it is prose, pass --text.",
                stacklevel=2,
            )
        return None

    def _learn_text(self, table: Table, name: str) -> Matrix:
        texts, rows = table.text(name).fill_null("").to_list(), None
        if self.phrases:  # The paper's preparation counts a text as often as it occurs.
            texts, rows = distinct(texts)
        self.vectorizers_[name] = TextVectorizer(phrases=self.phrases)
        try:
            weights = self.vectorizers_[name].fit_transform(texts)
        except InputError:
            raise FileError(table.path, f"the column {name!r} has no words to learn from. Leave out --text.") from None
        return weights if rows is None else weights[rows]

    def _text_features(self, table: Table) -> TextFeatures | None:
        texts = list(self.vectorizers_) if self.phrases or self.embedder is not None else []
        matches = [[table.require(name) for name in match] for match in self.matches]
        return TextFeatures(texts, matches, self.embedder) if texts or matches else None

    def _numbered_features(self, table: Table) -> Matrix:
        """Pick the features by their written number, so that the files' index bases need not agree."""
        assert self.indices_ is not None
        assert table.matrix is not None
        matrix, columns = table.matrix.copy(), self.indices_ - table.index_base
        matrix.resize(len(table), max(matrix.shape[1], int(columns.max(initial=0)) + 1) + 1)
        matrix = matrix[:, columns]  # Column −1 is the empty one that was just added.
        return matrix if self.is_sparse_ else matrix.toarray()

    def _learn_scaling(self, numbers: Matrix) -> None:
        if self.is_sparse_:
            self.gap_columns_ = np.unique(numbers.indices[is_gap(numbers.data)]).astype(np.int64)
            self.means_, scales = np.zeros(numbers.shape[1]), sparse_scales(numbers, np.asarray(self.indices_))
        else:
            self.gap_columns_ = np.flatnonzero(is_gap(numbers).any(axis=0))
            self.means_, scales = means_and_scales(numbers)
            for columns in vector_columns(list(self.kinds_)) if self.texts else ():
                scales[columns] = np.linalg.norm(scales[columns])  # A vector weighs as much as a text's words.
        self.scales_ = scales if self.scale else np.ones(len(scales))

    def _assemble(self, table: Table, numbers: Matrix, of_texts: list[Matrix]) -> Matrix:
        if self.is_sparse_:
            gaps = sparse.csr_array((is_gap(numbers.data), numbers.indices, numbers.indptr), shape=numbers.shape)
            numbers.data = np.where(gaps.data, 0.0, numbers.data / self.scales_[numbers.indices])
        else:
            gaps = is_gap(numbers)
            np.copyto(numbers, self.means_, where=gaps)
            if self.scale:
                numbers -= self.means_
                numbers /= self.scales_
        parts = [numbers, gaps[:, self.gap_columns_] * 1.0, *(self._one_hot(table, name) for name in self.levels_)]
        parts = [part for part in parts + of_texts if part.shape[1]]
        if self.is_sparse_ or self.vectorizers_ or sum(map(len, self.levels_.values())) > 200:
            return sparse.hstack([sparse.csr_array(part) for part in parts], format="csr")
        parts = [part.toarray() if sparse.issparse(part) else part for part in parts]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def _numbered(self, table: Table, X: Matrix, *, reset: bool = False) -> Matrix:
        if not self.numbers_items:
            return X
        # An embedding's last digits vary with the machine, and the words say the same.
        n_exact = X.shape[1] - (0 if self.text_features_ is None else len(self.text_features_.names()))
        digests = row_digests(X[:, : n_exact or None].astype(np.float32))
        ids = item_ids(table, self.id_column, digests)
        if reset:
            self.item_ids_ = ids
            self.item_digests_ = digests
        return with_ids(X, number_items(self.item_ids_, self.item_digests_, ids, digests))

    def _one_hot(self, table: Table, name: str) -> Matrix:
        levels = self.levels_[name]
        codes = _level_codes(table, name, levels)
        rows = np.flatnonzero(codes >= 0)
        return sparse.csr_array((np.ones(len(rows)), (rows, codes[rows])), shape=(len(table), len(levels)))


def folded_categories(cells: pl.Series) -> pl.Series:
    return canonical_ids(without_missing(cells).str.to_lowercase().str.replace_all(r"\s+", " "))


def _level_codes(table: Table, name: str, levels: list[str]) -> Ints:
    """Return each row's level by number, or -1. A level that was declared just so is matched before any folding."""
    cells = table.text(name)
    exact = {level: code for code, level in enumerate(levels)}
    canonical = dict(zip(canonical_ids(levels), range(len(levels)), strict=True))
    folded = folded_categories(cells).replace_strict(canonical, default=-1, return_dtype=pl.Int64)
    return cells.replace_strict(exact, default=folded, return_dtype=pl.Int64).to_numpy()


def _side_by_side(columns: list[Floats], n_rows: int) -> Floats:
    return np.array(columns).T.copy() if columns else np.empty((n_rows, 0))
