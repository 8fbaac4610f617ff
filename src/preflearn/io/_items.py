"""A table with a row per item, which comparisons refer to by id."""

import numpy as np
import polars as pl

from preflearn._utils.ids import places_of
from preflearn._utils.types import Array, Ints
from preflearn.io._files import FileError
from preflearn.io._roles import is_id_by_name
from preflearn.io._table import Table


def item_id_column(items: Table, named: str | None) -> str | None:
    """Return the named column; or else one with a usual name; or else the first, if it is text that never repeats."""
    found = items.roles.get("id") or (items.require(named) if named else items.find("id", "item", "name"))
    if found is not None:
        return found
    first = items.text(items.columns[0])
    is_text = not first.has_nulls() and items.parse(first.name, "numbers")[1].all()
    return first.name if is_text and first.n_unique() == len(first) else None


def item_ids(items: Table, column: str | None) -> list[str]:
    """Without a column of ids, items are known by their row numbers, from 1."""
    if column is None:
        return [str(row) for row in range(1, len(items) + 1)]
    ids = items.ids(column)
    items.refuse(~items.names(column).is_first_distinct(), "the id {} occurs twice. Give each item one row.", ids)
    return ids.tolist()


def question_row_numbers(items: Table) -> None:
    """Stop if a column such as movieId could name the items as well as their row numbers could."""
    for name in filter(is_id_by_name, items.free_columns()):
        ids = items.with_codes().text(name)
        if ids.n_unique() == len(ids) and ids.to_list() != item_ids(items, None):
            raise FileError(
                items.path,
                f"if the comparisons name the items by {name!r}, pass `id={name!r}`. If by their row numbers from 1, "
                f"pass `ignore={name!r}`.",
            )


def item_pairs(table: Table, named: Array, ids: list[str], items_path: str) -> Ints:
    """Turn ids into row numbers. An id may carry the apostrophe that keeps a spreadsheet from running it."""
    cells = pl.Series(named.ravel(), dtype=pl.String)
    rows = places_of(cells, ids)
    rows = np.where(rows >= 0, rows, places_of(cells.str.strip_prefix("'"), ids)).reshape(named.shape)
    message = f"the item {{}} is not in {items_path}. Add it there, correct the id, or name the id column with `id`."
    for side in range(2):
        table.refuse(rows[:, side] < 0, message, named[:, side])
    return rows
