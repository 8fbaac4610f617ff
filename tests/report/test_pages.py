"""Every kind of page: what it says, and how it looks in a browser."""

import html
import json
import re
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from preflearn.datasets import make_promotions
from preflearn.tables import Select, TableModel, leaderboard

from browser import Browser, needs_browser

ODD = "=<script>$\\x$[b]語"
LONG = "a-model-with-a-very-long-name-and-no-spaces-2024-05-13-instruct"
LINEAR = "--model linear -C 1 -o m.plm"
PAGES = {
    "select": [f"train select rows.csv {LINEAR}", "evaluate m.plm rows.csv --audit kind"],
    "ordinal": [f"train ordinal rows.csv --target stars {LINEAR}", "evaluate m.plm rows.csv"],
    "classify": [f"train classify rows.csv --target kind {LINEAR}", "evaluate m.plm rows.csv"],
    "clicks": [f"train rank rows.csv --target selected --position shown {LINEAR}", "evaluate m.plm rows.csv"],
    "shortlist": [f"train select rows.csv {LINEAR}", "predict m.plm rows.csv --top 3 --accept 0.7"],
    "shares": [
        "train choice rows.csv --target first --group pool --option shown --no-constants --columns z,kind -o m.plm",
        "predict m.plm shelf.csv --sweep z",
    ],
    "backtest": ["backtest rows.csv --committee --time day"],
    "votes": ["leaderboard games.csv --judge judge --by round --top 3 --elo"],
    "league": ["leaderboard games.csv --time day --home"],
    "races": ["leaderboard rows.csv --group pool --item shown --item kind --points z"],
    "rankings": ["aggregate rows.csv --group pool --item shown --place place"],
}


@pytest.fixture(scope="module")
def browser():
    with ExitStack() as stack:
        yield Browser(stack)


@pytest.fixture
def files(cli, rng):
    X, y, pools = make_promotions(20, 10, 2, n_criteria=1)
    kinds = np.array(["a", LONG, ODD])[np.digitize(X[:, 0] + rng.normal(size=200), [-1, 1])]
    rows = pl.DataFrame({ODD: X[:, 0], "z": X[:, 1], "pool": pools, "selected": y, "kind": kinds})
    rows = rows.with_columns(
        day=pl.date(2024, 3, pl.col("pool") + 1),
        shown=pl.int_range(1, 11).over("pool"),
        stars=np.digitize(X[:, 1] + rng.normal(size=200), np.linspace(-2, 2, 9)),
        place=(-X[:, 1] + rng.normal(size=200)).reshape(20, 10).argsort().argsort().ravel() + 1,
    )
    rows.with_columns(first=pl.col("place") == 1).write_csv("rows.csv")
    rows[:3].select("shown", "z", "kind").write_csv("shelf.csv")
    games(rng).write_csv("games.csv")


def games(rng):
    names = np.array([ODD, LONG, *"cdefghijk"])
    first, second = np.array([rng.choice(11, 2, replace=False) for _ in range(600)]).T
    winner = np.where(0.4 * (second - first) + rng.logistic(size=600) > 0, "left", "right")
    columns = {"left": names[first], "right": names[second], "winner": winner, "judge": rng.integers(6, size=600)}
    return pl.DataFrame(
        columns | {"round": np.arange(600) // 200 + 9, "day": np.datetime64("2024-01-01") + np.arange(600)}
    )


def text_of(page):
    return " ".join(html.unescape(re.sub(r"<style.*?</style>|<[^>]*>", " ", page, flags=re.DOTALL)).split())


@needs_browser
@pytest.mark.usefixtures("files")
@pytest.mark.parametrize("name", PAGES)
def test_a_page_is_readable_everywhere_and_says_what_the_json_does(cli, browser, name):
    *before, command = PAGES[name]
    for line in before:
        cli(line)
    has_json = not command.startswith("predict")
    found = cli(f"{command} --report r.html" + " --json" * has_json)
    assert not re.search(r"<script|(src|href)=\"http", Path("r.html").read_text("utf-8"))
    browser.driver.get(Path("r.html").absolute().as_uri())
    assert browser.flaws(".wide thead") == []
    verdict = browser.find("#verdict").text
    assert ("What to do:" in verdict, command.split()[1 + bool(before)] in browser.find("#about").text) == (True, True)
    warnings = [line.removeprefix("warning: ") for line in found.err.splitlines() if line.startswith("warning: ")]
    assert [text.removeprefix("Warning: ") for text in browser.texts("#warnings p")] == warnings
    result = json.loads(found.out) if has_json else {}
    if isinstance(stated := result.get("verdict"), dict):
        figures = [stated["score"], *stated["bounds"], *(rival["score"] for rival in stated["rivals"])]
        assert all(f"{figure:.3f}" in verdict for figure in figures)
    elif stated:
        assert all(line in verdict for line in stated)
        if command.startswith("aggregate"):
            assert result["rows"][0]["item"] in verdict
        else:
            assert f"{result['reliability']['separation']:.2f}" in verdict
    else:
        assert found.rows[0]["option" if name == "shares" else "pool"] in browser.find("body").text


@pytest.mark.usefixtures("files")
def test_an_evaluation_explains_its_terms_once_and_shows_grades_that_training_lacked(cli):
    pl.read_csv("rows.csv").filter(pl.col("kind") != "a").write_csv("some.csv")
    cli(f"train classify some.csv --target kind {LINEAR}")
    shares = json.loads(cli("evaluate m.plm rows.csv --json --report r.html").out)["without_review"]
    text = text_of(Path("r.html").read_text("utf-8"))
    assert (shares["0.9"], "need review" in text or f"{shares['0.7']:.0%} of the answers need no" in text) == (0, True)
    assert (
        text.count("The share of the answers that are right."),
        text.count(f"1 {ODD} of") + text.count(f"2 {ODD} of"),
    ) == (1, 1)
    assert re.search(r"3 a of \d+", text)


def test_a_shortlist_shows_the_pools_the_cut_ties_and_own_values():
    past = [{"pool": row // 4, "test": row * 7 % 4, "hired": row * 7 % 4 == 3} for row in range(80)]
    model = TableModel(Select(target="hired"), model="linear").fit(past)
    new = [{"pool": pool, "test": test} for pool, tests in (("x", [3, 0, 1, 0]), ("y", [2, 2, 1])) for test in tests]
    page = model.shortlist(new, top=1).page()
    text = text_of(page)
    for words in ("Of 7 candidates in 2 pools, 2 are shortlisted", "In 1 pool the line parts equal", "test is 3 (+"):
        assert words in text
    assert ("4 candidates for 1 place" in text, page.count('class="cut"'), text.count("tied 1"), "100%" in text) == (
        True,
        2,
        2,
        False,
    )


def test_a_board_at_a_time_or_after_an_update_is_that_of_its_own_games(rng):
    table = games(rng)
    then = leaderboard(table, time="day", at="2024-04-09", level=0.9)
    cut = leaderboard(table[:100], time="day", level=0.9)
    assert (then.rows.equals(cut.rows), then.facts["games"]) == (True, 100)
    assert then.verdict[0].startswith("At 2024-04-09")
    updated = leaderboard(table[300:], update=leaderboard(table[:300]).model)
    for one, other in ((then, cut), (updated, leaderboard(table))):
        matrices = [text_of(board.page()).partition("Head to head")[2][:700] for board in (one, other)]
        assert matrices[0] == matrices[1]
    assert "90% intervals" in then.page()


def test_categories_lead_with_their_leaders_in_the_order_of_their_numbers(rng):
    text = text_of(leaderboard(games(rng), by="round", top=2).page())
    assert re.search(r"The leader of each category.* In 9 1\. .* In 10 1\. .* In 11 1\. ", text)
    assert " 3. " not in text


def test_the_verdict_follows_the_range_of_ranks():
    """Two items that always meet have a sure order, though their intervals overlap."""
    counts = [("a", "b", 560), ("b", "a", 440), ("a", "c", 18), ("c", "a", 2)]
    board = leaderboard(pl.DataFrame(counts, ["winner", "loser", "n"], orient="row"), weight="n")
    assert (board.rows["lower"][0] < board.rows["upper"][1], board.rows["worst_rank"][0]) == (True, 1)
    assert "'a' is first, ahead of all others" in text_of(board.page())


def test_control_characters_stay_out_of_the_terminal(cli):
    Path("bad.csv").write_text("winner,loser\n\x1b[2Ja,\x1b[2Ja\n")
    assert "\x1b" not in cli("leaderboard bad.csv", fails="itself").err
