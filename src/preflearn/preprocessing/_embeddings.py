"""Text to dense vectors, by a pretrained sentence encoder."""

import importlib.util
import os
import warnings
from collections.abc import Iterable
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from preflearn._utils.errors import InputError
from preflearn._utils.private_api import Interval, check_parameters
from preflearn._utils.progress import report_progress
from preflearn._utils.types import Array
from preflearn.preprocessing._encoder_files import find_encoder
from preflearn.preprocessing._sentence_encoder import SentenceEncoder, open_encoder
from preflearn.preprocessing._vector_cache import VectorCache, open_cache
from preflearn.preprocessing._warnings import RowsWarning
from preflearn.preprocessing._words import as_texts, distinct

DEFAULT_ENCODER = "Xenova/all-MiniLM-L6-v2"
_CHUNK = 10_000  # Texts whose tokens are held at once.
_FOLDER = "a folder with its tokenizer.json and onnx/model.onnx"


class TextEmbedder(TransformerMixin, BaseEstimator):
    """Turn each text into a vector of length 1, with an ONNX sentence encoder. It needs the extra `embed`.

    Each distinct text is embedded once, and its vector does not depend on the other texts. An empty or missing text
    is a row of zeros. A model file holds the encoder's name, revision and checksum, not its weights: `load` downloads
    nothing, and a download at the first use is announced on standard error. Where there is no network, the environment
    variable PREFLEARN_ENCODER can name a folder with a copy of a fitted model's encoder.

    Parameters
    ----------
    model : str
        A model on the Hugging Face hub, or a folder, with tokenizer.json and onnx/model.onnx or model.onnx. Tokens are
        averaged, unless 1_Pooling/config.json asks for the first. The default is for English, and takes 90 MB.
    revision : str, optional
        A branch, tag or commit on the hub.
    max_tokens : int
        Of a longer text only the start is embedded, with a warning. 256 tokens are about 200 words.
    cache : str, optional
        A folder that keeps vectors between runs. By default the environment variable PREFLEARN_CACHE, if it is set.

    Attributes
    ----------
    revision_ : str or None
        The hub's commit; None for a folder.
    checksum_ : str
        Of the encoder's files. Other files are refused, since their vectors would mean something else.
    n_dimensions_ : int
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "model": [str],
        "revision": [str, None],
        "max_tokens": [Interval(Integral, 8, None, closed="left")],
        "cache": [str, None],
    }

    def __init__(
        self,
        model: str = DEFAULT_ENCODER,
        *,
        revision: str | None = None,
        max_tokens: int = 256,
        cache: str | None = None,
    ) -> None:
        self.model = model
        self.revision = revision
        self.max_tokens = max_tokens
        self.cache = cache

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Fetch the encoder and note which it is. Nothing is learned from the texts."""
        check_parameters(self)
        _require_extra()
        if self.revision is not None and Path(self.model).is_dir():
            raise InputError(f"{self.model!r} is a folder, which has no revisions. Leave out revision.")
        remedy = f"Check the name, or give {_FOLDER} as `embedding_model`."
        files = find_encoder(self.model, self.revision, remedy)
        encoder = open_encoder(files)
        self.revision_, self.checksum_, self.n_dimensions_ = files.revision, encoder.checksum, encoder.width
        return self

    def transform(self, X: Iterable[str]) -> Array:
        """Return a float32 array of shape (n_texts, n_dimensions_)."""
        check_is_fitted(self)
        texts, rows = distinct(text.strip() for text in as_texts(X, "TextEmbedder"))
        encoder = self._encoder()
        vectors, is_long = np.zeros((len(texts), encoder.width), dtype=np.float32), np.zeros(len(texts), dtype=bool)
        folder = self.cache or os.environ.get("PREFLEARN_CACHE")
        with open_cache(folder, f"{self.checksum_[:32]}-{self.max_tokens}") as cache:
            for start in range(0, len(texts), _CHUNK):
                self._embed(encoder, cache, texts, start, vectors, is_long)
        if n_long := int(is_long[rows].sum()):
            problem = f"texts are longer than {self.max_tokens} tokens"
            warnings.warn(RowsWarning(n_long, len(rows), problem, ". Only their start is embedded."), stacklevel=2)
        return vectors[rows]

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        check_is_fitted(self)
        return np.array([f"embedding[{index}]" for index in range(self.n_dimensions_)], dtype=object)

    def _embed(
        self, encoder: SentenceEncoder, cache: VectorCache, texts: list[str], start: int, vectors: Array, is_long: Array
    ) -> None:
        """Fill in one chunk of `vectors` and `is_long`."""
        waiting, stop = {}, min(start + _CHUNK, len(texts))
        for row in range(start, stop):
            ids, is_long[row] = encoder.tokens(texts[row], self.max_tokens)
            if (known := cache.get(texts[row])) is not None:
                vectors[row] = known
            elif texts[row] and ids:
                waiting[row] = ids
        done = stop - len(waiting)
        for rows, batch in encoder.batches(waiting):
            vectors[rows] = batch
            cache.put([texts[row] for row in rows], batch)
            done += len(rows)
            report_progress("Embedding", done / len(texts), f"{done:,} of {len(texts):,} texts")

    def _encoder(self) -> SentenceEncoder:
        _require_extra()
        remedy = f"Set the environment variable PREFLEARN_ENCODER to {_FOLDER}."
        copy = os.environ.get("PREFLEARN_ENCODER")
        # An absolute path is never taken for a name on the hub.
        model = self.model if self.revision_ and not copy else str(Path(copy or self.model).absolute())
        encoder = open_encoder(find_encoder(model, self.revision_, remedy))
        if encoder.checksum != self.checksum_:
            wanted = f"{self.model!r}, revision {self.revision_}" if self.revision_ else f"{self.model!r} as it was"
            raise InputError(f"The files in {model!r} are not the model's text encoder, {wanted}. {remedy}")
        return encoder

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags


def _require_extra() -> None:
    if not all(map(importlib.util.find_spec, ("onnxruntime", "tokenizers", "huggingface_hub"))):
        raise InputError("Embeddings need the extra embed. In preflearn's folder, run: pip install '.[embed]'")
