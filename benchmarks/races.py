"""Races of horses, jockeys and trainers; and the reliability of a leaderboard."""

import warnings
from collections import defaultdict
from functools import partial

import numpy as np
import polars as pl
from scipy.special import softmax

from benchmarks.harness import benchmark, data, say, timed
from preflearn import DynamicRatings, Runners
from preflearn.tables import leaderboard

KINDS = ["horse_id", "jockey_id", "trainer_id"]


def openskill_strengths(races, **settings):
    """Return each runner's strength before the day of its race."""
    from openskill.models import PlackettLuce

    model = PlackettLuce(**settings)
    ratings = defaultdict(model.rating)
    strengths = []
    for day in races:
        strengths += [sum(ratings[key].mu for key in side) for sides, _ in day for side in sides]
        for sides, places in day:
            rated = model.rate([[ratings[key] for key in side] for side in sides], ranks=list(places))
            for side, own in zip(sides, rated, strict=True):
                ratings.update(zip(side, own, strict=True))
    return np.array(strengths)


def log_loss(table, chances, split):
    winners = table.with_columns(surprise=-np.log(chances)).filter(split=split, result=1)
    return winners.group_by("race_id").agg(pl.mean("surprise"))["surprise"].mean()


@benchmark
def races():
    """Hong Kong's test races, each forecast from earlier days: the winner's log loss. openskill is tuned on `valid`"""
    table = pl.read_csv(data("ltr", "hk_horse_racing", "data.csv.gz"), try_parse_dates=True, infer_schema_length=None)
    table = table.sort("date", "race_id")
    sizes = table.group_by("race_id", maintain_order=True).len()["len"].to_numpy()
    say(f"even chances: {log_loss(table, 1 / sizes.repeat(sizes), 'test'):.4f}")

    def ours(**settings):
        runners = Runners(table[KINDS], table["race_id"], table["result"])
        model = DynamicRatings(**settings).fit(runners, times=table["date"])
        return model, model.forecasts_[runners.side_of_row]

    learning, (model, chances) = timed(ours, 1, warm_up=False)
    seconds, _ = timed(partial(ours, dynamics=model.dynamics_))
    say(f"preflearn: {log_loss(table, chances, 'test'):.4f}; {learning:.0f} s, or with settings given {seconds:.2f} s")
    days = [
        [
            ([list(enumerate(row)) for row in race[KINDS].rows()], race["result"].to_list())
            for race in day.partition_by("race_id")
        ]
        for day in table.partition_by("date")
    ]
    tried = []
    for tau in (25 / 300, 0.25, 0.75):
        slow, strengths = timed(partial(openskill_strengths, days, tau=tau), 1, warm_up=False)
        for scale in np.geomspace(0.01, 1, 21):
            chances = np.concatenate([softmax(scale * own) for own in np.split(strengths, sizes.cumsum()[:-1])])
            tried.append((log_loss(table, chances, "valid"), log_loss(table, chances, "test"), tau, slow))
    _, loss, tau, slow = min(tried)
    say(f"openskill, tau {tau:.2f}: {loss:.4f}; {slow:.1f} s, {slow / seconds:.0f}×")


def simulated_votes(rng, truth, rounds, is_adaptive):
    """Adaptive rounds pair the items that have won equally often."""
    wins = np.zeros(len(truth))
    rows = []
    for _ in range(rounds):
        pairs = np.argsort(is_adaptive * wins + rng.random(len(truth))).reshape(-1, 2)
        is_upset = truth[pairs] @ [1, -1] + rng.logistic(size=len(pairs)) < 0
        pairs[is_upset] = pairs[is_upset, ::-1]
        wins[pairs[:, 0]] += 1
        rows.append(np.column_stack([pairs, rng.integers(10, size=len(pairs))]))
    return pl.DataFrame(np.vstack(rows), ["winner", "loser", "judge"])


@benchmark
def reliability():
    """60 items with 14 votes each, 100 times; and UKPConvArg1's raw votes, topic by topic"""
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(0)
    for spread, is_adaptive in [(spread, is_adaptive) for spread in (0, 1, 2) for is_adaptive in (False, True)]:
        rows = []
        for _ in range(100):
            truth = rng.normal(0, spread, 60)
            board = leaderboard(simulated_votes(rng, truth, 14, is_adaptive))
            own = board.reliability
            true = np.corrcoef(board.rows["score"], truth[board.rows["item"].cast(int)])[0, 1] ** 2 if spread else 0
            rows.append((true, own.separation, own.split_half, own.is_chance, any(map(len, own.misfits().values()))))
        figures = "true {:.2f}, separation {:.2f}, halves {:.2f}; called chance {:.0%}; with a misfit {:.0%}"
        say(f"{spread=}, {is_adaptive=}: " + figures.format(*np.mean(rows, axis=0)))
    folder = data("text_pairs", "ukpconvarg1")
    pairs = pl.read_csv(folder / "pairs.csv.gz").select("pair", "topic", "a", "b")
    votes = pl.read_csv(folder / "votes.csv.gz").join(pairs, "pair").drop("pair")
    rows = []
    for topic in votes.partition_by("topic", include_key=False):
        is_kept = rng.random(len(topic)) < 0.1
        whole, tenth, rest = (leaderboard(own) for own in (topic, topic.filter(is_kept), topic.filter(~is_kept)))
        both = tenth.rows.join(rest.rows, "item")
        found = np.corrcoef(both["score"], both["score_right"])[0, 1] ** 2 / rest.reliability.split_half
        rows.append(
            [
                *(getattr(own.reliability, name) for own in (whole, tenth) for name in ("separation", "split_half")),
                found,
            ]
        )
    figures = (
        "separation {:.2f}, halves {:.2f}; from a tenth of the votes {:.2f} and {:.2f}, where the rest shows {:.2f}"
    )
    say("UKPConvArg1: " + figures.format(*np.mean(rows, axis=0)))
