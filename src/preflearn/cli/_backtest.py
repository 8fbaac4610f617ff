"""`preflearn backtest`"""

from dataclasses import replace
from typing import Annotated

import polars as pl

from preflearn import io, tables
from preflearn.cli import _arguments as shared
from preflearn.cli._console import progress_bars, show, write_page
from preflearn.cli._flags import Flags
from preflearn.cli._train import refuse_implied_kind

_ROLES = ("target", "group", "id", "time", "negative", "committee", "chunk_size", "experts", "rule", "selection")
_HELPS = {
    "time": "The order of the pools. By default a column of times, or else that of the file.",
    "C": "The weight of the loss, for a linear or kernel model. By default 1.",
    "model": "One of auto, linear, kernel, trees. By default auto, which chooses anew as the past grows.",
}


def backtest(
    data: shared.Data,
    output: shared.Output = None,
    as_json: shared.Json = False,
    report: shared.Report = None,
    *,
    options: Annotated[shared.Given, Flags(tables.Rank, only=_ROLES, helps=_HELPS)],
    search: Annotated[shared.Given, Flags(tables.Search, only=("model",), helps=_HELPS)],
    features: Annotated[shared.Given, Flags(tables.Features)],
    hyperparameters: Annotated[shared.Given, Flags(tables.Hyperparameters, without=("ard", "inducing"), helps=_HELPS)],
    reading: shared.PlainReadingFlags,
) -> None:
    """Features are scaled by the first fifth of the pools, so that the future stays unseen.

    \b
    Example:
      preflearn backtest hires.csv --target hired --group job --committee
    """
    shared.check_output(output)
    shared.check_output(report, "a page")
    model = tables.TableModel(
        tables.Rank(**options),
        features=tables.Features(**features),
        reading=io.Reading(**reading),
        hyperparameters=tables.Hyperparameters(**hyperparameters),
        **search,
    )
    refuse_implied_kind(model, search)
    with progress_bars():
        found = tables.backtest(model, data)
    write_page(report, found, f"Backtest on {data[0].name}")
    if "experts" in found.rows.columns and (output is not None or not as_json):  # CSV holds no lists.
        found = replace(found, rows=found.rows.with_columns(pl.col("experts").cast(pl.List(pl.String)).list.join("|")))
    show(found, output, as_json)
