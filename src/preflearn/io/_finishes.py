"""How each runner of a race finished."""

from typing import NamedTuple

import numpy as np
import polars as pl

from preflearn._utils.types import Floats, Mask
from preflearn.io._ranks import rank_values
from preflearn.io._table import Table

_DID_NOT_FINISH = "dnf, dsq, dq, disq, disqualified, ret, retired, r, nc, otl, pu, f, fe, fell, ur, bd, did not finish"
_DID_NOT_START = "dns, dnq, dnp, wd, wdn, withdrawn, scr, scratched, nr, wv, wx, did not start"
_CLOCK = r"^(?:(?<h>\d+):)?(?<m>\d+):(?<s>[0-5]\d(?:\.\d+)?)$"
_OUTCOMES = dict.fromkeys(("w", "win", "won", "winner"), 1.0) | dict.fromkeys(("d", "draw", "t", "tie"), 2.0)
_OUTCOMES |= dict.fromkeys(("l", "loss", "lost", "lose", "loser"), 3.0)


class Finishes(NamedTuple):
    places: Floats
    """Lower is better. NaN did not finish."""
    did_start: Mask


def read_places(table: Table, name: str) -> Finishes:
    """An empty place did not finish."""
    places, is_stray = rank_values(table, name)
    outcomes = _words(table, name).replace_strict(_OUTCOMES, default=None, return_dtype=pl.Float64).to_numpy()
    if np.isnan(places).all():
        places = outcomes
        is_stray &= np.isnan(outcomes)
    return _finishes(table, name, places, is_stray)


def read_points(table: Table, name: str, *, lower_wins: bool) -> Finishes:
    """A row without points took no part, as a model that was not run on a task."""
    points, is_stray = table.parse(name, "numbers")
    parts = table.text(name).str.extract_groups(_CLOCK).struct.unnest().cast(pl.Float64)
    seconds = parts.select(3600 * pl.col("h").fill_null(0) + 60 * pl.col("m") + pl.col("s")).to_series().to_numpy()
    is_time = ~np.isnan(seconds)
    if not lower_wins:
        table.refuse(
            is_time, "{} is a time. Add `lower_wins`, or for the longest time write seconds.", table.text(name)
        )
    points, is_stray = np.where(is_time, seconds, points), is_stray & ~is_time
    found = _finishes(table, name, points if lower_wins else -points, is_stray)
    return found._replace(did_start=found.did_start & (is_stray | ~np.isnan(points)))


def _finishes(table: Table, name: str, places: Floats, is_stray: Mask) -> Finishes:
    words = _words(table, name)
    is_out, is_absent = (words.is_in(own.split(", ")).to_numpy() for own in (_DID_NOT_FINISH, _DID_NOT_START))
    message = (
        f"{{}} in {name!r} is no result. Write a number, DNF for one who did not finish, or DNS for a non-starter."
    )
    table.refuse(is_stray & ~is_out & ~is_absent, message, table.text(name))
    return Finishes(places, ~is_absent)


def _words(table: Table, name: str) -> pl.Series:
    return table.text(name).fill_null("").str.to_lowercase().str.replace_all(".", "", literal=True)
