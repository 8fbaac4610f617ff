"""Compression and encodings, which every reader shares."""

import bz2
from pathlib import Path

import pytest

from preflearn._utils.errors import InputError
from preflearn.io import Reading, read_preflib, read_qrels, read_svmlight, read_table, read_text, read_trec_run


@pytest.fixture
def file(tmp_path):
    return tmp_path / "file"


@pytest.mark.parametrize("level", range(1, 10))
@pytest.mark.parametrize("content", [b"a,b\n1,2\n", b""])
def test_bzip2_at_every_level(file, level, content):
    file.write_bytes(bz2.compress(content, level))
    assert read_text(file) == content


def test_text_that_begins_like_bzip2(file):
    file.write_bytes(b"BZh1,BZh2\n1,2\n")
    assert read_table([file]).columns == ["BZh1", "BZh2"]


@pytest.mark.parametrize("damage", [b"\xff", b"\xc3", b"\xa9", b"\x81", b"\xe9\x9d"])
@pytest.mark.parametrize(
    ("read", "lines"),
    [
        (lambda path: read_table([path]), "town,n\nMálaga,1\nLyon?,2\n"),
        (lambda path: read_table([path]), "\ufefftown,n\nPorto,1\nL?yo?n,2\n"),
        (lambda path: read_table([path]), '{"town":"東京"}\n\n{"town":"Lyon?"}\n'),
        (read_svmlight, "1 1:1 # Málaga\n0 1:2\n0 1:3 # Lyon?\n"),
        (read_preflib, "# DATA TYPE: soc\n# ALTERNATIVE NAME 1: Málaga\n# ALTERNATIVE NAME 2: Lyon?\n1: 1,2\n"),
        (read_qrels, "1 0 Málaga 1\n1 0 Porto 1\n1 0 Lyon? 0\n"),
        (read_trec_run, "1 Q0 Málaga 1 3 t\n1 Q0 Porto 2 2 t\n1 Q0 Lyon? 3 1 t\n"),
    ],
)
def test_damaged_utf_8_is_refused_by_its_line(file, read, lines, damage):
    file.write_bytes(lines.encode().replace(b"?", damage))
    with pytest.raises(InputError, match="line 3: this is not text in utf-8"):
        read(file)


def test_damaged_utf_16_is_refused_by_its_line(file):
    file.write_bytes("town,n\nMálaga,1\nLyon,2".encode("utf-16")[:-1])
    with pytest.raises(InputError, match="line 3: this is not text in utf-16"):
        read_table([file])


def test_windows_1252_that_is_partly_valid_utf_8(file):
    names = ["JOSÉ’S", "Müller", "Peña"]  # É’ is also a letter in UTF-8.
    file.write_text("\n".join(["name", *names, ""]), "cp1252")
    assert read_table([file]).text("name").to_list() == names
    file.write_text("name\nJOSÉ’S\nMüller\n", "cp1252")
    assert read_table([file], Reading(encoding="cp1252")).text("name").to_list() == names[:2]


def test_a_file_read_in_parts_has_one_encoding(cli, monkeypatch):
    monkeypatch.setattr("preflearn.io._files.BLOCK_BYTES", 64)
    Path("train.csv").write_text("x,target\n1,1\n2,2\n3,3\n")
    cli("train regress train.csv -C 1 --cv 0 -o model.plm")
    head = "id,x\nMálaga,1\nPeña,1\n" + "".join(f"row{number},2\n" for number in range(50))
    Path("new.csv").write_bytes(head.encode() + b"Ly\xffn,3\n")
    cli("predict model.plm new.csv --id id", fails="line 54: this is not text in utf-8")
    Path("new.csv").write_text(head + "JOSÉ’S,3\n", "cp1252")
    ids = cli("predict model.plm new.csv --id id").column("id", str)
    assert (ids[0], ids[-1]) == ("Málaga", "JOSÉ’S")
