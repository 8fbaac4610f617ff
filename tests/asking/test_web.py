"""The server of pairs, without a browser."""

import socket
import threading
from pathlib import Path

import pytest

from preflearn.asking import Cards, ItemUtility, Panel
from preflearn.asking._cards import _field
from preflearn.io import read_table
from preflearn.tables import Features

from judging import Site, ids, lines, texts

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
        return Site(panel, Cards(table, "file", []))

    return start


def answer(site, turn):
    """Prefer the name that is listed first."""
    left, right = map(NAMES.index, texts(turn))
    return site.reply(turn, int(right < left))


def test_a_reply_counts_once_even_across_a_restart(start):
    site = start()
    first = site.join(" =Zoe\u0308 ")
    assert site.post(key=first["key"]) == first
    second = site.reply(first)
    assert (site.reply(first, 0), len(lines())) == (second, 2)
    site = start()
    assert site.reply(first)["n_own"] == 1
    assert site.reply(second, 0)["n_own"] == 2
    assert (lines()[0], lines()[1].split(",")[2:]) == ("left,right,winner,judge", ["tie", "'=Zoë"])


def test_undo_takes_back_ones_own_answer_once_though_another_has_the_same_name(start):
    site = start()
    second = answer(site, site.join("Ann"))
    third = answer(site, second)
    answer(site, site.join("ann"))
    assert ids(site.reply(third, action="undo")) == ids(site.reply(third, action="undo")) == ids(second)
    assert [line.split(",")[-1] for line in lines()[1:]] == ["Ann", "ann (2)"]


def test_skips_store_nothing_and_come_back(start):
    site = start()
    second = answer(site, site.join("Ann"))
    turn = site.reply(second, action="skip")
    assert set(ids(turn)) != set(ids(second))
    turn = site.reply(turn, action="unskip")
    assert (ids(turn), turn["skipped"]) == (ids(second), None)
    while ids(turn):
        turn = site.reply(turn, action="skip")
    assert (turn["ending"], len(lines())) == ("skipped", 2)
    assert ids(site.reply(turn, action="unskip all"))


def test_the_budget_holds_and_an_undone_question_returns(start):
    site = start(budget=2)
    ann, bo, cy = map(site.join, ("Ann", "Bo", "Cy"))
    assert (cy["ending"], answer(site, ann)["ending"]) == ("waiting", "waiting")
    last = answer(site, bo)
    assert (last["ending"], last["n_done"]) == ("full", 2)
    assert ids(site.reply(last, action="undo")) == ids(bo)
    assert site.post(key=cy["key"])["ending"] == "waiting"


def test_judges_get_different_questions_that_connect_the_items(start, cli):
    site = start(budget=7)
    with site.study:
        turns = [site.join(judge) for judge in ("Ann", "Bo", "Cy")]
        for number in range(7):
            if number < 5:
                assert len({frozenset(ids(turn)) for turn in turns}) == 3
            turns[number % 3] = answer(site, turns[number % 3])
            site.settle()
    assert site.join("Dee")["ending"] == "full"
    board = cli("leaderboard answers.csv --judge judge")
    assert (len(board.rows), "never meet" in board.err) == (8, False)


def test_no_judge_waits_for_a_fit_or_sees_a_pair_twice(start, monkeypatch):
    may_finish = threading.Event()
    monkeypatch.setattr(ItemUtility, "fit", lambda *_: may_finish.wait(60) / 0)
    site = start()
    with site.study as panel:
        turn = site.join("Ann")
        while ids(turn):
            turn = answer(site, turn)
        assert (len(panel.answers), len({answer.pair for answer in panel.answers})) == (28, 28)
        assert panel.findings.answers == ()
        may_finish.set()
        site.settle()
        assert "could not be fitted" in site.results()


@pytest.mark.parametrize("goal", ["information", "best"])
def test_the_results_say_when_there_are_enough_answers(start, goal):
    site = start(goal=goal)
    keys = [site.join(f"<u>{number}")["key"] for number in range(8)]
    with site.study:
        for number in range(100):
            answer(site, site.post(key=keys[number % 8]))
            site.settle()
            if "There are enough answers" in (page := site.results()):
                break
    assert 7 < number < 99
    assert site.study.findings.leaders["item"][0] == "=a"
    assert ("&lt;i&gt;b" in page, "<i>" in page, "<u>" in page) == (True, False, False)


def test_answers_of_the_first_release_resume_and_the_file_trains_a_model(start, cli):
    Path("answers.csv").write_text("left,right,winner\n'=a,h,left\n")
    site = start()
    assert answer(site, site.join("Ann"))["n_done"] == 2
    assert lines()[1] == "'=a,h,left,anonymous"
    Path("sizes.csv").write_text("name,size\n" + "".join(f"{name},{-row}\n" for row, name in enumerate(NAMES)))
    cli("train pairs answers.csv --items sizes.csv -C 1 -o m.plm")
    assert cli("predict m.plm sizes.csv").column("rank", int)[0] == 1


def test_a_file_that_another_program_changed_is_left_alone(start):
    site = start()
    turn = answer(site, site.join("Ann"))
    Path("answers.csv").write_text("left,right,winner\nc,d,tie\n")
    assert ("another program" in answer(site, turn)["error"], lines()[1:]) == (True, ["c,d,tie"])


def test_only_a_token_opens_anything_and_judges_see_no_results(start):
    site = start()
    get = site.client.get
    for path in ("/", "/wrong/", f"{site.link[:-1]}/", "/é/pictures/0", "/static/ask.js"):
        assert get(path).status_code == 403
    assert site.client.post("/wrong/turn", json={"key": "1"}).status_code == 403
    turn = site.join("Ann")
    assert site.access.organisers_token not in get(f"{site.link}/").text + str(turn)
    with get(f"{site.link}/{turn['cards'][0]['picture']}") as picture:
        assert picture.text == f"<svg>{NAMES.index(texts(turn)[0])}</svg>"
        assert picture.headers["Content-Security-Policy"].startswith("sandbox")
    for path in ("results", "pictures/0", "pictures/8.svg", "pictures/../items.csv", "static/../_app.py"):
        assert get(f"{site.link}/{path}").status_code == 404


@pytest.mark.parametrize(
    "change", [{"name": " "}, {"name": "a\0"}, {"name": 1}, {"action": "both"}, {"picks": [2]}, {"cards": ["z", "y"]}]
)
def test_a_bad_reply_is_refused(start, change):
    site = start()
    turn = site.join("Ann")
    body = {"key": turn["key"], "n_own": 0, "action": "answer", "cards": ids(turn), "picks": [0]} | change
    assert ("error" in site.post(**body), Path("answers.csv").exists()) == (True, False)


def test_what_cannot_be_served_is_refused_at_the_start(start, cli):
    cli("ask items.csv --answers answers.csv --image file", fails="Add --serve")
    cli("ask items.csv --answers answers.xlsx", fails="ends in .csv")
    cli(f"{SERVE} --image name", fails="no picture")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        cli(f"{SERVE} --port {taken.getsockname()[1]}", fails="another --port")
    Path("3.svg").unlink()
    cli(f"{SERVE} --image file", fails="'3.svg' does not exist")


def test_static_files_keep_their_types_whatever_the_system_says(start, monkeypatch):
    monkeypatch.setattr("mimetypes.guess_type", lambda *_, **__: ("text/plain", None))
    site = start()
    types = {}
    for path in Path(site.client.application.root_path, "static").iterdir():
        with site.client.get(f"{site.link}/static/{path.name}") as response:
            assert response.data == path.read_bytes()
            types[path.suffix] = response.mimetype
    assert types == {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


def test_markdown_is_rendered_without_html_scripts_or_remote_pictures():
    html = _field("answer", "**a** <b>c</b> [d](javascript:e) ![f](http://localhost/g.png)")["html"]
    assert [mark in html for mark in ("<strong>", "<b>", 'href="javascript', "<img")] == [True, False, False, False]
    for plain in ("2*3*4", "# a comment\nif a:\n    b", "__init__"):
        assert _field("answer", plain)["text"] == plain
