"""The results of `leaderboard` and `aggregate`, and head-to-head records."""

from typing import Any

import numpy as np
import polars as pl

from preflearn import consensus
from preflearn._utils.types import Floats
from preflearn.consensus import Profile, shared_ranks
from preflearn.io import Comparisons, Rankings, Table


def fit_games(
    table: Table, games: Comparisons, settings: dict[str, Any]
) -> tuple[consensus.BradleyTerry, dict[str, Any], dict[str, float]]:
    """Return the model, facts about it, and each covariate's effect."""
    effects = {name: table.numbers(name) for name in settings["covariate"] or ()}
    if settings["home"]:
        effects["home"] = 1 - table.numbers("neutral") if table.find("neutral") else np.ones(len(table))
    model = consensus.BradleyTerry("auto" if settings["alpha"] is None else settings["alpha"], ties=settings["ties"])
    model.fit(
        games.pairs,
        games.outcome,
        table.weights(settings["weight"]),
        np.column_stack(list(effects.values())) if effects else None,
        clusters=table.ids(settings["cluster"]) if settings["cluster"] else None,
    )
    n_ties = int(np.sum(games.outcome == 0.5))
    facts = {"games": len(table), "ties": n_ties, "items": len(model.items_), "alpha": model.alpha_}
    return model, facts, dict(zip(effects, model.coef_.tolist(), strict=True))


def consensus_table(
    ballots: Rankings, method: str, unranked: str, time_limit: float
) -> tuple[pl.DataFrame, dict[str, Any]]:
    """Return the items best first, and facts about the result."""
    Y, weight, scores = ballots.ranks, ballots.weight, None
    facts: dict[str, Any] = {"method": method, "voters": _tidy(weight.sum()), "items": len(ballots.items)}
    if method == "plackett-luce":
        model = consensus.PlackettLuce(unranked=unranked).fit(Y, weight, items=ballots.items)
        ranks, scores = shared_ranks(model.scores_.round(8)), model.scores_
        facts["log_likelihood"] = _tidy(model.log_likelihood_)
    elif method == "mallows":
        scatter = consensus.Mallows(unranked=unranked, time_limit=time_limit).fit(Y, weight)
        ranks = scatter.center_
        facts |= {"concentration": _tidy(scatter.concentration_), "log_likelihood": _tidy(scatter.log_likelihood_)}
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
    return pl.DataFrame(columns).sort("rank", maintain_order=True), facts


def _tidy(value: float) -> float:
    return int(value) if value % 1 == 0 else round(float(value), 6)


def shares_in_rankings(ballots: Rankings, names: list[str], unranked: str) -> Floats:
    """Return how often each of these items is ranked above each other, ties counting half."""
    whole, columns = Profile.of(ballots.ranks, ballots.weight, unranked), [ballots.items.index(name) for name in names]
    profile = Profile(whole.ranks[:, columns], whole.weight)
    wins = profile.wins()
    return _shares((profile.meetings() + wins - wins.T) / 2)


def shares_in_games(games: Comparisons, weight: Floats | None, names: list[str]) -> Floats:
    """Return how often each of these items beat each other, ties counting half."""
    first, second = (np.array([side == name for name in names], dtype=float) for side in games.pairs.T)
    first *= 1 if weight is None else weight
    return _shares((first * games.outcome) @ second.T + (second * (1 - games.outcome)) @ first.T)


def _shares(points: Floats) -> Floats:
    has_met = (points + points.T > 0) & ~np.eye(len(points), dtype=bool)
    return np.divide(points, points + points.T, out=np.full(points.shape, np.nan), where=has_met)
