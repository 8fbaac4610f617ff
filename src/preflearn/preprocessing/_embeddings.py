"""Text to dense vectors, by a pretrained sentence encoder."""

import importlib.util
from collections.abc import Iterable, Mapping
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from preflearn._utils.checks import check_option
from preflearn._utils.errors import InputError
from preflearn._utils.private_api import Interval, check_parameters
from preflearn._utils.types import Array
from preflearn.preprocessing._encoder_files import ONNX, PYTORCH
from preflearn.preprocessing._onnx_encoder import OnnxEncoder
from preflearn.preprocessing._pretrained import Pretrained, chunks, opened
from preflearn.preprocessing._torch_models import TorchEncoder, require_library
from preflearn.preprocessing._warnings import warn_of
from preflearn.preprocessing._words import as_texts, distinct

DEFAULT_ENCODER = "Xenova/all-MiniLM-L6-v2"


class TextEmbedder(TransformerMixin, Pretrained):
    """Turn each text into a vector of length 1, with a pretrained sentence encoder.

    Each distinct text is embedded once, and its vector does not depend on the other texts. An empty or missing text
    is a row of zeros. A model file holds the encoder's name, revision and checksum, not its weights: `load` downloads
    nothing, and a download at the first use is announced on standard error. Where there is no network, the environment
    variable PREFLEARN_ENCODER can name a folder with a copy of a fitted model's encoder.

    Parameters
    ----------
    model : str
        The default is for English, takes 90 MB, and needs the extra `embed`. Any other model of sentence-transformers,
        on the Hugging Face hub or in a folder, runs through that library, and needs the extra `transformers`.
    revision : str, optional
        A branch, tag or commit on the hub.
    max_tokens : int, optional
        Of a longer text only the start is embedded, with a warning. By default the model's own limit, which for the
        default one is 256 tokens, or about 200 words.
    prompts : mapping, optional
        What to put before each "query" and each "document", in place of the model's own prompts. Other texts get the
        query's.
    cache : str, optional
        A folder that keeps vectors between runs. By default the environment variable PREFLEARN_CACHE, if it is set.

    Attributes
    ----------
    revision_ : str or None
        The hub's commit; None for a folder.
    checksum_ : str
        Of the encoder's files. Other files are refused, since their vectors would mean something else.
    n_dimensions_ : int
    runtime_ : "onnx" or "sentence-transformers"
    """

    _variable = "PREFLEARN_ENCODER"
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "model": [str],
        "revision": [str, None],
        "max_tokens": [Interval(Integral, 8, None, closed="left"), None],
        "prompts": [Mapping, None],
        "cache": [str, None],
    }

    def __init__(
        self,
        model: str = DEFAULT_ENCODER,
        *,
        revision: str | None = None,
        max_tokens: int | None = None,
        prompts: Mapping[str, str] | None = None,
        cache: str | None = None,
    ) -> None:
        self.model = model
        self.revision = revision
        self.max_tokens = max_tokens
        self.prompts = prompts
        self.cache = cache

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Fetch the encoder and note which it is. Nothing is learned from the texts."""
        check_parameters(self)
        for role in self.prompts or ():
            check_option(role, "A key of prompts", ("query", "document"))
        is_default = self.model == DEFAULT_ENCODER
        if is_default or not Path(self.model).is_dir():
            (_require_extra if is_default else require_library)()
        found = self._find([ONNX] if is_default else [*PYTORCH, ONNX])
        self.runtime_ = "onnx" if found.layout == ONNX else "sentence-transformers"
        encoder = opened(self._runner()[0], found, self.model)
        if self.runtime_ == "onnx" and not is_default and not (found.revision is None and encoder.is_exact()):
            raise InputError(
                f"The model {self.model!r} has only an ONNX network, which may be just a part of it. "
                "Name the model of sentence-transformers that it was made from."
            )
        if self.runtime_ != "onnx" and (self.max_tokens or 0) > encoder.max_tokens:
            raise InputError(f"{self.model!r} reads at most {encoder.max_tokens} tokens. Lower max_tokens.")
        self.revision_ = found.revision
        self.checksum_ = encoder.checksum
        self.n_dimensions_ = encoder.width
        return self

    def transform(self, X: Iterable[str], role: str | None = None) -> Array:
        """Return a float32 array of shape (n_texts, n_dimensions_). The `role` "query" or "document" picks a prompt."""
        check_is_fitted(self)
        check_option(role or "query", "role", ("query", "document"))
        texts, rows = distinct(text.strip() for text in as_texts(X, "TextEmbedder"))
        encoder = self._reopened(*self._runner())
        limit = self.max_tokens or encoder.max_tokens
        prompt = encoder.prompt(role, self.prompts or {})
        is_long = [is_cut for chunk in chunks(len(texts)) for is_cut in encoder.are_long(texts[chunk], limit, prompt)]
        warn_of(
            np.array(is_long, dtype=bool)[rows],
            f"texts are longer than {limit} tokens",
            ". Only their start is embedded.",
        )
        keys = [text and prompt + text for text in texts]
        name = str(limit) if self.runtime_ == "onnx" else f"{limit}-{role}-{len(prompt)}"
        return self._outputs(
            keys, encoder.width, name, lambda own: encoder.batches([texts[row] for row in own], limit, role, prompt)
        )[rows]

    def tells_roles(self) -> bool:
        """Say whether a query and a document with the same words may get different vectors."""
        return self.runtime_ != "onnx" or bool(self.prompts)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        check_is_fitted(self)
        return np.array([f"embedding[{index}]" for index in range(self.n_dimensions_)], dtype=object)

    def _runner(self) -> tuple[type, Any]:
        if self.runtime_ == "onnx":
            _require_extra()
            return OnnxEncoder, [ONNX]
        require_library()
        return TorchEncoder, PYTORCH

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags


def _require_extra() -> None:
    if not all(map(importlib.util.find_spec, ("onnxruntime", "tokenizers", "huggingface_hub"))):
        raise InputError("Embeddings need the extra embed. In preflearn's folder, run: pip install '.[embed]'")
