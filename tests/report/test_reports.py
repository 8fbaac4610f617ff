import base64
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure

from preflearn import GPObjectRanker, Preferences
from preflearn.cli._app import COMMANDS
from preflearn.datasets import make_promotions
from preflearn.io import Reading, as_table
from preflearn.report import plot_preferences, plot_utility
from preflearn.tables._audit import audit
from preflearn.tables.problems._labels import errors_by_category

ODD = "=<script>$\\x$[b]語"


def pictures_and_text():
    page = Path("r.html").read_text("utf-8")
    assert not re.search(r"<script|https?://", page)
    drawings = [ElementTree.fromstring(base64.b64decode(code)) for code in re.findall(r'base64,([^"]+)', page)]
    return ["".join(drawing.itertext()) for drawing in drawings], page


@pytest.mark.parametrize(
    ("task", "n_pictures", "heading"),
    [
        ("select --target selected", 4, "The worst groups"),
        ("ordinal --target selected", 5, "Confusion"),
        ("classify --target kind", 5, "Confusion"),
        ("layered --target kind", 5, "Confusion"),
        ("recommend --user pool --item kind --ignore =*,z,selected", 1, "baseline"),
    ],
)
def test_an_evaluation_has_intervals_a_baseline_and_what_suits_its_task(cli, task, n_pictures, heading):
    X, y, pools = make_promotions(30, 10, 2, n_criteria=1)
    kinds = np.array(["a", "b", "c"])[np.digitize(X[:, 0], [-1, 1])]
    pl.DataFrame({ODD: X[:, 0], "z": X[:, 1], "pool": pools, "selected": y, "kind": kinds, "secondary": "a"}).write_csv(
        "rows.csv"
    )
    cli(f"train {task} rows.csv --model {'factors' if 'user' in task else 'linear'} -o m.plm")
    cli("evaluate m.plm rows.csv --report r.html")
    pictures, page = pictures_and_text()
    assert (len(pictures), heading in page) == (n_pictures, True)
    assert n_pictures == 1 or ODD in pictures[-1]


def test_users_text_stays_text(cli):
    Path("games.csv").write_text(f"winner,loser\n{ODD},b\nb,{ODD}\n{ODD},b\n", "utf-8")
    assert cli("leaderboard games.csv --report r.html").column("item", str) == [f"'{ODD}", "b"]
    pictures, page = pictures_and_text()
    assert (ODD in pictures[0], "67%" in pictures[1], "=&lt;script&gt;" in page) == (True, True, True)
    assert ("of 3" in pictures[1], "comes first" in page) == (True, True)
    Path("votes.csv").write_text("a,b\n1,2\n1,1\n")
    cli("aggregate votes.csv --report r.html")
    assert "75%" in pictures_and_text()[0][0]
    Path("bad.csv").write_text("winner,loser\n\x1b[2Ja,\x1b[2Ja\n")
    assert "\x1b" not in cli("leaderboard bad.csv", fails="itself").err


def test_a_backtest_shows_accuracy_and_experts(cli):
    X, y, pools = make_promotions(12, 10, 2)
    pl.DataFrame(X).with_columns(
        pool=pools, selected=y, day=pl.Series([f"2024-03-{20 - pool:02}" for pool in pools])
    ).write_csv("rows.csv")
    found = cli("backtest rows.csv --committee --time day --report r.html")
    assert list(found.rows[0]) == "pool time rows pairwise_accuracy cumulative hit_rate ndcg@10 experts".split()
    assert re.search("2024-03-09.*2024-03-20", pictures_and_text()[0][0], re.DOTALL)
    assert ["expert" in picture for picture in pictures_and_text()[0]] == [False, False, True]


def test_a_utility_band_and_a_preference_graph():
    X = np.linspace(0, 1, 5)[:, None]
    ax = plot_utility(GPObjectRanker().fit(X, [(4, 0), (3, 1), (2, 0)]), X, ax=Figure().subplots())
    assert (np.diff(ax.lines[0].get_ydata()) > 0).all()
    ax = plot_preferences(Preferences.from_layers([[2, 1, 0]]), Figure().subplots())
    assert {text.get_text(): -text.get_position()[1] for text in ax.texts if text.get_text()} == {
        "(0, 0)": 0,
        "(0, 1)": 1,
        "τ0": 2,
        "(0, 2)": 3,
    }


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_an_example(cli, name):
    assert re.search(rf"Examples?:\n +preflearn {name} ", cli(f"{name} --help").out)


def test_errors_by_category_are_counted():
    true, predicted = list("aaabbc"), list("abbbac")
    tables = errors_by_category(true, predicted, np.arange(6.0), pl.DataFrame({"id": list("uvwxyz")}))
    categories, pairs, mistakes = tables.values()
    assert categories.rows() == [("a", 3, 2, 1 / 3, 1 / 2), ("b", 2, 1, 1 / 2, 1 / 3), ("c", 1, 0, 1, 1)]
    assert (pairs.rows(), mistakes["id"].to_list()) == ([("a", "b", 2), ("b", "a", 1)], ["y", "w", "v"])


def test_a_small_group_does_not_set_the_bar_of_an_audit():
    people = as_table(pl.DataFrame({"site": np.repeat(["a", "b", "c"], [100, 100, 2])}), Reading())
    by_model = np.r_[np.arange(100) < 30, np.arange(100) < 6, True, True]
    in_data = np.r_[np.arange(100) < 20, np.arange(100) < 10, True, True]
    rates, notes = audit(people, ["site"], by_model, in_data, features=[])
    assert rates["impact_ratio_by_model"].to_list()[:2] == pytest.approx([1, 0.2])
    assert re.search(r"0.200 \(95%.*for 'b', against 0.500 in the data. That is below", notes[-1])
