"""Recommendations: their quality, and the time to train and to answer."""

import numpy as np
import polars as pl
from scipy import sparse

from benchmarks.harness import benchmark, data, extra_memory, say, timed, train
from preflearn import Recommender
from preflearn.preprocessing import TableEncoder

DISCOUNT = 1 / np.log2(np.arange(10) + 2)


class MovieLens:
    def __init__(self):
        table = pl.read_csv(data("ratings", "movielens_small", "ratings.csv.gz")).sort("timestamp", maintain_order=True)
        self.users, self.items = (np.unique(table[name], return_inverse=True)[1] for name in ("userId", "movieId"))
        self.ratings, self.times = table["rating"].to_numpy(), table["timestamp"].to_numpy()
        age = table.select(pl.int_range(pl.len()).over("userId") / pl.len().over("userId")).to_series().to_numpy()
        self.is_past, self.is_early = age < 0.8, age < 0.64

    def quality(self, recommend, is_held):
        wanted = {user: self.items[is_held & (self.users == user)] for user in np.unique(self.users)}
        return np.mean(
            [np.isin(recommend(user), own) @ DISCOUNT / DISCOUNT[: len(own)].sum() for user, own in wanted.items()]
        )

    def seen(self, is_known):
        ones = np.ones(is_known.sum(), dtype=np.float32)
        return sparse.csr_matrix((ones, (self.users[is_known], self.items[is_known])))

    def ours(self, with_ratings=False, with_times=False, **settings):
        rows = self.is_past
        ratings, times = self.ratings[rows] if with_ratings else None, self.times[rows] if with_times else None
        return Recommender(**settings).fit(self.users[rows], self.items[rows], ratings, times=times).recommend

    def by_plain_train(self, with_ratings=False, with_times=False):
        columns = {"user": self.users, "item": self.items}
        if with_ratings:
            columns["rating"] = self.ratings
        if with_times:
            columns["timestamp"] = self.times
        past = pl.DataFrame(columns).filter(self.is_past)
        lists = train("recommend", past).predict_table(past.select("user").unique(), top=10)
        lists = lists.select("user", "item").cast(pl.Int64)
        return lambda user: lists.filter(user=user)["item"].to_numpy()

    def peer(self, kind, is_known, **settings):
        matrix, model = self.seen(is_known), kind(num_threads=1, random_state=0, **settings)
        model.fit(matrix, show_progress=False)
        return lambda user: model.recommend(user, matrix[user])[0]

    def tuned(self, kind, grid):
        is_held = self.is_past & ~self.is_early
        return max(grid, key=lambda settings: self.quality(self.peer(kind, self.is_early, **settings), is_held))


@benchmark
def recommendation():
    """MovieLens small, each user's last 20% held out; NDCG@10. Peers are tuned on the 16% before that"""
    films = MovieLens()
    known = films.seen(films.is_past).toarray()
    counts = known.sum(axis=0)
    say(f"popularity: {films.quality(lambda user: np.argsort(-counts * (1 - known[user]))[:10], ~films.is_past):.4f}")
    for given in ({}, {"with_times": True}, {"with_ratings": True}, {"with_ratings": True, "with_times": True}):
        for model in ("factors", "item-to-item", "auto"):
            say(f"{model}, {list(given)}: {films.quality(films.ours(model=model, **given), ~films.is_past):.4f}")
        say(f"plain train, {list(given)}: {films.quality(films.by_plain_train(**given), ~films.is_past):.4f}")

    from implicit.als import AlternatingLeastSquares
    from implicit.bpr import BayesianPersonalizedRanking

    bpr = [
        {"factors": 64, "iterations": 60, "learning_rate": rate, "regularization": alpha}
        for rate in (0.01, 0.05)
        for alpha in (0.003, 0.01, 0.03)
    ]
    als = [
        {"factors": 64, "alpha": alpha, "regularization": penalty} for alpha in (1, 4) for penalty in (1, 10, 30, 100)
    ]
    for kind, grid in ((BayesianPersonalizedRanking, bpr), (AlternatingLeastSquares, als)):
        settings = films.tuned(kind, grid)
        quality = films.quality(films.peer(kind, films.is_past, **settings), ~films.is_past)
        say(f"implicit's {kind.__name__}, {settings}: {quality:.4f}")


@benchmark
def recommendation_new_items():
    """MovieLens small with its table of genres: the places that films without a rating take, and how often they hit"""
    films = MovieLens()
    ratings = pl.read_csv(data("ratings", "movielens_small", "ratings.csv.gz")).sort("timestamp", maintain_order=True)
    catalogue = pl.read_csv(data("ratings", "movielens_small", "movies.csv.gz"))
    genres = TableEncoder(texts=["genres"]).fit_transform(catalogue.select("genres"))
    past = ratings.filter(films.is_past)
    later = ratings.filter(~films.is_past)
    pairs = later.select(user="userId", item="movieId", is_hit=True)
    for name in ("factors", "item-to-item"):
        plain = Recommender(model=name).fit(past["userId"], past["movieId"], past["rating"])
        model = plain.with_items(catalogue["movieId"], genres)
        lists = model.recommend_many().join(pairs, on=["user", "item"], how="left")
        is_hit = lists["is_hit"].is_not_null().to_numpy()
        is_new = ~np.isin(lists["item"], plain.items_)
        without, quality = (one.score(later["userId"], later["movieId"]) for one in (plain, model))
        say(f"{name}: NDCG@10 {quality:.4f}, and {without:.4f} without the table")
        for kind, rows in (("new", is_new), ("known", ~is_new)):
            say(f"  {kind} films: {rows.sum():,} places, {is_hit[rows].sum()} hits")


@benchmark
def recommendation_training():
    """Seconds to train on MovieLens small, at the defaults"""
    from implicit.bpr import BayesianPersonalizedRanking

    films = MovieLens()
    for model in ("factors", "item-to-item"):
        say(f"{model}: {timed(lambda model=model: films.ours(model=model))[0]:.2f} s")
    say(f"implicit's BPR: {timed(lambda: films.peer(BayesianPersonalizedRanking, films.is_past))[0]:.2f} s")


def simulated(n_users, n_items):
    """Each user has 20 items, of which a few are far more popular than the rest."""
    draws = np.random.default_rng(0).random(20 * n_users)
    return np.arange(n_users).repeat(20), (n_items * draws**2).astype(int)


@benchmark
def recommendation_latency():
    """One call of `recommend` among 2,000 items, as the users grow"""
    for model in ("factors", "item-to-item"):
        for n_users in (500, 5_000, 50_000):
            fitted = Recommender(model=model, n_epochs=2).fit(*simulated(n_users, 2_000))
            seconds = timed(lambda fitted=fitted: [fitted.recommend(user) for user in range(500)])[0]
            say(f"{model}, {n_users:,} users: {seconds / 500 * 1e6:.0f} µs")


@benchmark
def recommendation_time_limit():
    """model="auto" under a time limit, on 200,000 rows of 49,000 items"""
    rng = np.random.default_rng(0)
    users = rng.integers(20_000, size=200_000)
    items = rng.integers(50_000, size=200_000)
    Recommender().fit(*simulated(10, 100))  # Compiles.
    for limit in (10, 30):
        model = Recommender(model="auto", time_limit=limit)
        seconds = timed(lambda model=model: model.fit(users, items), runs=1, warm_up=False)[0]
        say(f"a limit of {limit} s: {seconds:.1f} s, {model.model_}")


@benchmark
def recommendation_memory():
    """Item-to-item past its limit of 10,000 inputs: 50,000 users and 20,000 items"""
    users, items = simulated(50_000, 20_000)
    megabytes, model = extra_memory(lambda: Recommender(model="item-to-item").fit(users, items))
    say(f"{megabytes:,.0f} MB at the peak; {model.item_weights_.nnz:,} weights")
