"""`preflearn leaderboard`"""

from typing import Annotated, Literal

import typer

from preflearn.cli import _options as shared
from preflearn.cli._console import progress_bars, show_results, tell, write_page
from preflearn.cli._options import column_option


def leaderboard(
    context: typer.Context,
    data: shared.Data,
    output: shared.Output = None,
    as_json: shared.Json = False,
    report: shared.Report = None,
    first: shared.First = None,
    second: shared.Second = None,
    winner: Annotated[str | None, column_option("--winner", "Who won: a side, an id, or a tie.")] = None,
    scores: Annotated[str | None, typer.Option(metavar="COL,COL", help="The two sides' points.")] = None,
    weight: Annotated[str | None, column_option("--weight", "How many games each row stands for.")] = None,
    covariate: Annotated[
        list[str] | None, column_option("--covariate", "Favours the first side. May be repeated.")
    ] = None,
    home: Annotated[
        bool, typer.Option("--home", help="The first side has an advantage, unless a column neutral is true.")
    ] = False,
    cluster: Annotated[str | None, column_option("--cluster", "The judge or prompt, for honest intervals.")] = None,
    ties: Annotated[Literal["half", "davidson"], typer.Option(help="How ties count.")] = "half",
    alpha: Annotated[float | None, typer.Option(help="The penalty. By default 0, or 1 if the data needs one.")] = None,
    interval: Annotated[
        Literal["hessian", "bootstrap", "none"], typer.Option(help="How to compute intervals.")
    ] = "hessian",
    level: Annotated[float, typer.Option(help="The intervals' coverage.")] = 0.95,
    elo: Annotated[bool, typer.Option("--elo", help="Show scores on the Elo scale.")] = False,
    top: Annotated[int | None, typer.Option(min=1, metavar="K", help="Show the K best.")] = None,
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
    sheet: shared.Sheet = None,
) -> None:
    """Rank items from games or votes between two, with intervals.

    Reads arena battles, tables with a winner column, and tables with two score columns.

    \b
    Example:
      preflearn leaderboard battles.csv --cluster judge --elo
    """
    from preflearn.io import read_comparisons, read_table
    from preflearn.jobs import fit_games, shares_in_games

    shared.check_output(output, data)
    shared.check_output(report, data)
    with progress_bars():
        table = read_table(data, shared.split_options(context.params)[0])
        games = read_comparisons(table, first, second, winner, table.expand(scores) if scores else None)
        model, facts, coefficients = fit_games(table, games, context.params)
        board = model.leaderboard(interval=None if interval == "none" else interval, level=level, elo=elo)
    tell(
        ", ".join(
            [f"{name} {value:,.12g}" for name, value in facts.items()]
            + [f"{name} {value:+.3f} log-odds" for name, value in coefficients.items()]
        )
    )
    if report is not None:
        from preflearn.report import MATRIX_ITEMS, ranking_page

        shares = shares_in_games(games, table.weights(weight), board["item"].to_list()[:MATRIX_ITEMS])
        write_page(report, ranking_page(f"Leaderboard of {data[0].name}", facts | coefficients, board, shares))
    show_results(board.head(top or len(board)), output, facts | {"covariates": coefficients} if as_json else None)
