"""Several names in one cell: sets of labels, and orderings."""

import json
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress

import polars as pl

from preflearn._utils.ids import fold_spaces
from preflearn.io._cells import encodable, nested_text, without_missing
from preflearn.io._names import listed
from preflearn.io._table import Table

Ordering = list[list[str]]

BALLOT_MARKERS = ("undervote", "under vote", "overvote", "over vote", "skipped")
_BETWEEN_NAMES = re.compile(r"(?:[^\w\s]|_)+|(?<=\w) \w{1,3} (?=\w)")  # Signs, or a short word such as and.
_MOST_MARKS = 8
_LISTED_ITEM = re.compile(r"""\s*(?:'([^']*)'|"([^"]*)"|([^,]+))""")


def split_cells(cells: pl.Series, mark: str | None) -> list[list[str]]:
    """Split at | and at `mark`, unless a cell is a list as JSON or Python prints it."""
    joined = cells.fill_null("").str.replace_all(mark or "|", "|", literal=True)
    rows = [cell.split("|") for cell in joined]
    is_bracketed = cells.str.contains(r"^(\[.*\]|\{.*\}|\(['\"].*\))$")
    is_list = is_bracketed & cells.str.contains(r"""['",]|^..$""")
    if is_list.any():  # Where all cells have brackets, [a] is a list too.
        for row in (is_bracketed if is_bracketed.all() else is_list).arg_true():
            rows[row] = _printed_list(cells[row])
    return [[name for name in map(str.strip, row) if name] for row in rows]


def _printed_list(cell: str) -> list[str]:
    """The list may be the one field of an object, as in {"choices": ["a", "b"]}."""
    inner = found[1] if (found := re.fullmatch(r"""\{\s*["']\w+["']\s*:\s*(\[.*\])\s*\}""", cell)) else cell
    with suppress(ValueError, RecursionError):
        if isinstance(items := json.loads(inner, parse_int=str, parse_float=str), list):
            return [encodable(nested_text(item) or "") for item in items]
    return list(map("".join, _LISTED_ITEM.findall(inner[1:-1])))


def likely_mark(cells: pl.Series) -> str | None:
    """Return a mark whose pieces turn up in other company, as labels do and parts of one name seldom do."""
    distinct = cells.drop_nulls().unique(maintain_order=True).head(1000)
    unsplit = split_cells(distinct, None)
    signs = Counter(sign for row in unsplit for name in row for sign in set(_BETWEEN_NAMES.findall(name)))
    for mark in dict.fromkeys([";", *(sign for sign, _ in signs.most_common(_MOST_MARKS)), " "]):
        rows = split_cells(distinct, mark)
        if rows == unsplit:
            continue
        joined = [row for row in rows if len(row) > 1]
        alone = {row[0] for row in rows if len(row) == 1}
        has_moved = bool({row[0] for row in joined} & {name for row in joined for name in row[1:]})
        are_fewer = len({name for row in rows for name in row}) <= len(rows) and mark != " "
        if mark == ";" or any(alone.issuperset(row) for row in joined) or (has_moved and (mark == "," or are_fewer)):
            return mark
    return None


def written_orderings(table: Table, columns: Sequence[str], mark: str | None = None) -> list[Ordering]:
    """Read a column per place, or one column such as a>b=c>d or with names joined by `mark`."""
    cells = [_names(table, name) for name in columns]
    rows: Iterable[Sequence[str]]
    if len(cells) > 1:
        rows = zip(*(column.fill_null("") for column in cells), strict=True)
    elif mark in (None, ">"):
        rows = cells[0].fill_null("").str.split(">").to_list()
    else:
        rows = split_cells(cells[0], mark)
    orderings, repeated, n_repeating = [], set(), 0
    for row in rows:
        seen: set[str] = set()
        ordering, n_names = [], 0
        for tier in row:
            names = [name for name in map(str.strip, tier.split("=")) if name and name.lower() not in BALLOT_MARKERS]
            repeated |= seen.intersection(names)
            ordering.append([name for name in dict.fromkeys(names) if name not in seen])
            seen.update(names)
            n_names += len(names)
        n_repeating += n_names > len(seen)
        orderings.append([tier for tier in ordering if tier])
    if n_repeating:
        warnings.warn(
            f"{n_repeating:,} of {len(table):,} rankings list a name twice: {listed(sorted(repeated), 3)}. "
            "It keeps its best place. If it means no answer, pass it to `na`.",
            stacklevel=2,
        )
    return orderings


def _names(table: Table, column: str) -> pl.Series:
    cells = fold_spaces(table.text(column))
    return cells if table.is_categorical(column) else without_missing(cells)
