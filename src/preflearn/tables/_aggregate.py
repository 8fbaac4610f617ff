"""Combining many rankings into one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
import polars as pl

from preflearn import consensus
from preflearn._utils.errors import InputError
from preflearn._utils.options import Column, Columns, Options, Value
from preflearn._utils.types import Floats
from preflearn.io import Data, Rankings, Reading, as_table, listed, read_ballots
from preflearn.tables._best_worst import best_worst_table
from preflearn.tables._result import Result, listed_facts, with_origin


@dataclass(frozen=True, kw_only=True, repr=False)
class Aggregating(Options):
    """The options of `aggregate`."""

    common = ("method", "intervals", "unranked", "layout", "group", "item", "place", "weight", "ignore")

    method: Literal["kemeny", "borda", "copeland", "bucket-order", "plackett-luce", "mallows"] | None = None
    """By default kemeny."""
    intervals: bool = False
    """For plackett-luce: add 95% intervals."""
    unranked: Literal["unseen", "last"] = "unseen"
    """An item that a ranking leaves out was not seen, which is the default, or is last."""
    layout: Literal["ranks", "orderings", "best-worst"] | None = None
    """A column per item, per place, or per item shown."""
    weight: Column = None
    """How many voters each row stands for."""
    group: Column = None
    """With a row per item, as in the results of races: the race or voter."""
    item: Column = None
    """With a row per item: its name."""
    place: Column = None
    """With a row per item: its place, where 1 is the best."""
    person: Column = None
    """For best-worst: who answered."""
    ignore: Columns = ()
    """Leave out a column, or a pattern."""
    columns: Columns = ()
    """Use only these columns, such as 'Chair*'."""
    time_limit: Annotated[float, Value("SECONDS", least=0)] = 60.0
    """For kemeny, bucket-order and mallows: how long to search. By default 60."""


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Aggregation(Result):
    """The items, best first."""

    verdict: Sequence[str]
    """Which item comes first, and whether that is close."""
    is_close: bool
    _points: Callable[[list[str]], Floats] | None = None

    def page(self, title: str = "Aggregation") -> str:
        """Return a self-contained HTML page."""
        from preflearn.tables.pages._leaderboard import aggregation_page

        return aggregation_page(title, self, self._points)


@with_origin
def aggregate(data: Data, *, reading: Reading | None = None, **options: Any) -> Aggregation:
    """Combine rankings, from a table or a PrefLib file. The options are those of `Aggregating`."""
    request = Aggregating(**options)
    reading = reading or Reading()
    if unfit := reading.of_tasks().keys() - {"joined_by"}:
        raise InputError(f"`{min(unfit)}` does not apply to rankings. Leave it out.")
    is_of_pandas = type(data).__module__.startswith("pandas")
    if request.layout == "best-worst":
        if others := request.given("method", "unranked", "group", "item", "place") | reading.given("joined_by"):
            raise InputError(f"`layout='best-worst'` has a model of its own. Drop `{min(others)}`.")
        table = as_table(data, reading)
        rows, facts, read_as = best_worst_table(table, request.weight, request.person, request.ignore, request.columns)
        return _aggregation(rows, facts, [], None, read_as=read_as, is_of_pandas=is_of_pandas)
    if request.person is not None:
        raise InputError("`person` needs `layout='best-worst'`. Add that, or drop it.")
    if request.intervals and request.method != "plackett-luce":
        raise InputError("`intervals` needs `method='plackett-luce'`. Add that, or drop it.")
    columns = request.given("layout", "weight", "ignore", "columns", "group", "item", "place")
    ballots, read_as = read_ballots(data, reading, **columns)
    method = request.method or "kemeny"
    rows, facts = _consensus_table(ballots, method, request.unranked, request.time_limit, request.intervals)
    notes = []
    if request.unranked == "unseen" and np.isnan(ballots.ranks).any():
        notes.append(
            "Items that a ranking leaves out count as not seen. If they are its worst, pass `unranked='last'`."
        )
    points = partial(_points, ballots, request.unranked)
    return _aggregation(rows, facts, notes, points, read_as=read_as, is_of_pandas=is_of_pandas)


def _aggregation(
    board: pl.DataFrame, facts: dict[str, Any], remarks: list[str], points: Any, **details: Any
) -> Aggregation:
    leaders = board.filter(rank=1)["item"]
    is_close = len(leaders) > 1
    verdict = [f"{listed(leaders, 3)} share the first place." if is_close else f"{leaders[0]!r} comes first."]
    if points is not None and len(board) > 1:
        wins = points(board["item"].to_list()[:2])
        won, lost = wins[0, 1], wins[1, 0]
        is_close |= won - lost <= 2 * (won + lost) ** 0.5
        if won + lost:
            second = board["item"][1]
            verdict.append(f"Of {won + lost:,.0f} who ranked both, {won / (won + lost):.0%} put it above {second!r}.")
    elif "lower" in board.columns and len(board) > 1:
        is_close |= board["lower"][0] < board["score"][1] or board["upper"][1] > board["score"][0]
    if is_close:
        verdict.append("The first place is close, and other people might decide it otherwise.")
    if facts.get("is_optimal") is False:
        verdict.append("The search ran out of time, so a slightly better order may exist.")
    return Aggregation(
        rows=board,
        facts=facts | {"verdict": verdict},
        notes=[listed_facts(facts), *verdict, *remarks],
        verdict=verdict,
        is_close=bool(is_close),
        _points=points,
        **details,
    )


def _consensus_table(
    ballots: Rankings, method: str, unranked: str, time_limit: float, intervals: bool
) -> tuple[pl.DataFrame, dict[str, Any]]:
    """Return the items best first, and facts about the result."""
    Y = ballots.ranks
    weight = ballots.weight
    scores = None
    facts: dict[str, Any] = {"method": method, "voters": _tidy(weight.sum()), "items": len(ballots.items)}
    bounds: dict[str, Floats] = {}
    if method == "plackett-luce":
        model = consensus.PlackettLuce(unranked=unranked).fit(Y, weight, items=ballots.items)
        scores = model.scores_
        ranks = consensus.shared_ranks(scores.round(8))
        facts["log_likelihood"] = _tidy(model.log_likelihood_)
        if intervals:
            bounds = consensus.plackett_luce_bounds(model, Y, weight)
    elif method == "mallows":
        mallows = consensus.Mallows(unranked=unranked, time_limit=time_limit).fit(Y, weight)
        ranks = mallows.center_
        facts |= {"concentration": _tidy(mallows.concentration_), "log_likelihood": _tidy(mallows.log_likelihood_)}
    elif method in ("borda", "copeland"):
        found = getattr(consensus, method)(Y, weight, unranked=unranked)
        ranks = found.ranks
        scores = found.scores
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


def _points(ballots: Rankings, unranked: str, names: list[str]) -> Floats:
    """Return how often each of these items is ranked above each other, ties counting half."""
    whole = consensus.Profile.of(ballots.ranks, ballots.weight, unranked)
    profile = consensus.Profile(whole.ranks[:, [ballots.items.index(name) for name in names]], whole.weight)
    wins = profile.wins()
    return (profile.meetings() + wins - wins.T) / 2
