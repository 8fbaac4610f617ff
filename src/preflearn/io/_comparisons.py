"""Find who met whom, and who won, in the usual layouts of a table of comparisons."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from preflearn._utils.types import Array, Floats
from preflearn.io._files import FileError
from preflearn.io._names import listed, name_key, warn_of_case
from preflearn.io._table import Table

_WINNER_FIRST = (("winner", "loser"), ("chosen", "rejected"), ("better", "worse"))
_SIDES = (
    ("model_a", "model_b"),
    ("left", "right"),
    ("first", "second"),
    ("home_team", "away_team"),
    ("home", "away"),
    ("team_a", "team_b"),
    ("item_a", "item_b"),
    ("player_a", "player_b"),
    ("team1", "team2"),
    ("player1", "player2"),
    ("white", "black"),
    ("a", "b"),
)
NO_WINNER = (
    "no column says who won. Name the points with `scores='A,B'`, or the winner with `winner` (`target` in training). "
    "If the first always won, call the two sides winner and loser."
)
_OUTCOME_NAMES = ("winner", "outcome", "result", "answer")
_SCORE = r"^(\d+(?:\.\d+)?) ?[-–—−:] ?(\d+(?:\.\d+)?)$"
_WORDS = {
    1.0: ("left", "first", "a", "model a", "home", "1 0"),
    0.0: ("right", "second", "b", "model b", "away", "0 1"),
    0.5: ("tie", "draw", "equal", "tie (bothbad)", "both bad", "1/2 1/2"),
}


@dataclass(frozen=True)
class Comparisons:
    pairs: Array
    """Ids as text, of shape (m, 2)."""
    outcome: Floats
    """1 if the first won, 0.5 for a tie, 0 if the second won."""


def read_comparisons(
    table: Table, first: str | None, second: str | None, winner: str | None, scores: str | None = None
) -> Comparisons:
    first, second = comparison_sides(table, first, second)
    pairs = read_pairs(table, (first, second))
    warn_of_case(pairs.ravel())
    outcome = read_outcomes(table, (first, second), pairs, winner, scores)
    if outcome is not None:
        return Comparisons(pairs, outcome)
    if len(table.columns) == 2 and not _is_neutral(first):
        return Comparisons(pairs, np.ones(len(pairs)))
    raise FileError(table.path, NO_WINNER)


def read_pairs(table: Table, sides: tuple[str, str]) -> Array:
    pairs = np.column_stack([table.names(side).to_numpy() for side in sides])
    table.refuse(pairs[:, 0] == pairs[:, 1], "{} is compared with itself. Remove the row.", pairs[:, 0])
    return pairs


def read_outcomes(
    table: Table, sides: tuple[str, str], pairs: Array, winner: str | None, scores: str | None
) -> Floats | None:
    """Return None if no column says who won."""
    first, second = sides
    points = _score_columns(table, sides, scores)
    if winner is None and not scores:
        winner = next((name for name in map(table.find, _OUTCOME_NAMES) if name not in (None, first, second)), None)
        if (name_key(first), name_key(second)) in _WINNER_FIRST:
            # Scores cannot overrule the columns' names, as the lower may win. A result can still call a draw.
            results = [""] * len(pairs) if winner is None else table.text(winner).fill_null("")
            return np.array([0.5 if name_key(cell) in (*_WORDS[0.5], "0.5") else 1.0 for cell in results])
    if winner is not None:
        return _named_winners(table, winner, pairs, sides)
    if points:
        return (np.sign(_lead(table, points)) + 1) / 2
    flags = [table.find(f"winner_{name}") for name in (first, second, "tie")]
    if all(flags):
        won, lost, tied = (table.numbers(str(name)) for name in flags)
        is_odd = (np.sort([won, lost, tied], axis=0).T != (0, 0, 1)).any(axis=1)
        table.refuse(is_odd, f"exactly one of {listed(flags)} must be 1, and the others 0. Correct the row.")
        return won + tied / 2
    return None


def read_margins(table: Table, sides: tuple[str, str], outcome: Floats, scores: str | None) -> Floats | None:
    """Return the first side's points less the second's, if there are any. NaN where they do not give the outcome."""
    points = _score_columns(table, sides, scores)
    if not points:
        return None
    if len(points) == 1:
        leads = _lead(table, points)
    else:
        leads = table.parse(points[0], "numbers")[0] - table.parse(points[1], "numbers")[0]
    return np.where(np.sign(leads) == 2 * outcome - 1, leads, np.nan)


def _lead(table: Table, scores: Sequence[str]) -> Floats:
    """Return the first side's points less the second's, from two columns or from one such as 2-0."""
    if len(scores) == 2:
        return table.numbers(scores[0]) - table.numbers(scores[1])
    cells = table.names(scores[0]).str.replace_all(r"\b1/2|^½|\B½", "0.5")
    ours, theirs = (cells.str.extract(_SCORE, side).cast(pl.Float64, strict=False) for side in (1, 2))
    message = f"{{}} in {scores[0]!r} is no score such as 2-0. Correct it, or give `scores` two columns."
    table.refuse(ours.is_null() | theirs.is_null(), message, cells)
    return (ours - theirs).to_numpy()


def _is_neutral(name: str) -> bool:
    return any(name_key(name) == name_key(side) for sides in _SIDES for side in sides)


def comparison_sides(table: Table, first: str | None, second: str | None) -> tuple[str, str]:
    if first is not None and second is not None:
        return table.require(first), table.require(second)
    for names in (*_SIDES, *_WINNER_FIRST) if first is None and second is None else ():
        if all(map(table.find, names)):
            return table.require(names[0]), table.require(names[1])
    raise FileError(
        table.path, f"name the two compared columns with `first` and `second`. The columns are {listed(table.columns)}."
    )


def _score_columns(table: Table, sides: tuple[str, str], given: str | None) -> list[str]:
    """Return the columns that `scores` names, or else those that are named after the sides, if any."""
    if given:
        if len(names := table.expand(given)) > 2:
            raise FileError(
                table.path, f"`scores` takes one column, or two columns joined by a comma, not {listed(names)}."
            )
        return names

    def score_of(side: str) -> str | None:
        stems = (side, *name_key(side).split())
        return table.find(
            *(form.format(stem) for stem in stems for form in ("{}_score", "score_{}", "{}_goals", "{}_points"))
        )

    ours, theirs = map(score_of, sides)
    return [ours, theirs] if ours and theirs and ours != theirs else []


def _named_winners(table: Table, column: str, pairs: Array, sides: tuple[str, str]) -> Floats:
    """Read a column that names the winning item or side, or holds 1, 0.5 or 0."""
    cells = table.names(column).to_numpy()
    is_reversed = any(tuple(map(name_key, sides)) == tuple(map(name_key, usual[::-1])) for usual in _SIDES)
    meanings = {word: 1 - outcome if is_reversed else outcome for outcome, words in _WORDS.items() for word in words}
    meanings |= {name_key(sides[0]): 1.0, name_key(sides[1]): 0.0}
    by_word = (
        pl.Series(cells)
        .replace_strict({cell: meanings.get(name_key(cell)) for cell in set(cells)}, return_dtype=pl.Float64)
        .to_numpy()
    )
    by_id = np.select([cells == pairs[:, 0], cells == pairs[:, 1], by_word == 0.5], [1.0, 0.0, 0.5], np.nan)
    numbers, _ = table.parse(column, "numbers")
    by_number = np.where(np.isin(numbers, (0, 0.5, 1)), numbers, np.where(by_word == 0.5, 0.5, np.nan))
    # One reading holds for the whole column: an item may well be called "a" or "1".
    readings = (by_id, by_word, by_number) if name_key(column) == "winner" else (by_number, by_id, by_word)
    outcome = min(readings, key=lambda reading: np.isnan(reading).sum())
    message = f"{{}} in {column!r} is no known winner. Use {sides[0]}, {sides[1]}, tie, an id, or 1, 0.5 or 0."
    if any(re.match(_SCORE, cell) for cell in cells[np.isnan(outcome)][:1]):
        message = f"{{}} in {column!r} is no known winner. If it is the score, pass `scores={column!r}`."
    table.refuse(np.isnan(outcome), message, cells)
    if outcome is by_number and name_key(column) == "winner" and not (outcome == 0.5).any():
        raise FileError(
            table.path,
            "in 'winner', 1 could mean either side. Write the winner's id, "
            "or call the column outcome if 1 means that the first won.",
        )
    return outcome
