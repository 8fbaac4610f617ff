"""Run an ONNX sentence encoder."""

import functools
import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.preprocessing import normalize

from preflearn._utils.errors import InputError
from preflearn._utils.types import Array
from preflearn.preprocessing._encoder_files import EncoderFiles

_BATCH_TOKENS = 512  # Larger batches fall out of the processor's cache, and are slower.
_POOLINGS = {"pooling_mode_mean_tokens": "mean", "pooling_mode_cls_token": "cls", "mean": "mean", "cls": "cls"}


class _Tokenizer:
    """tokenizers 1.0 changed its interface, and transformers still needs the earlier one."""

    def __init__(self, path: Path) -> None:
        import tokenizers

        self._tokenizer = tokenizers.Tokenizer.from_file(str(path))
        self._is_compiled = hasattr(self._tokenizer, "compile")
        if self._is_compiled:
            self._tokenizer = self._tokenizer.compile()
        else:
            self._tokenizer.no_padding()
            self._tokenizer.no_truncation()
        self.n_words = self._tokenizer.get_vocab_size(with_added_tokens=False)

    def ids(self, text: str, max_tokens: int) -> list[int]:
        if self._is_compiled:
            from tokenizers import Truncation

            return self._tokenizer.encode(text, padding=None, truncation=Truncation(max_length=max_tokens)).ids
        encoding = self._tokenizer.encode(text, add_special_tokens=False)
        encoding.truncate(max(max_tokens - self._tokenizer.num_special_tokens_to_add(False), 0))
        return self._tokenizer.post_process(encoding).ids


class SentenceEncoder:
    def __init__(self, files: EncoderFiles) -> None:
        import onnxruntime

        options, n_threads = onnxruntime.SessionOptions(), os.environ.get("OMP_NUM_THREADS", "")
        options.intra_op_num_threads = int(n_threads) if n_threads.isdecimal() else 0
        options.log_severity_level = 4  # Its errors are raised too.
        self._session = onnxruntime.InferenceSession(files.network, options, providers=["CPUExecutionProvider"])
        self._tokenizer = _Tokenizer(files.tokenizer)
        self._pooling = _pooling(files)
        self.checksum = _checksum(files, self._pooling)

        # A dynamically quantised network scales its numbers by the whole batch's range, so it gets one text at a time.
        probes = np.random.default_rng(0).integers(self._tokenizer.n_words, size=(6, 4))
        alone = np.vstack([self._run(probe[None]) for probe in probes])
        self._takes_batches = np.allclose(alone, self._run(probes), rtol=0, atol=1e-5)
        self.width = alone.shape[1]

    def tokens(self, text: str, max_tokens: int) -> tuple[list[int], bool]:
        """Return the ids of a text's first tokens, and whether there are more."""
        ids = self._tokenizer.ids(text, max_tokens + 1)
        if len(ids) <= max_tokens:
            return ids, False
        return self._tokenizer.ids(text, max_tokens), True

    def batches(self, tokens: dict[int, list[int]]) -> Iterator[tuple[list[int], Array]]:
        """Yield keys with their vectors. A batch's texts have one length, so no work goes into padding."""
        by_length = defaultdict(list)
        for key, ids in tokens.items():
            by_length[len(ids)].append(key)
        for length, keys in by_length.items():
            size = max(1, _BATCH_TOKENS // length) if self._takes_batches else 1
            for start in range(0, len(keys), size):
                batch = keys[start : start + size]
                yield batch, self._run(np.array([tokens[key] for key in batch]))

    def _run(self, ids: Array) -> Array:
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        inputs = {one.name: given[one.name].astype(np.int64) for one in self._session.get_inputs()}
        names = [one.name for one in self._session.get_outputs()]
        try:
            (states,) = self._session.run(["sentence_embedding" if "sentence_embedding" in names else names[0]], inputs)
        except Exception as error:  # onnxruntime's errors have no base class of their own.
            raise InputError(
                f"The text encoder fails on a text of {ids.shape[1]} tokens. Lower max_tokens, or use another encoder."
            ) from error
        if states.ndim == 3:
            states = states[:, 0] if self._pooling == "cls" else states.mean(axis=1)
        return normalize(states.astype(np.float32))


def open_encoder(files: EncoderFiles) -> SentenceEncoder:
    return _opened(files, tuple(path.stat().st_mtime_ns for path in files[:3] if path))


@functools.lru_cache(maxsize=2)
def _opened(files: EncoderFiles, changed: tuple[int, ...]) -> SentenceEncoder:
    try:
        return SentenceEncoder(files)
    except InputError:
        raise
    except Exception as error:  # Neither library has a base class for its errors.
        raise InputError(
            f"{files.network} and its tokenizer are no sentence encoder that can be run ({error}). "
            "Copy them again, or use another encoder."
        ) from error


def _pooling(files: EncoderFiles) -> str:
    if files.pooling is None:
        return "mean"
    settings = json.loads(files.pooling.read_bytes())
    modes = [name for name, is_on in settings.items() if name.startswith("pooling_mode_") and is_on]
    mode = " and ".join(modes) or settings.get("pooling_mode", "mean")
    if mode not in _POOLINGS:
        raise InputError(f"{files.pooling} asks for {mode}. Use an encoder that pools by the mean or the first token.")
    return _POOLINGS[mode]


def _checksum(files: EncoderFiles, pooling: str) -> str:
    digest = hashlib.sha256(pooling.encode())
    for path in (files.network, files.tokenizer, *files.network.parent.glob("model.onnx_data")):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
