"""Who met whom, and who won."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import polars as pl

from preflearn._utils.types import Array, Floats, Mask
from preflearn.io._cells import without_missing
from preflearn.io._files import FileError
from preflearn.io._names import listed, telling_columns, warn_of_case, words_of
from preflearn.io._read_as import Roles
from preflearn.io._roles import Role
from preflearn.io._sides import Sides, marks_of, named_outcome, own_words
from preflearn.io._table import Table
from preflearn.io._winners import SCORE, as_winners, flag_columns, is_tie, lacks_winner, names_loser, read_winners

_WINNER = (
    "winner; outcome, result; answer, preference, preferred, choice, chosen, selected, better, vote, label, win, won; "
    "loser, worse"
)
_POINTS = frozenset({"score", "goals", "points", "pts"})
_SAMPLED_ROWS = 2000


@dataclass(frozen=True)
class Comparisons:
    pairs: Array
    """Ids as text, of shape (m, 2)."""
    outcome: Floats
    """1 if the first won, 0.5 for a tie, 0 if the second won."""


@dataclass(frozen=True)
class Contest:
    """The columns of a table of comparisons. With none for the result, the sides' names or their order tell it."""

    sides: Sides
    winner: str | None = None
    scores: Sequence[str] = ()
    """The two sides' points, or one column such as 2-0."""
    flags: Sequence[str] = ()
    """A column each for the first's win, the second's and a tie."""
    only_ties: bool = False
    """Whether the sides' names say who won, so that `winner` can only call a tie."""

    @classmethod
    def find(
        cls,
        table: Table,
        sides: Sides,
        winner: str | None,
        scores: str | None,
        *,
        option: str = "winner",
        taken: Sequence[str | None] = (),
        first_is_better: bool = False,
    ) -> Self:
        """`option` is what a user names the winner with. `first_is_better` holds unless a column may say otherwise."""
        found = cls(sides, winner and table.require(winner), _score_columns(table, sides, scores))
        if winner is None and not scores:
            found = found._with_result(table, option, [*sides, *found.scores, *taken])
        if table.options.first_wins is not None and (found.winner is None or found.only_ties):
            raise FileError(table.path, f"`first_wins` needs the column of the winner. Name it with `{option}`.")
        if not (found.winner or found.scores or found.flags or found.only_ties):
            found._check_first_won(table, option, taken, first_is_better)
        return found

    @property
    def roles(self) -> Roles:
        first, second = self.sides
        if self.only_ties:
            won, lost = (first, second) if named_outcome(self.sides) else (second, first)
            return {"winner": won, "loser": lost, "ties": self.winner, "points": self.scores}
        if not (self.winner or self.scores or self.flags):
            return {"winner": first, "loser": second}
        role = "loser" if self.winner and names_loser(self.winner) else "winner"
        return {"first": first, "second": second, role: self.winner or self.flags, "points": self.scores}

    def decided(self, table: Table) -> Table:
        """Skip the rows without a result, such as games that were not played."""
        is_open = np.zeros(len(table), dtype=bool)
        if not self.only_ties and (self.winner or self.scores):
            is_open = self._lacks_winner(table) & self._lacks_points(table)
        if is_open.all():
            raise FileError(
                table.path, f"no row has a result in {listed([self.winner] if self.winner else self.scores)}."
            )
        return table.skipping(is_open, "without a result")

    def comparisons(self, table: Table) -> Comparisons:
        pairs = read_pairs(table, self.sides)
        warn_of_case(pairs.ravel())
        return Comparisons(pairs, self.outcomes(table, pairs))

    def outcomes(self, table: Table, pairs: Array) -> Floats:
        if self.only_ties:
            return np.where(self._ties(table), 0.5, named_outcome(self.sides) or 0.0)
        if self.flags:
            won, lost, tied = (table.numbers(name) for name in self.flags)
            is_odd = (np.sort([won, lost, tied], axis=0).T != (0, 0, 1)).any(axis=1)
            table.refuse(is_odd, f"exactly one of {listed(self.flags)} must be 1, and the others 0. Correct the row.")
            return won + tied / 2
        if self.winner is None:
            return (np.sign(self._leads(table)) + 1) / 2 if self.scores else np.ones(len(table))
        is_blank = lacks_winner(table, self.winner, pairs)
        if not is_blank.any():
            return read_winners(table, self.winner, self.sides, pairs)
        table.refuse(is_blank & (not self.scores), f"{self.winner!r} is empty. Fill it in, or remove the row.")
        outcome = replace(self, winner=None).outcomes(table.filter(is_blank), pairs[is_blank])
        outcomes = np.empty(len(table))
        outcomes[is_blank] = outcome
        outcomes[~is_blank] = read_winners(table.filter(~is_blank), self.winner, self.sides, pairs[~is_blank])
        return outcomes

    def margins(self, table: Table, outcome: Floats) -> Floats | None:
        """Return the first side's points less the second's, if any. NaN where they do not give the outcome."""
        if not self.scores:
            return None
        if len(self.scores) == 1:
            leads = self._leads(table)
        else:
            leads = table.parse(self.scores[0], "numbers")[0] - table.parse(self.scores[1], "numbers")[0]
        return np.where(np.sign(leads) == 2 * outcome - 1, leads, np.nan)

    def _ties(self, table: Table) -> Mask:
        if self.winner is None:
            return np.zeros(len(table), dtype=bool)
        if self.winner in flag_columns(table, self.sides, self.sides):
            return table.numbers(self.winner) == 1
        return np.array([is_tie(cell) for cell in table.text(self.winner).fill_null("")])

    def _with_result(self, table: Table, option: str, taken: Sequence[str | None]) -> Self:
        flags = flag_columns(table, self.sides, taken)
        if named_outcome(self.sides) is not None:  # Points cannot overrule the names, as the lower may win.
            names = [name for group in Role(_WINNER).named(table.free_columns(taken)) for name in group]
            with_ties = (name for name in names if any(map(is_tie, table.text(name).drop_nulls().unique())))
            return replace(self, winner=next(with_ties, flags[2]), only_ties=True)
        flags = [table.find(f"winner_{name}") or flag for name, flag in zip((*self.sides, "tie"), flags, strict=True)]
        sample = table.head(_SAMPLED_ROWS)
        # Beside flags or points, a name such as toss_winner is too little to go by.
        role = Role(_WINNER, self._reader(sample), is_loose=not (self.scores or all(flags)))
        winner = role.guess(sample, option, taken)
        if winner is None and all(flags) and not self.scores:
            return replace(self, flags=list(map(str, flags)))
        return replace(self, winner=winner)

    def _check_first_won(self, table: Table, option: str, taken: Sequence[str | None], first_is_better: bool) -> None:
        sample = table.head(_SAMPLED_ROWS)
        others = table.free_columns([*self.sides, *taken])
        readings = {name: self._reader(sample)(sample, name) for name in others}
        fitting = {name: cells for name, cells in readings.items() if cells is not None and len(set(cells)) > 1}
        may_be_first = marks_of(self.sides) is None and (first_is_better or not others)
        if may_be_first and not fitting:
            return
        remedy = f"Name the winner with `{option}`, or the points with `scores='A,B'`."
        plain = [name for name, cells in fitting.items() if cells.dtype.kind == "f"]
        # Small numbers, such as goals, fit by chance more often than words do.
        plain = [name for name in plain if sample.parse(name, "numbers")[1].any()] or plain
        if len(plain) == 1:
            remedy = f"If {plain[0]!r} does, pass `{option}={plain[0]!r}`."
        elif plain:
            remedy = f"If one of {listed(plain)} does, name it with `{option}`."
        if may_be_first:
            remedy += f" If {listed(fitting)} cannot, use `ignore`."
        raise FileError(
            table.path,
            f"no column says who won by its name. {remedy} If the first always won, call the two sides winner and "
            f"loser. {telling_columns(table.columns)}",
        )

    def _reader(self, table: Table) -> partial[Array | None]:
        return partial(as_winners, sides=self.sides, pairs=self._written_pairs(table))

    def _written_pairs(self, table: Table) -> Array:
        return np.column_stack([table.text(side).fill_null("").to_numpy() for side in self.sides])

    def _lacks_winner(self, table: Table) -> Mask:
        if self.winner is None:
            return np.ones(len(table), dtype=bool)
        return lacks_winner(table, self.winner, self._written_pairs(table))

    def _lacks_points(self, table: Table) -> Mask:
        """One side's points alone are a slip, which reading them will name."""
        is_blank = np.ones(len(table), dtype=bool)
        for name in self.scores:
            is_blank &= ~without_missing(table.text(name)).str.contains(r"\w").fill_null(False).to_numpy()
        return is_blank

    def _leads(self, table: Table) -> Floats:
        if len(self.scores) == 2:
            ours, theirs = (table.numbers(name, may_be_word=True) for name in self.scores)
            return ours - theirs
        cells = table.names(self.scores[0]).str.replace_all(r"\b1/2|^½|\B½", "0.5")
        first, second = (cells.str.extract(SCORE, side).cast(pl.Float64, strict=False) for side in (1, 2))
        message = (
            f"{{}} in {self.scores[0]!r} is no score such as 2-0. Correct it, or pass it to `na` to skip the game."
        )
        table.refuse(first.is_null() | second.is_null(), message, cells)
        return (first - second).to_numpy()


def read_pairs(table: Table, sides: Sides) -> Array:
    pairs = np.column_stack([table.names(side).to_numpy() for side in sides])
    table.refuse(pairs[:, 0] == pairs[:, 1], "{} is compared with itself. Remove the row.", pairs[:, 0])
    return pairs


def _score_columns(table: Table, sides: Sides, given: str | None) -> list[str]:
    """Return the columns that `scores` names, or else those that are named after the sides, if any."""
    if given:
        if len(names := table.expand(given)) > 2:
            raise FileError(
                table.path, f"`scores` takes one column, or two columns joined by a comma, not {listed(names)}."
            )
        return names
    shared = set(words_of(sides[0])) & set(words_of(sides[1]))
    found: dict[frozenset[str], dict[int, str]] = {}
    for name in table.free_columns(sides):
        words = frozenset(words_of(name))
        for side, own in enumerate(own_words(sides)):
            if words & _POINTS and words - _POINTS - shared == set(own):
                found.setdefault(words & _POINTS, {})[side] = name
    both = [[names[0], names[1]] for names in found.values() if len(names) == 2]
    if len(both) > 1:
        remedy = f"Name one pair, as in `scores={','.join(both[0])!r}`."
        raise FileError(table.path, f"{listed(names[0] for names in both)} could each be the first's points. {remedy}")
    return both[0] if both else []
