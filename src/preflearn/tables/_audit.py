"""Whether a model selects some groups of people less often than others."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from preflearn._utils.types import Mask
from preflearn.io import Table

_FOUR_FIFTHS = 0.8
_FEWEST_TO_SET_THE_BAR = 30
_DRAWS = 4000


class Audit(NamedTuple):
    rates: pl.DataFrame
    notes: list[str]


def audit(
    table: Table, columns: Sequence[str], is_chosen: Mask, was_selected: Mask | None, features: Collection[str]
) -> Audit:
    """Give the rates by each column, and by all of them together. `was_selected` is what really happened."""
    cells = {name: table.text(name).fill_null("(missing)") for name in table.expand(*columns)}
    notes = [
        f"{name!r} is a feature of the model, which can therefore act on it directly."
        if name in features
        else f"{name!r} is no feature of the model, but others may stand in for it."
        for name in cells
    ]
    if len(cells) > 1:
        cells[" and ".join(cells)] = pl.select(pl.concat_str(cells.values(), separator=", ")).to_series()
    outcomes = {"by_model": is_chosen} if was_selected is None else {"in_data": was_selected, "by_model": is_chosen}
    tables = [_rates(name, values, outcomes) for name, values in cells.items()]
    return Audit(pl.concat(tables), notes + [line for rates in tables for line in _lowest(rates)])


def _rates(name: str, values: pl.Series, outcomes: dict[str, Mask]) -> pl.DataFrame:
    """An impact ratio is a group's rate over the highest. A very small group does not set that bar."""
    rows = pl.DataFrame({"value": values} | {f"rate_{source}": marks for source, marks in outcomes.items()})
    rates = rows.group_by("value").agg(pl.len().alias("rows"), pl.all().mean()).sort("value")
    sizes = rates["rows"].to_numpy()
    may_set_the_bar = sizes >= min(_FEWEST_TO_SET_THE_BAR, sizes.max())
    for source in outcomes:
        rate = rates[f"rate_{source}"].to_numpy()
        bar = np.where(may_set_the_bar, rate, -1).argmax()
        rates = rates.with_columns((pl.col(f"rate_{source}") / (rate[bar] or None)).alias(f"impact_ratio_{source}"))
    # The model's rates came last. Their bounds are Jeffreys', by draws.
    draws = np.random.default_rng(0).beta(rate * sizes + 0.5, (1 - rate) * sizes + 0.5, (_DRAWS, len(sizes)))
    lower, upper = np.quantile(draws / draws[:, [bar]], [0.025, 0.975], axis=0)
    rates = rates.with_columns(lower=np.where(rate > 0, lower, 0.0), upper=upper)
    return rates.select(pl.lit(name).alias("column"), pl.all())


def _lowest(rates: pl.DataFrame) -> list[str]:
    known = rates.drop_nulls("impact_ratio_by_model")
    if len(known) < 2:
        return []
    row = known.sort("impact_ratio_by_model", "upper").row(0, named=True)
    line = (
        f"By {row['column']}, the model's lowest impact ratio is {row['impact_ratio_by_model']:.3f} "
        f"(95%: {row['lower']:.3f} to {row['upper']:.3f}), for {row['value']!r}"
    )
    if row.get("impact_ratio_in_data") is not None:
        line += f", against {row['impact_ratio_in_data']:.3f} in the data"
    if row["impact_ratio_by_model"] >= _FOUR_FIFTHS:
        return [f"{line}."]
    doubt = "" if row["upper"] < _FOUR_FIFTHS else ", though these rows are too few to be sure"
    return [f"{line}. That is below the four-fifths rule of thumb{doubt}."]
