"""`preflearn leaderboard`"""

from typing import Annotated, Any, Literal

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
    scores: shared.Scores = None,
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
    na: shared.Na = None,
    header_rows: shared.HeaderRows = None,
) -> None:
    """Rank items from games or votes between two, with intervals.

    Reads arena battles, tables with a winner column, and tables with two score columns.

    \b
    Example:
      preflearn leaderboard battles.csv --cluster judge --elo
    """
    import numpy as np

    from preflearn.consensus import BradleyTerry, board_and_effects
    from preflearn.io import read_comparisons, read_table
    from preflearn.jobs import covariates_of, shares_in_games

    shared.check_output(output, data)
    shared.check_output(report, data, "a page")
    with progress_bars():
        table = read_table(data, shared.split_options(context.params)[0])
        games = read_comparisons(table, first, second, winner, table.expand(scores) if scores else None)
        covariates, weights = covariates_of(table, covariate or (), home), table.weights(weight)
        model = BradleyTerry("auto" if alpha is None else alpha, ties=ties).fit(
            games.pairs,
            games.outcome,
            weights,
            np.column_stack(list(covariates.values())) if covariates else None,
            clusters=table.names(cluster).to_numpy() if cluster else None,
        )
        board, bounds = board_and_effects(model, None if interval == "none" else interval, level, elo)
    n_ties = int(np.sum(games.outcome == 0.5))
    facts: dict[str, Any] = {"games": len(table), "ties": n_ties, "items": len(model.items_), "alpha": model.alpha_}
    effects = dict(zip(covariates, model.coef_.tolist(), strict=True))
    intervals = dict(zip(covariates, bounds, strict=False))
    described = {name: _describe_effect(effect, intervals.get(name), level) for name, effect in effects.items()}
    tell(", ".join(f"{name} {value:,.12g}" for name, value in facts.items()))
    for name, text in described.items():
        tell(f"{name} {text}")
    if report is not None:
        from preflearn.report import MATRIX_ITEMS, ranking_page

        shares = shares_in_games(games, weights, board["item"].to_list()[:MATRIX_ITEMS])
        write_page(report, ranking_page(f"Leaderboard of {data[0].name}", facts | described, board, shares))
    facts |= {"covariates": effects, "covariate_intervals": intervals}
    show_results(board.head(top or len(board)), output, facts if as_json else None)


def _describe_effect(effect: float, bounds: list[float] | None, level: float) -> str:
    if bounds is None:
        return f"{effect:+.3g} log-odds"
    lower, upper = bounds
    doubt = ", so it may have no effect" if lower <= 0 <= upper else ""
    return f"{effect:+.3g} log-odds ({100 * level:g}% interval {lower:+.3g} to {upper:+.3g}{doubt})"
