import io
import subprocess
import sys
import time
from pathlib import Path

import pytest

ASK = "ask items.csv --answers answers.csv"


@pytest.fixture
def reply(cli, monkeypatch):
    Path("items.csv").write_text("flat,size\n=a,1\n[bold]b,2\nc,3\nd,5\ne,8\n")

    def reply(replies, command=ASK, **options):
        monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(replies.split()) + "\n"))
        return cli(command, **options)

    return reply


def answers():
    return Path("answers.csv").read_text().splitlines()


def test_answers_are_kept_undone_and_resumed(reply):
    asked = reply("undo r what left TIE u quit")
    assert ("nothing to undo" in asked.err, "[bold]b" in asked.err) == (True, True)
    assert (answers()[:2], len(answers())) == (["left,right,winner", "'=a,e,right"], 3)
    assert list(asked.rows[0]) == ["rank", "item", "score", "deviation"]
    reply("l r")
    resumed = answers()
    Path("answers.csv").unlink()
    reply("r l l r")
    assert answers() == resumed


def test_a_consistent_person_is_learned_and_the_answers_train_a_model(reply, cli):
    size = {"'=a": 1, "[bold]b": 2, "c": 3, "d": 5, "e": 8}
    for _ in range(6):
        reply("t")
        *earlier, (left, right, _) = (line.split(",") for line in answers())
        rows = [*earlier, (left, right, "left" if size[left] > size[right] else "right")]
        Path("answers.csv").write_text("".join(",".join(row) + "\n" for row in rows))
    assert reply("q").column("item", str)[0] == "e"
    cli("train pairs answers.csv --items items.csv --model gp -o m.plm")
    predicted = cli("predict m.plm items.csv")
    assert (predicted.column("rank", int)[-1], min(predicted.column("deviation")) > 0) == (1, True)


def test_a_plain_list_of_names_and_many_answers(reply):
    assert len(reply("l " * 22).rows) == 5
    Path("items.csv").write_text("name\ntea\ncoffee\njuice\n")
    assert reply("l", "ask items.csv --answers drinks.csv").column("item", str) == ["tea", "coffee", "juice"]


def test_skip_a_budget_and_single_keys(reply, cli, monkeypatch):
    asked = reply("s l s l l", f"{ASK} --budget 2")
    assert (answers()[1], len(answers()), asked.err.count("Question 2 of 2")) == ("'=a,d,left", 3, 2)
    assert "skipped every pair" in reply("s " * 11).err
    keys = iter(["x", "\x1b[C", "T", "q"])
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("typer.getchar", lambda: next(keys))
    cli(ASK)
    assert [line.split(",")[2] for line in answers()[3:]] == ["right", "tie"]


def test_the_terminal_keeps_the_answers_of_named_judges(reply):
    Path("answers.csv").write_text("left,right,winner,judge\nc,d,tie,Ann\n")
    assert "nothing to undo" in reply("u l").err
    assert [line.split(",")[3] for line in answers()] == ["judge", "Ann", "anonymous"]


def test_other_files_are_never_overwritten(reply):
    reply("l", "ask items.csv --answers items.csv", fails="also an input")
    Path("answers.csv").write_text("my,notes\n1,2\n")
    reply("l", fails="need the columns left, right, winner")
    assert answers() == ["my,notes", "1,2"]


def test_a_kill_loses_no_answer(reply):
    with subprocess.Popen([sys.executable, "-m", "preflearn", *ASK.split()], stdin=-1, stderr=-3) as process:
        process.stdin.write(b"l\nr\n")
        process.stdin.flush()
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline and not (Path("answers.csv").exists() and len(answers()) == 3):
            time.sleep(0.05)
        process.kill()
    assert "Question 3" in reply("q").err


def test_labels_and_classes_come_with_uncertainty(cli):
    Path("rows.csv").write_text(
        "x,label,L1,L2\n" + "".join(f"{x},{'ab'[x > 4]},{1 + (x > 4)},{2 - (x > 4)}\n" for x in range(10))
    )
    cli("train classify rows.csv --target label --ignore L1 --ignore L2 --model gp -o m.plm")
    assert [chance > 0.5 for chance in cli("predict m.plm rows.csv").column("p_b")] == [False] * 5 + [True] * 5
    assert cli("evaluate m.plm rows.csv").rows[0] == {"metric": "accuracy", "value": "1.0"}
    cli("train label-rank rows.csv --ignore label --model gp --ard -o m.plm")
    assert "deviation_L2" in cli("predict m.plm rows.csv").rows[0]
    cli("train label-rank rows.csv --model gp -C 1 -o m.plm", fails="-C does not go with --model gp")
