"""Best-worst scores and Plackett-Luce intervals, against the conditional logit with a constant per item."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from preflearn import ChoiceModel, PlackettLuce
from preflearn.consensus import best_worst, plackett_luce_bounds

NAMES = np.array(["ash", "elm", "fir", "oak", "yew"])


def answers(rng, n=200):
    shown = np.array([rng.permutation(5)[:4] for _ in range(n)])
    utility = shown / 2 + rng.gumbel(size=shown.shape)
    return shown, utility.argmax(axis=1), utility.argmin(axis=1)


def centred(model):
    """Return the constants as scores that sum to 0, with their standard errors."""
    centre = (np.eye(5) - 1 / 5)[:, 1:]
    return centre @ model.coef_, np.sqrt(np.diag(centre @ model.covariance_ @ centre.T))


@pytest.mark.parametrize(("by_person", "critical"), [(False, 1.959964), (True, 2.093024)])
def test_best_worst_scores_and_intervals(by_person, critical, rng, monkeypatch):
    monkeypatch.setattr("preflearn._utils.sandwich._MAX_CLUSTERS", 0)  # best_worst takes the plain correction.
    shown, best, worst = answers(rng)
    rows, people = np.arange(200), np.arange(200) // 10 if by_person else None
    table = best_worst(shown, shown[rows, best], shown[rows, worst], people=people, alpha=0).sort("item")
    marks = (np.eye(4)[best] - np.eye(4)[worst]).ravel()
    model = ChoiceModel(answers="best-worst", omit=["x0"]).fit(
        np.zeros((800, 1)), marks, rows.repeat(4), options=shown.ravel(), people=people.repeat(4) if by_person else None
    )
    scores, errors = centred(model)
    np.testing.assert_allclose(table["score"], scores, atol=1e-6)
    np.testing.assert_allclose(table["upper"] - table["score"], critical * errors, rtol=1e-5)


def test_plackett_luce_intervals(rng, cli):
    Y = np.argsort(np.argsort(-np.arange(5) / 2 - rng.gumbel(size=(80, 5)))) + 1
    model = ChoiceModel(answers="ranks", omit=["x0"])
    scores, errors = centred(model.fit(np.zeros((400, 1)), Y.ravel(), np.arange(400) // 5, options=np.arange(400) % 5))
    np.testing.assert_allclose(
        plackett_luce_bounds(PlackettLuce(0).fit(Y), Y, None)["lower"], scores - 1.959964 * errors, atol=1e-5
    )
    pl.DataFrame(Y, schema=list(NAMES)).write_csv("ranks.csv")
    assert list(cli("aggregate ranks.csv --method plackett-luce").rows[0]) == ["rank", "item", "score"]
    upper = cli("aggregate ranks.csv --method plackett-luce --intervals").column("upper")
    np.testing.assert_allclose(
        sorted(upper), np.sort(plackett_luce_bounds(PlackettLuce().fit(Y), Y, None)["upper"]), atol=1e-5
    )
    cli("aggregate ranks.csv --intervals", fails="needs --method plackett-luce")


def test_picks_may_be_names_or_positions(rng, cli):
    shown, best, worst = answers(rng)
    table = pl.DataFrame(NAMES[shown], schema=[f"Item{place}" for place in (1, 2, 3, 4)])
    names = NAMES[shown[np.arange(200), [best, worst]]]
    table.with_columns(BestItem=names[0], WorstItem=names[1]).write_csv("names.csv")
    table.with_columns(best=best + 1, worst=worst + 1).write_csv("positions.csv")
    found = cli("aggregate names.csv --layout best-worst --report page.html")
    assert found.column("item", str) == list(NAMES[::-1])
    assert found.out == cli("aggregate positions.csv --layout best-worst").out
    assert json.loads(cli("aggregate names.csv --layout best-worst --json").out)["answers"] == 200
    cli("aggregate positions.csv", fails="Pass --layout best-worst")


@pytest.mark.parametrize(
    ("row", "message"),
    [("a,b,c,d,a", "'d' in 'best' is not among"), ("a,b,c,a,a", "also the worst"), ("a,a,c,a,c", "shown twice")],
)
def test_a_bad_answer_is_named_by_its_line(row, message, cli):
    Path("rows.csv").write_text(f"item1,item2,item3,best,worst\na,b,,a,b\n{row}\n")
    assert "line 3" in cli("aggregate rows.csv --layout best-worst", fails=message).err
