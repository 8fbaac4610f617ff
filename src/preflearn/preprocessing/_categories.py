"""A column of categories as the numbers of its levels."""

import numpy as np
import polars as pl

from preflearn._utils.ids import canonical_ids, places_of
from preflearn._utils.types import Ints
from preflearn.io import Table, without_missing

MAX_CATEGORIES = 1000
MISSING = -1
UNKNOWN = -2


def folded_categories(cells: pl.Series) -> pl.Series:
    return canonical_ids(without_missing(cells).str.to_lowercase())


def learn_levels(table: Table, name: str, fewest_rows: int) -> list[str]:
    """Return the commonest values. Those that the file declares count exactly as written."""
    cells = table.text(name)
    keys = cells if table.is_categorical(name) else folded_categories(cells)
    counts = keys.drop_nulls().alias("level").value_counts(name="count")
    commonest = counts.sort(["count", "level"], descending=[True, False]).head(MAX_CATEGORIES)
    return sorted(commonest.filter(pl.col("count") >= fewest_rows)["level"])


def level_codes(table: Table, name: str, levels: list[str]) -> Ints:
    """Return each row's level by number, `MISSING` or `UNKNOWN`."""
    cells = table.cells(name)
    code_of: dict[str | None, int] = {level: code for code, level in enumerate(levels)}
    found = {cell: code_of.get(cell, code_of.get(cell.lower(), UNKNOWN)) for cell in set(cells) if cell is not None}
    if UNKNOWN not in found.values():  # Tidying cells takes a hundred times as long as a request's other work.
        return np.array([found.get(cell, MISSING) for cell in cells], dtype=np.int64)  # type: ignore[arg-type]
    tidy = table.text(name)
    keys = folded_categories(tidy)
    places = places_of(keys, levels)
    folded = np.select([keys.is_null().to_numpy(), places < 0], [MISSING, UNKNOWN], places)
    return tidy.replace_strict(code_of, default=pl.Series(folded), return_dtype=pl.Int64).to_numpy()
