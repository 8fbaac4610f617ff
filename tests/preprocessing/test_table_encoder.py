import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from preflearn.preprocessing import TableEncoder, TextVectorizer


def held_out_accuracy(cli, X, scores, flags=""):
    grades, queries = np.digitize(scores, np.quantile(scores, [0.4, 0.8])), np.arange(len(X)) // 20
    for name, rows in (("train", slice(1000)), ("test", slice(1000, None))):
        dump_svmlight_file(X[rows], grades[rows], name, query_id=queries[rows], zero_based=False)
    cli(f"train rank train --model linear -o m.plm {flags}")
    return json.loads(cli("evaluate m.plm test --json").out)["metrics"]["pairwise_accuracy"]


@pytest.mark.parametrize("kind", ["large noise", "large", "tiny", "year", "rare and large"])
def test_a_sparse_column_of_another_size_costs_no_accuracy(cli, rng, kind):
    words, signal = rng.random((1600, 250)) < 0.04, rng.normal(size=1600)
    signal *= rng.random(1600) < (0.3 if kind == "rare and large" else 1)
    scores = words @ rng.normal(size=250) + (0 if kind == "large noise" else 3 * signal)
    column = {"tiny": 1e-6 * signal, "year": 2000 + 5 * signal}.get(kind, 1e5 * signal)
    plain = held_out_accuracy(cli, np.column_stack([words, signal]), scores)
    assert held_out_accuracy(cli, np.column_stack([words, column]), scores) > plain - 0.02 > 0.85


@pytest.mark.parametrize("share", [0.1, 1])
def test_an_outlier_or_a_gap_leaves_the_scales_as_they_are(rng, share):
    X = (rng.random((400, 250)) < 0.04) * 1.0
    X[:, 0] = rng.integers(1, 4, 400) * (rng.random(400) < share)
    clean = TableEncoder().fit(sparse.csr_array(X)).scales_
    X[:2, 0] = 1e9, np.nan
    with pytest.warns(UserWarning, match="in the feature '0'. One such value"):
        np.testing.assert_array_equal(TableEncoder().fit(sparse.csr_array(X)).scales_, clean)


def test_the_weights_of_real_text_keep_their_proportions(data):
    texts = pl.read_csv(data / "layered" / "arxiv" / "train.csv.gz", infer_schema=False, n_rows=1000)["text"]
    assert len(np.unique(TableEncoder().fit(TextVectorizer().fit_transform(texts)).scales_)) == 1


@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_rows_that_the_model_knows_nothing_of_are_counted(cli, command):
    Path("train.csv").write_text("note,shop,label\n" + "sweet pear,north,a\nsour lime,south,b\n" * 3)
    Path("new.csv").write_text("note,shop,label\n,North,a\nquince,east,b\nsweet,,a\nlime,south,b\n")
    cli("train classify train.csv --text note -C 1 -o m.plm")
    told = cli(f"{command} m.plm train.csv").err
    assert told.count("warning") == told.count("was trained on")
    warnings = cli(f"{command} m.plm new.csv").err
    assert "2 of 4 texts in 'note' are empty or have no word" in warnings
    assert "1 of 4 rows have a value of 'shop' that the model does not know, such as 'east'" in warnings
    Path("train").write_text("".join(f"{row % 2} {row + 1}:1\n" for row in range(300)))
    Path("new").write_text("0 1:1\n1 999:1\n")
    cli("train classify train -C 1 -o m.plm")
    assert "1 of 2 rows have no feature" in cli(f"{command} m.plm new").err


@pytest.mark.parametrize("phrases", [False, True])
def test_python_keeps_the_same_words_as_the_command_line(phrases):
    texts = [f"the rare{'x' * (row % 700)} and common thing {row}" for row in range(1100)]
    encoder = TableEncoder(texts=["note"], phrases=phrases).fit(pl.DataFrame({"note": texts}))
    terms = TextVectorizer(phrases=phrases).fit(texts).terms_
    assert terms == encoder.vectorizers_["note"].terms_
    assert ("rare" + "x" * 699 in terms, "rare" + "x" * 9 in terms, "the" in terms) == (False, True, phrases)
