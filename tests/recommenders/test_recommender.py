import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge

from preflearn import Recommender, load, save
from preflearn.metrics import pairwise_accuracy
from preflearn.recommenders._factors import History, _unseen_item
from preflearn.recommenders._item_to_item import fit_item_weights

USERS, ITEMS = (grid.ravel() for grid in np.meshgrid(np.arange(60), np.arange(30)))
LIKES = USERS % 3 == ITEMS % 3
IS_KNOWN = np.random.default_rng(0).random(len(USERS)) < 0.7
asks_for_unknown_ids = pytest.mark.filterwarnings("ignore:.* rows have an unknown")


def test_unseen_items_are_drawn_evenly():
    seen = np.array([9, 0, 1, 4, 6])
    history = History(np.array([0, 1, 5]), *[seen] * 6)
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
    with pytest.warns(UserWarning, match="unknown user: 'new'. They get the most popular"):
        assert model.recommend("new", 1) == np.bincount(ITEMS[seen]).argmax()
    with pytest.warns(UserWarning, match="unknown (user: 'new'|item: 99)"):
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


@asks_for_unknown_ids
def test_the_score_is_ndcg_of_the_recommendations():
    model = Recommender().fit([1, 2, 3, 3, 4, 4], ["a", "a", "a", "b", "b", "c"])
    assert model.recommend("new").tolist() == ["a", "b", "c"]
    assert model.score(["new", "new"], ["b", "unknown"]) == pytest.approx(1 / np.log2(3) / (1 + 1 / np.log2(3)))


MODELS = ["factors", "item-to-item"]
SEEN = USERS[LIKES & IS_KNOWN], ITEMS[LIKES & IS_KNOWN]


@pytest.mark.parametrize("n_inputs", [12, 7])
@pytest.mark.parametrize("n_users", [5, 40])
def test_item_weights_are_a_ridge_regression_on_the_other_popular_items(n_users, n_inputs, rng, monkeypatch):
    monkeypatch.setattr("preflearn.recommenders._item_to_item.MAX_INPUTS", n_inputs)
    monkeypatch.setattr("preflearn.recommenders._item_to_item._BLOCK", 5)
    X = rng.random((n_users, 12)) * (rng.random((n_users, 12)) < 0.6)
    popular, expected = np.argsort(-np.count_nonzero(X, axis=0), kind="stable")[:n_inputs], np.zeros((12, 12))
    for item in range(12):
        others = popular[popular != item]
        expected[others, item] = Ridge(2.0, fit_intercept=False).fit(X[:, others], X[:, item]).coef_
    np.testing.assert_allclose(fit_item_weights(sparse.csr_array(X), 2.0).toarray(), expected, atol=1e-5)


@pytest.mark.parametrize("model", MODELS)
def test_by_default_liked_items_beat_unseen_ones_and_disliked_ones(model):
    is_disliked = (USERS + 1) % 3 == ITEMS % 3
    rated = IS_KNOWN & (LIKES | is_disliked)
    fitted = Recommender(model=model).fit(USERS[rated], ITEMS[rated], np.where(LIKES, 5, 1)[rated])
    assert fitted.score(USERS[LIKES & ~rated], ITEMS[LIKES & ~rated]) > 0.9
    newcomers = fitted.with_users(["a"] * 4 + ["b"] * 4, [0, 3, 1, 4] * 2, [5, 5, 1, 1, 1, 1, 5, 5])
    assert set(newcomers.recommend("a", 3) % 3) == {0}
    assert set(newcomers.recommend("b", 3) % 3) == {1}


@pytest.mark.parametrize("model", MODELS)
@asks_for_unknown_ids
def test_new_users_change_nothing_else(model, tmp_path):
    fitted = Recommender(model=model).fit(*SEEN)
    before = fitted.predict(USERS, ITEMS)
    save(fitted.with_users(["new", "new", "other", "lost"], [2, 5, 0, 99]), tmp_path / "m.plm")
    grown = load(tmp_path / "m.plm")
    assert set(grown.recommend("new", 8)) == set(range(8, 30, 3))
    assert grown.recommend("lost").tolist() == fitted.recommend("new").tolist()
    np.testing.assert_array_equal([grown.predict(USERS, ITEMS), fitted.predict(USERS, ITEMS)], [before, before])
    alone = fitted.with_users(["other"], [0])
    np.testing.assert_array_equal(alone.predict(["other"], [3]), grown.predict(["other"], [3]))
    assert fitted.with_users([0], [1], replace=True).recommend(0, 1) % 3 == 1


@pytest.mark.parametrize("model", MODELS)
@asks_for_unknown_ids
def test_lists_similar_items_and_new_items(model, tmp_path):
    fitted = Recommender(model=model).fit(*SEEN)
    table = fitted.recommend_many([4, "new"], 5)
    assert table["item"].to_list() == [*fitted.recommend(4, 5), *fitted.recommend("new", 5)]
    assert (np.diff(fitted.predict([4] * 5, fitted.recommend(4, 5))) <= 1e-6).all()
    assert set(fitted.similar(0, 9)) == set(range(3, 30, 3))
    save(fitted.with_items(np.arange(33)[::-1], np.eye(3)[np.arange(33)[::-1] % 3]), tmp_path / "m.plm")
    grown = load(tmp_path / "m.plm")
    assert [grown.predict([user] * 3, [30, 31, 32]).argmax() for user in range(6)] == [0, 1, 2] * 2
    np.testing.assert_allclose(grown.predict(USERS, ITEMS), fitted.predict(USERS, ITEMS), atol=1e-6)


@pytest.mark.parametrize("model", MODELS)
def test_the_latest_items_weigh_most(model):
    fitted = Recommender(model=model, half_life=1).fit(*SEEN)
    days = np.datetime64("2024-01-01") + np.arange(6)
    for times, taste in ((days, 1), (days[::-1], 0)):
        assert fitted.with_users(["new"] * 6, [0, 3, 6, 1, 4, 7], times=times).recommend("new", 1) % 3 == taste


def test_auto_refits_the_best_and_heeds_its_time():
    model = Recommender(model="auto", scoring="recall@3").fit(*SEEN)
    chosen = model.search_.filter("chosen")
    assert chosen["model"].to_list() == [model.model_]
    assert (model.search_["score"] - chosen["score"][0] <= model.search_["noise"]).all()
    assert chosen["score"][0] > model.search_.filter(model="popularity")["score"][0]
    assert len(model.seen_items_) == len(SEEN[0])
    hurried = Recommender(model="auto", time_limit=1e-6).fit(*SEEN)
    assert hurried.search_["model", "score", "chosen"].rows() == [
        ("item-to-item", None, True),
        ("factors", None, False),
    ]
    assert hurried.recommend(1, 1) % 3 == 1


def test_auto_starts_with_the_cheapest_and_skips_what_cannot_finish(monkeypatch):
    monkeypatch.setattr("preflearn.recommenders._recommender.seconds_for_item_weights", lambda *sizes: 1e6)
    monkeypatch.delattr("preflearn.recommenders._recommender.fit_item_weights")
    model = Recommender(model="auto", time_limit=1e4).fit(*SEEN)
    assert model.search_["model"].to_list() == ["factors", "item-to-item", "popularity"]
    assert model.search_["score"].is_null().to_list() == [False, True, False]
    assert model.model_ == "factors"


def test_auto_gives_up_a_trial_that_is_slower_than_foreseen(monkeypatch):
    clock = [0.0]

    def slow_weights(*arguments):
        clock[0] += 100
        return fit_item_weights(*arguments)

    monkeypatch.setattr("time.monotonic", lambda: clock[0])
    monkeypatch.setattr("preflearn.recommenders._recommender.seconds_for_item_weights", lambda *sizes: 1)
    monkeypatch.setattr("preflearn.recommenders._recommender.fit_item_weights", slow_weights)
    assert Recommender(model="auto", time_limit=50).fit(*SEEN).model_ == "factors"
    assert clock == [100]


def test_the_commands_take_new_users_and_a_catalogue(cli):
    dates = [f"2024-03-{1 + item % 28:02}" for item in SEEN[1]]
    pl.DataFrame({"user": SEEN[0], "item": SEEN[1], "day": dates}).write_csv("seen.csv")
    genres = ["jazz|live", "folk|live", "punk"] * 11
    pl.DataFrame({"item": range(33), "title": [f"No. {n}" for n in range(33)], "genres": genres}).write_csv("items.csv")
    Path("new.csv").write_text("user,item\nnew,1\nnew,4\n")
    Path("fresh.csv").write_text("item\n32\n")
    assert "popularity" in cli("train recommend seen.csv --model auto --time day -o m.plm").err
    found = cli("predict m.plm new.csv --top 9 --items items.csv")
    assert set(found.column("title", str)) == {f"No. {n}" for n in range(7, 33, 3)}
    assert cli("predict m.plm fresh.csv --similar --top 1 --items items.csv").column("similar", int)[0] % 3 == 2
    cli("predict m.plm fresh.csv --similar", fails="'32' is unknown")
    assert "33 items" in cli("train recommend seen.csv --items items.csv -o m.plm").err
    assert "for popularity" in cli("evaluate m.plm new.csv").err
    assert json.loads(cli("evaluate m.plm new.csv --json").out)["popularity"].keys() == {"ndcg@10", "recall@10"}
    cli("train recommend seen.csv --model trees -o m.plm", fails="Use one of auto, factors, item-to-item")
    cli("train recommend seen.csv --model factors --ridge 3 -o m.plm", fails="--model item-to-item")
    cli("train recommend seen.csv --model auto --metric mae -o m.plm", fails="ndcg@K or recall@K")
    cli("train rank seen.csv --target day --group user --model factors -o m.plm", fails="does not apply to this task")


def test_a_slip_among_numbered_times_is_named(cli):
    Path("seen.csv").write_text("user,item,day\nu,a,1\nu,b,2\nv,a,3x\n")
    cli("train recommend seen.csv --time day -o m.plm", fails="line 4: '3x' in the column 'day' is not a number")


@pytest.mark.parametrize("written", ["{}", "{}.0"])
def test_a_whole_number_is_one_id_however_it_is_written(written, cli):
    users, items = ([written.format(one) for one in ids] for ids in SEEN)
    pl.DataFrame({"user": [*users, "007"], "item": [*items, items[0]]}).write_csv("seen.csv")
    cli("train recommend seen.csv --model item-to-item -o m.plm")
    model = load("m.plm")
    for user in (2, 2.0, "2", "2.0", np.int32(2)):
        assert float(model.recommend(user, 1)[0]) % 3 == 2
    assert {float(item) % 3 for item in model.similar(4, 3)} == {1}
    assert float(model.with_users([99], [5]).recommend("99", 1)[0]) % 3 == 2
    assert len(model.with_users([2], [1]).users_) == len(model.users_)
    assert model.predict(["007"], [3]) > model.predict([7], [3])
    with pytest.warns(UserWarning, match="'02'"):
        model.recommend_many(["02", 2])
    Path("users.csv").write_text("user\n2\n2.0\n")
    pl.DataFrame({"item": range(30), "title": [f"No. {n}" for n in range(30)]}).write_csv("items.csv")
    titles = cli("predict m.plm users.csv --top 1 --items items.csv").column("title", str)
    assert titles == [f"No. {float(model.recommend(2, 1)[0]):g}"]


def test_the_spellings_of_an_id_train_as_one():
    model = Recommender().fit([2, "2", "2.0", "02"], ["1", 3, 5, 1.0])
    assert (len(model.users_), len(model.items_)) == (2, 3)
    assert model.recommend(2.0).tolist() == []


@pytest.mark.parametrize("model", MODELS)
def test_a_known_user_s_new_rows_join_their_history(model, cli):
    pl.DataFrame({"user": SEEN[0], "item": SEEN[1]}).write_csv("seen.csv")
    cli(f"train recommend seen.csv --model {model} -o m.plm")
    fitted = load("m.plm")
    before = fitted.predict(USERS, ITEMS)
    taken = fitted.recommend(0, 3).tolist()
    pl.DataFrame({"user": 0, "item": taken}).write_csv("new.csv")
    found = cli("predict m.plm new.csv --top 30").column("item", int)
    assert set(found) == set(range(30)) - {*SEEN[1][SEEN[0] == 0], *map(int, taken)}
    assert found == [int(item) for item in fitted.with_users([0] * 3, taken).recommend(0, 30)]

    grown = fitted.with_users([0] * 6, [1, 4, 7, 10, 13, 16])
    own, joined, neither = grown.predict([0] * 3, [taken[0], 19, 20])
    assert min(own, joined) > neither
    np.testing.assert_array_equal(grown.predict(USERS, ITEMS)[USERS > 0], before[USERS > 0])
    np.testing.assert_array_equal(fitted.with_users(*SEEN).predict(USERS, ITEMS), before)


def test_joined_rows_score_as_the_whole_history_does():
    fitted = Recommender(model="item-to-item").fit(*SEEN)
    whole = fitted.with_users(["new"] * 4, [0, 3, 1, 5])
    joined = fitted.with_users(["new"] * 2, [0, 3]).with_users(["new"] * 2, [1, 5])
    np.testing.assert_allclose(joined.predict(["new"] * 30, range(30)), whole.predict(["new"] * 30, range(30)))


def test_a_row_without_its_rating_marks_the_item_as_seen():
    fitted = Recommender(feedback="ordinal", n_epochs=5).fit(USERS[IS_KNOWN], ITEMS[IS_KNOWN], LIKES[IS_KNOWN] * 1)
    best, *rest = fitted.recommend(0, 30)
    assert fitted.with_users([0], [best]).recommend(0, 30).tolist() == rest
    with pytest.raises(ValueError, match="needs ratings"):
        fitted.with_users(["new"], [best])


@pytest.mark.parametrize("model", MODELS)
def test_a_new_item_earns_its_place_by_how_well_features_foretell_scores(model, rng):
    """Of 300 known items, 30 are hits and the rest are rare. Their features are either their kind or a random label."""
    users = np.arange(300).repeat(12)
    is_hit = rng.random(len(users)) < 0.8
    items = np.where(is_hit, rng.integers(10, size=len(users)), rng.integers(10, 100, len(users))) * 3 + users % 3
    fitted = Recommender(model=model, n_factors=8).fit(users, items)
    ids = np.arange(330)
    kind = ids % 3 + 3 * ((ids < 30) | (ids >= 300))

    def share_of_new(labels):
        return np.mean(fitted.with_items(ids, np.eye(6)[labels]).recommend_many(k=5)["item"].to_numpy() >= 300)

    assert share_of_new(kind) > 0.2
    assert share_of_new(rng.integers(3, size=330)) < 0.02


def test_auto_bounds_its_work_without_a_time_limit(monkeypatch):
    monkeypatch.setattr("preflearn.recommenders._recommender.seconds_for_item_weights", lambda *sizes: 1e6)
    model = Recommender(model="auto").fit(*SEEN)
    assert model.search_.filter(model="item-to-item")["detail"].to_list() == ["skipped: too slow for this much data"]


def test_auto_trains_a_model_where_nothing_can_be_held_out():
    with pytest.warns(UserWarning, match="No user has two items"):
        model = Recommender(model="auto").fit(["a", "b", "c"], ["tea", "jam", "jam"])
    assert model.recommend("a", 1).tolist() == ["jam"]
