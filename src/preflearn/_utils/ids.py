"""One spelling for an id or a code."""

from typing import Any

import numpy as np
import polars as pl

from preflearn._utils.types import Ints

# A table with one missing cell often stores a whole column of codes as floats. Leading zeros mark real text.
_WHOLE_NUMBER = r"^(-?(?:0|[1-9]\d*))\.0+$"
_FIRST_CELLS = 1000
_BARE = bytes(range(33, 127)).replace(b".", b"")


def canonical_ids(ids: Any) -> pl.Series:
    """Return ids as text, in which spacing means nothing, and a whole number reads the same however it was stored.

    >>> canonical_ids([2, 2.0, "2", "2.0", "007", 2.5, "a  b", None, float("nan")]).to_list()
    ['2', '2', '2', '2', '007', '2.5', 'a b', None, None]
    """
    texts = _texts(ids)
    return texts if are_bare(texts) else fold_spaces(texts).str.replace(_WHOLE_NUMBER, "$1")


def one_spelling(cells: pl.Series) -> pl.Series:
    """Spell each id in one way. One that is written "4.0" throughout stays so, since it may be a name.

    >>> one_spelling(pl.Series(["2", "2.0", "4.0"])).to_list()
    ['2', '2', '4.0']
    """
    if are_bare(cells):
        return cells
    cells = fold_spaces(cells)
    if not cells.str.contains(_WHOLE_NUMBER).any():
        return cells
    ids = pl.DataFrame({"written": cells, "canonical": canonical_ids(cells)})
    is_spelled_once = pl.col("written").n_unique().over("canonical") == 1
    return ids.select(pl.when(is_spelled_once).then("written").otherwise("canonical")).to_series().alias(cells.name)


def places_of(ids: Any, known: Any) -> Ints:
    """Return each id's place among the known ones, or −1. One that is known just as it is written goes first.

    >>> places_of(["2.0", "x", "b"], [2, "b"]).tolist()
    [0, -1, 1]
    """
    ids = _texts(ids)
    known = _texts(known)
    places = _looked_up(ids, known)
    is_missed = places < 0
    if is_missed.any():
        places[is_missed] = _looked_up(canonical_ids(ids.filter(is_missed)), canonical_ids(known))
    return places


def are_bare(cells: pl.Series) -> bool:
    """Say quickly that no cell has a space, a point or anything beyond ASCII, so that there is nothing to tidy."""
    parts = (cells.head(_FIRST_CELLS), cells) if len(cells) > _FIRST_CELLS else (cells,)  # Prose is not copied whole.
    return not any(part.str.join("").item().encode().translate(None, _BARE) for part in parts)


def fold_spaces(cells: pl.Series) -> pl.Series:
    """Any run of spaces, non-breaking ones too, is one space. Zero-width ones are nothing."""
    return cells.str.replace_all("[\u200b\ufeff]", "").str.replace_all(r"\s+", " ")


def _looked_up(ids: pl.Series, known: pl.Series) -> Ints:
    place_of = {name: place for place, name in enumerate(known.to_list())}
    return np.array([place_of.get(name, -1) for name in ids.to_list()], dtype=np.int64)


def _texts(ids: Any) -> pl.Series:
    if isinstance(ids, pl.Series):
        return ids.cast(pl.String) if ids.dtype == pl.String or ids.dtype.is_integer() else _texts(ids.to_list())
    values = ids.tolist() if hasattr(ids, "tolist") else ids
    return pl.Series([_as_text(value) for value in values], dtype=pl.String)


def _as_text(value: Any) -> str | None:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    is_pandas_na = type(value).__name__ == "NAType"
    is_missing = value is None or is_pandas_na or value != value
    return None if is_missing else str(value)
