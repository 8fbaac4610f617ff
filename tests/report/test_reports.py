import re

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure

from preflearn import GPObjectRanker, Preferences
from preflearn.cli._app import COMMANDS
from preflearn.io import Reading, as_table
from preflearn.report import plot_preferences, plot_utility
from preflearn.tables._audit import audit
from preflearn.tables.problems._labels import errors_by_category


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
