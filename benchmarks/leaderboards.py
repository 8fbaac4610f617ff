"""Leaderboards: the learned prior, forecasts over time, weighing judges, and very many items."""

import warnings
from functools import partial

import numpy as np
import polars as pl
from scipy import stats
from scipy.special import expit, log_expit

from benchmarks.consensus import logistic_regression
from benchmarks.gaussian_process import random_pairs
from benchmarks.harness import benchmark, data, say, timed
from preflearn.consensus import BradleyTerry, DynamicRatings, weigh_judges


def log_loss(chances, outcome):
    return -np.mean(outcome * np.log(chances) + (1 - outcome) * np.log1p(-chances))


def elo(pairs, outcome, k, advantage):
    ratings, chances = {}, []
    for (first, second), result, bonus in zip(pairs.tolist(), outcome.tolist(), advantage.tolist(), strict=True):
        ours, theirs = ratings.get(first, 0.0), ratings.get(second, 0.0)
        chances.append(chance := 1 / (1 + 10 ** ((theirs - ours - bonus) / 400)))
        ratings[first], ratings[second] = ours + k * (result - chance), theirs - k * (result - chance)
    return np.array(chances)


def compare_forecasts(pairs, outcome, times, home, is_tuning, is_test, variants):
    settings = [(k, bonus) for k in (16, 20, 24, 28, 32, 40, 48) for bonus in ((0, 50, 65, 80) if home.any() else (0,))]
    runs = {(k, bonus): elo(pairs, outcome, k, bonus * home) for k, bonus in settings}
    k, bonus = min(runs, key=lambda setting: log_loss(runs[setting][is_tuning], outcome[is_tuning]))
    tuned = log_loss(runs[k, bonus][is_test], outcome[is_test])
    say(f"{is_test.sum():,} test games. Elo, K={k}, home {bonus}: {tuned:.4f}")
    for name, options in variants.items():
        seconds, model = timed(
            partial(DynamicRatings(in_order=True).fit, pairs, outcome, times=times, **options), 1, warm_up=False
        )
        say(f"{name}: {log_loss(model.forecasts_[is_test], outcome[is_test]):.4f}, {seconds:.1f} s")


@benchmark
def forecasts():
    """Log loss of forecasts from earlier games alone. Elo is tuned on the ten seasons before the test."""
    matches = pl.read_csv(data("pairs", "atp_tennis", "matches.csv.gz"), try_parse_dates=True, infer_schema_length=None)
    matches = matches.filter(pl.col("completed") == 1, pl.col("winner_id") != pl.col("loser_id"))
    season, ones = matches["season"].to_numpy(), np.ones(len(matches))
    say(f"ATP tennis, {len(matches):,} completed matches, tested on 2015-24")
    variants = {"DynamicRatings": {}, "with a skill per surface": {"contexts": matches["surface"].fill_null("unknown")}}
    pairs, is_tuning = matches["winner_id", "loser_id"].to_numpy(), (season >= 2005) & (season < 2015)
    compare_forecasts(pairs, ones, matches["date"], 0 * ones, is_tuning, season >= 2015, variants)

    games = pl.read_csv(data("pairs", "nfl_elo", "games.csv.gz"), try_parse_dates=True, infer_schema_length=None)
    season, outcome, home = games["season"].to_numpy(), games["result1"].to_numpy(), 1 - games["neutral"].to_numpy()
    is_tuning, is_test = (season >= 2000) & (season < 2010), (season >= 2010) & (outcome != 0.5)
    published = log_loss(games["elo_prob1"].to_numpy()[is_test], outcome[is_test])
    say(f"NFL, {len(games):,} games, tested on the decided ones of 2010-20. FiveThirtyEight: {published:.4f}")
    variants = {
        "DynamicRatings": {"covariates": home},
        "with score margins": {"covariates": home, "margins": games["score1"] - games["score2"]},
    }
    compare_forecasts(games["team1", "team2"].to_numpy(), outcome, games["date"], home, is_tuning, is_test, variants)


def plain_and_weighed(pairs, outcome, judges):
    found = weigh_judges(pairs, outcome, judges=judges)
    with warnings.catch_warnings(action="ignore"):  # Topics never meet.
        return [BradleyTerry(1).fit(pairs, outcome, weight) for weight in (None, found.weight)], found.table


@benchmark
def judges():
    """Each pair of figures: votes counted equally, then votes weighed by their judge's reliability"""
    folder = data("text_pairs", "ukpconvarg1")
    votes = pl.read_csv(folder / "votes.csv.gz").join(
        pl.read_csv(folder / "pairs.csv.gz").select("pair", "a", "b"), on="pair", maintain_order="left"
    )
    pairs, worker = votes["a", "b"].to_numpy(), votes["worker"].to_numpy()
    outcome = votes["winner"].replace_strict({"a": 1.0, "tie": 0.5, "b": 0.0}).to_numpy()
    # The authors' labels come from these same votes, so the measure is other workers' raw votes.
    for careless in (0, 0.3):
        rng, hits = np.random.default_rng(0), []
        fold, is_careless = rng.integers(5, size=worker.max() + 1)[worker], rng.random(worker.max() + 1) < careless
        seen = np.where(is_careless[worker], rng.integers(2, size=len(outcome)), outcome)
        for held_out in range(5):
            train = fold != held_out
            test = ~train & (outcome != 0.5) & np.isin(pairs, pairs[train]).all(axis=1)
            models, _ = plain_and_weighed(pairs[train], seen[train], worker[train])
            chances = np.array([model.predict_proba(pairs[test]) for model in models])
            hits.append(np.where(outcome[test] == 1, chances, 1 - chances))
        right = np.concatenate(hits, axis=1)
        say(f"UKPConvArg1, {careless:.0%} of workers replaced by coins, on held-out workers' decided votes:")
        say(f"  accuracy {(right > 0.5).mean(axis=1).round(4)}, log loss {-np.log(right).mean(axis=1).round(4)}")
    say(f"named unreliable in the raw votes: {plain_and_weighed(pairs, outcome, worker)[1]['unreliable'].sum()}")

    for n_careless in (0, 6, 10):
        rng, taus, named = np.random.default_rng(0), [], []
        for _ in range(30):
            truth, pairs, judge = rng.normal(size=50), random_pairs(50, 3000, rng), rng.integers(20, size=3000)
            careless_chance = np.where(judge % 2, 0.5, 0.9)  # Some toss a coin, and some mostly click the first.
            chance = np.where(judge < n_careless, careless_chance, expit(-np.diff(truth[pairs])[:, 0]))
            models, table = plain_and_weighed(pairs, rng.random(3000) < chance, judge)
            taus.append([stats.kendalltau(model.scores_, truth)[0] for model in models])
            named.append(table.sort("judge")["unreliable"].to_numpy())
        named = np.array(named)
        say(
            f"simulated, {n_careless} of 20 careless: Kendall's tau {np.mean(taus, axis=0).round(3)}; "
            f"named {named[:, :n_careless].sum()} of {30 * n_careless} careless, {named[:, n_careless:].sum()} careful"
        )


def share_covered(model, truth):
    board = model.leaderboard().sort("item")
    centred = truth[model.items_] - truth[model.items_].mean()
    return np.mean((board["lower"].to_numpy() < centred) & (centred < board["upper"].to_numpy()))


@benchmark
def learned_prior():
    """Bradley-Terry's default on random games: how often 95% intervals hold the truth, and what a newcomer changes"""
    for n_items, n_games, runs in ((60, 600, 400), (4000, 8000, 10)):
        say(f"{n_items:,} items, {n_games:,} games, {runs} runs:")
        for spread in (0.5, 1, 2.2, 3):
            rng, covered, learned, moves, all_moves = np.random.default_rng(0), [], [], [], []
            for _ in range(runs):
                truth, pairs = spread * rng.normal(size=n_items), random_pairs(n_items, n_games, rng)
                outcome = rng.random(n_games) < expit(-np.diff(truth[pairs])[:, 0])
                beaten = pairs[0, 0]
                with warnings.catch_warnings(action="ignore", category=UserWarning):  # An item may never lose.
                    model = BradleyTerry().fit(pairs, outcome)
                    after = BradleyTerry().fit(np.vstack([pairs, [n_items, beaten]]), np.append(outcome, True))
                covered.append(share_covered(model, truth))
                learned.append(model.spread_)
                # A difference near 0 changes by any percentage, so the unit is that between first and last.
                change = (after.scores_[:-1] - model.scores_) / np.ptp(model.scores_)
                moves.append(np.ptp(change[model.items_ != beaten]))
                all_moves.append(np.ptp(change))
            say(
                f"  spread {spread}: learned {np.median(learned):.2f}, {np.mean(covered):.1%} hold the truth. One more "
                f"item with one win moves a difference by at most {max(moves):.1%} of the board's range, "
                f"or {max(all_moves):.1%} (median {np.median(all_moves):.1%}) with the item that it beat"
            )


def simulated_games(n_items):
    rng = np.random.default_rng(0)
    pairs, truth = random_pairs(n_items, 1_000_000, rng), rng.normal(size=n_items)
    return np.where(rng.random((len(pairs), 1)) < expit(-np.diff(truth[pairs])), pairs, pairs[:, ::-1]), truth


@benchmark
def many_items():
    """Bradley-Terry on 1,000,000 games: the fit of 10,000 items beside a peer, and default intervals for 20,000"""
    pairs, _ = simulated_games(10_000)
    first_won = np.random.default_rng(1).random(len(pairs)) < 0.5
    sides = np.where(first_won[:, None], pairs, pairs[:, ::-1])
    BradleyTerry().fit(random_pairs(1000, 30_000, np.random.default_rng(1)))  # It loads the compiled loops.
    for name, fit, C in (
        ("an outcome per game, and a penalty of 1", lambda: BradleyTerry(alpha=1).fit(sides, first_won), 1),
        ("the defaults, beside no penalty", lambda: BradleyTerry().fit(pairs), np.inf),
    ):
        first, _ = timed(fit, 1, warm_up=False)
        ours, model = timed(fit, 5, warm_up=False)
        theirs, peer = timed(lambda C=C: logistic_regression(pairs, 10_000, C), 5)
        likelihoods = [f"{log_expit(-np.diff(found[pairs])).sum():.2f}" for found in (model.scores_, peer)]
        say(f"10,000 items, {name}: {ours:.3f} s, the first call {first:.3f} s; log-likelihoods {likelihoods}")
        say(f"  LogisticRegression {theirs:.3f} s: {theirs / ours:.1f}x, and {theirs / first:.1f}x the first call")
    pairs, truth = simulated_games(20_000)
    with warnings.catch_warnings(action="ignore"):  # An item may never lose.
        fit, model = timed(lambda: BradleyTerry().fit(pairs), 5)
    seconds, board = timed(model.leaderboard)
    lower, upper = board.sort("item")["lower", "upper"].to_numpy().T
    covered = np.mean((lower < truth - truth.mean()) & (truth - truth.mean() < upper))
    say(
        f"20,000 items: fit {fit:.3f} s, intervals {seconds:.3f} s ({seconds / fit:.1f}x), {covered:.1%} hold the truth"
    )
