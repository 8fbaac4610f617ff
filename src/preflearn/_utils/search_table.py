"""The table that every search leaves in `search_`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import polars as pl


class SearchRow(NamedTuple):
    model: str
    loss: str | None
    detail: str
    score: float | None = None
    """On held-out data. Higher is better, and a model that was skipped has none."""
    noise: float | None = None
    """The standard error of its difference from the best score."""
    chosen: bool = False


def search_table(rows: Iterable[SearchRow]) -> "pl.DataFrame":
    import polars as pl

    schema = {"model": str, "loss": str, "detail": str, "score": float, "noise": float, "chosen": bool}
    return pl.DataFrame([tuple(row) for row in rows], schema=schema, orient="row")
