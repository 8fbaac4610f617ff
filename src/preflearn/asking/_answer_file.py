"""The file of answers: a CSV of left, right, winner and perhaps judge, which other commands read as comparisons."""

import re
import unicodedata
from pathlib import Path

import polars as pl

from preflearn._utils.types import Floats
from preflearn.io import Contest, FileError, Table, as_csv, name_key, read_table, read_text, write_bytes

ANONYMOUS = "anonymous"
WINNERS = {1.0: "left", 0.5: "tie", 0.0: "right"}
_COLUMNS = ["left", "right", "winner", "judge"]
_HEADERS = (_COLUMNS[:3], _COLUMNS)


def read_answers(path: Path) -> tuple[Table, Floats, list[str]] | None:
    """Return the rows, their outcomes and their judges, or None if nothing is answered yet."""
    if not path.exists():
        return None
    if re.findall(r'[^\s,"]+', read_text(path).decode()) in ([], *_HEADERS):
        return None
    table = read_table([path])
    if list(map(name_key, table.columns)) not in _HEADERS:
        raise FileError(
            path, "an answers file has just the columns left, right and winner, and perhaps judge. Name another file."
        )
    judges = table.text("judge").to_list() if table.find("judge") else [None] * len(table)
    outcomes = Contest.find(table, ("left", "right"), "winner", None).comparisons(table).outcome
    return table, outcomes, [judge_name(judge or "") or ANONYMOUS for judge in judges]


def write_answers(path: Path, answers: list[tuple[str, str, float, str]]) -> None:
    """Replace the whole file, so that a kill at any moment leaves no half-written row."""
    rows = [(left, right, WINNERS[outcome], judge) for left, right, outcome, judge in answers]
    table = pl.DataFrame(rows, schema=dict.fromkeys(_COLUMNS, pl.String), orient="row")
    write_bytes(path, as_csv([table.drop("judge") if (table["judge"] == ANONYMOUS).all() else table]))


def judge_name(typed: str) -> str:
    """Spell a name as it will be read back: without odd spaces, or the apostrophe that defuses a formula."""
    return " ".join(unicodedata.normalize("NFC", typed).split()).lstrip("' ")
