"""What a web handler asks of a loaded recommender or reward model."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import preflearn
from preflearn.tables import Pairs, Recommend, TableModel

N_ITEMS = 30
GOOD = ["clear", "kind", "correct", "careful"]
BAD = ["rude", "wrong", "vague", "sloppy"]


def seen_by(user):
    """Even users like the even items, and odd users the odd ones."""
    return np.random.default_rng(user).permutation(np.arange(user % 2, N_ITEMS, 2))[:8].tolist()


@pytest.fixture(scope="module", params=["factors", "item-to-item"])
def saved(request, tmp_path_factory):
    rows = [{"user": user, "item": item} for user in range(60) for item in seen_by(user)]
    problem = Recommend(factors=2) if request.param == "factors" else Recommend(ridge=5)
    path = tmp_path_factory.mktemp("recommender") / "model.plm"
    preflearn.save(TableModel(problem).fit(rows), path)
    return path


def naive_list(model, user, candidates, k):
    unseen = [item for item in candidates if item not in seen_by(user)]
    scores = model.predict([{"user": user, "item": item} for item in unseen])
    best = np.argsort(-scores)[:k]
    return [str(unseen[place]) for place in best], scores[best]


@pytest.mark.parametrize("user", [2, 2.0, "2", np.int64(2)], ids=repr)
def test_a_user_is_known_however_the_number_is_written(saved, user):
    model = preflearn.load(saved)
    assert model.recommend(user, 4).tolist() == naive_list(model, 2, range(N_ITEMS), 4)[0]


def test_an_unknown_user_gets_a_warning(saved):
    with pytest.warns(UserWarning, match="popular"):
        assert len(preflearn.load(saved).recommend("nobody", 4)) == 4


def test_among_and_exclude_leave_the_best_of_the_rest_with_their_scores(saved):
    model = preflearn.load(saved)
    items, scores = model.recommend(3, 5, among=range(20), exclude=[1, 2, 3], return_scores=True)
    expected, expected_scores = naive_list(model, 3, [0, *range(4, 20)], 5)
    assert items.tolist() == expected
    np.testing.assert_allclose(scores, expected_scores, atol=1e-5)


@pytest.mark.parametrize(
    "kind",
    [list, np.array, pd.Series, lambda items: pl.DataFrame({"item": items})],
    ids="list array series frame".split(),
)
def test_a_table_of_recommendations_takes_among(saved, kind):
    model = preflearn.load(saved)
    found = model.predict_table([{"user": 3}], top=3, among=kind(list(range(20))))
    expected, scores = naive_list(model, 3, range(20), 3)
    assert found["item"].to_list() == list(map(int, expected))
    np.testing.assert_allclose(found["score"], scores, atol=1e-5)


def test_the_command_takes_a_file_for_among(cli, saved):
    pl.DataFrame({"item": range(20)}).write_csv("stock.csv")
    pl.DataFrame({"user": [3]}).write_csv("users.csv")
    found = cli("predict --top 3 --among stock.csv", saved, "users.csv")
    assert found.column("item", str) == naive_list(preflearn.load(saved), 3, range(20), 3)[0]


def test_new_rows_of_a_known_user_join_the_history(saved):
    model = preflearn.load(saved)
    just_seen = model.recommend(2, 3).tolist()
    found = model.predict_table([{"user": 2, "item": item} for item in just_seen], top=3)
    assert len(found) == 3
    assert not set(found["item"]) & {*just_seen, *map(str, seen_by(2))}
    assert all(int(item) % 2 == 0 for item in found["item"])
    assert model.recommend(2, 3).tolist() == just_seen


def test_new_users_are_scored_on_their_later_items_from_their_earlier_ones():
    def history(users):
        rows = [(user, item, 1_700_000_000 + step) for user in users for step, item in enumerate(seen_by(user))]
        return pl.DataFrame(rows, ["user", "item", "timestamp"], orient="row")

    model = TableModel(Recommend(ridge=5), model="item-to-item").fit(history(range(60)))
    users = range(100, 130)
    new = history(users)
    lists = model.predict_table(new.filter(pl.col("timestamp") < 1_700_000_004), top=10)
    recalls = [len({*lists.filter(user=user)["item"]} & {*seen_by(user)[4:]}) / 4 for user in users]
    found = model.evaluate(new.reverse())
    assert found.metrics["recall@10"] == pytest.approx(np.mean(recalls))
    assert found.verdict.beats_baseline
    assert "30 new users" in found.summary()


def comparisons():
    rng = np.random.default_rng(0)

    def answer(words, number):
        return f"{' and '.join(rng.choice(words, 2))} is what answer {number} is, in every way that counts."

    return pl.DataFrame(
        {"prompt": f"Question {n}?", "chosen": answer(GOOD, n), "rejected": answer(BAD, n)} for n in range(40)
    )


@pytest.fixture(scope="module")
def reward_model():
    return TableModel(Pairs(), model="linear").fit(comparisons().drop("prompt"))


@pytest.mark.parametrize("kind", [list, tuple, np.array, pd.Series, pl.Series])
def test_a_reward_model_takes_strings(reward_model, kind):
    texts = ["It is rude and wrong.", "It is clear and kind.", "It is kind but vague."]
    scores = reward_model.predict(kind(texts))
    assert scores[1] > scores[2] > scores[0]
    np.testing.assert_array_equal(scores, reward_model.predict([{"text": text} for text in texts]))
    assert list(reward_model.predict_table(kind(texts))["rank"]) == [3, 1, 2]


def test_a_string_that_names_a_file_is_still_a_text(reward_model, tmp_path):
    path = tmp_path / "answers.csv"
    path.write_text("text\nclear\nrude\n")
    assert reward_model.predict([str(path)]).shape == (1,)
    assert reward_model.predict(path).shape == (2,)


def test_each_prompt_gets_its_own_best_answer():
    rows = [
        {"prompt": f"Why {n}?", "text": f"It is {word}."} for n in range(4) for word in (BAD[n], GOOD[n], BAD[n - 1])
    ]
    best = TableModel(Pairs(), model="linear").fit(comparisons()).predict_table(rows, top=1)
    assert best.select("prompt", "text").rows() == [(f"Why {n}?", f"It is {GOOD[n]}.") for n in range(4)]
