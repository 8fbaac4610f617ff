"""`preflearn compare`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from preflearn._utils.errors import InputError
from preflearn.cli import _options as shared
from preflearn.cli._console import progress_bars, show_results, show_table, tell
from preflearn.cli._evaluate import Empty, Gain, K, Metric, Missing, Relevant, measured, measured_run

if TYPE_CHECKING:
    from preflearn.jobs import Evaluation


def compare(
    context: typer.Context,
    files: Annotated[list[Path], typer.Argument(metavar="MODEL MODEL... DATA", help="Models, then one data file.")],
    output: shared.Output = None,
    as_json: shared.Json = False,
    per_query: shared.PerQuery = None,
    trec: Annotated[bool, typer.Option("--trec", help="The models are TREC runs, and DATA their qrels.")] = False,
    metric: Metric = None,
    k: K = None,
    empty: Empty = None,
    gain: Gain = None,
    relevant: Relevant = None,
    missing: Missing = None,
    target: shared.Target = None,
    secondary: shared.Secondary = None,
    group: shared.Group = None,
    id: shared.Id = None,
    items: shared.Items = None,
    negative: shared.Negative = None,
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
    sheet: shared.Sheet = None,
    na: shared.Na = None,
    header_rows: shared.HeaderRows = None,
    joined_by: shared.JoinedBy = None,
    dates: shared.Dates = None,
    index_base: shared.IndexBase = None,
) -> None:
    """Test whether models differ, on the same rows.

    Each is set against the first. Intervals are 95%, paired, and by group.

    \b
    Examples:
      preflearn compare old.plm new.plm test.txt --metric ndcg@10
      preflearn compare --trec bm25.run model.run qrels.txt
    """
    from preflearn.jobs import compare_evaluations, side_by_side, verdicts

    own = ("files", "output", "as_json", "per_query", "trec", "metric")
    options, settings = shared.split_options(context.params, *own)
    if len(files) < 3 or len(set(files)) < len(files):
        raise InputError("Name two or more different models, and then the data.")
    for path in (output, per_query):
        shared.check_output(path, [*files, items])
    *models, data = files
    found: dict[str, Evaluation] = {}
    targets: list[Any] = []
    with progress_bars():
        for path in models:
            if trec:
                found[str(path)] = measured_run(path, data, settings, metric)
                continue
            _, job, found[str(path)] = measured(
                context, path, shared.expand_patterns([data]), options, settings, metric
            )
            targets.append(job.settings.target)
        if any(one != targets[0] for one in targets):
            raise InputError("These models were trained on different targets. Name the one to go by with --target.")
        table = compare_evaluations(found)
    main = found[str(models[0])].main_metric
    main = main if main in table["metric"] else table["metric"][0]
    units = side_by_side(found, main)
    if per_query is not None:
        if units is None:
            raise InputError(f"{main} has no value per query or row. Name another with --metric.")
        show_table(units, per_query)
    for line in verdicts(table, main, units):
        tell(line)
    show_results(table, output, {"counts": found[str(models[0])].counts} if as_json else None)
