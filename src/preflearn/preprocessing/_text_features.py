"""The dense features of a table's texts: lengths, matches with a query, and embeddings."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.base import BaseEstimator, clone

from preflearn._utils.types import Array, Floats
from preflearn.io import Table
from preflearn.preprocessing._embeddings import TextEmbedder
from preflearn.preprocessing._length import connected_lengths
from preflearn.preprocessing._matching import WordMatcher
from preflearn.preprocessing._reranker import Reranker
from preflearn.preprocessing._scaling import means_and_scales
from preflearn.preprocessing._warnings import warn_of

# A text's words have length 1 together, and so has its embedding. Beside them, a single measure with this deviation
# is hardly held back by the penalty, yet does not rule a kernel's distances.
_DEVIATION_BESIDE_TEXTS = 0.3


@dataclass(repr=False, eq=False)
class TextFeatures(BaseEstimator):
    """Give the log length and the embedding of each of `texts`, and the match of each (query, text) in `matches`."""

    texts: Sequence[str] = ()
    matches: Sequence[Sequence[str]] = ()
    embedder: TextEmbedder | None = None
    reranker: Reranker | None = None
    length: str = "plain"

    def fit_transform(self, table: Table) -> Floats:
        self.embedder_ = None if self.embedder is None else clone(self.embedder).fit()
        self.reranker_ = None if self.reranker is None else clone(self.reranker).fit()
        self.matchers_ = [WordMatcher().fit(_cells(table, text)) for _, text in self.matches]
        vectors = self._vectors(table)
        measures = self._measures(table, vectors)
        self.means_, scales = means_and_scales(measures)
        self.scales_ = scales / _DEVIATION_BESIDE_TEXTS if self.texts else scales
        return self._joined(measures, vectors)

    def transform(self, table: Table) -> Floats:
        vectors = self._vectors(table)
        features = self._joined(self._measures(table, vectors), vectors)
        if self.length == "controlled":
            features[:, : len(self.texts)] = 0
        return features

    def names(self) -> list[str]:
        kinds = ["BM25", "word cosine"]
        kinds += ["embedding cosine"] * (self.embedder_ is not None) + ["reranker's score"] * (
            self.reranker_ is not None
        )
        names = [f"length of {name}" for name in self.texts]
        names += [f"{kind} of {query} and {text}" for query, text in self.matches for kind in kinds]
        if self.embedder_ is not None:
            names += [f"{name}:{part}" for name in self.texts for part in self.embedder_.get_feature_names_out()]
        return names

    def _vectors(self, table: Table) -> dict[str, Array]:
        if self.embedder_ is None:
            return {}
        names = list(dict.fromkeys([*self.texts, *(name for match in self.matches for name in match)]))
        if self.embedder_.tells_roles():
            roles = {text: "document" for _, text in self.matches} | {query: "query" for query, _ in self.matches}
            return {name: self.embedder_.transform(_cells(table, name), roles.get(name)) for name in names}
        vectors = self.embedder_.transform([cell for name in names for cell in _cells(table, name)])
        return dict(zip(names, np.split(vectors, len(names)), strict=True))

    def _measures(self, table: Table, vectors: dict[str, Array]) -> Floats:
        columns = [np.log1p(self._lengths(_cells(table, name)), dtype=float) for name in self.texts]
        for (query, text), matcher in zip(self.matches, self.matchers_, strict=True):
            match = matcher.transform(_cells(table, query), _cells(table, text))
            if vectors:
                match = np.column_stack([match, np.einsum("ij,ij->i", vectors[query], vectors[text])])
            if self.reranker_ is not None:
                match = np.column_stack([match, self.reranker_.transform(_cells(table, query), _cells(table, text))])
            has_no_query = table.text(query).is_null().to_numpy()
            warn_of(has_no_query, f"texts have no {query!r}", ". They count as an average match.")
            match[has_no_query] = np.nan
            columns.append(match)
        return np.column_stack(columns)

    def _lengths(self, texts: list[str]) -> Array:
        return connected_lengths(texts) if self.length == "connected" else np.array(list(map(len, texts)))

    def _joined(self, measures: Floats, vectors: dict[str, Array]) -> Floats:
        scaled = np.nan_to_num((measures - self.means_) / self.scales_)
        return np.hstack([scaled, *(vectors[name] for name in self.texts if vectors)])


def _cells(table: Table, name: str) -> list[str]:
    return table.text(name).fill_null("").to_list()
