"""A column that says who won. One reading holds for all of it, since an item may well be called "a" or "1"."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from preflearn._utils.ids import canonical_ids
from preflearn._utils.types import Array, Floats, Mask
from preflearn.io._cells import without_missing
from preflearn.io._files import FileError
from preflearn.io._names import listed, name_key, words_of
from preflearn.io._sides import LOSING, MARKS, WINNING, Sides, marks_of, own_words
from preflearn.io._table import Table

SCORE = r"^(\d+(?:\.\d+)?) ?[-–—−:] ?(\d+(?:\.\d+)?)$"
_TIES = ("tie", "tied", "draw", "drawn", "equal", "same", "tie (bothbad)", "both bad", "1/2 1/2", "½ ½", "=", "d", "x")
_RESULTS = {"w": 1.0, "win": 1.0, "won": 1.0, "l": 0.0, "loss": 0.0, "lose": 0.0, "lost": 0.0}
_OF_ONE_SIDE = frozenset("outcome result win wins won".split())
"""Under such a name, 1 and 0 say how a side did. Under any other they may as well be the winner's number."""
_BESIDE_A_MARK = WINNING - {"w"} | {"is", "model"}
_OF_A_PICK = WINNING - _OF_ONE_SIDE | {"best", "choice", "preference", "id", "idx", "index"}
_OF_A_TIE = frozenset({"tie", "tied", "draw", "drawn"})
_MOST_CODES = 3


def is_tie(cell: str) -> bool:
    return name_key(cell) in _TIES or bool(re.fullmatch(r"\d+[.,]50*", cell))


def names_loser(column: str) -> bool:
    words = set(words_of(column))
    return bool(words & (LOSING - {"l", "loss", "lost"})) and not words & WINNING


def flag_columns(table: Table, sides: Sides, taken: Sequence[str | None]) -> list[str | None]:
    """Return the columns of yes and no that mark the first's win, the second's and a tie, or None for each."""
    found: list[str | None] = [None] * 3
    for name in table.free_columns(taken):
        words = set(words_of(name))
        place = 2 if words & _OF_A_TIE else _named_side(name, sides) if words & WINNING else None
        if place is not None and found[place] is None and np.isin(table.parse(name, "numbers")[0], (0, 1)).all():
            found[place] = name
    return found


def lacks_winner(table: Table, column: str, pairs: Array) -> Mask:
    """Mark the cells that hold a missing value, or a sign such as chess's *."""
    cells = without_missing(table.text(column))
    is_blank = (cells.is_null() | cells.str.contains(r"^[^\w=½<>]+$")).to_numpy()
    if not is_blank.any():
        return is_blank
    written = table.text(column).fill_null("").to_numpy()
    codes = list(table.options.given("first_wins", "second_wins").values())
    return is_blank & ((written == "") | ~((written[:, None] == pairs).any(axis=1) | np.isin(written, codes)))


def as_winners(table: Table, column: str, sides: Sides, pairs: Array) -> Array | None:
    """Return the outcomes, or the cells if only the user can say what they mean, or None if they are no winners."""
    is_given = ~lacks_winner(table, column, pairs)
    table = table.filter(is_given)
    cells = table.text(column)
    if not len(cells):
        return None
    outcome = _plain_reading(table, column, sides, pairs[is_given])
    if np.isnan(outcome).mean() <= 0.5:
        return np.nan_to_num(outcome, nan=-1)
    are_codes = cells.n_unique() <= _MOST_CODES and not table.parse(column, "numbers")[1].any()
    is_settled = table.options.first_wins is not None and (cells == table.options.first_wins).any()
    return cells.to_numpy() if are_codes or is_settled or cells.str.contains(SCORE).all() else None


def read_winners(table: Table, column: str, sides: Sides, pairs: Array) -> Floats:
    """Return 1 where the first side won, 0.5 for a tie, and 0 where the second won."""
    cells = table.text(column)
    if table.options.first_wins is not None:
        return _by_given_codes(table, column)
    outcome = _plain_reading(table, column, sides, pairs)
    is_unknown = np.isnan(outcome)
    if not is_unknown.any():
        return outcome
    if re.match(SCORE, cells[int(is_unknown.argmax())]):
        remedy = f"If it is the score, pass `scores={column!r}`."
    elif is_unknown.mean() > 0.5 or not table.parse(column, "numbers")[1].any():
        _ask_for_codes(table, column, sides)
        remedy = (
            f"Use {sides[0]}, {sides[1]}, tie or an id. For a scale, name its ends with `first_wins` and `second_wins`."
        )
    else:
        remedy = f"Correct it, or if the game has no result, pass `na={cells[int(is_unknown.argmax())][:60]!r}`."
    table.refuse(is_unknown, f"{{}} in {column!r} is no known winner. {remedy}", cells)
    raise AssertionError("A cell is unknown.")


def _plain_reading(table: Table, column: str, sides: Sides, pairs: Array) -> Floats:
    """Return the reading that knows the most cells, with NaN for the others."""
    cells = table.names(column)
    meanings = {cell: _meaning(cell, column, sides) for cell in cells.unique()}
    by_word = cells.replace_strict(meanings, return_dtype=pl.Float64).to_numpy()
    ties = np.where(by_word == 0.5, 0.5, np.nan)
    written = cells.to_numpy()
    by_id = np.select([written == pairs[:, 0], written == pairs[:, 1]], [1.0, 0.0], ties)
    by_number = ties
    if len(meanings) <= 4 * _MOST_CODES:  # Each may be spelled in several ways.
        numbers = table.parse(column, "numbers")[0]
        if codes := _usual_codes(column, sides, set(numbers[~np.isnan(numbers) & np.isnan(ties)].tolist())):
            by_number = np.select([numbers == codes[0], numbers == codes[1]], [1.0, 0.0], ties)
    is_result = not _OF_ONE_SIDE.isdisjoint(words_of(column))
    readings = (by_number, by_id, by_word) if is_result else (by_id, by_word, by_number)
    outcome = min(readings, key=lambda reading: np.isnan(reading).sum())
    return 1 - outcome if names_loser(column) else outcome


def _meaning(cell: str, column: str, sides: Sides) -> float | None:
    """Read a word for a side or for a tie. A bare number is none."""
    key = name_key(cell)
    marks = marks_of(sides)
    is_reversed = marks is not None and marks not in MARKS
    if is_tie(cell):
        return 0.5
    if key in ("1 0", "0 1"):
        return float((key == "1 0") != is_reversed)
    if not any(map(str.isalpha, key)):
        return None
    shared = set(words_of(sides[0])) & set(words_of(sides[1]))
    said = " ".join(word for word in words_of(cell) if word not in shared | _BESIDE_A_MARK)
    own = [" ".join(words) for words in own_words(sides)]
    usual = [two[::-1] if is_reversed else two for two in MARKS if not two[0].isdigit()]
    for names in (own, [mark[0] for mark in marks or ()], *usual):
        if said and said in names and names[0] != names[1]:
            return float(said == names[0])
    if key in _RESULTS:
        return 1 - _RESULTS[key] if _named_side(column, sides) == 1 else _RESULTS[key]
    return None


def _named_side(column: str, sides: Sides) -> int | None:
    """Return the side that a column such as home_win is about."""
    is_named = [bool(own) and set(own) <= set(words_of(column)) for own in own_words(sides)]
    return is_named.index(True) if sum(is_named) == 1 else None


def _usual_codes(column: str, sides: Sides, values: set[float]) -> tuple[float, float] | None:
    """Return the numbers for the first side and the second, if the names leave no doubt."""
    words = set(words_of(column))
    marks = marks_of(sides) or ("", "")
    side = _named_side(column, sides)
    if side is not None and words & (WINNING | _OF_ONE_SIDE) and values <= {0, 1}:
        return (0, 1) if side else (1, 0)
    if set(marks) == {"0", "1"}:
        return (float(marks[0]), float(marks[1])) if words & _OF_A_PICK and values <= {0, 1} else None
    if values <= {0, 1} and words & _OF_ONE_SIDE:
        return 1, 0
    if values <= {1, 2} and (2 in values or set(marks) == {"1", "2"}):
        return (1, 2) if marks in MARKS or not marks[0] else (2, 1)
    return None


def _ask_for_codes(table: Table, column: str, sides: Sides) -> None:
    codes = sorted(code for code in canonical_ids(table.text(column)).unique() if not is_tie(code))
    if len(codes) > _MOST_CODES:
        return
    remedy = f"Say which means that {sides[0]!r} won: " + " or ".join(f"`first_wins={code!r}`" for code in codes)
    if len(codes) == _MOST_CODES:
        remedy += f". Name that of {sides[1]!r} with `second_wins`; the third is then a tie"
    raise FileError(table.path, f"in {column!r}, {listed(codes)} could mean either side. {remedy}.")


def _by_given_codes(table: Table, column: str) -> Floats:
    cells = canonical_ids(table.text(column)).str.to_lowercase()
    first, second = canonical_ids([table.options.first_wins, table.options.second_wins]).str.to_lowercase()
    others = sorted(code for code in cells.unique() if code not in (first, second) and not is_tie(code))
    if len(others) > 1 and (on_scale := _by_scale(cells, first, second)) is not None:
        return on_scale
    if len(others) > 1:
        remedy = "Correct the cells, or pass a missing result to `na`."
        if second is None:
            remedy = "Name the second side's value with `second_wins`." if first in cells else "Check `first_wins`."
        raise FileError(table.path, f"{column!r} holds {listed(others)} besides {first!r}. {remedy}")
    if second is None and others:
        second = others[0]
    return np.select([cells.to_numpy() == first, cells.to_numpy() == second], [1.0, 0.0], 0.5)


def _by_scale(cells: pl.Series, first: str, second: str | None) -> Floats | None:
    """Read graded preferences, such as −3 to 3, by the nearer code. A lopsided scale may hold a code for no answer."""
    ends = pl.Series([first, second], dtype=pl.String).cast(pl.Float64, strict=False).to_numpy()
    leads = (cells.cast(pl.Float64, strict=False).to_numpy() - ends.mean()) * np.sign(ends[0] - ends[1])
    is_even = -leads.min() <= 2 * leads.max() and leads.max() <= -2 * leads.min()
    return (np.sign(leads) + 1) / 2 if is_even else None
