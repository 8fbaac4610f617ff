"""`preflearn leaderboard`"""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from preflearn._utils.errors import InputError
from preflearn.cli import _options as shared
from preflearn.cli._console import print_aligned, progress_bars, show_results, tell, write_page
from preflearn.cli._flags import given_flags
from preflearn.cli._options import column_option

if TYPE_CHECKING:
    import polars as pl

    from preflearn.jobs import ForecastJob, Standings

# Under each option, those that would be ignored or would change what the model means.
_EXCLUDED = {
    "--time": ("--weight", "--cluster", "--judge", "--ties", "--alpha", "--interval"),
    "--update": ("--judge", "--cluster", "--by", "--time", "--home", "--covariate", "--ties", "--alpha"),
}
_SHOWN_JUDGES = 10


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
        list[str] | None, column_option("--covariate", "A number that may favour the first side. May be repeated.")
    ] = None,
    home: Annotated[
        bool, typer.Option("--home", help="The first side has an advantage, unless a column neutral is true.")
    ] = False,
    cluster: Annotated[
        str | None,
        column_option("--cluster", "Whose games are alike, or none. By default the judge or prompt, if there is one."),
    ] = None,
    judge: Annotated[str | None, column_option("--judge", "Who voted. Unreliable judges weigh less.")] = None,
    by: Annotated[str | None, column_option("--by", "A board per prompt, category or surface.")] = None,
    time: Annotated[str | None, column_option("--time", "When each game took place. Ratings then drift.")] = None,
    at: Annotated[str | None, typer.Option(metavar="TIME", help="With --time: the board as it stood then.")] = None,
    inactive: Annotated[bool, typer.Option("--inactive", help="With --time: list those who have stopped too.")] = False,
    save: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="Keep the model, for predict and evaluate.")
    ] = None,
    update: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="Add the games to this model, in place unless --save is given.")
    ] = None,
    ties: Annotated[
        Literal["half", "davidson"], typer.Option(help="A tie is half a win, or an outcome of its own.")
    ] = "half",
    alpha: Annotated[
        float | None, typer.Option(metavar="X", help="The penalty on the scores. By default learned; 0 for none.")
    ] = None,
    interval: Annotated[
        Literal["hessian", "bootstrap", "none"], typer.Option(help="How to compute intervals.")
    ] = "hessian",
    level: Annotated[float, typer.Option(metavar="P", help="The intervals' coverage.")] = 0.95,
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
    Examples:
      preflearn leaderboard battles.csv --elo
      preflearn leaderboard games.csv --time date --home --save ratings.plm
    """
    import polars as pl

    from preflearn.consensus import BradleyTerry, DynamicRatings
    from preflearn.io import read_table, updating
    from preflearn.jobs import ForecastJob, Settings, fixed_standings, moving_standings, points_in_games
    from preflearn.persistence import write_model

    shared.check_output(output, [*data, update])
    shared.check_output(report, [*data, update], "a page")
    shared.check_output(save, data, "a model")
    if save is not None and save.resolve() in [path.resolve() for path in (output, report) if path is not None]:
        raise InputError(f"{save}: this is named for two outputs. Choose another name for one.")
    options = shared.split_options(context.params)[0]
    kept = save or update
    is_in_place = update is not None and (save is None or save.resolve() == update.resolve())
    with updating(update) if update and is_in_place else nullcontext(lambda: None) as check_unchanged:
        if update is None:
            settings = Settings(time=time, group=by, home=home, covariates=covariate or ())
            model = DynamicRatings() if time else BradleyTerry("auto" if alpha is None else alpha, ties=ties)
            job = ForecastJob("leaderboard", settings)
        else:
            model, job = _open_leaderboard(update)
        _check_combination(given_flags(context), isinstance(model, DynamicRatings))
        roles: dict[str, Any] = {"first": first, "second": second, "target": winner, "scores": scores, "weight": weight}
        options = shared.prepare_job(context, job, {}, options)
        job.settings = replace(job.settings, **{role: name for role, name in roles.items() if name is not None})
        with progress_bars():
            table = read_table(data, options)
            if isinstance(model, DynamicRatings):
                found = moving_standings(job, model, table, at=at, level=level, elo=elo, inactive=inactive)
            else:
                method = None if interval == "none" else interval
                found = fixed_standings(
                    job,
                    model,
                    table,
                    cluster=cluster,
                    judge=judge,
                    interval=method,
                    level=level,
                    elo=elo,
                    is_kept=bool(kept),
                )
        described = {
            name: _describe_effect(effect, found.effect_bounds.get(name), level)
            for name, effect in found.effects.items()
        }
        check_unchanged()
        _show_facts(found, described, job.settings.person if interval != "none" else None)
        if is_in_place and found.n_held == len(table):
            tell("Nothing is new, so the model is unchanged. If these are new games, give each an id in a column id.")
        elif kept is not None:
            write_model(model, kept, job.header())
            tell(f"Wrote the model {kept.resolve()}")
    has_categories = "category" in found.board.columns
    if report is not None:
        from preflearn.report import MATRIX_ITEMS, leaderboard_page

        leaders = found.overall["item"].to_list()[:MATRIX_ITEMS]
        page = leaderboard_page(
            f"Leaderboard of {data[0].name}",
            found.facts | described,
            found.overall,
            points_in_games(job.games(table), table.weights(job.settings.weight), leaders),
            by_category=found.board if has_categories else None,
            judges=found.judges,
            ratings=model if isinstance(model, DynamicRatings) else None,
            level=level,
            elo=elo,
        )
        write_page(report, page)
    facts = found.facts | {"covariates": found.effects, "covariate_intervals": found.effect_bounds}
    if job.settings.person:
        facts["cluster"] = job.settings.person
    if found.judges is not None:
        facts["judges"] = found.judges.to_dicts()
    place = pl.int_range(pl.len()).over("category") if has_categories else pl.int_range(pl.len())
    board = found.board.filter(place < top) if top else found.board
    if as_json:
        board = board.with_columns(pl.selectors.temporal().cast(pl.String))
    show_results(board, output, facts if as_json else None)


def _open_leaderboard(path: Path) -> tuple[Any, "ForecastJob"]:
    from preflearn.jobs import ForecastJob, open_model

    model, job = open_model(path)
    if not isinstance(job, ForecastJob) or (hasattr(model, "forecasts_") and job.settings.time is None):
        raise InputError(f"{path}: this model was not written by leaderboard --save. Name one that was.")
    return model, job


def _check_combination(flags: dict[str, Any], follows_time: bool) -> None:
    for flag, applies in (("--time", follows_time), ("--update", "--update" in flags)):
        if applies and (others := flags.keys() & _EXCLUDED[flag]):
            raise InputError(f"{min(others)} does not combine with {flag}. Leave it out.")
    if follows_time:
        return
    for flag in flags.keys() & {"--at", "--inactive"}:
        raise InputError(f"{flag} is for ratings that follow time. Add --time COL.")
    is_clustered = flags.get("--cluster", "none") != "none"
    if "--by" in flags and (is_clustered or "--save" in flags or flags.get("--interval") == "bootstrap"):
        raise InputError("Without --time, --by does not combine with --cluster, --save or the bootstrap. Drop one.")


def _show_facts(found: "Standings", effects: dict[str, str], cluster: str | None) -> None:
    if found.n_held:
        tell(f"The model holds {found.n_held:,} of these games already, so they are not added again.")
    tell(", ".join(f"{name.replace('_', ' ')} {value:,.12g}" for name, value in found.facts.items()))
    if cluster:
        tell(f"The intervals allow for games with the same {cluster!r} being alike.")
    for name, text in effects.items():
        tell(f"{name} {text}")
    if found.judges is not None:
        _show_judges(found.judges)


def _show_judges(judges: "pl.DataFrame") -> None:
    print_aligned(judges.select("judge", "votes", "reliability", "lean", "weight").head(_SHOWN_JUDGES), stderr=True)
    if len(judges) > _SHOWN_JUDGES:
        tell(f"These are the least reliable of {len(judges):,} judges. --json and --report list all.")
    tell("")


def _describe_effect(effect: float, bounds: list[float] | None, level: float) -> str:
    if bounds is None:
        return f"{effect:+.3g} log-odds"
    lower, upper = bounds
    doubt = ", so it may have no effect" if lower <= 0 <= upper else ""
    return f"{effect:+.3g} log-odds ({100 * level:g}% interval {lower:+.3g} to {upper:+.3g}{doubt})"
