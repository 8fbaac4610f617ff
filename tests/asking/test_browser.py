"""The pages for asking, as judges and organisers use them."""

import signal
import subprocess
import sys
import threading
import urllib.request
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlsplit

import polars as pl
import pytest
from selenium.webdriver import ActionChains, Keys

from browser import Browser, needs_browser

pytestmark = needs_browser
MARKUP = "<img src=x onerror=document.title='run'>"
UNSEEN = "[hidden], .unseen, kbd"


@pytest.fixture(scope="module")
def browsers():
    with ExitStack() as stack:
        yield Browser(stack), Browser(stack)


@pytest.fixture
def stack(cli, browsers):
    with ExitStack() as stack:
        yield stack
        for browser in browsers:
            browser.driver.get("about:blank")


def serve(stack, options):
    """Return the process, the judges' link and the organiser's."""
    command = [sys.executable, "-m", "preflearn", "ask", "--answers", "answers.csv", "--serve", *options.split()]
    process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
    stack.callback(process.kill)
    return process, process.stdout.readline().strip(), process.stdout.readline().strip()


def join(judge, link, name):
    judge.driver.get(link)
    judge.wait(judge.find("#name").is_displayed)
    judge.press(name, Keys.ENTER)
    judge.wait(lambda: judge.texts(".card"))


def ready(judge, reply="left"):
    button = judge.find(f"[data-reply={reply}]")
    judge.wait(lambda: button.get_attribute("aria-disabled") == "false")
    return button


def pair(judge):
    ready(judge, "skip")
    return judge.texts(".card dd:first-of-type")


def answers():
    return [list(row) for row in pl.read_csv("answers.csv").rows()] if Path("answers.csv").exists() else []


def write_logos():
    Path("items.csv").write_text("name,file,note\n" + "".join(f"{name},{name}.svg,{MARKUP}\n" for name in "abcdef"))
    for name in "abcdef":
        svg = (
            '<svg xmlns="http://www.w3.org/2000/svg" width="800" height="600"><circle cx="400" cy="300" r="200"/></svg>'
        )
        Path(f"{name}.svg").write_text(svg)


def proxy(stack, port, pictures_may_load):
    """Serve the pages under /study, and hold the pictures back."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if "/pictures/" in self.path:
                pictures_may_load.wait(60)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))) or None
            address = f"http://127.0.0.1:{port}{self.path.partition('/study')[2]}"
            request = urllib.request.Request(address, body, {"Content-Type": "application/json"})
            try:
                response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
            except HTTPError as error:
                response = error
            with response:
                self.send_response(response.status)
                for header in response.headers.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(response.read())

        do_POST = do_GET

        def log_message(self, *_):
            pass

    server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    stack.callback(server.shutdown)
    return f"http://127.0.0.1:{server.server_port}/study"


def test_two_judges_of_one_name_and_a_restart(stack, browsers, cli):
    write_logos()
    options = "items.csv --image file --budget 5 --port"
    server, link, results = serve(stack, f"{options} 0")
    assert urlsplit(link).hostname == "127.0.0.1"
    ann, other = browsers
    join(ann, link, "Ann")
    other.driver.get(results)
    other.expect("#verdict", "Nobody has answered")
    assert other.flaws() == []
    join(other, link, "Ann")
    first, others = pair(ann), pair(other)
    assert set(first) != set(others)
    assert (MARKUP in ann.find(".card").text, ann.driver.title, ann.flaws(UNSEEN)) == (True, "Which do you prefer?", [])

    ActionChains(ann.driver).double_click(ann.find(".card dd")).click(ann.find(".card")).perform()
    assert answers() == []
    ready(ann)
    ActionChains(ann.driver).send_keys(Keys.ARROW_LEFT).pause(0.08).send_keys(Keys.ARROW_LEFT).perform()
    ann.expect("#count", "Yours: 1")
    ready(other, "right").click()
    other.expect("#count", "Yours: 1")
    assert answers() == [[*first, "left", "Ann"], [*others, "right", "Ann (2)"]]

    second = pair(ann)
    ann.press("s")
    ann.wait(lambda: pair(ann) != second)
    ann.press("u")
    ann.wait(lambda: pair(ann) == second)
    ann.find("#rename").click()
    ann.press(Keys.ENTER)  # The focus is on "Go on as Ann".
    assert (pair(ann), len(answers())) == (second, 2)

    server.kill()
    server.wait()
    ready(ann)
    ann.press(Keys.ARROW_RIGHT)
    ann.expect("#problem", "cannot be reached")
    ann.driver.get("about:blank")
    server, same_link, _ = serve(stack, f"{options} {urlsplit(link).port}")
    ann.driver.get(link)
    ann.expect("#count", "Yours: 2 · In all: 3")
    assert (same_link, answers()[2]) == (link, [*second, "right", "Ann"])
    ready(other, "tie").click()
    other.expect("#done", "Other judges hold the last")

    other.driver.get(results)
    other.expect("main", "Answers: 4 of 5")
    ready(ann).click()
    ann.expect("#done", "All answers are in")
    other.expect("main", "Answers: 5 of 5")
    other.expect("#verdict", "More answers are needed")
    assert other.flaws() == []
    server.send_signal(signal.SIGINT)
    assert (server.communicate(timeout=60)[0][:25], server.returncode) == ("rank,item,score,deviation", 0)
    assert "games 5, ties 1" in cli("leaderboard answers.csv --judge judge").err


def test_slow_and_missing_pictures_behind_a_proxy_on_all_addresses(stack, browsers):
    write_logos()
    _, link, results = serve(stack, "items.csv --image file --host 0.0.0.0 --port 0")
    assert urlsplit(link).hostname != "0.0.0.0"
    pictures_may_load = threading.Event()
    address = proxy(stack, urlsplit(link).port, pictures_may_load)
    judge = browsers[0]
    join(judge, address + urlsplit(link).path, "Bo")
    ready(judge, "skip")
    judge.press(Keys.ARROW_LEFT)
    assert judge.find("#loading").is_displayed()
    pictures_may_load.set()
    ready(judge)
    for path in Path().glob("*.svg"):
        path.unlink()
    judge.press(Keys.ARROW_RIGHT)
    judge.expect("#problem", "could not be loaded")
    ready(judge, "skip")
    judge.press(Keys.ARROW_LEFT)
    judge.driver.get(address + urlsplit(results).path)
    judge.find("header a").click()
    judge.expect("#count", "Yours: 1")
    assert [row[2] for row in answers()] == ["right"]


def test_long_answers_in_markdown_are_readable_and_blind(stack, browsers):
    code = "def f(x):\n    return x" + " + 1" * 40
    text = f"مرحبا بالعالم\n\n**Sure.** {'Many words. ' * 30}{MARKUP} ![a](http://localhost/a.png)\n\n```\n{code}\n```"
    rows = [(f"Question {n}?", f"secret-{model}", f"{text}\n\n{n}{model}") for n in range(2) for model in "xy"]
    pl.DataFrame(rows, ["prompt", "model", "answer"], orient="row").write_csv("replies.csv")
    _, link, _ = serve(stack, "replies.csv --group prompt --name model --port 0")
    judge = browsers[0]
    join(judge, link, "Cy")
    assert judge.flaws(UNSEEN) == []
    judge.view(390)
    assert judge.find(".card").size["width"] > 350
    assert (judge.texts(".card strong"), judge.texts(".card pre")[0].strip()) == (["Sure."] * 2, code)
    assert judge.find(".card pre").value_of_css_property("direction") == "ltr"
    page = judge.driver.page_source
    assert (page.count("Question "), "secret" in page, judge.texts("img")) == (1, False, [])
    assert [judge.find(one).accessible_name for one in (".card", "[data-reply=right]")] == ["Option A", "B is better"]


@pytest.mark.parametrize("is_best_worst", [False, True])
def test_a_survey_is_answered_by_keyboard_on_a_phone(stack, browsers, cli, is_best_worst):
    levels = "attribute,level\nroast,light\nroast,dark\nprice,2\nprice,3\nprice,4\n"
    Path("levels.csv").write_text("item\nbattery life\ncamera\nscreen\nweight\n" if is_best_worst else levels)
    cli("design levels.csv --sets 2 --options 3 --versions 3 -o design.csv" + " --none" * (not is_best_worst))
    _, link, results = serve(stack, "--design design.csv --port 0")
    judge = browsers[0]
    join(judge, link, "")
    assert judge.flaws(UNSEEN) == []
    judge.view(390)
    for number in range(2):
        judge.expect("#count", f"Answered: {number} of 2")
        judge.press(Keys.TAB, Keys.ARROW_DOWN)
        if is_best_worst:
            judge.press(Keys.TAB, Keys.SPACE)
            judge.expect("#problem", "cannot also be the worst")
            judge.press(Keys.ARROW_DOWN)
        ready(judge, "next").send_keys(Keys.ENTER)
    judge.expect("#done", "Thank you")
    marks = [row[-1] for row in answers()]
    assert sorted(marks) == ([-1, -1, 0, 0, 1, 1] if is_best_worst else [0] * 6 + [1, 1])
    judge.driver.get(results)
    judge.expect("#verdict", "1 of the 1 respondents")
    assert judge.flaws() == []
