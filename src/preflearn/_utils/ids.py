"""One spelling for an id or a code."""

from typing import Any

import polars as pl

# A table with one missing cell often stores a whole column of codes as floats. Leading zeros mark real text.
_WHOLE_NUMBER = r"^(-?(?:0|[1-9]\d*))\.0+$"


def canonical_ids(ids: Any) -> pl.Series:
    """Return ids as text, in which a whole number reads the same however it was stored.

    >>> canonical_ids([2, 2.0, "2", "2.0", "007", 2.5, None, float("nan")]).to_list()
    ['2', '2', '2', '2', '007', '2.5', None, None]
    """
    if not (isinstance(ids, pl.Series) and ids.dtype == pl.String):
        values = ids.tolist() if hasattr(ids, "tolist") else ids
        ids = pl.Series([_as_text(value) for value in values], dtype=pl.String)
    return ids.str.replace(_WHOLE_NUMBER, "$1")


def _as_text(value: Any) -> str | None:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    is_pandas_na = type(value).__name__ == "NAType"
    is_missing = value is None or is_pandas_na or value != value
    return None if is_missing else str(value)
