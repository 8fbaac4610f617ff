"""A sentence encoder small enough to write on the spot: a table of word vectors, in which synonyms share a row."""

import json

import numpy as np
import pytest

MEANINGS = [["good", "fine", "great"], ["bad", "poor", "awful"], ["cat", "kitten"], ["dog", "puppy"], ["tea"], ["jam"]]
WORDS = ["[UNK]", *(word for words in MEANINGS for word in words)]


def write_encoder(folder, seed=0, *, scales_by_batch=False):
    """Return each word's vector. With `scales_by_batch` it acts as a dynamically quantised network does."""
    onnx = pytest.importorskip("onnx")
    for name in ("onnxruntime", "tokenizers", "huggingface_hub"):
        pytest.importorskip(name)
    from onnx import TensorProto, helper, numpy_helper

    rows = np.random.default_rng(seed).normal(size=(1 + len(MEANINGS), 8)).astype(np.float32)
    table = np.repeat(rows, [1, *map(len, MEANINGS)], axis=0)
    table[WORDS.index("jam")] *= 30
    nodes = [helper.make_node("Gather", ["table", "input_ids"], ["rows" if scales_by_batch else "states"])]
    if scales_by_batch:
        nodes.append(helper.make_node("DynamicQuantizeLinear", ["rows"], ["codes", "scale", "zero"]))
        nodes.append(helper.make_node("DequantizeLinear", ["codes", "scale", "zero"], ["states"]))
    graph = helper.make_graph(
        nodes,
        "tiny",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["texts", "tokens"])],
        [helper.make_tensor_value_info("states", TensorProto.FLOAT, ["texts", "tokens", 8])],
        [numpy_helper.from_array(table, "table")],
    )
    folder.mkdir(exist_ok=True)
    onnx.save(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]), folder / "model.onnx"
    )
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "vocab": {word: row for row, word in enumerate(WORDS)}, "unk_token": "[UNK]"},
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    (folder / "1_Pooling").mkdir(exist_ok=True)
    (folder / "1_Pooling" / "config.json").write_text('{"pooling_mode_mean_tokens": true}')
    return dict(zip(WORDS, table, strict=True))
