"""The result of `aggregate`, by any method."""

from typing import Any

import polars as pl

from preflearn import consensus
from preflearn.consensus._profile import shared_ranks
from preflearn.io._preflib import Rankings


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
