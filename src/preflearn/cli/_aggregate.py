"""`preflearn aggregate`"""

from pathlib import Path
from typing import Annotated, Literal, get_args

import typer

from preflearn._utils.errors import InputError
from preflearn.cli import _options as shared
from preflearn.cli._console import show_results, tell, write_page
from preflearn.cli._options import column_option

Method = Literal["kemeny", "borda", "copeland", "bucket-order", "plackett-luce", "mallows"]
_METHODS = ", ".join(get_args(Method))


def aggregate(
    context: typer.Context,
    rankings: Annotated[Path, typer.Argument(metavar="RANKINGS", help="A PrefLib file, or a table.")],
    output: shared.Output = None,
    as_json: shared.Json = False,
    report: shared.Report = None,
    method: Annotated[
        Method | None, typer.Option(metavar="NAME", help=f"One of {_METHODS}. By default kemeny.")
    ] = None,
    intervals: Annotated[bool, typer.Option("--intervals", help="For plackett-luce: add 95% intervals.")] = False,
    unranked: Annotated[
        Literal["unseen", "last"], typer.Option(help="An item that a ranking leaves out was not seen, or is last.")
    ] = "unseen",
    layout: Annotated[
        Literal["ranks", "orderings", "best-worst"] | None,
        typer.Option(help="A column per item, per place, or per item shown."),
    ] = None,
    weight: Annotated[str | None, column_option("--weight", "How many voters each row stands for.")] = None,
    person: Annotated[str | None, column_option("--person", "For best-worst: who answered.")] = None,
    ignore: shared.Ignore = None,
    columns: shared.Columns = None,
    time_limit: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="For kemeny, bucket-order and mallows: how long to search.")
    ] = 60.0,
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
    Examples:
      preflearn aggregate election.toi --unranked last --method borda
      preflearn aggregate maxdiff.csv --layout best-worst
    """
    import numpy as np

    from preflearn.io import read_ballots, read_table
    from preflearn.jobs import best_worst_table, consensus_table, points_in_rankings

    shared.check_output(output, [rankings])
    shared.check_output(report, [rankings], "a page")
    options, ballots = shared.split_options(context.params)[0], None
    if layout == "best-worst":
        if method is not None or unranked != "unseen" or joined_by is not None:
            raise InputError("--layout best-worst has a model of its own. Drop --method, --unranked and --joined-by.")
        table, facts = best_worst_table(read_table([rankings], options), weight, person, ignore or (), columns or ())
    else:
        if person is not None:
            raise InputError("--person needs --layout best-worst. Add that, or drop it.")
        if intervals and method != "plackett-luce":
            raise InputError("--intervals needs --method plackett-luce. Add that, or drop it.")
        ballots = read_ballots(rankings, options, layout, weight, ignore or (), columns or ())
        table, facts = consensus_table(ballots, method or "kemeny", unranked, time_limit, intervals)
    tell(", ".join(f"{name.replace('_', ' ')} {value}" for name, value in facts.items()))
    if ballots is not None and unranked == "unseen" and np.isnan(ballots.ranks).any():
        tell("Items that a ranking leaves out count as not seen. If they are its worst, pass --unranked last.")
    if report is not None:
        from preflearn.report import MATRIX_ITEMS, ranking_page

        best = table["item"].to_list()[:MATRIX_ITEMS]
        points = None if ballots is None else points_in_rankings(ballots, best, unranked)
        write_page(report, ranking_page(f"Consensus of {rankings.name}", facts, table, points))
    show_results(table, output, facts if as_json else None)
