"""How well a text's words match a query's."""

from collections import Counter
from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.feature_extraction import DictVectorizer
from sklearn.preprocessing import normalize

from preflearn._utils.types import Floats, Matrix
from preflearn.preprocessing._words import analyzer, distinct

_K1, _B = 1.2, 0.75  # Lucene's.


class WordMatcher(BaseEstimator):
    """BM25 and the tf-idf cosine, on stems without stop words.

    Both weigh a term by ln(1 + (N − df + ½) / (df + ½)), counted on the distinct training texts. A term that none of
    those has still matches, as the rarest of all.
    """

    def fit(self, texts: Sequence[str]) -> Self:
        documents = list(map(analyzer(), distinct(texts)[0]))
        frequencies = Counter(term for terms in documents for term in dict.fromkeys(terms))
        self.preparation_ = 1
        self.terms_, self.frequencies_ = list(frequencies), np.array(list(frequencies.values()), dtype=np.int64)
        self.n_texts_, self.mean_length_ = len(documents), sum(map(len, documents)) / len(documents) or 1.0
        return self

    def transform(self, queries: Sequence[str], texts: Sequence[str]) -> Floats:
        """Return BM25 and the cosine for each query with the text beside it."""
        known, rows = distinct([*queries, *texts])
        query_rows, text_rows = np.split(rows, 2)
        counter, terms_of = DictVectorizer(), analyzer()
        counts = sparse.csr_array(counter.fit_transform(Counter(terms_of(text)) for text in known))
        if not counts.nnz:
            return np.zeros((len(texts), 2))
        frequency_of = dict(zip(self.terms_, self.frequencies_.tolist(), strict=True))
        frequencies = np.array([frequency_of.get(term, 0) for term in counter.feature_names_])
        idf = np.log1p((self.n_texts_ - frequencies + 0.5) / (frequencies + 0.5))[counts.indices]

        tf, lengths = counts.data, np.repeat(counts.sum(axis=1), np.diff(counts.indptr))
        saturated = _with_values(
            counts, idf * tf * (_K1 + 1) / (tf + _K1 * (1 - _B + _B * lengths / self.mean_length_))
        )
        unit = normalize(_with_values(counts, idf * (1 + np.log(tf))))
        bm25 = (counts[query_rows] * saturated[text_rows]).sum(axis=1)
        return np.column_stack([bm25, (unit[query_rows] * unit[text_rows]).sum(axis=1)])


def _with_values(matrix: Matrix, values: Floats) -> Matrix:
    return sparse.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)
