"""The file of a person's answers: a CSV of left, right and winner, which `train pairs` reads too."""

import re
from pathlib import Path

import polars as pl

from preflearn._utils.types import Floats
from preflearn.io._comparisons import read_comparisons
from preflearn.io._files import FileError, read_text
from preflearn.io._reading import read_table
from preflearn.io._table import Table, name_key
from preflearn.io._writing import as_csv, write_bytes

COLUMNS = ("left", "right", "winner")
WINNERS = {1.0: "left", 0.5: "tie", 0.0: "right"}


def read_answers(path: Path) -> tuple[Table, Floats] | None:
    """Return the rows and their outcomes, or None if nothing is answered yet."""
    if not path.exists():
        return None
    if re.findall(r'[^\s,"]+', read_text(path).decode()) in ([], list(COLUMNS)):
        return None
    table = read_table([path])
    if tuple(map(name_key, table.columns)) != COLUMNS:
        raise FileError(path, "an answers file has just the columns left, right and winner. Name another file.")
    return table, read_comparisons(table, "left", "right", "winner").outcome


def write_answers(path: Path, answers: list[tuple[str, str, float]]) -> None:
    """Replace the whole file, so that a kill at any moment leaves no half-written row."""
    rows = [(left, right, WINNERS[outcome]) for left, right, outcome in answers]
    write_bytes(path, as_csv([pl.DataFrame(rows, schema=dict.fromkeys(COLUMNS, pl.String), orient="row")]))
