"""A column of categories as the numbers of its levels."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from preflearn._utils.ids import canonical_ids, places_of
from preflearn._utils.types import Ints
from preflearn.io import MISSING_WORDS, Table, without_missing

MAX_CATEGORIES = 1000
MISSING = -1
UNKNOWN = -2


def folded_categories(cells: pl.Series, words: Sequence[str] = ()) -> pl.Series:
    """`words` are levels, though they usually mean a missing value."""
    lower = cells.str.to_lowercase()
    return canonical_ids(lower.zip_with(lower.is_in(words).fill_null(False), without_missing(lower)))


def learn_levels(table: Table, name: str, fewest_rows: int, words: Sequence[str] = ()) -> list[str]:
    """Return the commonest values. Those that the file declares count exactly as written."""
    cells = table.text(name)
    keys = cells if table.is_categorical(name) else folded_categories(cells, words)
    counts = keys.drop_nulls().alias("level").value_counts(name="count")
    commonest = counts.sort(["count", "level"], descending=[True, False]).head(MAX_CATEGORIES)
    return sorted(commonest.filter(pl.col("count") >= fewest_rows)["level"])


def level_codes(table: Table, name: str, levels: list[str], words: Sequence[str] = ()) -> Ints:
    """Return each row's level by number, `MISSING` or `UNKNOWN`."""
    cells = table.cells(name)
    code_of = {level: code for code, level in enumerate(levels)}
    of_folded = code_of | {word: MISSING for word in MISSING_WORDS if word not in words}
    found = {cell: code_of.get(cell, of_folded.get(cell.lower(), UNKNOWN)) for cell in set(cells) if cell is not None}
    unknown = [cell for cell, code in found.items() if code == UNKNOWN]
    if not unknown or _are_tidy([*unknown, *levels]):  # Tidying takes as long as the rest of a request.
        return np.array([found.get(cell, MISSING) for cell in cells], dtype=np.int64)  # type: ignore[arg-type]
    return _codes_of_tidied(table, name, levels, words)


def _are_tidy(texts: list[str]) -> bool:
    """Say whether folding can change nothing but the case: no odd character or space, and no number such as 2.0."""
    joined = f"|{'|'.join(texts)}|"
    has_odd_space = "  " in joined or "| " in joined or " |" in joined
    return joined.isascii() and joined.isprintable() and not has_odd_space and not re.search(r"\.0+\|", joined)


def _codes_of_tidied(table: Table, name: str, levels: list[str], words: Sequence[str]) -> Ints:
    code_of = {level: code for code, level in enumerate(levels)}
    tidy = table.text(name)
    keys = folded_categories(tidy, words)
    places = places_of(keys, levels)
    folded = np.select([keys.is_null().to_numpy(), places < 0], [MISSING, UNKNOWN], places)
    return tidy.replace_strict(code_of, default=pl.Series(folded), return_dtype=pl.Int64).to_numpy()
