"""Run encoders and cross-encoders through sentence-transformers, on a GPU if there is one."""

import importlib.util
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from preflearn._utils.errors import InputError
from preflearn._utils.types import Array
from preflearn.preprocessing._encoder_files import TOKENIZER, Found, checksum_of

_BATCH = 16
_NO_LIMIT = 10**9
_SETTINGS = ("modules.json", "sentence_bert_config.json", "config_sentence_transformers.json", TOKENIZER)
_OF_MODULES = ("[0-9]*/**/config.json", "[0-9]*/**/*.safetensors", "[0-9]*/**/*.bin")


class _TorchModel:
    def __init__(self, found: Found, class_name: str) -> None:
        import sentence_transformers
        from transformers.utils import logging

        logging.disable_progress_bar()
        # Code that comes with a model is never run.
        self._model = getattr(sentence_transformers, class_name)(str(found.folder), trust_remote_code=False)
        self._model.float()
        patterns = ("config.json", *_SETTINGS, *found.layout.weights, *_OF_MODULES)
        self.checksum = checksum_of(path for pattern in patterns for path in sorted(found.folder.glob(pattern)))
        self.max_tokens = int(min(self._model.max_seq_length or _NO_LIMIT, _NO_LIMIT))

    def _sizes(self, *texts: Sequence[str]) -> Array:
        return np.array(list(map(len, self._model.tokenizer(*map(list, texts), verbose=False)["input_ids"])))


class TorchEncoder(_TorchModel):
    def __init__(self, found: Found) -> None:
        if _is_classifier(found.folder):
            raise InputError("it is a cross-encoder or a classifier. For a reranker, use `cross_encoder`")
        if not (found.folder / "modules.json").is_file():
            raise InputError("it has no modules.json, which says how a text's tokens become one vector")
        super().__init__(found, "SentenceTransformer")
        self.width = len(self._model.encode("text"))

    def prompt(self, role: str | None, given: Mapping[str, str]) -> str:
        prompts = self._model.prompts
        names = {None: [], "query": ["query"], "document": ["document", "passage", "corpus"]}[role]
        own = next(filter(None, map(prompts.get, [*names, self._model.default_prompt_name])), "")
        return given.get(role or "query", own)

    def are_long(self, texts: Sequence[str], max_tokens: int, prompt: str) -> Array:
        if self.max_tokens == _NO_LIMIT:  # Static embeddings read all of a text.
            return np.zeros(len(texts), dtype=bool)
        return self._sizes([prompt + text for text in texts]) > max_tokens

    def batches(
        self, texts: Sequence[str], max_tokens: int, role: str | None, prompt: str
    ) -> Iterator[tuple[Array, Array]]:
        if self.max_tokens < _NO_LIMIT:
            self._model.max_seq_length = max_tokens
        encode = getattr(self._model, f"encode_{role}" if role else "encode")
        for rows in _by_length(list(map(len, texts))):
            batch = [texts[row] for row in rows]
            yield rows, encode(batch, prompt=prompt, normalize_embeddings=True, show_progress_bar=False)


class TorchReranker(_TorchModel):
    def __init__(self, found: Found) -> None:
        if not _is_classifier(found.folder):
            raise InputError("it scores no pairs of texts. For an encoder of single texts, use `embedding_model`")
        super().__init__(found, "CrossEncoder")
        if self._model.num_labels != 1:
            raise InputError(f"it gives {self._model.num_labels} scores for a pair, and a reranker gives one")

    def are_long(self, pairs: Sequence[tuple[str, str]]) -> Array:
        return self._sizes(*zip(*pairs, strict=True)) > self.max_tokens

    def batches(self, pairs: Sequence[tuple[str, str]]) -> Iterator[tuple[Array, Array]]:
        """Scores are logits, since a sigmoid would flatten the differences among the best."""
        for rows in _by_length([len(query) + len(text) for query, text in pairs]):
            batch = [pairs[row] for row in rows]
            yield (
                rows,
                self._model.predict(batch, activation_fn=lambda logits: logits, show_progress_bar=False)[:, None],
            )


def require_library() -> None:
    if not importlib.util.find_spec("sentence_transformers"):
        raise InputError(
            "Other models than the default encoder need the extra transformers. In preflearn's folder, run: "
            "pip install '.[transformers]'"
        )


def _is_classifier(folder: Path) -> bool:
    def settings(name: str) -> Any:
        return json.loads((folder / name).read_bytes()) if (folder / name).is_file() else {}

    has_head = any(name.endswith("Classification") for name in settings("config.json").get("architectures") or ())
    return has_head or settings("config_sentence_transformers.json").get("model_type") == "CrossEncoder"


def _by_length(lengths: list[int]) -> list[Array]:
    """Texts of like length waste little work on padding."""
    order = np.argsort(lengths, kind="stable")
    return [order[start : start + _BATCH] for start in range(0, len(order), _BATCH)]
