"""What changes nothing in the data changes nothing in the result: names, the order of rows or columns, the layout."""

import numpy as np
import polars as pl
import pytest

from preflearn import tables
from preflearn.tables import Features, Hyperparameters, TableModel

SEEDS = pytest.mark.parametrize("seed", range(3))
ITEMS = [f"item {letter}" for letter in "abcde"]


def shuffled(rows, rng):
    return rows[rng.permutation(len(rows))].select(rng.permutation(rows.columns).tolist())


def renaming(rng):
    return dict(zip(ITEMS, rng.permutation(["Zed", "7", "Łódź", "b c", "north"]).tolist(), strict=True))


def scores(result, names=None):
    found = dict(result.rows["item", "score"].rows())
    return [found[item if names is None else names[item]] for item in ITEMS]


def games(rng):
    pairs = np.array([rng.permutation(5)[:2] for _ in range(80)])
    lead = pairs[:, 1] - pairs[:, 0] + rng.integers(-3, 4, 80)
    first, second = np.array(ITEMS)[pairs].T
    winner = np.select([lead > 0, lead < 0], ["left", "right"], "tie")
    return pl.DataFrame({"left": first, "right": second, "winner": winner})


def swapped(rows, rng):
    other = rows.select(left="right", right="left", winner=pl.col("winner").replace({"left": "right", "right": "left"}))
    is_swapped = rng.random(len(rows)) < 0.5
    return pl.concat([rows.filter(~is_swapped), other.filter(is_swapped)])


@SEEDS
def test_leaderboards(seed):
    rng = np.random.default_rng(seed)
    rows = games(rng)
    expected = pytest.approx(scores(tables.leaderboard(rows)), abs=1e-6)
    assert scores(tables.leaderboard(shuffled(swapped(rows, rng), rng))) == expected
    names = renaming(rng)
    assert scores(tables.leaderboard(rows.with_columns(pl.col("left", "right").replace(names))), names) == expected
    points = {f"{side}_score": (pl.col("winner") == side) * 1 for side in ("left", "right")}
    assert scores(tables.leaderboard(shuffled(rows.with_columns(**points).drop("winner"), rng))) == expected


@SEEDS
def test_pairs(seed):
    rng = np.random.default_rng(seed)
    rows = games(rng)
    items = pl.DataFrame({"name": ITEMS, "size": rng.normal(size=5), "age": rng.normal(size=5)})

    def fitted(rows, items):
        return TableModel(tables.Pairs(), hyperparameters=Hyperparameters(C=1.0, tol=1e-8), cv=0).fit(rows, items=items)

    expected = pytest.approx(fitted(rows, items).predict(items), abs=1e-3)
    assert fitted(shuffled(swapped(rows, rng), rng), shuffled(items, rng)).predict(items) == expected
    names = renaming(rng)
    items = items.with_columns(pl.col("name").replace(names))
    assert fitted(rows.with_columns(pl.col("left", "right").replace(names)), items).predict(items) == expected


@SEEDS
@pytest.mark.parametrize("method", ["borda", "plackett-luce"])
def test_rankings(seed, method):
    rng = np.random.default_rng(seed)
    orders = np.argsort(np.arange(5) + 2 * rng.normal(size=(30, 5)), axis=1)
    ranks = pl.DataFrame(np.argsort(orders, axis=1) + 1, ITEMS, orient="row")
    places = pl.DataFrame(np.array(ITEMS)[orders].tolist(), [f"Rank {place + 1}" for place in range(5)], orient="row")
    long = ranks.with_row_index("voter").unpivot(index="voter", variable_name="item", value_name="rank")
    joined = places.select(order=pl.concat_str(pl.all(), separator=">"))
    expected = pytest.approx(scores(tables.aggregate(ranks, method=method)), abs=1e-6)
    for rows in (ranks, places, long, joined):
        assert scores(tables.aggregate(shuffled(rows, rng), method=method)) == expected
    names = renaming(rng)
    for rows in (ranks.rename(names), long.with_columns(pl.col("item").replace(names))):
        assert scores(tables.aggregate(rows, method=method), names) == expected


@SEEDS
def test_choices(seed):
    rng = np.random.default_rng(seed)
    price, time = rng.integers(1, 9, (2, 100, 5))
    choice = (-0.5 * price - 0.2 * time + rng.gumbel(size=(100, 5))).argmax(axis=1)
    columns = {"set": np.arange(100).repeat(5), "option": ITEMS * 100, "price": price.ravel(), "time": time.ravel()}
    long = pl.DataFrame(columns | {"chosen": (choice[:, None] == np.arange(5)).ravel()})
    wide = long.pivot("option", index="set", values=["price", "time"]).with_columns(choice=np.array(ITEMS)[choice])

    def coefficients(rows):
        estimates = TableModel(tables.Choice(), cv=0).fit(rows).inspect().rows
        return estimates.filter(pl.col("term").is_in(["price", "time"])).sort("term")[:, 1:3].to_numpy()

    renamed = long.with_columns(pl.col("option").replace(renaming(rng)))
    for rows in (long, wide, renamed):
        assert coefficients(shuffled(rows, rng)) == pytest.approx(coefficients(long), rel=1e-6)


@SEEDS
@pytest.mark.parametrize("problem", [tables.Rank(), tables.Ordinal(), tables.Classify(), tables.OddsRatios()], ids=repr)
def test_rows_with_features(seed, problem):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, 90))
    columns = {"query": np.arange(90) // 6, "x": x, "z": z, "kind": rng.choice(ITEMS, 90)}
    rows = pl.DataFrame(columns | {"grade": np.digitize(x + z + rng.normal(size=90), [-1, 1])})
    settings = {"features": Features(ignore=() if problem.task == "rank" else "query"), "cv": 0}
    if problem.task != "ordered-logit":
        settings["hyperparameters"] = Hyperparameters(C=1.0, loss="logistic", tol=1e-8)
    expected = TableModel(problem, **settings).fit(rows).predict(rows)
    renamed = rows.with_columns(pl.col("kind").replace(renaming(rng)))
    assert TableModel(problem, **settings).fit(shuffled(renamed, rng)).predict(renamed) == pytest.approx(
        expected, abs=1e-3
    )


@SEEDS
def test_recommendations(seed):
    rng = np.random.default_rng(seed)
    users, items = np.divmod(rng.permutation(100)[:60], 5)
    rows = pl.DataFrame({"user": users, "item": np.array(ITEMS)[items], "stars": rng.integers(1, 6, 60)})
    model = TableModel(tables.Recommend(), model="item-to-item", cv=0)
    expected = model.fit(rows).predict(rows)
    renamed = rows.with_columns(pl.col("item").replace(renaming(rng)))
    assert model.fit(shuffled(renamed, rng)).predict(renamed) == pytest.approx(expected, abs=1e-5)


def test_the_order_of_the_columns_breaks_no_tie():
    ranks = pl.DataFrame({"Oak": [1, 2], "Elm": [2, 1], "Ash": [3, 3]})
    assert tables.aggregate(ranks).table.equals(tables.aggregate(ranks.select("Ash", "Elm", "Oak")).table)
