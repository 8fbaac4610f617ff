import numpy as np
import pandas as pd
import pytest

from preflearn import load, save
from preflearn.text import TextVectorizer


def test_ltc_weights():
    vectorizer = TextVectorizer()
    X = vectorizer.fit_transform(["Connected connections, 42 of them: graphs!", "A graph", "trees"])
    row = np.array([(1 + np.log(2)) * np.log(3), np.log(3 / 2), 0])
    assert vectorizer.terms_ == ["connect", "graph", "tree"]
    np.testing.assert_allclose(X.toarray()[0], row / np.linalg.norm(row))
    assert vectorizer.transform(["unknown words", "", None]).nnz == 0


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("हिन्दी भाषा", ["भाषा", "हिन्दी"]),
        ("Привет, МИР 2024", ["мир", "привет"]),
        ("机器学习，ranking", ["rank", "器学", "学习", "机器"]),  # noqa: RUF001
        ("cafe\u0301 café ﬁnding", ["café"]),
        ("مرحبا ٢٠٢٤ 책", ["مرحبا", "책"]),
    ],
)
def test_other_scripts_keep_their_words(text, terms):
    assert TextVectorizer(stop_words=["finding"]).fit([text]).terms_ == terms


def test_it_is_saved(tmp_path):
    vectorizer = TextVectorizer().fit(["red wine", "white wine", "red apples"])
    save(vectorizer, tmp_path / "text.plm")
    assert (load(tmp_path / "text.plm").transform(["red wines"]) != vectorizer.transform(["red wines"])).nnz == 0


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ("one text", "one text per row"),
        (pd.DataFrame({"a": ["x"]}), "one column"),
        ([1], "Row 0"),
        (["the 1"], "No word"),
    ],
)
def test_bad_input_is_named(texts, message):
    with pytest.raises(ValueError, match=message):
        TextVectorizer().fit(texts)
