"""`preflearn aggregate`"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from preflearn.cli import _options as shared
from preflearn.cli._console import show_results, tell, write_page
from preflearn.cli._options import column_option

Method = Literal["kemeny", "borda", "copeland", "bucket-order", "plackett-luce", "mallows"]


def aggregate(
    context: typer.Context,
    rankings: Annotated[Path, typer.Argument(metavar="RANKINGS", help="A PrefLib file, or a table.")],
    output: shared.Output = None,
    as_json: shared.Json = False,
    report: shared.Report = None,
    method: Annotated[Method, typer.Option(help="The voting rule or model.")] = "kemeny",
    unranked: Annotated[Literal["unseen", "last"], typer.Option(help="What it means to leave an item out.")] = "unseen",
    layout: Annotated[
        Literal["ranks", "orderings"] | None, typer.Option(help="A column per item, or per place.")
    ] = None,
    weight: Annotated[str | None, column_option("--weight", "How many voters each row stands for.")] = None,
    ignore: shared.Ignore = None,
    columns: shared.Columns = None,
    time_limit: Annotated[float, typer.Option(min=0, help="Seconds to search for an exact order.")] = 60.0,
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
    sheet: shared.Sheet = None,
    na: shared.Na = None,
    header_rows: shared.HeaderRows = None,
    joined_by: shared.JoinedBy = None,
) -> None:
    """Combine many rankings into one.

    \b
    Example:
      preflearn aggregate election.toi --unranked last --method borda
    """
    import numpy as np

    from preflearn.io import read_ballots
    from preflearn.jobs import consensus_table, shares_in_rankings

    shared.check_output(output, [rankings])
    shared.check_output(report, [rankings], "a page")
    ballots = read_ballots(
        rankings, shared.split_options(context.params)[0], layout, weight, ignore or (), columns or ()
    )
    table, facts = consensus_table(ballots, method, unranked, time_limit)
    tell(", ".join(f"{name.replace('_', ' ')} {value}" for name, value in facts.items()))
    if unranked == "unseen" and np.isnan(ballots.ranks).any():
        tell("Items that a ranking leaves out count as not seen. If they are its worst, pass --unranked last.")
    if report is not None:
        from preflearn.report import MATRIX_ITEMS, ranking_page

        shares = shares_in_rankings(ballots, table["item"].to_list()[:MATRIX_ITEMS], unranked)
        write_page(report, ranking_page(f"Consensus of {rankings.name}", facts, table, shares))
    show_results(table, output, facts if as_json else None)
