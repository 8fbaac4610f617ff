"""Headless Chromium. Its tests are skipped without one, unless PREFLEARN_BROWSER says that they must run."""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains
from selenium.webdriver.support.wait import WebDriverWait

CHROMIUM = shutil.which("chromium")
DRIVER = shutil.which("chromedriver")
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage --hide-scrollbars"
).split()
PAPER_WIDTH = 680  # A4, within its margins.
VIEWS = [(width, scheme, "screen") for width in (390, 1280) for scheme in ("light", "dark")]
VIEWS.append((PAPER_WIDTH, "dark", "print"))

needs_browser = pytest.mark.skipif(
    not (CHROMIUM and DRIVER) and not os.environ.get("PREFLEARN_BROWSER"), reason="Install chromium and chromedriver."
)

# Lists each text that is too small, too faint, hidden, cut off, or in a chart on top of another.
FLAWS = """
const [mayHide, isPrint] = arguments, flaws = [], labels = [], width = document.documentElement.clientWidth;
if (document.documentElement.scrollWidth > width) flaws.push("the page scrolls sideways");
const luminance = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((v) => ((v / 255 + .055) / 1.055) ** 2.4)
  .reduce((sum, v, at) => sum + v * [.2126, .7152, .0722][at], .05);
const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
while (walker.nextNode()) {
  const text = walker.currentNode.data.trim(), element = walker.currentNode.parentElement;
  if (!text || element.closest(`script, style, noscript, title, ${mayHide}`)) continue;
  const say = (flaw) => flaws.push(`${flaw}: ${text.slice(0, 40)}`), style = getComputedStyle(element);
  if (!element.checkVisibility({ visibilityProperty: true })) { say("hidden"); continue; }
  const range = document.createRange();
  range.selectNodeContents(walker.currentNode);
  const box = range.getBoundingClientRect(), chart = element.closest("svg"), matrix = chart && element.getScreenCTM();
  if (parseFloat(style.fontSize) * (chart ? Math.hypot(matrix.a, matrix.b) : 1) < 11) say("small");
  if (box.left < -1 || box.right > width + 1) say("off the page");
  let paper = null;
  for (let outer = element; outer; outer = outer.parentElement) {
    const own = getComputedStyle(outer), edge = outer.getBoundingClientRect();
    const sticksOut = box.right > edge.right + 1 || box.left < edge.left - 1 || box.bottom > edge.bottom + 2;
    if ((own.overflowX !== "visible" || outer.matches("td, th")) && sticksOut) say("cut off");
    if (/^rgb\\(/.test(own.backgroundColor)) paper ??= own.backgroundColor;
  }
  const ratio = luminance(chart ? style.fill : style.color) / luminance((!isPrint && paper) || "255 255 255");
  if (Math.max(ratio, 1 / ratio) < 4.5 && !(isPrint && element.closest("button"))) say("faint");
  const meets = (one) => one.left + 1 < box.right && box.left + 1 < one.right
    && one.top + 3 < box.bottom && box.top + 3 < one.bottom;
  if (chart && labels.some(meets)) say("overlaps");
  if (chart) labels.push(box);
}
return flaws;
"""


class Browser:
    def __init__(self, stack):
        assert DRIVER, "chromedriver is not on the PATH"
        options = webdriver.ChromeOptions()
        options.binary_location = CHROMIUM
        options.page_load_strategy = "eager"
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0
        for flag in FLAGS + ["--no-sandbox"] * is_root:
            options.add_argument(flag)
        self.driver = stack.enter_context(webdriver.Chrome(options, webdriver.ChromeService(DRIVER)))
        self.view(1280)

    def view(self, width, scheme="light", medium="screen"):
        screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": medium, "features": features})

    def flaws(self, may_hide="[hidden]"):
        found = []
        for view in VIEWS:
            self.view(*view)
            found += [(view, flaw) for flaw in self.driver.execute_script(FLAWS, may_hide, view[2] == "print")]
        self.view(1280)
        return found

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def texts(self, selector):
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map((one) => one.innerText)", selector
        )

    def wait(self, condition):
        WebDriverWait(self.driver, 30, 0.03).until(lambda _: condition())

    def expect(self, selector, text):
        self.wait(lambda: any(text in one for one in self.texts(selector)))

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()
