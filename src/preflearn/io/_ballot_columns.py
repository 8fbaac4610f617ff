"""Which columns of a form or a cast vote record hold the ranking, and in which layout."""

import os
import re
from collections.abc import Sequence

import numpy as np

from preflearn._utils.ids import fold_spaces
from preflearn._utils.types import Floats
from preflearn.io._cells import without_missing
from preflearn.io._files import FileError
from preflearn.io._lists import BALLOT_MARKERS, likely_mark, split_cells
from preflearn.io._names import listed
from preflearn.io._ranks import place_of, question_of, rank_values, share_of_rankings
from preflearn.io._table import Table

_SAMPLED_ROWS = 1000
_NEARLY_ALL = 0.9


def ballot_columns(table: Table, columns: list[str], layout: str | None, is_chosen: bool) -> tuple[list[str], str]:
    """Return the ranking's columns and their layout. With `is_chosen`, the user has named them all."""
    values = {name: _values(table, name) for name in columns}
    numeric = [name for name in columns if _holds_ranks(table, name)]
    if table.options.header_rows is None:
        _refuse_row_as_header(table, values)
    if not is_chosen:
        columns = _one_question(table, values, numeric, layout)
    layout = layout or _layout(table, columns, numeric, values)
    places = [place_of(question_of(name)[1]) for name in columns]
    if layout == "orderings" and None not in places:
        columns = [columns[at] for at in np.argsort(np.array(places), kind="stable")]
    return columns, layout


def _values(table: Table, name: str) -> set[str]:
    cells = without_missing(fold_spaces(table.text(name))).drop_nulls().unique()
    return {cell for cell in cells if cell.lower() not in BALLOT_MARKERS}


def _holds_ranks(table: Table, name: str) -> bool:
    """Markers such as "No opinion" may fill many cells, but are few words."""
    ranks, is_stray = rank_values(table, name)
    given, strays = ranks[~np.isnan(ranks)], table.text(name).filter(is_stray)
    return len(given) > len(strays) or 0 < strays.n_unique() <= len(np.unique(given))


def _refuse_row_as_header(table: Table, values: dict[str, set[str]]) -> None:
    def pieces(cell: str) -> set[str]:
        return {piece.strip() for piece in re.split("[>=;,|]", cell)} - {""}

    below = {piece for cells in values.values() for cell in cells for piece in pieces(cell)}
    above = [piece for name in values for piece in pieces(name)]
    is_in_order = all(map(str.isdigit, above)) and above == sorted(above, key=lambda name: (len(name), name))
    if sum(piece in below for piece in above) > len(above) / 2 and not is_in_order:
        raise FileError(table.path, "the header looks like a ballot. Pass `header_rows=0` if it is one, or else 1.")


def _one_question(table: Table, values: dict[str, set[str]], numeric: list[str], layout: str | None) -> list[str]:
    """Return the columns that belong to the one ranking. Refuse to choose among several."""
    parts: dict[str, list[str]] = {}
    for name in values:
        question, rest = question_of(name)
        # A number after a word may be a place, but above ranks it is part of the item's name.
        is_grid = bool(re.fullmatch(r".*\]|Q[\d.]+_\d+|.+ - .+", name))
        if is_grid or (place_of(rest) is not None and (name not in numeric or not question)):
            parts.setdefault(question, []).append(name)
    questions = {question: names for question, names in parts.items() if len(names) > 1}
    questions = {
        question: names
        for question, names in questions.items()
        if names[0] not in numeric or _has_firsts(table, names) or not question
    }
    if not questions and layout != "ranks" and not (len(numeric) > 1 and _has_firsts(table, numeric)):
        questions = {name: [name] for name in values if _holds_orderings(table, name)}
    if len(questions) > 1:
        question, names = next(iter(questions.items()))
        pattern = f"{question}*" if question else ",".join(names)
        if set(table.expand(pattern)) != set(names):
            pattern = os.path.commonprefix(names) + "*" if len(names) > 1 else question  # noqa: RUF071
        raise FileError(
            table.path, f"it holds several questions, {listed(questions)}. Choose one, as with `columns={pattern!r}`."
        )
    if not questions:
        return _fitting_columns(table, values, numeric, layout)
    (names,) = questions.values()
    if len(names) == 1 or (names[0] in numeric and re.search(r"\]$|^Q\d", names[0])):
        return names
    if names[0] in numeric and layout != "orderings":
        return _fitting_columns(table, values, numeric, layout) if layout or " - " in names[0] else names
    items = set().union(*(values[name] for name in names))
    return [name for name in values if name in names or values[name] & items]


def _has_firsts(table: Table, names: list[str]) -> bool:
    """In a question of its own, most who answer give a first place."""
    ranks = sampled_ranks(table, names)
    return bool((ranks == 1).any(axis=1).sum() > _NEARLY_ALL * (~np.isnan(ranks)).any(axis=1).sum())


def _holds_orderings(table: Table, name: str) -> bool:
    cells = table.text(name)
    mark = table.options.joined_by or likely_mark(cells)
    return sum(len(row) > 1 or ">" in "".join(row) for row in split_cells(cells, mark)) > cells.count() / 2


def sampled_ranks(table: Table, columns: Sequence[str]) -> Floats:
    sample = table.head(_SAMPLED_ROWS)
    return np.column_stack([rank_values(sample, name)[0] for name in columns])


def _fitting_columns(table: Table, values: dict[str, set[str]], numeric: list[str], layout: str | None) -> list[str]:
    """Leave out the columns that plainly are no part of the ranking, as a voter's name or ward. Ask of others."""
    columns = list(values)
    if (layout or ("ranks" if len(numeric) > len(columns) / 2 else "orderings")) == "ranks":
        doubtful = _odd_ranks(table, numeric)
        others = [name for name in numeric if name not in doubtful]
        plain = [name for name in columns if values[name] and np.isnan(rank_values(table, name)[0]).all()]
        if doubtful and share_of_rankings(sampled_ranks(table, others)) > _NEARLY_ALL:
            plain += doubtful
    else:
        doubtful = [
            name for name in columns if not any(values[name] & values[other] for other in columns if other != name)
        ]
        doubtful = doubtful if len(doubtful) < len(columns) else []
        plain = [name for name in doubtful if name in numeric or len(values[name]) in (0, len(table))]
    if doubtful := [name for name in doubtful if name not in plain]:
        raise FileError(
            table.path,
            f"the values of {listed(doubtful)} do not fit the other columns. If they are no part of the ranking, pass "
            f"`ignore={doubtful!r}`. Otherwise name all its columns with `columns`.",
        )
    return [name for name in columns if name not in plain] or columns


def _odd_ranks(table: Table, columns: list[str]) -> list[str]:
    """Return the columns that go past the last rank, and the one without which no ballot would have a tie."""
    if len(columns) < 3:
        return []
    ranks = sampled_ranks(table, columns)
    is_odd = ((ranks > len(columns)) | (ranks < 1)).mean(axis=0) > 1 - _NEARLY_ALL
    is_odd &= ~((ranks == 0) & (np.nanmax(ranks, axis=0, initial=0) <= len(columns))).any(axis=0)  # 0 may be unranked.
    if np.sum(~is_odd) < 2 or share_of_rankings(ranks[:, ~is_odd]) < 0.5:
        return []
    ranks[:, is_odd] = np.nan
    is_tied = np.array([(row[:, None] == row).sum(axis=1) > 1 for row in ranks])
    if is_tied.any(axis=1).sum() > max(len(ranks) / 4, 2) and is_tied.sum(axis=1).max() == 2:
        in_every_tie = is_tied[is_tied.any(axis=1)].all(axis=0)
        is_odd |= in_every_tie & (in_every_tie.sum() == 1)
    return [columns[at] for at in np.flatnonzero(is_odd)]


def _layout(table: Table, columns: list[str], numeric: list[str], values: dict[str, set[str]]) -> str:
    n_numeric, n_filled = len(set(columns) & set(numeric)), sum(bool(values[name]) for name in columns)
    is_numeric = n_numeric >= n_filled / 2
    if is_numeric and all(place_of(re.sub(r".*\[(.+)\]", r"\1", name)) is not None for name in columns):
        raise FileError(
            table.path,
            "its numbers could be each column's rank, or the item in each place. "
            "Pass `layout='ranks'` or `layout='orderings'`, and `header_rows=0` if the first row is a ballot.",
        )
    if not is_numeric and len(columns) > 1 and any(place_of(question_of(name)[1]) is None for name in columns):
        raise FileError(
            table.path,
            f"its columns hold names. If {listed(columns)} are the places from best to worst, "
            "pass `layout='orderings'`. Otherwise name the ranking's columns with `columns`.",
        )
    return "ranks" if is_numeric else "orderings"
