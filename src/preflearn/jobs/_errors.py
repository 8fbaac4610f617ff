"""Where a model goes wrong: by category, and by the groups of an audit."""

import numpy as np
import polars as pl

from preflearn._utils.types import Floats
from preflearn.io import listed

_SHOWN, _EXCERPT = 10, 160
_SMALL_GROUP, _FEWEST_EXPECTED, _FOUR_FIFTHS = 30, 5, 0.8


def errors_by_category(
    true: list[str], predicted: list[str], sureness: Floats, rows: pl.DataFrame
) -> dict[str, pl.DataFrame]:
    """Return tables by their titles. `rows` holds what lets a reader find or recognise each row."""
    answers = pl.DataFrame({"true": true, "predicted": predicted})
    is_right = pl.col("true") == pl.col("predicted")
    of_true = answers.group_by(category="true").agg(rows=pl.len(), errors=(~is_right).sum(), recall=is_right.mean())
    of_predicted = answers.group_by(category="predicted").agg(precision=is_right.mean())
    categories = of_true.join(of_predicted, "category", "left").sort("errors", "category", descending=[True, False])
    pairs = answers.filter(~is_right).group_by("true", "predicted").len("rows")
    pairs = pairs.sort("rows", "true", "predicted", descending=[True, False, False]).head(_SHOWN)
    wrong = np.flatnonzero(answers.select(~is_right).to_series())
    surest = wrong[np.argsort(-sureness[wrong], kind="stable")[:_SHOWN]]
    shown = rows[surest].with_columns(pl.col(pl.String).str.slice(0, _EXCERPT))
    shown = shown.rename({name: f"input_{name}" for name in answers.columns}, strict=False)
    tables = {
        "Errors by category": categories,
        "The most confused pairs": pairs,
        "The surest mistakes": answers[surest].hstack(shown),
    }
    return {title: table for title, table in tables.items() if len(table)}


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
