"""Run an ONNX sentence encoder that pools by the mean or the first token, without PyTorch."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
from sklearn.preprocessing import normalize

from preflearn._utils.errors import InputError
from preflearn._utils.types import Array
from preflearn.preprocessing._encoder_files import NETWORKS, POOLING, TOKENIZER, Found, checksum_of

_DEFAULT_CHECKSUM = "d68bb7a4cbf37e782d083dbe8eff54091fd973bceb0590984b602d0fcf03b99c"
_OTHER_WEIGHT_FILE = re.compile(rb"\n\x08location\x12(?!\x0fmodel\.onnx_data)")  # As ONNX names external data.
_BATCH_TOKENS = 512  # Larger batches fall out of the processor's cache, and are slower.
_POOLINGS = {"pooling_mode_mean_tokens": "mean", "pooling_mode_cls_token": "cls", "mean": "mean", "cls": "cls"}


class _Tokenizer:
    """tokenizers 1.0 changed its interface, and transformers still needs the earlier one."""

    def __init__(self, path: Path) -> None:
        import tokenizers

        self._tokenizer = cast(Any, tokenizers.Tokenizer.from_file(str(path)))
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


class OnnxEncoder:
    max_tokens = 256

    def __init__(self, found: Found) -> None:
        import onnxruntime

        self._folder = found.folder
        self._network = next(found.folder / name for name in NETWORKS if (found.folder / name).is_file())
        options = onnxruntime.SessionOptions()
        n_threads = os.environ.get("OMP_NUM_THREADS", "")
        options.intra_op_num_threads = int(n_threads) if n_threads.isdecimal() else 0
        options.log_severity_level = 4  # Its errors are raised too.
        self._session = onnxruntime.InferenceSession(self._network, options, providers=["CPUExecutionProvider"])
        self._tokenizer = _Tokenizer(found.folder / TOKENIZER)
        self._pooling = _pooling(found.folder / POOLING)
        files = (self._network, found.folder / TOKENIZER, *self._network.parent.glob("model.onnx_data"))
        self.checksum = checksum_of(files, self._pooling)

        # A dynamically quantised network scales its numbers by the whole batch's range, so it gets one text at a time.
        probes = np.random.default_rng(0).integers(self._tokenizer.n_words, size=(6, 4))
        alone = np.vstack([self._run(probe[None]) for probe in probes])
        self._takes_batches = np.allclose(alone, self._run(probes), rtol=0, atol=1e-5)
        self.width = alone.shape[1]

    def is_exact(self) -> bool:
        """Say whether the files leave no doubt that this is all there is to the model."""
        if self.checksum == _DEFAULT_CHECKSUM:
            return True
        has_more = any(self._folder.glob("*modules.json")) or any(self._folder.glob("*sentence*.json"))
        is_plain = (
            (self._folder / POOLING).is_file() and not has_more and self._session.get_outputs()[0].name != "logits"
        )
        return is_plain and not _OTHER_WEIGHT_FILE.search(self._network.read_bytes())

    def prompt(self, role: str | None, given: Mapping[str, str]) -> str:
        return given.get(role or "query", "")

    def are_long(self, texts: Sequence[str], max_tokens: int, prompt: str) -> Array:
        return np.array([len(self._tokenizer.ids(prompt + text, max_tokens + 1)) > max_tokens for text in texts])

    def batches(
        self, texts: Sequence[str], max_tokens: int, role: str | None, prompt: str
    ) -> Iterator[tuple[list[int], Array]]:
        """Yield places among the texts with their vectors. A batch has one length, so no work goes into padding."""
        tokens = [self._tokenizer.ids(prompt + text, max_tokens) for text in texts]
        by_length = defaultdict(list)
        for key, ids in enumerate(tokens):
            by_length[len(ids)].append(key)
        by_length.pop(0, None)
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


def _pooling(path: Path) -> str:
    if not path.is_file():
        return "mean"
    settings = json.loads(path.read_bytes())
    modes = [name for name, is_on in settings.items() if name.startswith("pooling_mode_") and is_on]
    mode = " and ".join(modes) or settings.get("pooling_mode", "mean")
    if mode not in _POOLINGS:
        raise InputError(f"it pools by {mode}, and not by the mean or the first token")
    return _POOLINGS[mode]
