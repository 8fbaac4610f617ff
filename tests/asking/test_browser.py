"""The page in headless Chromium. It is skipped without one, unless PREFLEARN_BROWSER says that it must run."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from matplotlib.image import imsave
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

CHROMIUM, DRIVER = shutil.which("chromium"), shutil.which("chromedriver")
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage"
).split()
MARKUP = "<img src=x onerror=document.title='run'>"

pytestmark = pytest.mark.skipif(
    not (CHROMIUM and DRIVER) and not os.environ.get("PREFLEARN_BROWSER"), reason="Install chromium and chromedriver."
)


class Judge:
    def __init__(self, stack, link, name, phone=False):
        assert DRIVER, "chromedriver is not on the PATH"
        options = webdriver.ChromeOptions()
        options.binary_location = CHROMIUM
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0
        for flag in FLAGS + ["--no-sandbox"] * is_root:
            options.add_argument(flag)
        if phone:
            options.add_experimental_option("mobileEmulation", {"deviceMetrics": {"width": 360, "height": 700}})
        self.browser = stack.enter_context(webdriver.Chrome(options, webdriver.ChromeService(DRIVER)))
        self.browser.get(link)
        self.find("#name").send_keys(name, Keys.ENTER)
        self.expect("#count", "Yours: 0")

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def expect(self, selector, text):
        WebDriverWait(self.browser, 60, 0.05).until(lambda _: text in self.find(selector).text)

    def press(self, key):
        ActionChains(self.browser).send_keys(key).perform()

    def pair(self):
        return [self.find(f"#{side} dd").text for side in ("left", "right")]


def serve(stack, port):
    command = f"ask items.csv --answers answers.csv --serve --image file --budget 5 --port {port}"
    process = stack.enter_context(
        subprocess.Popen([sys.executable, "-m", "preflearn", *command.split()], stdout=subprocess.PIPE, text=True)
    )
    stack.callback(process.kill)
    return process, process.stdout.readline().strip()


def answers():
    return [line.split(",") for line in Path("answers.csv").read_text().splitlines()[1:]]


def test_two_judges_and_a_restart(cli, rng):
    Path("items.csv").write_text("name,file,note\n" + "".join(f"{name},{name}.png,{MARKUP}\n" for name in "abcdef"))
    for name in "abcdef":
        imsave(f"{name}.png", np.tile(rng.random(3), (600, 800, 1)))
    with ExitStack() as stack:
        server, link = serve(stack, 0)
        assert urlsplit(link).hostname == "127.0.0.1"
        ann, bo = Judge(stack, link, "Ann"), Judge(stack, link, "Bo", phone=True)
        first, other = ann.pair(), bo.pair()
        assert set(first) != set(other)
        assert (MARKUP in ann.find("#left").text, ann.browser.title) == (True, "Which do you prefer?")
        WebDriverWait(bo.browser, 60).until(lambda _: bo.find("#right img").get_property("naturalWidth") == 800)
        assert bo.find("html").get_property("scrollWidth") == 360

        ann.press(Keys.ARROW_LEFT)
        ann.expect("#count", "Yours: 1")
        # The second click comes late enough to find the next pair on the screen.
        bo.browser.execute_async_script(
            """const [card, done] = arguments;
            const click = (detail) => card.dispatchEvent(new MouseEvent("click", { detail }));
            click(1);
            setTimeout(() => done(click(2)), 150);""",
            bo.find("#right"),
        )
        bo.expect("#count", "Yours: 1")
        assert answers() == [[*first, "left", "Ann"], [*other, "right", "Bo"]]

        second = ann.pair()
        ann.browser.refresh()
        ann.expect("#count", "Yours: 1 · In all: 2 of 5")
        ann.press("t")
        ann.expect("#count", "Yours: 2")
        ann.press("u")
        ann.expect("#count", "Yours: 1")
        assert (ann.pair(), len(answers())) == (second, 2)

        server.kill()
        server.wait()
        ann.press(Keys.ARROW_RIGHT)
        ann.expect("#problem", "cannot be reached")
        server, same_link = serve(stack, urlsplit(link).port)
        ann.expect("#count", "Yours: 2 · In all: 3")
        assert (same_link, answers()[2]) == (link, [*second, "right", "Ann"])
        bo.find("[data-reply=tie]").click()
        bo.expect("#count", "Yours: 2")
        ann.find("#left").click()
        ann.expect("#done", "All answers are in")

        bo.browser.get(f"{link}results")
        WebDriverWait(bo.browser, 60).until(lambda browser: "More answers are needed" in browser.page_source)
        server.send_signal(signal.SIGINT)
        assert (server.communicate(timeout=60)[0][:25], server.returncode) == ("rank,item,score,deviation", 0)
    assert [judge for *_, judge in answers()] == ["Ann", "Bo", "Ann", "Bo", "Ann"]
    assert "games 5, ties 1" in cli("leaderboard answers.csv --judge judge").err
