"""Cells and headers that hold a place in a ranking."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from preflearn._utils.types import Array, Floats
from preflearn.io._lists import BALLOT_MARKERS
from preflearn.io._names import name_key
from preflearn.io._table import Table

_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth".split()
_PLACE = rf"(?:(?:rank|place|position|choice|pref|preference|column) ?#?)?(\d+|{'|'.join(_ORDINALS)})(?:st|nd|rd|th)?"
_PLACE += r"(?: (?:choice|place|preference|rank))?"


def place_of(text: str) -> int | None:
    """Read "Rank 2", "2nd choice" or "Second", and a tied place such as "=2" or "T2"."""
    found = re.fullmatch(rf"(?:[=t] ?(?=\d))?{_PLACE}=?", name_key(text))
    if found is None:
        return None
    return _ORDINALS.index(found[1]) + 1 if found[1] in _ORDINALS else int(found[1][:9])


def question_of(name: str) -> tuple[str, str]:
    """Part "Chair [First]", "Q2_1", "Chair - Oak" or "Chair 1st choice" into the question and the rest."""
    for form in (
        r"(.*?) ?\[(.+)\]",
        r"(Q[\d.]+)_(\d+)",
        r"(.+) - (.+)",
        rf"(?i)(.*?)[ _:]*({_PLACE.replace(' ', '[ _]')})",
    ):
        if found := re.fullmatch(form, name):
            return found[1], found[2]
    return "", name


def rank_values(table: Table, name: str) -> tuple[Floats, Array]:
    """Return the ranks, also from words such as "2nd", and a mask of the filled cells that hold none."""
    ranks, is_bad = table.parse(name, "numbers")
    if not is_bad.any():
        return ranks, is_bad
    cells = table.text(name)
    places = {word: place_of(word) for word in cells.filter(is_bad).unique()}
    ranks = np.where(is_bad, cells.replace_strict(places, default=None, return_dtype=pl.Float64).to_numpy(), ranks)
    is_marker = cells.fill_null("").str.to_lowercase().is_in(BALLOT_MARKERS).to_numpy()
    return ranks, is_bad & np.isnan(ranks) & ~is_marker


def rank_columns(table: Table, columns: Sequence[str]) -> Floats:
    found = []
    for name in columns:
        ranks, is_stray = rank_values(table, name)
        if is_stray.any():
            cells = table.text(name)
            remedy = f"If it means no answer, pass `na={cells[int(is_stray.argmax())][:60]!r}`."
            if np.isnan(ranks).all():
                remedy = f"The column holds no rank at all, so leave it out with `ignore={name!r}`."
            table.refuse(is_stray, f"{{}} in the column {name!r} is not a number. {remedy}", cells)
        message = f"a rank is below 1 in {name!r}. Use 1 for the best; if {{}} means unranked, pass it to `na`."
        table.refuse(ranks < 1, message, table.text(name))
        found.append(ranks)
    return np.column_stack(found)


def share_of_rankings(ranks: Floats) -> float:
    """Return the share of the rows that begin at 1 and skip no place but for ties."""
    in_order = np.sort(ranks[~np.isnan(ranks).all(axis=1)], axis=1)
    is_ranking = ~((in_order > np.arange(1, ranks.shape[1] + 1)) | (in_order < 1)).any(axis=1)
    return float(is_ranking.mean()) if is_ranking.size else 0.0
