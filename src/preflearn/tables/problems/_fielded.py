"""The layout of the surveys that `design` writes and `ask` fills in."""

import polars as pl

from preflearn._utils.types import Array
from preflearn.io import Table

DESIGN_COLUMNS = ("version", "set", "option")
RESPONDENT = "respondent"
ANSWER = "chosen"
RESERVED = (*DESIGN_COLUMNS, RESPONDENT, ANSWER)
ITEM = "item"
NONE = "none"


def is_fielded(table: Table) -> bool:
    """Say whether the options are only places in a set, whose attributes were dealt out at random."""
    if not all(map(table.find, DESIGN_COLUMNS)):
        return False
    return bool(table.text("option").str.contains(rf"^(?:\d+(?:\.0)?|(?i){NONE})$").all())


def marks_best_and_worst(answers: Array, sets: Array) -> bool:
    """Say whether each set has one 1 and one −1, beside some zeros."""
    marks = pl.DataFrame({"set": sets.astype(str), "best": answers == 1, "worst": answers == -1}).group_by("set").sum()
    return bool((answers == 0).any() and (marks["best"] == 1).all() and (marks["worst"] == 1).all())
