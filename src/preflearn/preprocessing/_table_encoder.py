"""Raw columns to features: scaled numbers, filled-in missing values, one-hot categories and words."""

import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from preflearn._utils.checks import check_option
from preflearn._utils.errors import InputError
from preflearn._utils.items import row_digests, with_ids
from preflearn._utils.types import Array, Floats, Ints, Mask, Matrix
from preflearn.io import MISSING_WORDS, Data, FileError, Reading, Table, as_table, listed, question_far_codes
from preflearn.preprocessing._categories import MAX_CATEGORIES, MISSING, UNKNOWN, learn_levels, level_codes
from preflearn.preprocessing._items import item_ids, number_items
from preflearn.preprocessing._numbered import numbered_features
from preflearn.preprocessing._scaling import means_and_scales, means_missing, sparse_scales
from preflearn.preprocessing._usual_values import UsualValues
from preflearn.preprocessing._vectors import spread_vectors, vector_columns
from preflearn.preprocessing._warnings import is_empty, warn_of

if TYPE_CHECKING:  # A model without text does not wait for these.
    from preflearn.preprocessing._embeddings import TextEmbedder
    from preflearn.preprocessing._reranker import Reranker
    from preflearn.preprocessing._text_features import TextFeatures
    from preflearn.preprocessing._words import TextVectorizer

_MAX_DENSE_VALUES = 1 << 28
_MAX_DENSE_COLUMNS = 200
_PLAIN_TYPES = frozenset({pl.Float64, pl.Int64, pl.Int32})


class NoFeatureError(FileError):
    """A table has nothing but ids and targets."""


@dataclass(kw_only=True, repr=False, eq=False)
class TableEncoder(TransformerMixin, BaseEstimator):
    """Turn a raw table into features, and remember how. It takes a data frame, a list of dicts, or paths.

    Numbers and dates are standardised. A missing one gets the mean, and a feature that says so. Any other column is a
    category, with a feature for each of its commonest values.

    Parameters
    ----------
    ignore, categories, texts : lists of column names
        Columns that are no features, that are categories even if they look like numbers, and that are prose.
    amounts : list of column names
        Columns of numbers in which a far value, such as 99 beside 1 to 5, is no code for a missing one.
    scale : bool
        Standardise numbers.
    phrases : bool
        Keep every word of `texts`, with numbers and word pairs, and add their lengths.
    matches : list of (query, text) column names
        Add how well each such text matches its query. The two are no features of their own, unless in `texts`.
    embedder : TextEmbedder, optional
        Add the embeddings and lengths of `texts`, and the embeddings' cosine to `matches`.
    reranker : Reranker, optional
        Add its score to `matches`.
    length : "plain", "connected" or "controlled"
        "connected" leaves out of a text's length what is repeated, and most of what is unrelated to the rest.
        "controlled" gives the length in `fit_transform` alone, so that a model learns its effect and never applies it.
    for_effects : bool
        For a model whose coefficients will be read: keep rare levels, and refuse a missing value or a new level.
    numbers_items : bool
        After the features, add a column with each row's number in `fit`, for a ranker with `id_column=-1`.
    id_column : str, optional
        What a row is known again by. By default its features.

    Examples
    --------
    >>> rows = [{"size": 1, "colour": "red"}, {"size": 3, "colour": "Red"}]
    >>> TableEncoder().fit(rows).get_feature_names_out().tolist()
    ['size', 'colour=red']
    """

    ignore: Sequence[str] = ()
    categories: Sequence[str] = ()
    texts: Sequence[str] = ()
    amounts: Sequence[str] = ()
    scale: bool = True
    phrases: bool = False
    matches: Sequence[Sequence[str]] = ()
    embedder: "TextEmbedder | None" = None
    reranker: "Reranker | None" = None
    length: str = "plain"
    for_effects: bool = False
    numbers_items: bool = False
    id_column: str | None = None

    def fit(self, X: Data, y: Any = None) -> Self:
        if self.numbers_items:  # Items are known by their features.
            self.fit_transform(X)
        else:
            self._learn(as_table(X, Reading()))
        return self

    def fit_transform(self, X: Data, y: Any = None) -> Matrix:
        table = as_table(X, Reading())
        return self._with_item_numbers(table, self._assemble(*self._learn(table)), reset=True)

    def transform(self, X: Data, may_be_missing: Mapping[str, Mask] | None = None) -> Matrix:
        """With `for_effects`, `may_be_missing` marks the rows of a column in which no value is due."""
        check_is_fitted(self)
        table = as_table(X, self.reading_)
        numbers = self._numbers(table)
        codes = self.codes(table)
        if self.for_effects:
            self._refuse_missing(table, numbers, codes, may_be_missing or {})
        self._warn_of_unusual(
            table, numbers, codes, [name for name, rows in (may_be_missing or {}).items() if rows.all()]
        )
        words = [self._words(table, name) for name in self.vectorizers_]
        measures = [] if self.text_features_ is None else [self.text_features_.transform(table)]
        return self._with_item_numbers(table, self._assemble(numbers, codes, words + measures))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        names = self._number_names()
        names += [f"{names[column]} is missing" for column in self.gap_columns_]
        names += [f"{name}={level}" for name, levels in self.levels_.items() for level in levels]
        for name, vectorizer in self.vectorizers_.items():
            names += [term if len(self.vectorizers_) == 1 else f"{name}:{term}" for term in vectorizer.terms_]
        names += [] if self.text_features_ is None else self.text_features_.names()
        return np.array(names, dtype=object)

    def features_by_column(self) -> dict[str, list[int]]:
        """Return the places of the features that each column of numbers, dates or categories gives."""
        names = self._number_names()
        places = {name: [place] for place, name in enumerate(names)}
        for place, column in enumerate(self.gap_columns_, len(names)):
            places[names[column]].append(place)
        start = len(names) + len(self.gap_columns_)
        for name, levels in self.levels_.items():
            places[name] = list(range(start, start + len(levels)))
            start += len(levels)
        return places

    def controlled_features(self) -> Ints:
        """Return the places of the lengths, if `transform` leaves them at their mean."""
        if self.length != "controlled" or self.text_features_ is None:
            return np.zeros(0, dtype=np.int64)
        start = len(self.get_feature_names_out()) - len(self.text_features_.names())
        return start + np.arange(len(self.text_features_.texts))

    def columns_by_kind(self) -> dict[str, list[str]]:
        kinds: dict[str, list[str]] = {"numbers": [], "dates": [], "vectors": []}
        for name, kind in self.kinds_.items():
            if vector := re.fullmatch(r"(.*)\[(\d+)]", name):
                kinds["vectors"] += [vector[1]] if vector[2] == "0" else []
            else:
                kinds[kind].append(name)
        matched = list(dict.fromkeys(name for match in self.matches for name in match))
        return kinds | {"categories": list(self.levels_), "text": list(self.vectorizers_), "matched": matched}

    def codes(self, table: Table) -> dict[str, Ints]:
        """Return each row's level, for each category."""
        return {
            name: level_codes(table, name, levels, levels if self.for_effects else ())
            for name, levels in self.levels_.items()
        }

    def missing_cells(self, table: Table) -> dict[str, Mask]:
        """Mark the rows without a value, for each column of numbers, dates or categories."""
        return self._missing(self._numbers(table), self.codes(table))

    def _missing(self, numbers: Floats, codes: dict[str, Ints]) -> dict[str, Mask]:
        return dict(zip([*self.kinds_, *codes], np.isnan(_with_categories(numbers, codes)).T, strict=True))

    def _number_names(self) -> list[str]:
        return list(self.kinds_) if self.indices_ is None else [str(index) for index in self.indices_]

    def _learn(self, table: Table) -> tuple[Matrix, dict[str, Ints], list[Matrix]]:
        """Return the parts of the features, which may be far smaller than their whole."""
        self.preparation_ = 1  # A new way to read cells gets the next number; stored models keep theirs.
        self.index_base_ = table.index_base
        self.kinds_: dict[str, str] = {}
        self.levels_: dict[str, list[str]] = {}
        self.vectorizers_: dict[str, TextVectorizer] = {}
        self.indices_: Ints | None = None
        self.is_sparse_ = False
        words = [self._learn_text(table, table.require(name)) for name in self.texts]
        self.text_features_ = self._text_features(table)
        numbers = self._learn_columns(table) if table.matrix is None else self._learn_indices(table)
        if not numbers.shape[1] and not self.levels_ and not words and not self.matches:
            raise NoFeatureError(table.path, "no column is left to learn from. Add feature columns, or ignore fewer.")
        self.reading_ = table.remembered_reading(name for name, kind in self.kinds_.items() if kind == "dates")
        self._learn_scaling(numbers)
        codes = self.codes(table)
        self.usual_values_ = None
        if not self.is_sparse_:
            is_amount = [kind == "numbers" for kind in self.kinds_.values()] or [True] * numbers.shape[1]
            self.usual_values_ = UsualValues.of(_with_categories(numbers, codes), is_amount + [False] * len(codes))
        measures = [] if self.text_features_ is None else [self.text_features_.fit_transform(table)]
        return numbers, codes, words + measures

    def _learn_columns(self, table: Table) -> Floats:
        matched = [name for match in self.matches for name in match]
        ignored = {table.require(name) for name in (*self.ignore, *self.texts, *matched)}
        categories = {table.require(name) for name in self.categories}
        table = spread_vectors(table, [name for name in table.columns if name not in ignored | categories])
        columns = []
        for name in table.sources[0].frame.columns:
            is_listed = name not in table.sources[0].wholes or name in categories
            if name in ignored or not is_listed or table.is_within(name, ignored | categories):
                continue
            values = None if name in categories else self._learn_numbers(table, name)
            if values is None:
                self._learn_category(table, name, keeps_rare=name in categories)
            else:
                columns.append(values)
        return _side_by_side(columns, len(table))

    def _learn_numbers(self, table: Table, name: str) -> Floats | None:
        """Return a column's values, if most are numbers or dates."""
        if table.is_categorical(name):
            cells = table.text(name)
            values = table.parse(name, "numbers")[0]
            is_flag = cells.drop_nulls().n_unique() <= 2 and np.count_nonzero(~np.isnan(values)) == cells.count() > 0
            if is_flag:  # Such as 0 and 1, or yes and no.
                self.kinds_[name] = "numbers"
            return values if is_flag else None
        for kind in ("numbers", "dates"):
            values, is_bad = table.parse(name, kind)
            if np.count_nonzero(~np.isnan(values)) > np.count_nonzero(is_bad):
                if is_bad.any():
                    remedy = f"Otherwise correct it, or pass `category={name!r}` or `ignore={name!r}`."
                    table.numbers(name, allow_missing=True, kind=kind, remedy=remedy)
                if kind == "numbers" and name not in map(table.find, self.amounts):
                    question_far_codes(table, name, values, skips="`skip_incomplete`" if self.for_effects else None)
                self.kinds_[name] = kind
                return values
        return None

    def _learn_category(self, table: Table, name: str, *, keeps_rare: bool) -> None:
        # Where a missing value is refused, None is a level, as of a warranty. So is any word of a named category.
        words = () if not self.for_effects else MISSING_WORDS if keeps_rare else ("none", "nil")
        levels = learn_levels(table, name, 1 if keeps_rare else 2, words)
        if not levels:
            is_blank = (level_codes(table, name, []) == MISSING).all()
            reason = "it is empty." if is_blank else "no value in it occurs twice. If it is prose, pass `text`."
            warnings.warn(f"The column {name!r} is left out, as {reason}", stacklevel=2)
            return
        self.levels_[name] = learn_levels(table, name, 1, words) if self.for_effects else levels
        if self.for_effects and len(self.levels_[name]) >= MAX_CATEGORIES:
            raise FileError(table.path, f"{name!r} has {MAX_CATEGORIES:,} levels or more. Leave it out with `ignore`.")

    def _learn_indices(self, table: Table) -> Matrix:
        assert table.matrix is not None
        self.indices_ = np.unique(table.matrix.indices).astype(np.int64) + table.index_base
        size = len(table) * len(self.indices_)
        is_large = len(self.indices_) > _MAX_DENSE_COLUMNS or size > _MAX_DENSE_VALUES
        self.is_sparse_ = bool(table.matrix.nnz < size / 5 and is_large)
        return self._numbers(table)

    def _learn_text(self, table: Table, name: str) -> Matrix:
        from preflearn.preprocessing._words import TextVectorizer, distinct

        texts = table.text(name).fill_null("").to_list()
        rows = None
        if self.phrases:  # The paper's preparation counts a text as often as it occurs.
            texts, rows = distinct(texts)
        self.vectorizers_[name] = TextVectorizer(phrases=self.phrases)
        try:
            weights = self.vectorizers_[name].fit_transform(texts)
        except InputError:
            raise FileError(table.path, f"the column {name!r} has no words to learn from. Leave out `text`.") from None
        return weights if rows is None else weights[rows]

    def _text_features(self, table: Table) -> "TextFeatures | None":
        from preflearn.preprocessing._text_features import TextFeatures

        check_option(self.length, "length", ("plain", "connected", "controlled"))
        has_lengths = self.phrases or self.embedder is not None or self.length == "controlled"
        texts = list(self.vectorizers_) if has_lengths else []
        matches = [[table.require(name) for name in match] for match in self.matches]
        return TextFeatures(texts, matches, self.embedder, self.reranker, self.length) if texts or matches else None

    def _learn_scaling(self, numbers: Matrix) -> None:
        self.means_ = np.zeros(numbers.shape[1])
        if self.for_effects:
            self.gap_columns_ = np.zeros(0, dtype=np.int64)
            scales = np.ones(numbers.shape[1])
        elif self.is_sparse_:
            self.gap_columns_ = np.unique(numbers.indices[means_missing(numbers.data)]).astype(np.int64)
            scales = sparse_scales(numbers, np.asarray(self.indices_))
        else:
            self.gap_columns_ = np.flatnonzero(means_missing(numbers).any(axis=0))
            self.means_, scales = means_and_scales(numbers)
            for columns in vector_columns(list(self.kinds_)) if self.texts else ():
                scales[columns] = np.linalg.norm(scales[columns])  # A vector weighs as much as a text's words.
        self.scales_ = scales if self.scale else np.ones(len(scales))

    def _numbers(self, table: Table) -> Matrix:
        if self.indices_ is not None:
            matrix = numbered_features(table, self.indices_, self.index_base_)
            return matrix if self.is_sparse_ else matrix.toarray()
        if table.matrix is not None:
            message = "the model was trained on a table with named columns. Give it the same kind of data."
            raise FileError(table.path, message)
        table = spread_vectors(table, [name for name in table.columns if f"{name}[0]" in self.kinds_], self.kinds_)
        if (numbers := _typed_numbers(table, self.kinds_)) is not None:
            return numbers
        columns = [table.numbers(name, allow_missing=True, kind=kind) for name, kind in self.kinds_.items()]
        return _side_by_side(columns, len(table))

    def _words(self, table: Table, name: str) -> Matrix:
        weights = self.vectorizers_[name].transform(table.text(name))
        is_unread = is_empty(weights) if self.embedder is None else table.text(name).is_null().to_numpy()
        outcome = (
            ". Only their length counts."
            if self.phrases and self.length != "controlled"
            else ". Their answers ignore the text."
        )
        warn_of(is_unread, f"texts in {name!r} are empty or have no word that the model knows", outcome)
        return weights

    def _refuse_missing(
        self, table: Table, numbers: Floats, codes: dict[str, Ints], may_be_missing: Mapping[str, Mask]
    ) -> None:
        """A missing value or a new level would pass for 0 or for the reference."""
        for name, levels in self.levels_.items():
            message = f"{{}} is a new level of {name!r}, with no coefficient. Use one of {listed(levels)}."
            table.refuse(codes[name] == UNKNOWN, message, table.cells(name))
        for name, is_missing in self._missing(numbers, codes).items():
            is_lost = is_missing & ~may_be_missing.get(name, np.False_)
            table.refuse(is_lost, f"{name!r} has no value. Fill it in, or remove the row.")

    def _warn_of_unusual(self, table: Table, numbers: Matrix, codes: dict[str, Ints], not_due: list[str]) -> None:
        if self.is_sparse_:
            warn_of(is_empty(numbers), "rows have no feature that the model knows", ". They all get the same answer.")
        for name, levels in codes.items():
            if (is_unknown := levels == UNKNOWN).any():
                unknown = dict.fromkeys(str(cell).strip() for cell in compress(table.cells(name), is_unknown))
                examples = listed(list(unknown)[:3])
                problem = f"rows have a value of {name!r} that the model does not know"
                warn_of(is_unknown, problem, f", such as {examples}. It counts as missing.")
        if self.usual_values_ is not None:
            self.usual_values_.warn_of_unusual(
                _with_categories(numbers, codes), [*self._number_names(), *codes], not_due
            )

    def _assemble(self, numbers: Matrix, codes: dict[str, Ints], of_texts: list[Matrix]) -> Matrix:
        if self.is_sparse_:
            is_missing = sparse.csr_array((means_missing(numbers.data), numbers.indices, numbers.indptr), numbers.shape)
            numbers.data = np.where(is_missing.data, 0.0, numbers.data / self.scales_[numbers.indices])
        else:
            is_missing = means_missing(numbers)
            np.copyto(numbers, self.means_, where=is_missing)
            if self.scale:
                numbers -= self.means_
                numbers /= self.scales_
        has_many_levels = sum(map(len, self.levels_.values())) > _MAX_DENSE_COLUMNS and not self.for_effects
        parts = [numbers, is_missing[:, self.gap_columns_] * 1.0]
        sizes = [len(levels) for levels in self.levels_.values()]
        if self.is_sparse_:
            parts += of_texts
        elif self.vectorizers_ or has_many_levels:
            parts = [_sparse_rows(np.hstack(parts), list(codes.values()), sizes), *of_texts]
        else:
            parts += [*map(_one_hot, codes.values(), sizes), *of_texts]
        is_sparse = sparse.issparse(parts[0])
        parts = [part for part in parts if part.shape[1]]
        if len(parts) == 1 and sparse.issparse(parts[0]) == is_sparse:
            return parts[0]
        return sparse.hstack(list(map(sparse.csr_array, parts)), format="csr") if is_sparse else np.hstack(parts)

    def _with_item_numbers(self, table: Table, X: Matrix, *, reset: bool = False) -> Matrix:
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


def _one_hot(codes: Ints, n_levels: int) -> Floats:
    return (codes[:, None] == np.arange(n_levels)).astype(np.float64)


def _sparse_rows(numbers: Floats, codes: list[Ints], sizes: list[int]) -> Matrix:
    """Put one-hot categories beside numbers in one step, since SciPy is slow to make each sparse matrix."""
    n_rows, n_numbers = numbers.shape
    starts = np.cumsum([n_numbers, *sizes])
    values = np.column_stack([numbers, *(levels >= 0 for levels in codes)])
    index_type = np.int32 if values.size < 2**31 else np.int64
    columns = np.empty(values.shape, dtype=index_type)
    columns[:, :n_numbers] = np.arange(n_numbers)
    for place, levels in enumerate(codes):
        columns[:, n_numbers + place] = starts[place] + levels
    is_stored = values != 0
    row_starts = np.append(0, is_stored.sum(axis=1).cumsum()).astype(index_type)
    return sparse.csr_array((values[is_stored], columns[is_stored], row_starts), shape=(n_rows, starts[-1]))


def _with_categories(numbers: Floats, codes: dict[str, Ints]) -> Floats:
    """Add a column per category, which is NaN where that is missing."""
    if not codes:
        return numbers
    return np.column_stack([numbers, *(np.where(levels == MISSING, np.nan, 0.0) for levels in codes.values())])


def _typed_numbers(table: Table, kinds: dict[str, str]) -> Floats | None:
    """Take all the columns at once, if they are stored as numbers and no cell needs a second look."""
    if len(table.sources) > 1 or table.options.na or set(kinds.values()) != {"numbers"}:
        return None
    by_name = table.sources[0].frame.to_dict()
    if not all(name in by_name and by_name[name].dtype in _PLAIN_TYPES for name in kinds):
        return None
    numbers = pl.DataFrame([by_name[name] for name in kinds]).to_numpy(order="c", writable=True)
    return None if np.isinf(numbers).any() else numbers.astype(np.float64, copy=False)


def _side_by_side(columns: list[Floats], n_rows: int) -> Floats:
    return np.array(columns).T.copy() if columns else np.empty((n_rows, 0))
