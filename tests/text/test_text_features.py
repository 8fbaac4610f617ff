"""Phrases, lengths, matches and ready-made vectors, which need no encoder."""

import json
import math
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone

from preflearn import InstanceRanker, PreferenceRegressor, load, save
from preflearn.io import read_table
from preflearn.model_selection import autotune
from preflearn.preprocessing import TableEncoder, WordMatcher
from preflearn.tables.problems._answers import answers_of, distinct_answers
from preflearn.text import TextVectorizer

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

THINGS = "tea jam rye oak elm fig yew ash cod eel".split()


def test_phrases_keep_negations_numbers_and_pairs():
    terms = (
        TextVectorizer(phrases=True, stop_words="english")
        .fit(["It can’t be 3.5 km?", "We cannot go", "naïve 7"])
        .terms_
    )
    assert set(terms) == {"not", "3.5", "km", "?", "not 3.5", "3.5 km", "km ?", "naïve", "7", "naïve 7"}


@pytest.mark.parametrize(("flag", "tells_apart"), [("", True), ("--words stems", False)])
def test_a_negation_changes_a_compared_texts_score(cli, flag, tells_apart):
    pairs = {
        "chosen": [f"The {one} is safe here" for one in THINGS],
        "rejected": [f"{one} is not safe" for one in THINGS],
    }
    pl.DataFrame(pairs).write_csv("f.csv")
    Path("new.csv").write_text("text\nIt is safe here\nIt isn't safe  \n")
    cli(f"train pairs f.csv -C 1 -o m.plm {flag}")
    safe, unsafe = cli("predict m.plm new.csv").column("score")
    assert (safe > unsafe) == tells_apart


def test_matches_agree_with_their_formulas(rng):
    def text(size, words):
        return " ".join(rng.choice(words, size))

    known = [text(size, THINGS[:7]) for size in range(1, 12)]
    queries, texts = ([text(size, THINGS) for size in rng.integers(0, 9, 40)] for _ in range(2))

    def idf(word):
        count = sum(word in one.split() for one in known)
        return math.log(1 + (len(known) - count + 0.5) / (count + 0.5))

    def weights(words):
        vector = np.array([idf(word) * (1 + math.log(words.count(word))) if word in words else 0 for word in THINGS])
        return vector / (np.linalg.norm(vector) or 1)

    def match(query, words):
        damping = 1.2 * (0.25 + 0.75 * len(words) / 6)
        bm25 = sum(idf(word) * words.count(word) * 2.2 / (words.count(word) + damping) for word in query)
        return bm25, weights(query) @ weights(words)

    expected = [match(query.split(), one.split()) for query, one in zip(queries, texts, strict=True)]
    matcher = WordMatcher().fit(known + known[:3])
    assert matcher.transform(queries, texts) == pytest.approx(np.array(expected))
    assert matcher.transform([""], ["the"]).tolist() == [[0, 0]]


def test_a_ranker_matches_words_that_it_has_never_seen(cli):
    rows = [(query, f"all on {one}", int(one == query)) for query in THINGS for one in THINGS]
    pl.DataFrame(rows, ["query", "body", "grade"], orient="row").write_csv("f.csv")
    Path("new.csv").write_text("query,body\nquinces,all on tea\nquinces,all on a quince\n")
    cli("train rank f.csv --match query,body -o m.plm")
    found = cli("predict m.plm new.csv --explain 2")
    assert found.column("rank") == [2, 1]
    assert "BM25 of query and body" in found.rows[1]["because"]
    cli("train rank f.csv --match query -o m.plm", fails="two columns")
    cli("train rank f.csv --embed -o m.plm", fails="no text to embed")
    cli("train rank f.csv --words phrases -o m.plm", fails="needs --text")


@pytest.mark.parametrize(("name", "flag"), [("prompt", ""), ("question", "--match question,chosen"), (None, "")])
def test_an_answer_is_scored_against_its_prompt(cli, name, flag):
    def record(topic, other):
        prompt, answers = f"Tell of {topic}.", {"chosen": f"On {topic}", "rejected": f"On {other}"}
        return answers | {name: prompt} if name else {side: f"{prompt}\n{text}" for side, text in answers.items()}

    pl.DataFrame([record(THINGS[row - 1], one) for row, one in enumerate(THINGS)]).write_ndjson("f.jsonl")
    new = {name or "prompt": ["Plums?", "Plums?", "Pears?", "Pears?"], "answer": ["On plums", "On pears"] * 2}
    pl.DataFrame(new).write_csv("new.csv")
    cli(f"train pairs f.jsonl -C 1 -o m.plm {flag}")
    scores = cli("predict m.plm new.csv").column("score")
    assert min(scores[0], scores[3]) > max(scores[1], scores[2])
    assert cli(f"predict m.plm new.csv --group {name or 'prompt'}").column("rank") == [1, 2, 2, 1]
    Path("bare.csv").write_text("answer\nOn tea\n")
    assert "no 'prompt'" in cli("predict m.plm bare.csv").err


def test_printed_vectors_are_read_as_lists_are_and_weigh_as_much_as_the_words(rng):
    vectors = rng.normal(size=(10, 30)).round(3)
    frames = [
        pl.DataFrame({"note": THINGS, "v": cells})
        for cells in (vectors.tolist(), list(map(json.dumps, vectors.tolist())), list(map(str, vectors)))
    ]
    encoder = TableEncoder(texts=["note"])
    X = encoder.fit_transform(frames[0]).toarray()
    assert X[:, :30].var(axis=0).sum() == pytest.approx(1)
    for frame in frames[1:]:
        assert encoder.transform(frame).toarray() == pytest.approx(X)
        assert clone(encoder).fit_transform(frame).toarray() == pytest.approx(X)
    with pytest.raises(ValueError, match="more than numbers"):
        encoder.transform(pl.DataFrame({"note": ["tea"], "v": ["[0.1 0.2 ... 0.3]"]}))


@pytest.mark.parametrize("machine", [InstanceRanker(single_group=True), PreferenceRegressor()], ids=["rank", "regress"])
def test_autotune_bends_the_dense_part_of_sparse_features(rng, tmp_path, machine):
    dense = rng.normal(size=(300, 2))
    words = sparse.random_array((300, 1100), density=0.002, rng=rng)
    X, y = sparse.hstack([words, dense], format="csr"), 5 + np.round(np.linalg.norm(dense, axis=1), 1)
    model = autotune(machine, X[:200], y[:200], cv=2)
    assert "2 dense features" in model.search_.filter(pl.col("model") == "kernel")["detail"].item()
    assert model.score(X[200:], y[200:]) > 0.85
    assert clone(model).fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.85
    save(model, tmp_path / "m.plm")
    assert load(tmp_path / "m.plm").predict(X) == pytest.approx(model.predict(X))


def test_compared_texts_are_featurised_once_and_measured_by_prompt_beside_their_length(cli):
    answers = ["a very long and good reply", "a long reply", "short"]
    rows = [
        (f"On {thing}?", answers[a], answers[b], winner)
        for thing in THINGS
        for a, b, winner in ((0, 1, "a"), (2, 0, "b"), (1, 2, "a" if thing > "f" else "b"), (1, 2, "tie"))
    ]
    frame = pl.DataFrame(rows, ["prompt", "a", "b", "winner"], orient="row")
    frame.with_columns(half=pl.col("prompt") > "On f").write_csv("f.csv")
    said = cli("train pairs f.csv --first a --second b -o m.plm").err
    assert '0.867 for "longer wins"' in said
    assert len(distinct_answers(answers_of(read_table(["f.csv"]), ("a", "b")))[0]) == 30
    found = json.loads(cli("evaluate m.plm f.csv --json").out)
    assert found["counts"] == {"items": 80, "comparisons": 40, "ties": 10, "groups": 10}
    assert found["metrics"] == found["longer wins"] == pytest.approx({"accuracy": 26 / 30})
    assert "2 groups" in cli("evaluate m.plm f.csv --group half").err


@pytest.mark.parametrize("has_prompts", [True, False])
def test_a_text_learned_by_heart_does_not_raise_the_held_out_score(cli, rng, has_prompts):
    """Each text is a word of its own, so nothing carries over to other texts."""
    texts = ["".join(rng.choice(list("bcdfghklm"), 9)) for _ in range(120)]
    size = 6 if has_prompts else 40
    pairs = [(a, b) for a in range(120) for b in range(a) if a // size == b // size]
    rows = [(texts[a], texts[b], str(a // size)) for a, b in pairs]
    pl.DataFrame(rows, ["chosen", "rejected", "prompt"], orient="row")[:, : 2 + has_prompts].write_csv("f.csv")
    assert "accuracy 0.500" in cli("train pairs f.csv --model linear -o m.plm").err
    assert cli("evaluate m.plm f.csv").column("value")[0] > 0.9
