"""Whether a model selects some groups of people less often than others."""

import numpy as np
import polars as pl

from preflearn._utils.types import Array, Floats
from preflearn.io import Table, listed
from preflearn.targets import Groups

_SMALL_GROUP, _FEWEST_EXPECTED, _FOUR_FIFTHS = 30, 5, 0.8


def selection_rates(table: Table, name: str, grades: Floats, scores: Floats, groups: Array | None) -> pl.DataFrame:
    """Compare who was selected with whom the model would select, given as many places in each pool."""
    pools, was_selected = Groups.of(groups, len(table)), grades > grades.min()
    is_chosen = pools.ranks(scores) <= np.bincount(pools.codes, was_selected)[pools.codes]
    rows = pl.DataFrame({"value": table.text(name), "rate_in_data": was_selected, "rate_by_model": is_chosen})
    return rows.group_by("value").agg(pl.len().alias("rows"), pl.all().mean()).sort("value")


def with_impact_ratios(audit: pl.DataFrame) -> pl.DataFrame:
    """Add each group's selection rate over the highest, among the groups that are large enough to set the bar."""
    overall = (pl.col("rows") * pl.col("rate_in_data")).sum() / pl.col("rows").sum()
    audit = audit.with_columns(is_small=(pl.col("rows") < _SMALL_GROUP) | (pl.col("rows") * overall < _FEWEST_EXPECTED))
    large = audit if audit["is_small"].all() else audit.filter(~pl.col("is_small"))
    ratios = {
        f"impact_ratio_{source}": pl.col(f"rate_{source}") / (large[f"rate_{source}"].max() or None)
        for source in ("in_data", "by_model")
    }
    return audit.with_columns(**ratios).select(pl.exclude("is_small"), "is_small")


def audit_lines(audit: pl.DataFrame) -> list[str]:
    """Take the result of `with_impact_ratios`."""
    lines, large = [], audit.filter(~pl.col("is_small")).drop_nulls(["impact_ratio_by_model", "impact_ratio_in_data"])
    if len(large) > 1:
        lowest = large.sort("impact_ratio_by_model").row(0, named=True)
        ratio = lowest["impact_ratio_by_model"]
        lines.append(
            f"The model's lowest impact ratio is {ratio:.3f}, for {lowest['value']!r} "
            f"({lowest['impact_ratio_in_data']:.3f} in the data)"
            + (": below the four-fifths rule of thumb." if ratio < _FOUR_FIFTHS else ".")
        )
    if len(small := audit.filter("is_small")):
        lines.append(
            f"Too small for their rates to mean much: {listed(small['value'], 6)}. "
            f"A group needs {_SMALL_GROUP} rows, and {_FEWEST_EXPECTED} selections to expect."
        )
    return lines
