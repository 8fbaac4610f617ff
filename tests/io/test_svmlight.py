import gzip

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from preflearn.io import _svmlight, read_svmlight


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.txt"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.mark.parametrize("zero_based", [True, False])
def test_agreement_with_scikit_learn(tmp_path, rng, monkeypatch, zero_based):
    monkeypatch.setattr(_svmlight, "_CHUNK_BYTES", 500)
    X = rng.normal(size=(60, 9)) * 10.0 ** rng.integers(-20, 20, (60, 9)) * (rng.random((60, 9)) < 0.3)
    path = str(tmp_path / "data.txt")
    dump_svmlight_file(X, rng.normal(size=60), path, zero_based=zero_based, query_id=np.arange(60) // 7, comment="x")
    found, (X, y, groups) = read_svmlight(path), load_svmlight_file(path, query_id=True)
    np.testing.assert_array_equal(found.X.toarray(), X.toarray())
    np.testing.assert_array_equal(found.y, y)
    np.testing.assert_array_equal(found.groups, groups)


def test_everything_that_the_format_allows(write):
    text = (
        "\ufeff# title\r\n\r\n+2 qid:030 cost:0.5 sid:3 1:1e1  3:NULL #docid = A\r\n-1\tqid:30\t3:+.5 2:2 \r\n0 qid:x"
    )
    found = read_svmlight(write(gzip.compress(text.encode())))
    np.testing.assert_array_equal(found.X.toarray(), [[10, 0, np.nan], [0, 2, 0.5], [0, 0, 0]])
    assert (found.y.tolist(), found.groups.tolist()) == ([2, -1, 0], ["030", "30", "x"])
    assert (found.weights.tolist(), found.slack_groups.tolist()) == ([0.5, 1, 1], [3, 0, 0])
    assert (found.comments, found.lines.tolist()) == (["docid = A", "", ""], [3, 4, 5])


def test_label_sets(write):
    assert read_svmlight(write("0,2 1:1\n 2:1\n1 1:3\n"), multilabel=True).y.tolist() == [
        [1, 0, 1],
        [0, 0, 0],
        [0, 1, 0],
    ]


def test_test_data_gets_the_columns_of_the_training_data(write):
    train, test = write("1 0:1 1:5\n", "train"), write("1 1:5\n", "test")
    assert read_svmlight(test, like=read_svmlight(train)).X.toarray().tolist() == [[0, 5]]
    assert read_svmlight([train, test]).X.toarray().tolist() == [[1, 5], [0, 5]]
    with pytest.warns(UserWarning, match="0 or 1"):
        read_svmlight(test, n_features=2)
    with pytest.raises(ValueError, match="line 1: a feature has the index 0"):
        read_svmlight(train, like=read_svmlight(test))


def test_lightgbm_side_files(write):
    path = write(gzip.compress(b"1 1:1\n0 1:2\n1 1:3\n"), "train.gz")
    write("2\n1\n", "train.query")
    write("1\n2\n0.5\n", "train.weight")
    found = read_svmlight([path, path])
    assert (found.groups.tolist(), found.weights.tolist()) == ([1, 1, 2, 3, 3, 4], [1, 2, 0.5] * 2)
    write("2\n2\n", "train.query")
    with pytest.raises(ValueError, match="sum to 4"):
        read_svmlight(path)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 1:1", "no qid"),
        ("x qid:1 1:1", "not a number"),
        ("nan qid:1 1:1", "not a number"),
        ("1,2 qid:1 1:1", "multilabel"),
        ("1 qid:1 1:1 1:2", "given twice"),
        ("1 qid:1 1:", "not index:value"),
        ("1 qid:1 :", "not index:value"),
        ("1 qid:1 1:1 7", "not index:value"),
        ("1 qid:1 1:2:3 7", "not index:value"),
        ("1 qid:1 1:inf", "finite"),
        ("1 qid:1 1:0,5", "not index:value"),
        ("1 qid:1 -1:1", "not index:value"),
        ("1 qid:1 99999999999:1", "limit"),
    ],
)
def test_a_bad_line_is_named(write, line, message):
    with pytest.raises(ValueError, match=f"data.txt, line 2: .*{message}"):
        read_svmlight(write(f"1 qid:1 1:1\n{line}\n0 qid:1 2:1\n"))


def test_a_cut_off_gzip_is_named(write):
    with pytest.raises(ValueError, match="cut short"):
        read_svmlight(write(gzip.compress(b"1 1:1\n" * 100)[:-9]))
