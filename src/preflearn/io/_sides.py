"""The two compared columns. Their names differ in a mark, as model_a and model_b or winner_name and loser_name do."""

import re
from collections.abc import Callable, Iterator
from itertools import permutations

import polars as pl

from preflearn.io._files import FileError
from preflearn.io._names import listed, telling_columns, words_of
from preflearn.io._table import Table

Sides = tuple[str, str]
MARKS = [
    tuple(two.split()) for two in "a b, 0 1, 1 2, one two, left right, first second, home away, white black".split(",")
]
"""Those that say nothing of who won, each pair in its usual order."""
WINNING = frozenset("winner winning win wins won w chosen better preferred accepted selected picked".split())
LOSING = frozenset("loser losing lose loses loss lost l rejected worse".split())
_NEGATED = re.compile(rf"\b(?:not|non|un|dis) ?(?:{'|'.join(WINNING - {'w'})})\b")
_THIRD_MARKS = ("c", "0", "2", "3", "three", "third")
_COMPETITORS = frozenset("candidate id item model name option player system team".split())
_SAMPLED_ROWS = 2000


def find_sides(
    table: Table, first: str | None, second: str | None, is_wanted: Callable[[pl.Series], bool] | None = None
) -> Sides | None:
    """Return the named columns, or else guess. Where several things are compared, `is_wanted` tells by the cells."""
    if first is not None and second is not None:
        return table.require(first), table.require(second)
    if first is not None or second is not None:
        return None
    sample = table.head(_SAMPLED_ROWS)
    doubts = {}
    for sides, stem in _marked_alike(table.free_columns()):
        ours, theirs = (sample.text(side) for side in sides)
        are_competitors = _COMPETITORS.issuperset(stem)
        are_numbers = not any(sample.parse(side, "numbers")[1].any() for side in sides)
        if stem and ((are_numbers and not are_competitors) or ours.eq_missing(theirs).sum() > max(len(ours) / 2, 1)):
            continue
        is_other = not (is_wanted(ours) if is_wanted else not is_prose(ours))
        doubts[sides] = (is_other, not are_competitors, named_outcome(sides) is not None, are_numbers)
    best = [sides for sides, doubt in doubts.items() if doubt == min(doubts.values())]
    if len(best) > 1:
        names = listed(sides[0] for sides in best)
        remedy = f"Name the two sides, as in `first={best[0][0]!r}` `second={best[0][1]!r}`."
        raise FileError(table.path, f"{names} could each be the first side. {remedy}")
    return best[0] if best else None


def require_sides(
    table: Table, first: str | None, second: str | None, is_wanted: Callable[[pl.Series], bool] | None = None
) -> Sides:
    if (sides := find_sides(table, first, second, is_wanted)) is None:
        raise FileError(
            table.path, f"name the two compared columns with `first` and `second`. {telling_columns(table.columns)}"
        )
    return sides


def is_prose(cells: pl.Series) -> bool:
    """Tell texts from names, which are short and come again."""
    n_words = cells.fill_null("").str.count_matches(r"\S+").to_numpy().mean()
    return bool(n_words >= 6 or (n_words >= 3 and cells.n_unique() > len(cells) / 2))


def named_outcome(sides: Sides) -> float | None:
    """Return 1 if the names say that the first side won, 0 if the second, and otherwise None."""
    first, second = (_standing(set(own)) for own in own_words(sides))
    return None if first == second else float(first > second)


def own_words(sides: Sides) -> tuple[list[str], list[str]]:
    """Return the words by which the two names differ."""
    first, second = map(_words, sides)
    return [word for word in first if word not in second], [word for word in second if word not in first]


def marks_of(sides: Sides) -> tuple[str, str] | None:
    """Return the sides' marks, if they are among `MARKS` in either order."""
    first, second = map(" ".join, own_words(sides))
    return (first, second) if (first, second) in MARKS or (second, first) in MARKS else None


def _standing(words: set[str]) -> int:
    return -1 if words & LOSING else int(bool(words & WINNING))


def _words(name: str) -> list[str]:
    """Read not_chosen and unselected as loser."""
    return _NEGATED.sub("loser", " ".join(words_of(name))).split()


def _marked_alike(columns: list[str]) -> Iterator[tuple[Sides, tuple[str, ...]]]:
    """Yield two columns whose names differ in their marks alone, and the words that they share."""
    known = {mark for marks in MARKS for mark in marks} | WINNING | LOSING | set(_THIRD_MARKS)
    families: dict[tuple[str, ...], dict[str, str]] = {}
    for name in columns:
        words = _words(name)
        for place in (place for place, word in enumerate(words) if word in known):
            families.setdefault((*words[:place], *words[place + 1 :]), {})[words[place]] = name
    for stem, family in families.items():
        for ours, theirs in permutations(family, 2):
            is_series = bool(family.keys() - {ours, theirs} & set(_THIRD_MARKS))
            if ((ours, theirs) in MARKS and not is_series) or (ours in WINNING and theirs in LOSING):
                yield (family[ours], family[theirs]), stem
