"""Rankings from a PrefLib file, or from a table of ranks or orderings."""

import re
import warnings
from collections.abc import Sequence
from functools import partial

import numpy as np

from preflearn._utils.types import Floats
from preflearn.io._ballot_columns import ballot_columns, sampled_ranks
from preflearn.io._data import Data, as_table, paths_of
from preflearn.io._files import FileError, read_bytes, to_utf8
from preflearn.io._lists import likely_mark, split_cells, written_orderings
from preflearn.io._long_rankings import likely_long_columns, long_columns, read_long
from preflearn.io._names import listed, name_key, warn_of_case
from preflearn.io._options import Reading
from preflearn.io._preflib import Rankings, looks_like_preflib, parse_preflib
from preflearn.io._ranks import question_of, rank_columns, share_of_rankings
from preflearn.io._read_as import read_as
from preflearn.io._reading import is_binary_table, table_from_bytes
from preflearn.io._roles import PERSON, WEIGHT, Role, as_numbers, is_id_by_name, is_time_by_name
from preflearn.io._table import Table
from preflearn.targets import ranks_from_orderings

BEST = Role("best, best item, most")
WORST = Role("worst, worst item, least")
_VOTER = Role(f"{PERSON.names}, ballot, response, record, cast vote record, cvr, row")
_NON_ANSWERS = {"no opinion", "no preference", "no answer", "don't know", "not sure", "abstain", "blank", "unranked"}
_SHOWN = re.compile(r"(item|option|alternative|shown) ?(\d+|[a-h])")


def shown_columns(table: Table) -> list[str]:
    """Return the columns of the items that a best-worst question showed."""
    return [name for name in table.free_columns() if _SHOWN.fullmatch(name_key(name))]


def has_best_and_worst(table: Table) -> bool:
    return all(role.named(table.free_columns()) for role in (BEST, WORST)) and len(shown_columns(table)) > 1


def read_ballots(
    data: Data,
    options: Reading,
    *,
    layout: str | None = None,
    weight: str | None = None,
    ignore: Sequence[str] = (),
    columns: Sequence[str] = (),
    **of_long_tables: str,
) -> tuple[Rankings, list[str]]:
    """Return the rankings, and how they were read. `ignore` and `columns` are names or patterns."""
    if len(paths := paths_of(data)) == 1:
        raw = read_bytes(paths[0])
        text = "" if is_binary_table(raw) else to_utf8(raw, paths[0], options.encoding).decode()
        if looks_like_preflib(text):
            if weight or ignore or columns or of_long_tables or options.given("joined_by", "header_rows"):
                message = "a PrefLib file has no columns or header rows. Leave out the options about them."
                raise FileError(paths[0], message)
            return _without_items(parse_preflib(text, paths[0]), options.na), []
        data = table_from_bytes([raw], paths, options)
    table = as_table(data, options)
    table = table.ignoring(table.expand(*ignore))
    chosen = table.expand(*columns)
    if layout is None and has_best_and_worst(table):
        raise FileError(table.path, "these look like best-worst answers. Pass `layout='best-worst'`.")
    weight = Role(WEIGHT.names, _as_counts).find(table, "weight", weight, [*chosen, *of_long_tables.values()])
    counts = np.ones(len(table)) if weight is None else table.weights(weight)
    assert counts is not None
    if of_long_tables and layout is not None:
        raise FileError(table.path, f"`{min(of_long_tables)}` is for a row per group and item. Leave out `layout`.")
    group, item, place = map(of_long_tables.get, ("group", "item", "place"))
    if layout is None and (long := long_columns(table, group, item, place, [weight])):
        if chosen or options.joined_by:
            raise FileError(table.path, "it has a row per group and item. Leave out `columns` and `joined_by`.")
        return read_long(table, long, counts), read_as(
            table, long._asdict() | {"group": table.expand(long.group), "weight": weight}
        )
    free = table.free_columns([weight, *table.roles.get("folders", ())])
    ids = [] if chosen else list(filter(partial(_tells_of_voter, table), free))
    candidates = [name for name in chosen or free if name in free and name not in ids]
    if not candidates:
        raise FileError(table.path, "no column is left to hold rankings. Add them, or name them with `columns`.")
    kept, found = ballot_columns(table, candidates, layout, bool(chosen))
    if found == "ranks" and layout is None:
        _refuse_other_numbers(table, kept)
    rankings = _of_ranks(table, kept, counts, bool(chosen)) if found == "ranks" else _of_orderings(table, kept, counts)
    _warn_of_blanks(rankings.ranks)
    reasons = {"about the voter": ids, "no part of the ranking": candidates}
    return rankings, read_as(
        table, {"ranks of" if found == "ranks" else "places": kept, "weight": weight}, None, reasons
    )


def _as_counts(table: Table, name: str) -> Floats | None:
    """An item may be called Weight too. Then the ballots lack a place without it."""
    others = [other for other in table.free_columns([name]) if not _tells_of_voter(table, other)]
    ranks = sampled_ranks(table, [name, *others])
    is_item = share_of_rankings(ranks) == 1 and share_of_rankings(ranks[:, 1:]) < 1 and np.nanmax(ranks[:, 0]) > 1
    return None if is_item else as_numbers(table, name)


def _tells_of_voter(table: Table, name: str) -> bool:
    if is_id_by_name(name):
        return True
    if not _VOTER.is_named(name) and not is_time_by_name(name):
        return False
    if len(table.columns) == 1 or table.text(name).str.contains("[>;|]").sum() > len(table) / 2:  # Whole ballots.
        return False
    ranks = sampled_ranks(table, [name])
    numbers_rows = np.array_equal(ranks[:, 0], np.arange(1, len(ranks) + 1)) and _VOTER.is_named(name)
    return numbers_rows or bool(np.isnan(ranks).all() or ((ranks > len(table.columns)) | (ranks < 1)).any())


def _refuse_other_numbers(table: Table, columns: list[str]) -> None:
    """Ids, points or ratings would pass for the ranks of items that are named like the columns."""
    ranks = sampled_ranks(table, columns)
    if len(columns) > 1 and (share_of_rankings(ranks) > 0.9 or (ranks == 0).any(axis=1).mean() > 0.5):
        return
    if long := likely_long_columns(table, columns):
        advice = " ".join(f"`{role}={name!r}`" for role, name in long._asdict().items())
        remedy = f"If it is the place of an item in a group, pass {advice}."
    elif (ranks > len(columns)).any(axis=1).mean() > 0.25:
        remedy = "For a row per group and item, name `group`, `item` and `place`."
    else:
        return
    raise FileError(
        table.path,
        f"a row is no ranking of {listed(columns)}. {remedy} If these are the items and the lowest number is the "
        "best, set `layout` to ranks.",
    )


def _of_ranks(table: Table, columns: list[str], counts: Floats, is_chosen: bool) -> Rankings:
    if table.options.joined_by:
        raise FileError(table.path, "its columns hold ranks. Leave out `joined_by`, or pass `layout='orderings'`.")
    ranks = rank_columns(table, columns)
    if empty := [name for name, column in zip(columns, ranks.T, strict=True) if np.isnan(column).all()]:
        warnings.warn(f"Nobody ranks {listed(empty)}. Pass any that is no item to `ignore`.", stacklevel=3)
    items = _item_names(table, columns, is_chosen)
    order = np.argsort(items)  # So that the order of the columns breaks no tie.
    return Rankings(ranks[:, order], counts, sorted(items))


def _of_orderings(table: Table, columns: list[str], counts: Floats) -> Rankings:
    orderings = written_orderings(table, columns, _mark(table, columns))
    items = sorted({item for ordering in orderings for tier in ordering for item in tier})
    warn_of_case(items)
    for item in items:
        if name_key(item) in _NON_ANSWERS:
            warnings.warn(f"{item!r} is ranked as an item. If it is none, pass `na={item!r}`.", stacklevel=3)
    return Rankings(ranks_from_orderings(orderings, items), counts, items)


def _warn_of_blanks(ranks: Floats) -> None:
    if n_blank := np.isnan(ranks).all(axis=1).sum():
        warnings.warn(f"{n_blank:,} of {len(ranks):,} rows rank nothing, yet count as voters.", stacklevel=3)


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
