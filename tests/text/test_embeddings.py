import shutil
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from preflearn import PreferenceClassifier, load, save
from preflearn._utils.errors import InputError
from preflearn._utils.progress import watching
from preflearn.preprocessing._embeddings import DEFAULT_ENCODER
from preflearn.preprocessing._onnx_encoder import OnnxEncoder
from preflearn.text import TextEmbedder

from tiny_encoder import write_encoder


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("PREFLEARN_CACHE", "PREFLEARN_ENCODER"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def words():
    return write_encoder(Path("tiny"))


def unit(vector):
    return vector / np.linalg.norm(vector)


def test_a_vector_is_the_mean_of_the_tokens_or_the_first(words):
    vectors = TextEmbedder("tiny").fit_transform(["good cat", None, "Dog", " ", "good cat"])
    both = unit(words["good"] + words["cat"])
    assert vectors == pytest.approx(np.array([both, 0 * both, unit(words["dog"]), 0 * both, both]), abs=1e-6)
    Path("tiny/1_Pooling/config.json").write_text('{"pooling_mode_cls_token": true, "pooling_mode_max_tokens": false}')
    assert TextEmbedder("tiny").fit_transform(["good cat"])[0] == pytest.approx(unit(words["good"]), abs=1e-6)


def test_a_quantised_encoder_gives_the_same_vector_in_any_company():
    write_encoder(Path("tiny"), scales_by_batch=True)
    embedder = TextEmbedder("tiny").fit()
    assert np.array_equal(embedder.transform(["good cat", "jam tea"])[0], embedder.transform(["good cat"])[0])


def test_a_long_text_is_cut_with_a_warning(words):
    with pytest.warns(UserWarning, match="1 of 2 texts are longer than 8 tokens"):
        vectors = TextEmbedder("tiny", max_tokens=8).fit_transform(["cat " * 8 + "dog", "cat " * 8])
    assert vectors[0] == pytest.approx(vectors[1])


def test_each_text_is_embedded_once_and_the_cache_serves_its_own_encoder_alone(words, monkeypatch):
    embedder, run, sizes, shares = TextEmbedder("tiny", cache="cache").fit(), OnnxEncoder._run, [], []
    monkeypatch.setattr(OnnxEncoder, "_run", lambda self, ids: sizes.append(len(ids)) or run(self, ids))
    with watching(lambda activity, done, detail: shares.append(done)):
        first = embedder.transform(["cat", "dog", "good tea", "cat"])
    assert (sizes, shares) == ([2, 1], [2 / 3, 1])
    assert np.array_equal(clone(embedder).fit_transform(["dog", "jam", "cat"])[[2, 0]], first[:2])
    assert sizes == [2, 1, 1]
    other = write_encoder(Path("other"), seed=1)
    assert TextEmbedder("other", cache="cache").fit_transform(["cat"])[0] == pytest.approx(unit(other["cat"]))
    for path in Path("cache").iterdir():
        path.write_text("no database")
    with pytest.raises(InputError, match="Delete it"):
        embedder.transform(["cat"])


def test_a_stored_model_finds_its_encoder_in_another_folder_and_refuses_other_files(words, monkeypatch):
    save(make_pipeline(TextEmbedder("tiny"), PreferenceClassifier()).fit(["cat", "dog"], ["c", "d"]), "m.plm")
    shutil.move("tiny", "moved")
    model = load("m.plm")
    with pytest.raises(InputError, match=r"no such folder.*PREFLEARN_ENCODER"):
        model.predict(["puppy"])
    monkeypatch.setenv("PREFLEARN_ENCODER", "moved")
    assert model.predict(["puppy", "kitten"]).tolist() == ["d", "c"]
    write_encoder(Path("moved"), seed=1)
    with pytest.raises(InputError, match="not the model's text encoder"):
        model.predict(["puppy"])


def test_a_download_is_announced_and_a_stored_model_asks_for_its_own_revision(words, monkeypatch, capsys):
    asked = []

    def download(name, *, revision, allow_patterns, local_files_only):
        if not local_files_only:
            asked.append((revision, capsys.readouterr().err))
        if revision == "lost" or (local_files_only and not Path("abc123").exists()):
            raise OSError
        return str(shutil.copytree("tiny", "abc123", dirs_exist_ok=True))

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    save(TextEmbedder(DEFAULT_ENCODER).fit(), "m.plm")
    shutil.rmtree("abc123")
    model = load("m.plm")
    assert len(asked) == 1
    model.transform(["cat"])
    model.transform(["dog"])
    assert [(revision, "Downloading" in said) for revision, said in asked] == [(None, True), ("abc123", True)]
    with pytest.raises(InputError, match=r"out of reach or has no such model.*a folder with"):
        TextEmbedder(revision="lost").fit()


def test_damaged_files_are_named(words):
    Path("tiny/model.onnx").write_text("version https://git-lfs")
    with pytest.raises(InputError, match="'tiny' cannot be run"):
        TextEmbedder("tiny").fit()


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InputError, match=r"pip install '\.\[embed\]'"):
        TextEmbedder().fit()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "command",
    [
        "classify f.csv --target y --text note",
        "regress f.csv --target y --text note",
        "rank f.csv --target y --single-group --text note",
        "pairs pairs.csv",
    ],
)
def test_embeddings_carry_over_to_words_that_training_lacked(cli, words, command):
    notes = [f"{word} {thing}" for thing in ("cat", "dog", "tea", "kitten", "puppy") for word in ("good", "poor")]
    pl.DataFrame({"note": notes, "y": [1, 0] * 5}).write_csv("f.csv")
    pl.DataFrame({"chosen": notes[::2], "rejected": notes[1::2]}).write_csv("pairs.csv")
    pl.DataFrame(dict.fromkeys(("note", "text"), ("awful cat", "great cat"))).write_csv("new.csv")
    cli(f"train {command} -C 10 --embedding-model tiny -o m.plm")
    worse, better = (float(next(iter(row.values()))) for row in cli("predict m.plm new.csv").rows)
    assert better > worse + 0.1


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_query_matches_its_synonym(cli, words):
    rows = [
        (query, text, int(right == text)) for query, right in (("cat", "kitten"), ("dog", "puppy")) for text in words
    ]
    pl.DataFrame(rows, ["query", "text", "grade"], orient="row").write_csv("f.csv")
    Path("new.csv").write_text("query,text\ngood,awful\ngood,great\ngood,tea\n")
    cli("train rank f.csv --match query,text --embedding-model tiny -C 1 -o m.plm")
    assert cli("predict m.plm new.csv").column("rank")[1] == 1


def test_the_default_encoder(default_encoder):
    texts = ["A man is eating food.", "Someone has a meal.", "The stock market fell.", "A man is riding home."]
    vectors = default_encoder.transform(texts)
    assert (vectors.shape, len(default_encoder.revision_)) == ((4, 384), 40)
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.3
    assert np.vstack([default_encoder.transform([text]) for text in texts]) == pytest.approx(vectors, abs=1e-5)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_new_item_goes_to_those_who_liked_its_synonym(cli, words):
    seen = [
        (f"{kind} lover {user}", f"{kind}{item}") for kind in ("cat", "dog") for user in range(4) for item in range(3)
    ]
    pl.DataFrame(seen, ["user", "item"], orient="row").write_csv("seen.csv")
    items = sorted({(item, item[:3]) for _, item in seen} | {("new1", "puppy"), ("new2", "kitten")})
    pl.DataFrame(items, ["item", "about"], orient="row").write_csv("items.csv")
    Path("users.csv").write_text("user\ncat lover 0\ndog lover 0\n")
    cli("train recommend seen.csv --items items.csv --text about --embedding-model tiny -o m.plm")
    assert cli("predict m.plm users.csv --items items.csv --top 1").column("item", str) == ["new2", "new1"]
