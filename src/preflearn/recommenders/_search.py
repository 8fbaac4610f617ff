"""Choose a recommender's model and settings on held-out interactions."""

import math
import re
import time
import warnings
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from preflearn._utils.errors import InputError
from preflearn._utils.progress import OutOfTime, report_progress, until
from preflearn._utils.search_table import SearchRow, search_table
from preflearn._utils.types import Floats, Mask
from preflearn.recommenders._interactions import Interactions
from preflearn.recommenders._lists import by_popularity, ndcg_and_recall

if TYPE_CHECKING:
    import polars as pl

_HELD_SHARE = 0.2
_MAX_USERS = 2000
# The work of a whole search, as foreseen: so many fits of the cheapest model, or on small data so many seconds.
_MAX_FITS = 8
_FREE_SECONDS = 60.0
_SECONDS_PER_SCORE = 4e-8


class Candidate(NamedTuple):
    model: str
    ridge: float
    half_life: float

    def detail(self, has_times: bool) -> str:
        facts = [f"ridge {self.ridge:g}"] if self.model == "item-to-item" else []
        return ", ".join([*facts, f"half-life {self.half_life:g}"] if has_times else facts)


def read_metric(scoring: str) -> tuple[int, int]:
    """Return which result of `ndcg_and_recall` is meant, and k."""
    match = re.fullmatch(r"(ndcg|recall)@([1-9][0-9]*)", scoring)
    if match is None:
        raise InputError(f"A recommender's scoring is ndcg@K or recall@K, such as ndcg@10; got {scoring!r}.")
    return ("ndcg", "recall").index(match[1]), int(match[2])


def search(
    fit: Callable[[Interactions, Candidate], Any],
    rows: Interactions,
    is_liked: Mask,
    default: Candidate,
    seconds: dict[str, float],
    scoring: str,
    time_limit: float | None,
    rng: np.random.Generator,
) -> tuple[Candidate, "pl.DataFrame"]:
    """Hold out a fifth of some users' items, the latest if there are times. `fit` takes row numbers as ids.

    `seconds` foresees each model's time to train, which bounds the work whatever the machine. The cheapest goes first.
    Under a `time_limit` measured times count too, and it is chosen untested if no trial leaves time for the final fit.
    """
    which, k = read_metric(scoring)
    deadline = time.monotonic() + (math.inf if time_limit is None else time_limit)
    is_held = _held_out(rows, rng)
    known = rows.subset(~is_held)
    wanted = rows.subset(is_held & is_liked)
    if not len(wanted.user):
        warnings.warn("No user has two items, so none can be held out to choose a model on.", stacklevel=4)
        untested = SearchRow(min(seconds, key=seconds.__getitem__), None, "not tested", chosen=True)
        return default._replace(model=untested.model), search_table([untested])

    def measure(model: Any) -> Floats:
        return ndcg_and_recall(model, wanted.user, wanted.item, k)[which]

    cheapest = default._replace(model=min(seconds, key=seconds.__getitem__))
    results: dict[Candidate, Floats] = {}

    def best() -> Candidate:
        """A candidate replaces an earlier, more usual one only if it leads by more than noise."""
        winner = next(iter(results), cheapest)
        for candidate, found in results.items():
            leads = found - results[winner]
            if leads.mean() > leads.std() / len(leads) ** 0.5:
                winner = candidate
        return winner

    measured = dict(seconds)
    scoring_seconds = _SECONDS_PER_SCORE * len(np.unique(wanted.user)) * rows.n_items
    work_left = max(_FREE_SECONDS, _MAX_FITS * (seconds[cheapest.model] + scoring_seconds))
    skipped: dict[Candidate, str] = {}
    popular = None
    for candidate in _candidates(cheapest, best, rows.time is not None):
        if candidate in results:
            continue
        # Whichever wins, this one or the best so far, must still be trained on all the rows.
        work = seconds[candidate.model] + scoring_seconds
        if work + max(seconds[candidate.model], seconds[best().model]) > work_left:
            skipped[candidate] = "too slow for this much data"
            continue
        latest_end = deadline - max(measured[candidate.model], measured[best().model]) - scoring_seconds
        started = time.monotonic()
        report_progress("Searching", len(results) / 8, candidate.model)
        try:
            if started + measured[candidate.model] > latest_end:
                raise OutOfTime
            with until(latest_end):
                model = fit(known, candidate)
        except OutOfTime:
            measured[candidate.model] = max(measured[candidate.model], time.monotonic() - started)
            skipped[candidate] = "out of time"
            continue
        work_left -= work
        measured[candidate.model] = time.monotonic() - started
        results[candidate] = measure(model)
        if popular is None:
            popular = measure(by_popularity(model))
    reasons = {candidate.model: why for candidate, why in skipped.items()}
    return best(), _table(results, popular, reasons, best(), rows.time is not None)


def _table(
    results: dict[Candidate, Floats],
    popular: Floats | None,
    skipped: dict[str, str],
    winner: Candidate,
    has_times: bool,
) -> "pl.DataFrame":
    def scored(found: Floats) -> tuple[float, float]:
        return found.mean(), np.std(found - results[winner]) / len(found) ** 0.5

    rows = [SearchRow(one.model, None, one.detail(has_times), *scored(results[one]), one == winner) for one in results]
    tested = {one.model for one in results}
    untested = [model for model in skipped if model not in tested]
    rows += [SearchRow(model, None, f"skipped: {skipped[model]}", chosen=model == winner.model) for model in untested]
    if popular is not None:
        rows.append(SearchRow("popularity", None, "", *scored(popular)))
    return search_table(rows)


def _candidates(cheapest: Candidate, best: Callable[[], Candidate], has_times: bool) -> Iterator[Candidate]:
    """Vary one setting at a time around the best so far."""
    yield cheapest
    default = cheapest._replace(model="item-to-item")
    yield default
    for factor in (4, 1 / 4, 1 / 16):
        yield default._replace(ridge=factor * default.ridge)
    for half_life in (default.half_life / 4, default.half_life * 4, math.inf) if has_times else ():
        yield best()._replace(half_life=half_life)
    yield default._replace(model="factors", half_life=best().half_life)


def _held_out(rows: Interactions, rng: np.random.Generator) -> Mask:
    sizes = np.diff(rows.starts)
    order = rng.permutation(len(rows.user)).astype(np.float64)
    if rows.time is not None:
        order[np.lexsort((order, rows.time))] = np.arange(len(order))
    is_asked = np.isin(rows.user, rng.permutation(np.flatnonzero(sizes > 1))[:_MAX_USERS])
    return is_asked & (rows.n_later(order) < _HELD_SHARE * sizes[rows.user])
