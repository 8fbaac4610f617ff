"""Exports and typed formats, and the remedies that messages name."""

import csv
import datetime
import gzip
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from preflearn import Recommender, load
from preflearn.io import Reading, _files, _parquet, read_table, read_trec_run, replacing, write_bytes
from preflearn.tables import _model
from preflearn.tables.problems._answers import answers_of

pytestmark = pytest.mark.usefixtures("cli")


def write(name, text):
    Path(name).write_text(text, encoding="utf-8")


def features(path="m.plm"):
    return load(path).encoder_.get_feature_names_out().tolist()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("word", ["plain", "é", "Škoda’s “ÀÉÎ”", "€5 ±½ ¼ §§ ©®"])
@pytest.mark.parametrize("n_rows", [1, 2000])
def test_encodings(encoding, word, n_rows):
    Path("f").write_bytes(("a\tb\n" + "x\t1\n" * n_rows + f"{word}\t2\n").encode(encoding))
    assert read_table(["f"]).text("a")[-1] == word


def test_quoted_cells_and_their_lines_agree_with_the_csv_module(rng):
    for _ in range(40):
        rows = [[f"r{n}", *("".join(rng.choice(list('a,"\n b'), 4)) for _ in range(2))] for n in range(6)]
        buffer = io.StringIO()
        csv.writer(buffer, lineterminator="\n").writerows([["id", "x", "y"], *rows])
        write("f", buffer.getvalue())
        table = read_table(["f"], Reading(separator=",", header_rows=1))
        assert table.text("y").fill_null("").to_list() == [row[2].strip() for row in rows]
        assert [buffer.getvalue().split("\n")[line - 1][:2] for line in table.sources[0].lines] == [r[0] for r in rows]


def test_reading_leaves_the_csv_module_as_it_was():
    write("f", f'a,b\n1, "{"x" * 200_000}"\n')
    code = "import csv; n = csv.field_size_limit(); from preflearn.io import read_table; read_table(['f']); "
    subprocess.run([sys.executable, "-c", code + "assert n == csv.field_size_limit()"], check=True)


@pytest.mark.parametrize("decimal", [None, ","])
def test_declared_numbers_are_never_parsed(decimal):
    with xlsxwriter.Workbook("f.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([["x", "note"], [2.125, "7,5"], [3.3e-12, "0,25"], ["4,5", "1,75"], ["n/a", "2"]]):
            sheet.write_row(number, 0, row)
    found = read_table(["f.xlsx"], Reading(decimal=decimal)).numbers("x", allow_missing=True)
    np.testing.assert_array_equal(found, [2.125, 3.3e-12, 4.5, np.nan])
    write("f.jsonl", '{"x": 2.125}\n')
    write("f.arff", "@relation r\n@attribute x real\n@data\n2.125\n")
    assert read_table(["f.jsonl", "f.arff"], Reading(decimal=decimal)).numbers("x").tolist() == [2.125] * 2


def test_an_arff_declaration_rules(cli):
    head = "@relation r\n@attribute d date 'yy/dd/MM'\n@attribute g {Bb,bb,NA}\n@attribute s {-,1}\n@attribute y real\n"
    write("f", head + "@data\n" + "70/02/01,Bb,-,1\n70/01/02,bb,1,2\n?,NA,?,3\n" * 2)
    np.testing.assert_array_equal(read_table(["f"]).parse("d", "dates")[0][:3], [1, 31, np.nan])
    cli("train regress f --target y -C 100 -o m.plm")
    assert features()[2:] == ["g=Bb", "g=NA", "g=bb", "s=-", "s=1"]
    assert cli("predict m.plm f").column("prediction")[:3] == pytest.approx([1, 2, 3], abs=0.15)


def test_an_unknown_label_is_not_an_absent_one(cli):
    head = "@relation 'r:-c -2'\n@attribute x real\n@attribute p {0,1}\n@attribute q {0,1}\n@data\n"
    write("f", head + "1,1,0\n-1,0,1\n" + "1,?,0\n" * 9)
    assert "11 rows" in cli("train multilabel f -C 10 -o m.plm").err
    assert cli("predict m.plm f").column("prediction", str)[:2] == ["p", "q"]
    assert "9 of 11 rows have an unknown label" in cli("evaluate m.plm f").err


def test_the_known_labels_of_a_row_count_though_another_is_unknown(cli):
    write("f.csv", "x,p,q\n" + "".join(f"{x},{int(x > 0)},\n{x},,{int(x < 0)}\n" for x in range(-40, 41) if x))
    cli("train multilabel f.csv --target p,q -o m.plm")
    write("new.csv", "x\n30\n-30\n")
    assert cli("predict m.plm new.csv").column("prediction", str) == ["p", "q"]
    assert cli("predict m.plm new.csv --probabilities").column("p_p") == pytest.approx([1, 0], abs=0.05)
    write("ticks.csv", "x,p,q\n" + "1,1,\n-1,,1\n" * 9)
    cli("train multilabel ticks.csv --target p,q -o t.plm", fails="Write 0 or no")


def test_parquet_durations_vectors_and_folders(cli):
    for query in (1, 2):
        Path(f"run=7/rows/query={query}").mkdir(parents=True)
        waits = [datetime.timedelta(minutes=n) for n in (1, 2)]
        rows = pl.DataFrame({"grade": [0, 1], "wait": waits, "v": [[0.5, 1.0], [2.5, 0.0]]})
        rows.write_parquet(f"run=7/rows/query={query}/0.parquet")
    cli("train rank run=7/rows -C 1 -o m.plm")
    assert (features(), load("m.plm").encoder_.means_.tolist()) == (["wait", "v[0]", "v[1]"], [90, 1.5, 0.5])
    assert cli("predict m.plm run=7/rows").column("query", int) == [1, 1, 2, 2]
    write("new.jsonl", '{"query": 1, "wait": 3, "v": [1, 2, 3]}\n')
    cli("predict m.plm new.jsonl", fails="the length '3', not 2")


def test_the_answer_is_the_same_in_every_layout():
    def chat(answer):
        turns = [("system", "Be brief."), ("user", "Name a tree."), ("assistant", answer)]
        return [{"role": role, "content": [{"type": "text", "text": text}]} for role, text in turns]

    for prompt in ({}, {"prompt": "Name a tree."}):
        record = prompt | {"chosen": chat("Oak\nor yew"), "rejected": chat("Moss")}
        write("f.jsonl", json.dumps(record))
        pl.DataFrame([record]).write_parquet("f.parquet")
        found = answers_of(read_table(["f.jsonl", "f.parquet"]), ("chosen", "rejected"))
        assert found.text("text").to_list() == ["Oak\nor yew", "Moss"] * 2


def test_texts_under_other_names(cli):
    write("f.csv", "answer_a,answer_b,verdict\n" + "kind,rude,a\nrude,kind,b\n" * 3)
    command = "train pairs f.csv -C 1 -o m.plm --first answer_a --second answer_b"
    cli(command, fails="the first with --text")
    cli(f"{command} --text answer_a", fails="pass --target verdict")
    cli(f"{command} --text answer_a --target verdict")
    assert np.sign(cli("predict m.plm f.csv").column("score_answer_a")[:2]).tolist() == [1, -1]


@pytest.mark.parametrize(("cell", "flag"), [("tea;jam", "';'"), ("tea jam", "space"), ("['tea', 'jam']", None)])
def test_joined_labels(cli, cell, flag):
    one = "['{}']" if flag is None else "{}"
    write("f.csv", "x,y,tags\n" + f'1,0,{one.format("tea")}\n0,1,{one.format("jam")}\n1,1,"{cell}"\n' * 4)
    command = "train multilabel f.csv --target tags -C 10 -o m.plm"
    if flag:
        cli(command, fails=f"--joined-by {flag}")
        command += " --joined-by " + flag.strip("'")
    cli(command)
    assert json.loads(cli("evaluate m.plm f.csv --json").out)["counts"] == {"rows": 12, "labels": 2, "unseen_labels": 0}


def test_a_model_keeps_its_words_for_gaps_and_its_columns(cli):
    write("f.csv", "x,q1,q2,z,y\n1,5,1,0,1\nrefused,5,2,1,2\n3,6,1,0,3\n-99.0,7,2,1,2\n2,7,2,1,2\n")
    command = "train regress f.csv --target y -C 1 -o m.plm --columns x --columns q* --ignore *2"
    cli(command, fails="--na refused")
    cli(f"{command} --na refused --na -99")
    assert (features(), load("m.plm").encoder_.means_[0]) == (["x", "q1", "x is missing"], 2)
    write("new.csv", "x,q1\n-99,5\n,5\n")
    assert len(set(cli("predict m.plm new.csv").column("prediction"))) == 1


def test_spaces_fold_and_case_is_questioned(cli):
    write("f.csv", "winner,loser\nOld\u00a0Mill,Bay\nBay,Old  Mill\nBAY,Old Mill\nOld Mill,BAY\n")
    found = cli("leaderboard f.csv")
    assert (sorted(found.column("item", str)), "'BAY', 'Bay'" in found.err) == (["BAY", "Bay", "Old Mill"], True)


def test_scores_in_one_cell_or_two(cli):
    write("one.csv", "home,away,result\nx,y,10:9\ny,z,2 - 2\nz,x,3–1\n")
    write("two.csv", "home,away,h,g\nx,y,10,9\ny,z,2,2\nz,x,3,1\n")
    cli("leaderboard one.csv", fails="--scores result")
    cli("leaderboard two.csv", fails="--scores A,B")
    assert cli("leaderboard one.csv --scores result").out == cli("leaderboard two.csv --scores h,g").out


def test_blank_grades_are_skipped_and_counted(cli):
    write("f.csv", "qid,grade,x\n1,1,2\n1,0,1\n1,,9\n")
    cli("train rank f.csv -C 1 -o m.plm", fails="--negative unjudged")
    assert "1 of 3 rows have no grade" in cli("train rank f.csv -C 1 -o m.plm --negative unjudged").err
    assert load("m.plm").encoder_.means_.tolist() == [1.5]


def test_counts_and_weights_of_implicit_feedback():
    users, items = np.repeat(np.arange(20), 3), np.tile(["dud", "liked", "loved"], 20)
    amounts = np.tile([0, 1, 50], 20)
    for given in ({"ratings": amounts}, {"sample_weight": amounts}):
        model = Recommender(feedback="implicit", n_epochs=10).fit(users, items, **given)
        assert model.popularity_.tolist() == [0, 20, 20]
        assert (np.diff(model.predict(users[:3], items[:3])) > 0).all()


def test_lightgbm_files(cli):
    write("dense", "0\t0\t0\n1\t2\t0.5\n0\t1\t0\n1\t3\t1\n")
    write("sparse", "0\n1 0:2 1:0.5\n0 0:1\n1 0:3 1:1\n")
    for name in ("dense", "sparse"):
        write(f"{name}.query", "2\n2\n")
        cli(f"train rank {name} -C 0.01 -o {name}.plm")
    assert load("dense.plm").estimator_.coef_ == pytest.approx(load("sparse.plm").estimator_.coef_)
    cli("train rank sparse --position shown -o m.plm", fails="FILE.position")
    write("sparse.position", "0\n1\n1\n0\n")
    write("f.csv", "qid,target,shown,a,b\n1,0,1,0,0\n1,1,2,2,0.5\n2,0,2,1,0\n2,1,1,3,1\n")
    cli("train rank sparse -C 0.01 -o m.plm")
    cli("train rank f.csv --position shown -C 0.01 -o table.plm")
    assert load("m.plm").estimator_.coef_ == pytest.approx(load("table.plm").estimator_.coef_)
    assert load("m.plm").estimator_.coef_ != pytest.approx(load("sparse.plm").estimator_.coef_)


@pytest.mark.parametrize("padding", ["", "x"])
def test_a_stray_nul_is_no_utf_16(cli, padding):
    write("f.csv", f"winner,loser\nOak\0,Elm\nElm,Oak{padding}\n")
    cli("leaderboard f.csv", fails="line 2: a NUL byte")


def test_label_rankings_joined_by_another_mark(cli):
    write("f.csv", "x,order\n" + "1,a;b;c\n-1,c;b;a\n" * 4)
    cli("train label-rank f.csv --target order -C 10 -o m.plm", fails="--joined-by ';'")
    cli("train label-rank f.csv --target order -C 10 -o m.plm --joined-by ;")
    assert cli("predict m.plm f.csv").column("a", int)[:2] == [1, 3]


def test_an_infinite_trec_score():
    write("run", "1 Q0 a 1 -inf t\n")
    assert read_trec_run("run") == {"1": {"a": -np.inf}}


def test_the_true_cause_is_named(cli):
    write("f.jsonl", '# by hand\n{"x": 1}\n')
    write("f.csv", "x,target\n1,1\n2,2\n3,3\n")
    cli("leaderboard f.jsonl", fails="line 1: this is not a JSON object (JSON allows no comments)")
    assert "m.pkl will hold a model" in cli("train regress f.csv -C 1 -o m.pkl").err
    assert "p.html will hold a table" in cli("predict m.pkl f.csv -o p.html").err
    cli("predict m.pkl m.pkl", fails="this is a model file")
    for command in ("predict m.pkl gs://b/f", "predict gs://b/m f.csv", "predict m.pkl f.csv -o gs://b/f"):
        cli(command, fails="only local files")


def test_a_file_that_unpacks_past_the_limit_is_refused(cli, monkeypatch):
    monkeypatch.setattr(_files, "MAX_UNPACKED_BYTES", 1 << 20)
    Path("f.gz").write_bytes(gzip.compress(b"x,y\n" * (1 << 19)))
    cli("leaderboard f.gz", fails="f.gz: unpacked, it would exceed the limit")


def test_a_save_clears_dead_drafts_but_not_live_ones():
    write(".out.0123abcd.part", "left by a kill")
    with replacing("out") as stream:
        write_bytes("out", b"other")
        stream.write(b"last")
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("out", "last")]


@pytest.mark.parametrize("task", ["rank", "classify"])
@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet", "scattered", "dates"])
def test_predicting_in_parts_equals_predicting_at_once(cli, rng, monkeypatch, task, form):
    rows = pl.DataFrame(
        {
            "qid": np.sort(rng.integers(12, size=200)),
            "target": rng.integers(2, size=200),
            "x": rng.normal(size=200),
            "kind": rng.choice(['a "b",\nc', "d"], 200),
            "day": ["01/02/2024"] * 199 + ["13/02/2024"] if form == "dates" else ["2024-02-01"] * 200,
        }
    )
    rows.write_csv("train.csv")
    cli(f"train {task} train.csv -C 1 -o m.plm")
    rows = rows.with_columns(pl.when(pl.col("x") < 1).then("kind").otherwise(pl.lit("new")))
    rows = rows.sort("x") if form == "scattered" else rows
    {"jsonl": rows.write_ndjson, "parquet": rows.write_parquet}.get(form, rows.write_csv)("new")
    whole = cli("predict m.plm new --top 2")
    monkeypatch.setattr(_files, "BLOCK_BYTES", 500)
    monkeypatch.setattr(_parquet, "_PIECE_VALUES", 100)
    if form != "dates" and (form, task) != ("scattered", "rank"):
        monkeypatch.delattr(_model, "as_table")
    assert cli("predict m.plm new --top 2 -o out.parquet").err == whole.err != ""
    parts, expected = pl.read_parquet("out.parquet"), pl.read_csv(whole.out.encode())
    np.testing.assert_allclose(parts.cast(pl.Float64), expected.cast(pl.Float64), atol=1e-12)


def test_a_late_fault_has_its_line_and_leaves_no_output(cli, monkeypatch):
    write("f.csv", "x,target\n" + "1,1\n2,2\n" * 50)
    cli("train regress f.csv -C 1 -o m.plm")
    write("f.csv", "x,target\n" + "1,1\n2,2\n" * 50 + "oops,1\n")
    monkeypatch.setattr(_files, "BLOCK_BYTES", 64)
    assert cli("predict m.plm f.csv", fails="line 102").out == ""


@pytest.mark.parametrize("n_rows", [2, 3, 6, 11])
@pytest.mark.parametrize("flags", ["", "-C 1"])
@pytest.mark.parametrize("task", ["regress", "ordinal", "classify", "rank --single-group"])
def test_too_few_rows_to_hold_out_still_give_a_model(cli, task, flags, n_rows):
    write("f.csv", "x,y\n" + "".join(f"{x},{x * 2 // n_rows + 1}\n" for x in range(n_rows)))
    assert "nan" not in cli(f"train {task} f.csv --target y {flags} -o m.plm").err.lower()
    assert len(cli("predict m.plm f.csv").rows) == n_rows


@pytest.mark.parametrize("data", ["winner,loser\nx,y", '{"winner": "x", "loser": "y"}'])
def test_a_markdown_fence_is_named(cli, data):
    Path("games.txt").write_text(f"```text\n{data}\n```\n")
    cli("leaderboard games.txt", fails="line 1: the data stands in a Markdown fence")
