"""Where a classifier goes wrong."""

import numpy as np
import polars as pl

from preflearn._utils.types import Floats

_SHOWN, _EXCERPT = 10, 160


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
