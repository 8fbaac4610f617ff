"""`preflearn backtest`"""

from typing import Annotated

import typer

from preflearn.cli import _options as shared
from preflearn.cli._console import progress_bars, show_results, tell, write_page


def backtest(
    context: typer.Context,
    data: shared.Data,
    output: shared.Output = None,
    as_json: shared.Json = False,
    report: shared.Report = None,
    target: shared.Target = None,
    group: shared.Group = None,
    id: shared.Id = None,
    time: Annotated[
        str | None, shared.column_option("--time", "The order of the pools. By default that of the file.")
    ] = None,
    negative: shared.Negative = None,
    committee: shared.UseCommittee = False,
    chunk_size: shared.ChunkSize = None,
    n_experts: shared.Experts = None,
    rule: shared.Rule = None,
    selection: shared.Selection = None,
    ignore: shared.Ignore = None,
    columns: shared.Columns = None,
    category: shared.Category = None,
    C: Annotated[
        float | None, typer.Option("-C", "--C", metavar="X", help="The weight of the loss. By default 1.")
    ] = None,
    kernel: shared.Kernel = None,
    gamma: shared.Gamma = None,
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
    sheet: shared.Sheet = None,
    na: shared.Na = None,
    header_rows: shared.HeaderRows = None,
    dates: shared.Dates = None,
) -> None:
    """Replay history: test on each pool, then train on it.

    Nothing is tuned, and features are scaled by the first fifth of the pools, so that the future stays unseen.

    \b
    Example:
      preflearn backtest hires.csv --target hired --group job --committee
    """
    import polars as pl

    from preflearn.io import read_table
    from preflearn.jobs import SHORTLIST_METRICS, RankingJob, Settings

    options, settings = shared.split_options(context.params, "data", "output", "as_json", "report")
    shared.check_output(output, data)
    shared.check_output(report, data, "a page")
    with progress_bars():
        results = RankingJob("rank", Settings(**settings)).backtest(read_table(data, options))
    facts = {
        "pools": len(results),
        "tested": results["pairwise_accuracy"].count(),
        "cumulative": results["cumulative"][-1],
        **{name: results[name].mean() for name in SHORTLIST_METRICS},
    }
    tell(
        "{pools} pools, {tested} tested, mean pairwise accuracy {cumulative:.4f}, hit rate {top_k_overlap:.4f}".format(
            **facts
        )
    )
    if report is not None:
        from preflearn.report import backtest_page

        write_page(report, backtest_page(f"Backtest on {data[0].name}", facts, results))
    if not as_json or output is not None:  # The table keeps its columns.
        results = results.drop("time", *SHORTLIST_METRICS, strict=False)
    if committee and not as_json:
        results = results.with_columns(pl.col("experts").cast(pl.List(pl.String)).list.join("|"))
    show_results(results, output, facts if as_json else None)
