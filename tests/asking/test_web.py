"""The page's server, without a browser."""

import socket
import threading
import time
from pathlib import Path

import pytest

from preflearn.asking import ItemUtility, Panel
from preflearn.asking._app import create_app
from preflearn.asking._cards import Cards
from preflearn.io import read_table
from preflearn.tables import Features

SERVE = "ask items.csv --answers answers.csv --serve"
NAMES = ["=a", "<i>b</i>", *"cdefgh"]


@pytest.fixture
def start(cli):
    Path("items.csv").write_text("name,file\n" + "".join(f"{name},{row}.svg\n" for row, name in enumerate(NAMES)))
    for row in range(len(NAMES) + 1):
        Path(f"{row}.svg").write_text(f"<svg>{row}</svg>")

    def start(budget=None, goal="information"):
        table = read_table(["items.csv"])
        panel = Panel(ItemUtility(table, None, Features(), goal, "file"), Path("answers.csv"), budget)
        return panel, create_app(panel, Cards(table, "file", []), "secret").test_client()

    return start


def turn(client, judge):
    return client.post("/secret/turn", json={"judge": judge}).json


def ids(question):
    return [card["id"] for card in question["cards"]]


def reply(client, question, reply=None):
    """By default, prefer the name that is listed first."""
    left, right = ids(question)
    reply = reply or ("left" if NAMES.index(left) < NAMES.index(right) else "right")
    body = {"judge": question["judge"], "n_own": question["n_own"], "reply": reply, "left": left, "right": right}
    return client.post("/secret/turn", json=body).json


def lines():
    return Path("answers.csv").read_text().splitlines()


def settle(panel):
    deadline = time.monotonic() + 60
    while panel.findings.answers != panel.answers and time.monotonic() < deadline:
        time.sleep(0.005)


def test_a_reply_counts_once_even_across_a_restart(start):
    _, client = start()
    first = turn(client, " =Zoe\u0308 ")
    assert turn(client, "=Zoë") == first
    second = reply(client, first, "tie")
    assert (reply(client, first, "left"), len(lines())) == (second, 2)
    _, client = start()
    assert reply(client, first, "tie")["n_own"] == 1
    assert reply(client, second, "left")["n_own"] == 2
    assert (lines()[0], lines()[1].split(",")[2:]) == ("left,right,winner,judge", ["tie", "'=Zoë"])


def test_undo_takes_back_ones_own_answer_once_and_skip_stores_nothing(start):
    _, client = start()
    second = reply(client, turn(client, "Ann"))
    third = reply(client, second)
    reply(client, turn(client, "Bo"))
    assert ids(reply(client, third, "undo")) == ids(reply(client, third, "undo")) == ids(second)
    assert set(ids(reply(client, second, "skip"))) != set(ids(second))
    assert [line.split(",")[-1] for line in lines()[1:]] == ["Ann", "Bo"]


def test_judges_get_different_questions_that_connect_the_items(start, cli):
    panel, client = start(budget=7)
    with panel:
        questions = [turn(client, judge) for judge in ("Ann", "Bo", "Cy")]
        for number in range(7):
            if number < 5:
                assert len({frozenset(ids(question)) for question in questions}) == 3
            questions[number % 3] = reply(client, questions[number % 3])
            settle(panel)
    assert turn(client, "Dee")["cards"] is None
    board = cli("leaderboard answers.csv --judge judge")
    assert (len(board.rows), "never meet" in board.err) == (8, False)


def test_no_judge_waits_for_a_fit_or_sees_a_pair_twice(start, monkeypatch):
    may_finish = threading.Event()
    monkeypatch.setattr(ItemUtility, "fit", lambda *_: may_finish.wait(60) / 0)
    panel, client = start()
    with panel:
        question = turn(client, "Ann")
        while question["cards"]:
            question = reply(client, question)
        assert (len(panel.answers), len({answer.pair for answer in panel.answers})) == (28, 28)
        assert panel.findings.answers == ()
        may_finish.set()
        settle(panel)
        assert "could not be fitted" in client.get("/secret/results").text


@pytest.mark.parametrize("goal", ["information", "best"])
def test_the_results_say_when_there_are_enough_answers(start, goal):
    panel, client = start(goal=goal)
    with panel:
        for number in range(80):
            reply(client, turn(client, f"<u>{number % 8}"))
            settle(panel)
            page = client.get("/secret/results").text
            if "There are enough answers" in page:
                break
    assert 7 < number < 79
    assert panel.findings.leaders["item"][0] == "=a"
    assert ("&lt;i&gt;b" in page, "<i>" in page, "<u>" in page) == (True, False, False)


def test_answers_of_the_first_release_resume_and_the_file_trains_a_model(start, cli):
    Path("answers.csv").write_text("left,right,winner\n'=a,h,left\n")
    _, client = start()
    assert reply(client, turn(client, "Ann"))["n_answers"] == 2
    assert lines()[1] == "'=a,h,left,anonymous"
    Path("sizes.csv").write_text("name,size\n" + "".join(f"{name},{-row}\n" for row, name in enumerate(NAMES)))
    cli("train pairs answers.csv --items sizes.csv -C 1 -o m.plm")
    assert cli("predict m.plm sizes.csv").column("rank", int)[0] == 1


def test_a_file_that_another_program_changed_is_left_alone(start):
    _, client = start()
    question = reply(client, turn(client, "Ann"))
    Path("answers.csv").write_text("left,right,winner\nc,d,tie\n")
    assert ("another program" in reply(client, question)["error"], lines()[1:]) == (True, ["c,d,tie"])


def test_only_the_token_opens_anything_and_only_named_pictures_are_served(start):
    _, client = start()
    for path in ("/", "/wrong/", "/secre/results", "/é/pictures/0", "/static/ask.js"):
        assert client.get(path).status_code == 403
    assert client.post("/wrong/turn", json={"judge": "Ann"}).status_code == 403
    with client.get("/secret/pictures/2") as picture:
        assert (picture.text, picture.headers["Content-Security-Policy"][:7]) == ("<svg>2</svg>", "sandbox")
    for path in ("pictures/8", "pictures/-1", "pictures/8.svg", "pictures/../items.csv", "static/../_app.py"):
        assert client.get(f"/secret/{path}").status_code == 404


@pytest.mark.parametrize(
    "change", [{"judge": " "}, {"judge": "a\0"}, {"judge": 1}, {"reply": "both"}, {"right": "c"}, {"left": "z"}]
)
def test_a_bad_reply_is_refused(start, change):
    body = {"judge": "Ann", "n_own": 0, "reply": "left", "left": "c", "right": "d"} | change
    assert (start()[1].post("/secret/turn", json=body).status_code, Path("answers.csv").exists()) == (400, False)


def test_what_cannot_be_served_is_refused_at_the_start(start, cli):
    cli("ask items.csv --answers answers.csv --image file", fails="Add --serve")
    cli(f"{SERVE} --image name", fails="no picture")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        cli(f"{SERVE} --port {taken.getsockname()[1]}", fails="another --port")
    Path("3.svg").unlink()
    cli(f"{SERVE} --image file", fails="'3.svg' does not exist")


def test_static_files_keep_their_types_whatever_the_system_says(start, monkeypatch):
    monkeypatch.setattr("mimetypes.guess_type", lambda *_, **__: ("text/plain", None))
    client = start()[1]
    types = {}
    for path in Path(client.application.root_path, "static").iterdir():
        with client.get(f"/secret/static/{path.name}") as response:
            assert response.data == path.read_bytes()
            types[path.suffix] = response.mimetype
    assert types == {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
    assert client.get("/secret/static/other.js").status_code == 404
