import gzip
import io
import json
from contextlib import suppress
from pathlib import Path

import ir_measures
import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_svmlight_file

from preflearn.io import _files, read_preflib, read_qrels, read_svmlight, read_trec_run, write_svmlight, write_trec_run
from preflearn.io._files import FileError
from preflearn.io._reading import read_table
from preflearn.io._source import Reading
from preflearn.metrics import trec_measures
from preflearn.preprocessing._table_encoder import TableEncoder

CLEAN = "id,price,sold,day,town\n007,1234.5,yes,2024-01-31,Köln\n1801.00010,,no,2024-02-01,Köln\n"


def read(tmp_path, content, **options):
    (tmp_path / "file").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table([tmp_path / "file"], Reading(**options))


def workbook():
    buffer = io.BytesIO()
    frame = pl.read_csv(CLEAN.encode(), schema_overrides={"id": pl.String}, try_parse_dates=True)
    frame.write_excel(buffer, position="B3")
    return buffer.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode("cp1252"),
        gzip.compress(CLEAN.replace(",", "\t").encode("utf-8-sig")),
        "Sales;;;;\n;;;;\n ID ;Price;SOLD;Day;Town;\n007;1.234,5; Yes ;31.01.2024;Köln;\n\n"
        "1801.00010;n/a;NO;01.02.2024;Köln;\n",
        ',id,price,sold,day,town\n0,"007","$1,234.50",TRUE,1/31/2024,Köln\n1,1801.00010,NULL,false,2/1/2024,Köln',
        '{"id":"007","price":1234.5,"sold":true,"day":"31 Jan 2024","town":"Köln"}\n\n'
        '{"id":1801.00010,"sold":false,"day":"2024-02-01T01:00:00+01:00","town":"K\\u00f6ln"}\n',
        workbook(),
    ],
    ids=range(8),
)
def test_an_ordinary_table_reads_as_a_clean_one(tmp_path, content):
    table = read(tmp_path, content)
    assert (table.ids("id").tolist(), table.ids("town").tolist()) == (["007", "1801.00010"], ["Köln"] * 2)
    np.testing.assert_array_equal(table.numbers("price", allow_missing=True), [1234.5, np.nan])
    assert (table.numbers("sold").tolist(), table.numbers("day", kind="dates").tolist()) == ([1, 0], [19753, 19754])


@pytest.mark.parametrize(
    ("content", "message", "options", "expected"),
    [
        ('x,y\n"1,234",a\n', "line 2: '1,234' in 'x' can be read two ways.*`decimal=", {"decimal": ","}, 1.234),
        ("x;y\n1.234;a\n", "`decimal=", {"decimal": ","}, 1234),
        ("x,y\n01/02/1970,a\n", "`dates=", {"dates": "day-first"}, 31),
    ],
)
def test_what_is_ambiguous_names_the_option_that_settles_it(tmp_path, content, message, options, expected):
    with pytest.raises(ValueError, match=message):
        TableEncoder().fit(read(tmp_path, content))
    assert TableEncoder(ignore=["y"], scale=False).fit_transform(read(tmp_path, content, **options)) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('x,y\n1,"a\nb"\n2,c\n3O,c\n', "line 5: '3O' in the column 'x' is not a number"),
        ("x,y\n1,2\n3,4\n5\n6,7\n", "line 4: this row has 1 cell,"),
        ('x,y\n1,"a\n2,b\n', "line 2: a quoted cell is not closed"),
        ("x,y\na,1\nb,2\nTotal,3\n", "line 4: the last row, 'Total', looks like a summary"),
        ("x,x\n1,2\n", "two columns are named"),
        ("x,y\n", "no data"),
        ('{"x":1}\n{"x":\n', "line 2: this is not a JSON object"),
        (b"\x89PNG\0\0\x01", "not text in utf-8"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        TableEncoder().fit(read(tmp_path, content))


def test_letters_are_categories_unless_they_are_yes_and_no(tmp_path):
    encoder = TableEncoder().fit(read(tmp_path, "sex,ok\nf,y\nf,n\nF,y\nm,Y\nm,n\n"))
    assert encoder.get_feature_names_out().tolist() == ["ok", "sex=f", "sex=m"]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_an_endless_line_is_refused(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(_files, "MAX_LINE_BYTES", 1000)
    with pytest.raises(ValueError, match="longer than the limit"):
        read(tmp_path, pack(b"x,y\n" + b"1" * 5000))


ARFF = """% a comment
@RELATION 'toy: -C 2'
@attribute c1{0,1}
@ATTRIBUTE 'c 2' {0,1}
@attribute colour {red,'dark, blue',green}
@attribute x numeric
@data
{0 1,3 0.5}
0\t1\t'dark, blue'\t? % no x
1,1,green,2, {5}
"""


def test_arff_as_meka_and_mulan_write_it(tmp_path):
    table = read(tmp_path, ARFF)
    assert table.sources[0].frame.rows() == [
        ("1", "0", "red", "0.5", "1"),
        ("0", "1", "dark, blue", None, "1"),
        ("1", "1", "green", "2", "5"),
    ]
    assert table.roles["labels"] == ["c1", "c 2"]
    assert read(tmp_path, ARFF.replace("-C 2", "-C -1")).roles["labels"] == ["x"]
    (tmp_path / "file.xml").write_text('<labels xmlns="urn:x"><label name="c 2"><label name="c1"/></label></labels>')
    assert read(tmp_path, ARFF.replace(": -C 2", "")).roles["labels"] == ["c 2", "c1"]


def test_real_mulan_files(cli, data):
    folder = data / "multilabel" / "emotions"
    cli("train multilabel -C 0.03 -o m.plm", folder / "emotions-train.arff.gz")
    report = json.loads(cli("evaluate --json m.plm", folder / "emotions-test.arff.gz").out)
    assert (report["counts"]["labels"], report["metrics"]["micro_f1"] > 0.6) == (6, True)


def test_written_svmlight_is_sorted_by_query_and_exact(tmp_path, rng):
    X, path = rng.normal(size=(3, 2)), tmp_path / "out.txt"
    write_svmlight(path, X, [2, 1, 0.5], ["b", "a", "b"], comments=["x", "y\nz", ""])
    features, y, qid = load_svmlight_file(str(path), query_id=True, zero_based=False)
    assert (features.toarray().tolist(), y.tolist(), qid.tolist()) == (X[[1, 0, 2]].tolist(), [1, 2, 0.5], [1, 2, 2])
    assert read_svmlight(path).comments == ["y z", "x", ""]


def test_trec_files_agree_with_trec_eval(cli, rng):
    queries, documents = np.repeat(["030", "30", "7"], 30), np.tile(np.arange(30), 3)
    write_trec_run("run", queries[:50], documents[:50], rng.integers(0, 4, 50))
    Path("qrels").write_text(
        "".join(f"{q} 0 {d}\t{rng.integers(-1, 3)}\n" for q, d in zip(queries, documents, strict=True))
    )
    measures = [ir_measures.nDCG @ 10, ir_measures.P @ 10, ir_measures.R @ 10, ir_measures.AP, ir_measures.RR]
    expected = ir_measures.calc_aggregate(
        measures, ir_measures.read_trec_qrels("qrels"), ir_measures.read_trec_run("run")
    )
    found = json.loads(cli("evaluate --trec run qrels --json").out)
    assert list(found["metrics"].values()) == pytest.approx([expected[measure] for measure in measures])
    assert found["counts"] == {"queries": 3, "missing_queries": 1}
    skipped = trec_measures(read_qrels("qrels"), read_trec_run("run"), missing="skip")
    assert skipped["ndcg@10"] == pytest.approx(1.5 * found["metrics"]["ndcg@10"])
    cli("evaluate --trec qrels run", fails="line 1")
    Path("data").write_text("1 qid:1 1:2 #docid = a\n0 qid:1 1:1 #docid = b\n")
    cli("train rank data -C 1 -o m.plm")
    assert cli("predict m.plm data --trec").out.startswith("1 Q0 a 1 ")


@pytest.mark.parametrize("form", ["prompt", "implicit", "messages"])
def test_chosen_and_rejected_texts(cli, form):
    def record(topic):
        answers = {"chosen": f"Gladly: {topic} explained", "rejected": f"Nope, {topic} bores"}
        if form == "prompt":
            return answers | {"prompt": f"Tell of {topic}."}
        if form == "implicit":
            return {side: f"Human: Tell of {topic}.\nAssistant: {text}" for side, text in answers.items()}
        return {
            side: [{"role": "user", "content": "Tell."}, {"role": "assistant", "content": text}]
            for side, text in answers.items()
        }

    Path("pairs.jsonl").write_text("".join(json.dumps(record(topic)) + "\n" for topic in ("tea", "jam", "rye", "oak")))
    Path("new.jsonl").write_text('{"completion": "nope"}\n{"completion": "gladly", "label": true}\n')
    cli("train pairs pairs.jsonl -o m.plm")
    assert cli("evaluate m.plm pairs.jsonl").column("value") == [1]
    assert cli("predict m.plm new.jsonl").column("rank", int) == [2, 1]
    assert min(cli("predict m.plm pairs.jsonl").column("score_chosen")) > 0
    cli("train pairs new.jsonl -o m.plm", fails="no comparisons")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("sample", "reader"),
    [
        (CLEAN, lambda path: TableEncoder().fit(read_table([path]))),
        ('a;b\n"x;1";2,5\ny;3\n', lambda path: TableEncoder().fit(read_table([path]))),
        ('{"a":1,"b":[{"content":"x"}]}\n{"a":2.5,"b":["y"]}\n', lambda path: read_table([path])),
        (ARFF, lambda path: read_table([path])),
        ("1 qid:1 cost:2 1:0.5 3:NULL # x\n0 qid:1 sid:1 2:1e3\n", read_svmlight),
        ("# NUMBER ALTERNATIVES: 3\n# NUMBER VOTERS: 3\n2: 1,{2,3}\n1: 3\n", read_preflib),
        ("2\n1,a\n2,b\n3,3,1\n3,{1,2}\n", read_preflib),
        ("1 Q0 a 1 0.5 t\n1 Q0 b 2 0.4 t\n", read_trec_run),
    ],
    ids=["csv", "quoted", "jsonl", "arff", "svmlight", "preflib", "old preflib", "trec"],
)
def test_a_parser_gives_a_result_or_our_own_error(tmp_path, rng, sample, reader):
    pieces = [*(bytes([byte]) for byte in b" \t\n\r,;:{}[]\"'#%?-.019e\\\0\xff"), b"", b"9" * 30, "²".encode()]
    n_read = 0
    for _ in range(150):
        content = bytearray(sample.encode())
        for place in rng.integers(len(content), size=rng.integers(1, 4)):
            content[place : place + rng.integers(3)] = pieces[rng.integers(len(pieces))]
        (tmp_path / "file").write_bytes(content)
        with suppress(FileError):
            n_read += reader(tmp_path / "file") is not None
    assert 0 < n_read < 150
