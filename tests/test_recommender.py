import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from preflearn import Recommender, load, save
from preflearn.metrics import pairwise_accuracy
from preflearn.recommenders._factors import History, _unseen_item

USERS, ITEMS = (grid.ravel() for grid in np.meshgrid(np.arange(60), np.arange(30)))
LIKES = USERS % 3 == ITEMS % 3
IS_KNOWN = np.random.default_rng(0).random(len(USERS)) < 0.7


def test_unseen_items_are_drawn_evenly():
    seen = np.array([9, 0, 1, 4, 6])
    history = History(np.array([0, 1, 5]), seen, seen, seen, seen)
    assert [_unseen_item(history, 1, 8, draw) for draw in (0.1, 0.3, 0.6, 0.9)] == [2, 3, 5, 7]


@pytest.mark.parametrize("loss", ["logistic", "hinge", "squared_hinge", "exponential", "sigmoid"])
def test_implicit_feedback_finds_each_taste_and_leaves_out_the_seen(loss, tmp_path):
    seen = LIKES & IS_KNOWN
    save(
        Recommender(loss=loss, n_factors=2, n_epochs=200).fit([("u", u) for u in USERS[seen].tolist()], ITEMS[seen]),
        tmp_path / "m",
    )
    model = load(tmp_path / "m")
    lists = [model.recommend(("u", user), 1) for user in range(60) if (LIKES & ~IS_KNOWN)[user == USERS].any()]
    tastes = [user % 3 for user in range(60) if (LIKES & ~IS_KNOWN)[user == USERS].any()]
    assert np.mean(np.ravel(lists) % 3 == tastes) > 0.9  # One in eight would be right by chance.
    for user in range(10):
        assert len(model.recommend(("u", user), 99)) == 30 - (seen & (user == USERS)).sum()
    assert model.recommend("new", 1) == np.bincount(ITEMS[seen]).argmax()
    assert model.predict(["new"], [99]) == 0


@pytest.mark.parametrize("feedback", ["pairwise", "ordinal"])
def test_ratings(feedback):
    ratings = 1 + 2 * LIKES + USERS % 2
    model = Recommender(feedback=feedback).fit(USERS[IS_KNOWN], ITEMS[IS_KNOWN], ratings[IS_KNOWN])
    new = USERS[~IS_KNOWN], ITEMS[~IS_KNOWN]
    assert pairwise_accuracy(ratings[~IS_KNOWN], model.predict(*new), groups=new[0]) > 0.97
    if feedback == "ordinal":
        assert np.abs(model.predict_rating(*new) - ratings[~IS_KNOWN]).mean() < 0.3
    with pytest.raises(ValueError, match="needs ratings"):
        model.fit(USERS, ITEMS)
    with pytest.raises(ValueError, match="No user prefers"):
        model.fit(USERS, ITEMS, np.ones(len(USERS)))


def test_the_commands(cli):
    frame = pl.DataFrame({"user": [f"{user:03}" for user in USERS], "item": ITEMS})
    frame.filter(LIKES & IS_KNOWN).write_csv("seen.csv")
    frame.filter(LIKES & ~IS_KNOWN).write_csv("later.csv")
    Path("users.csv").write_text("user\n007\nnew\n007\n")
    cli("train recommend seen.csv -o m.plm")
    assert json.loads(cli("evaluate m.plm later.csv --json").out)["metrics"]["ndcg@10"] > 0.9
    best = cli("predict m.plm users.csv --top 2")
    assert (best.column("user", str), best.column("item", int)[0] % 3) == (["007", "007", "new", "new"], 1)
    assert len(cli("predict m.plm later.csv").column("score")) == (LIKES & ~IS_KNOWN).sum()


def test_the_score_is_ndcg_of_the_recommendations():
    model = Recommender().fit([1, 2, 3, 3, 4, 4], ["a", "a", "a", "b", "b", "c"])
    assert model.recommend("new").tolist() == ["a", "b", "c"]
    assert model.score(["new", "new"], ["b", "unknown"]) == pytest.approx(1 / np.log2(3) / (1 + 1 / np.log2(3)))
