"""How well a text answers a query, by a pretrained cross-encoder."""

import json
from collections.abc import Sequence
from typing import Self

import numpy as np

from preflearn._utils.types import Array
from preflearn.preprocessing._encoder_files import PYTORCH
from preflearn.preprocessing._pretrained import Pretrained, chunks, opened
from preflearn.preprocessing._torch_models import TorchReranker, require_library
from preflearn.preprocessing._warnings import warn_of
from preflearn.preprocessing._words import distinct


class Reranker(Pretrained):
    """Its parameters and attributes are as for `TextEmbedder`. Each distinct pair is scored once."""

    _variable = "PREFLEARN_CROSS_ENCODER"

    def __init__(self, model: str, *, revision: str | None = None, cache: str | None = None) -> None:
        self.model = model
        self.revision = revision
        self.cache = cache

    def fit(self) -> Self:
        require_library()
        found = self._find(PYTORCH)
        self.revision_ = found.revision
        self.checksum_ = opened(TorchReranker, found, self.model).checksum
        return self

    def transform(self, queries: Sequence[str], texts: Sequence[str]) -> Array:
        require_library()
        reranker = self._reopened(TorchReranker, PYTORCH)
        keys, rows = distinct(map(json.dumps, zip(queries, texts, strict=True)))
        pairs = list(map(json.loads, keys))
        is_long = np.concatenate([reranker.are_long(pairs[chunk]) for chunk in chunks(len(pairs))])
        warn_of(is_long[rows], f"pairs are longer than {reranker.max_tokens} tokens", ". Only their start is scored.")
        return self._outputs(keys, 1, "pairs", lambda own: reranker.batches([pairs[row] for row in own]))[rows, 0]
