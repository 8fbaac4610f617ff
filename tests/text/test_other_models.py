"""Encoders and rerankers that run through sentence-transformers. Without that library, these are skipped."""

import json
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from preflearn import load
from preflearn.text import TextEmbedder

from tiny_encoder import WORDS, write_encoder

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
TEXTS = ["good cat", "awful tea " * 20, "dog"]


@pytest.fixture(scope="module")
def torch_models(tmp_path_factory):
    """An encoder with all that is easy to skip: a short limit, prompts, max pooling and a dense layer."""
    library = pytest.importorskip("sentence_transformers")
    import torch
    from sentence_transformers.sentence_transformer import modules
    from transformers import BertConfig, BertForSequenceClassification, BertModel, BertTokenizer

    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("models")
    words = ["[PAD]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = BertConfig(vocab_size=len(words), num_labels=1, initializer_range=0.5, **sizes)
    for name, network in (("plain", BertModel), ("reranker", BertForSequenceClassification)):
        network(config).save_pretrained(folder / name)
        BertTokenizer({word: row for row, word in enumerate(words)}).save_pretrained(folder / name)
    layers = [
        modules.Transformer(str(folder / "plain"), max_seq_length=12),
        modules.Pooling(16, "max"),
        modules.Dense(16, 5),
    ]
    library.SentenceTransformer(modules=layers, prompts={"query": "jam ", "document": "tea "}).save(
        str(folder / "encoder")
    )
    return library, folder


def test_torch_vectors_are_the_librarys_own(torch_models, tmp_path):
    library, folder = torch_models
    theirs = library.SentenceTransformer(str(folder / "encoder"))
    ours = TextEmbedder(str(folder / "encoder"), cache=str(tmp_path)).fit()
    for role, encode in ((None, theirs.encode), ("query", theirs.encode_query), ("document", theirs.encode_document)):
        with pytest.warns(UserWarning, match="1 of 3 texts are longer than 12 tokens"):
            vectors = ours.transform(TEXTS, role)
        assert vectors == pytest.approx(encode(TEXTS, normalize_embeddings=True), abs=1e-5)
    told = TextEmbedder(str(folder / "encoder"), prompts={"query": "dog "}).fit_transform(["cat"])
    assert told == pytest.approx(theirs.encode(["dog cat"], normalize_embeddings=True), abs=1e-5)


def test_a_torch_reranker_is_a_feature_and_is_cached(torch_models, cli, monkeypatch):
    library, folder = torch_models
    monkeypatch.setenv("PREFLEARN_CACHE", "cache")
    pairs = [
        (query, f"{one} {other}") for query in WORDS[1:] for one, other in zip(WORDS[1:], WORDS[:0:-1], strict=True)
    ]
    scores = library.CrossEncoder(str(folder / "reranker")).predict(pairs, activation_fn=lambda logits: logits)
    pl.DataFrame(pairs, ["query", "text"], orient="row").with_columns(grade=scores).write_csv("rows.csv")
    cli("train rank rows.csv --match query,text -C 10 -o m.plm --cross-encoder", folder / "reranker")
    assert json.loads(cli("evaluate m.plm rows.csv --json").out)["metrics"]["pairwise_accuracy"] > 0.98
    monkeypatch.setattr(library.CrossEncoder, "predict", None)
    assert np.corrcoef(load("m.plm").encoder_.transform("rows.csv")[:, -1], scores)[0, 1] == pytest.approx(1)


def test_torch_models_of_the_wrong_kind_or_with_other_weights_are_refused(torch_models, cli):
    _, folder = torch_models
    Path("rows.csv").write_text("query,text,grade\ncat,kitten,1\ncat,dog,0\n")
    train = "train rank rows.csv --match query,text -C 1 --cv 0 -o m.plm"
    cli(f"{train} --embedding-model", folder / "reranker", fails="is a cross-encoder")
    cli(f"{train} --embedding-model", folder / "plain", fails="no modules.json")
    cli(f"{train} --cross-encoder", folder / "encoder", fails="scores no pairs")
    cli(f"{train} --embedding-model", folder / "encoder")
    weights = folder / "encoder" / "2_Dense" / "model.safetensors"
    kept = weights.read_bytes()
    weights.write_bytes(kept[:-4] + bytes(4))
    cli("predict m.plm rows.csv", fails="not the model's text encoder")
    weights.write_bytes(kept)


@pytest.mark.parametrize("change", ["no pooling", "more modules", "other weights"])
def test_an_onnx_network_that_may_be_only_a_part_is_refused(tmp_path, change):
    write_encoder(tmp_path)
    if change == "no pooling":
        (tmp_path / "1_Pooling" / "config.json").unlink()
    elif change == "more modules":
        (tmp_path / "modules.json").write_text("[]")
    else:
        import onnx

        network = onnx.load(tmp_path / "model.onnx")
        onnx.save(network, tmp_path / "model.onnx", save_as_external_data=True, location="w.bin", size_threshold=0)
    with pytest.raises(ValueError, match="may be just a part"):
        TextEmbedder(str(tmp_path)).fit()


def test_the_missing_library_is_named_before_any_download(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(ValueError, match=r"pip install '\.\[transformers\]'"):
        TextEmbedder("some/encoder").fit()
