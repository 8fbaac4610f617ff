"""The results of `aggregate`, and head-to-head records."""

from typing import Any

import polars as pl

from preflearn import consensus
from preflearn._utils.types import Floats
from preflearn.consensus import Profile, plackett_luce_bounds, shared_ranks
from preflearn.io import Rankings


def consensus_table(
    ballots: Rankings, method: str, unranked: str, time_limit: float, intervals: bool = False
) -> tuple[pl.DataFrame, dict[str, Any]]:
    """Return the items best first, and facts about the result."""
    Y, weight, scores = ballots.ranks, ballots.weight, None
    facts: dict[str, Any] = {"method": method, "voters": _tidy(weight.sum()), "items": len(ballots.items)}
    bounds: dict[str, Floats] = {}
    if method == "plackett-luce":
        model = consensus.PlackettLuce(unranked=unranked).fit(Y, weight, items=ballots.items)
        ranks, scores = shared_ranks(model.scores_.round(8)), model.scores_
        facts["log_likelihood"] = _tidy(model.log_likelihood_)
        if intervals:
            bounds = plackett_luce_bounds(model, Y, weight)
    elif method == "mallows":
        mallows = consensus.Mallows(unranked=unranked, time_limit=time_limit).fit(Y, weight)
        ranks = mallows.center_
        facts |= {"concentration": _tidy(mallows.concentration_), "log_likelihood": _tidy(mallows.log_likelihood_)}
    elif method in ("borda", "copeland"):
        found = getattr(consensus, method)(Y, weight, unranked=unranked)
        ranks, scores = found.ranks, found.scores
    else:
        found = getattr(consensus, method.replace("-", "_"))(Y, weight, unranked=unranked, time_limit=time_limit)
        ranks = found.ranks
        facts |= {
            "distance": _tidy(found.distance),
            "lower_bound": _tidy(found.lower_bound),
            "is_optimal": found.is_optimal,
        }
    columns: dict[str, Any] = {"rank": ranks, "item": ballots.items} | ({} if scores is None else {"score": scores})
    return pl.DataFrame(columns | bounds).sort("rank", maintain_order=True), facts


def _tidy(value: float) -> float:
    return int(value) if value % 1 == 0 else round(float(value), 6)


def points_in_rankings(ballots: Rankings, names: list[str], unranked: str) -> Floats:
    """Return how often each of these items is ranked above each other, ties counting half."""
    whole, columns = Profile.of(ballots.ranks, ballots.weight, unranked), [ballots.items.index(name) for name in names]
    profile = Profile(whole.ranks[:, columns], whole.weight)
    wins = profile.wins()
    return (profile.meetings() + wins - wins.T) / 2
