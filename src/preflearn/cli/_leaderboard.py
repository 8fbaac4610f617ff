"""`preflearn leaderboard`"""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import polars as pl
import typer

import preflearn
from preflearn import io, tables
from preflearn.cli import _arguments as shared
from preflearn.cli._console import print_aligned, progress_bars, show, tell, write_page
from preflearn.cli._flags import Flags

_SHOWN_JUDGES = 10


def leaderboard(
    data: shared.Data,
    output: shared.Output = None,
    as_json: shared.Json = False,
    report: shared.Report = None,
    save: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="Keep the model, for predict and evaluate.")
    ] = None,
    update: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="Add the games to this model, in place unless --save is given.")
    ] = None,
    *,
    games: Annotated[shared.Given, Flags(tables.Games, without=("id",))],
    races: Annotated[shared.Given, Flags(tables.Races, without=tables.Rated.types())],
    showing: Annotated[shared.Given, Flags(tables.Showing)],
    reading: Annotated[
        shared.Given, Flags(io.Reading, without=("labels", "index_base", "joined_by", "skip_incomplete"))
    ],
) -> None:
    """It reads arena battles, tables with a winner or two scores, and results with a row per competitor.

    \b
    Examples:
      preflearn leaderboard battles.csv --elo
      preflearn leaderboard games.csv --time date --home --save ratings.plm
      preflearn leaderboard results.csv --group race --item horse --place pos
    """
    shared.check_output(output)
    shared.check_output(report, "a page")
    shared.check_output(save, "a model")
    is_in_place = update is not None and (save is None or save.resolve() == update.resolve())
    with io.updating(update) if update and is_in_place else nullcontext(lambda: None) as check_unchanged:
        earlier = None if update is None else shared.open_model(update)
        with progress_bars():
            found = tables.leaderboard(data, update=earlier, reading=io.Reading(**reading), **games, **races, **showing)
        check_unchanged()
        if is_in_place and not found.n_new:
            tell("Nothing is new, so the model is unchanged. If these are new games, give each an id in a column id.")
        elif (kept := save or update) is not None:
            preflearn.save(found.model, kept)
            tell(f"Wrote the model {kept.resolve()}")
    write_page(report, found, f"Leaderboard of {data[0].name}")
    if found.judges is not None:
        _show_judges(found.judges)
    show(found, output, as_json)


def _show_judges(judges: pl.DataFrame) -> None:
    print_aligned(judges.select("judge", "votes", "reliability", "lean", "weight").head(_SHOWN_JUDGES), stderr=True)
    if len(judges) > _SHOWN_JUDGES:
        tell(f"These are the least reliable of {len(judges):,} judges. --json and --report list all.")
    tell("")
