"""Rankings from a PrefLib file, or from a table of ranks or orderings."""

import warnings
from collections.abc import Sequence

import numpy as np
import polars as pl

from preflearn._utils.types import Floats
from preflearn.io._ballot_columns import ballot_columns, is_id, question_of, rank_values
from preflearn.io._data import Data, as_table, paths_of
from preflearn.io._files import FileError, read_bytes, to_utf8
from preflearn.io._lists import likely_mark, split_cells, written_orderings
from preflearn.io._names import listed, name_key, warn_of_case
from preflearn.io._options import Reading
from preflearn.io._preflib import Rankings, looks_like_preflib, parse_preflib
from preflearn.io._reading import is_binary_table, table_from_bytes
from preflearn.io._table import Table
from preflearn.targets import ranks_from_orderings

_NON_ANSWERS = {"no opinion", "no preference", "no answer", "don't know", "not sure", "abstain", "blank", "unranked"}


def read_ballots(
    data: Data,
    options: Reading,
    layout: str | None = None,
    weight: str | None = None,
    ignore: Sequence[str] = (),
    chosen: Sequence[str] = (),
) -> Rankings:
    """`ignore` and `chosen` are names or patterns of columns."""
    if len(paths := paths_of(data)) == 1:
        raw = read_bytes(paths[0])
        text = "" if is_binary_table(raw) else to_utf8(raw, paths[0], options.encoding).decode()
        if looks_like_preflib(text):
            if weight or ignore or chosen or options.given("joined_by", "header_rows"):
                message = "a PrefLib file has no columns or header rows. Leave out the options about them."
                raise FileError(paths[0], message)
            return _without_items(parse_preflib(text, paths[0]), options.na)
        data = table_from_bytes([raw], paths, options)
    table = as_table(data, options)
    path = table.path
    if layout is None and table.find("best") and table.find("worst") and table.find("item1", "item 1"):
        raise FileError(path, "these look like best-worst answers. Pass `layout='best-worst'`.")
    weight = table.require(weight) if weight else table.find("weight", "count", "voters")
    counts = np.ones(len(table)) if weight is None else table.weights(weight)
    assert counts is not None
    ids = [name for name in table.columns if is_id(name)]
    voter = table.find("voter", "judge", "respondent", "id", *ids, "user", "participant", "ballot")
    if layout is None and voter and table.find("item") and table.find("rank"):
        if chosen or options.joined_by:
            raise FileError(path, "it has a row per voter and item. Leave out `columns` and `joined_by`.")
        return _from_long_table(table, voter, counts)
    others = {weight, *table.expand(*ignore), *table.roles.get("folders", ())}
    candidates = table.expand(*chosen) or [name for name in table.columns if name not in ids]
    columns = [name for name in candidates if name not in others]
    if not columns:
        raise FileError(path, "no column is left to hold rankings. Add one per item, or one per place.")
    columns, layout = ballot_columns(table, columns, layout, bool(chosen))
    if layout == "ranks":
        if options.joined_by:
            raise FileError(path, "its columns hold ranks. Leave out `joined_by`, or pass `layout='orderings'`.")
        ranks = rank_columns(table, columns)
        if empty := [name for name, column in zip(columns, ranks.T, strict=True) if np.isnan(column).all()]:
            warnings.warn(f"Nobody ranks {listed(empty)}. Pass any that is no item to `ignore`.", stacklevel=2)
        _warn_of_blanks(ranks)
        return Rankings(ranks, counts, _item_names(table, columns, bool(chosen)))
    orderings = written_orderings(table, columns, _mark(table, columns))
    items = sorted({item for ordering in orderings for tier in ordering for item in tier})
    warn_of_case(items)
    for item in items:
        if name_key(item) in _NON_ANSWERS:
            warnings.warn(f"{item!r} is ranked as an item. If it is none, pass `na={item!r}`.", stacklevel=2)
    ranks = ranks_from_orderings(orderings, items)
    _warn_of_blanks(ranks)
    return Rankings(ranks, counts, items)


def _warn_of_blanks(ranks: Floats) -> None:
    if n_blank := np.isnan(ranks).all(axis=1).sum():
        warnings.warn(f"{n_blank:,} of {len(ranks):,} rows rank nothing, yet count as voters.", stacklevel=3)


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


def _item_names(table: Table, columns: list[str], is_chosen: bool) -> list[str]:
    """Once a form's question is chosen, "Chair [Oak]" is just Oak."""
    captions = table.sources[0].captions
    if not captions and not is_chosen:
        return columns
    names = [captions.get(name) or name for name in columns]
    questions, items = zip(*map(question_of, names), strict=True)
    if len(set(questions)) == 1 and not any(map(str.isdigit, items)):
        names = list(items)
    return names if len(set(names)) == len(names) else columns


def _mark(table: Table, columns: list[str]) -> str | None:
    """Return what joins the names of a whole ballot in one cell, unless that is >."""
    given, cells = table.options.joined_by, table.text(columns[0])
    if len(columns) > 1 and given:
        raise FileError(table.path, f"`joined_by` reads one column, not {listed(columns)}. Name it with `columns`.")
    if len(columns) > 1 or given or cells.str.contains(">").any():
        return given
    mark = likely_mark(cells)
    if mark is None and any(len(row) > 1 for row in split_cells(cells, None)):
        return "|"
    if mark is None and cells.str.contains(",").any():
        raise FileError(table.path, "if commas part the names, pass `joined_by=','`. If not, pass `joined_by='>'`.")
    return mark


def _without_items(ballots: Rankings, words: Sequence[str]) -> Rankings:
    kept = [at for at, item in enumerate(ballots.items) if item.casefold() not in map(str.casefold, words)]
    return Rankings(ballots.ranks[:, kept], ballots.weight, [ballots.items[at] for at in kept])


def _from_long_table(table: Table, voter: str, counts: Floats) -> Rankings:
    voters, first, row = np.unique(table.ids(voter), return_index=True, return_inverse=True)
    items, column = np.unique(table.names("item").to_numpy(), return_inverse=True)
    warn_of_case(voters)
    warn_of_case(items)
    is_repeat = ~pl.Series(row * len(items) + column).is_first_distinct()
    table.refuse(is_repeat, "this voter has already ranked this item. Keep one row.")
    ranks = np.full((len(first), len(items)), np.nan)
    ranks[row, column] = rank_columns(table, ["rank"])[:, 0]
    return Rankings(ranks, counts[first], items.tolist())
