"""`preflearn train`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from preflearn._utils.errors import InputError
from preflearn.cli import _options as shared
from preflearn.cli._console import print_aligned, progress_bars, show_table, tell
from preflearn.cli._options import column_option

if TYPE_CHECKING:
    import polars as pl

Task = Literal[
    "rank",
    "select",
    "pairs",
    "label-rank",
    "classify",
    "multilabel",
    "ordinal",
    "regress",
    "layered",
    "recommend",
    "choice",
    "ordered-logit",
]
LossName = Literal["hinge", "squared_hinge", "logistic", "softmax", "exponential", "sigmoid", "perceptron"]
MappingName = Literal["disagreement", "domination", "dominated", "identity"]


def train(
    context: typer.Context,
    task: Annotated[Task, typer.Argument(metavar="TASK")],
    data: shared.Data,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="MODEL", help="The model file to write.")],
    target: shared.Target = None,
    group: shared.Group = None,
    id: shared.Id = None,
    weight: Annotated[str | None, column_option("--weight", "The weight of each row or comparison.")] = None,
    group_weight: Annotated[str | None, column_option("--group-weight", "The weight of each row's group.")] = None,
    text: shared.Text = None,
    words: Annotated[
        Literal["stems", "phrases"] | None,
        typer.Option(help="phrases keeps negations, numbers, word pairs and length. The default for pairs."),
    ] = None,
    match: Annotated[
        list[str] | None,
        typer.Option(metavar="QUERY_COL,TEXT_COL", help="Add how well a text matches a query. May be repeated."),
    ] = None,
    embed: Annotated[bool, typer.Option("--embed", help="Also read texts with a pretrained encoder.")] = False,
    embedding_model: Annotated[
        str | None, typer.Option(metavar="NAME", help="Embed with this Hugging Face model, or folder.")
    ] = None,
    category: shared.Category = None,
    ignore: shared.Ignore = None,
    columns: shared.Columns = None,
    no_scale: Annotated[bool, typer.Option("--no-scale", help="Do not standardise numbers.")] = False,
    order: Annotated[str | None, typer.Option(metavar="A,B,C", help="The grades, from lowest to highest.")] = None,
    secondary: shared.Secondary = None,
    single_group: Annotated[bool, typer.Option("--single-group", help="All rows form one list.")] = False,
    equal_groups: Annotated[bool, typer.Option("--equal-groups", help="Give each group the same weight.")] = False,
    costs: Annotated[
        Literal["unit", "gain", "ndcg"] | None, typer.Option(help="For rank: what a wrong pair costs.")
    ] = None,
    negative: shared.Negative = None,
    items: shared.Items = None,
    first: shared.First = None,
    second: shared.Second = None,
    scores: shared.Scores = None,
    arcs: Annotated[Literal["all", "adjacent"] | None, typer.Option(help="For ordinal and layered.")] = None,
    scheme: Annotated[Literal["one_threshold", "ordinal"] | None, typer.Option(help="For layered.")] = None,
    coding: Annotated[Literal["one_vs_all", "one_vs_one", "random"] | None, typer.Option(help="For labels.")] = None,
    epsilon: Annotated[float | None, typer.Option(help="For regress: errors up to this size are free.")] = None,
    time: shared.Time = None,
    committee: shared.UseCommittee = False,
    chunk_size: shared.ChunkSize = None,
    n_experts: shared.Experts = None,
    rule: shared.Rule = None,
    selection: shared.Selection = None,
    position: Annotated[
        str | None, column_option("--position", "Where each row was shown; the target is clicks.")
    ] = None,
    click_rule: Annotated[Literal["unclicked", "skip_above"] | None, typer.Option(help="What a click beats.")] = None,
    position_bias: Annotated[
        float | None, typer.Option(help="Rows are seen as position ** -this. By default 1.")
    ] = None,
    user: Annotated[str | None, column_option("--user", "For recommend: the user.")] = None,
    item: Annotated[str | None, column_option("--item", "For recommend: the item.")] = None,
    feedback: Annotated[
        Literal["implicit", "graded", "pairwise", "ordinal"] | None, typer.Option(help="For recommend.")
    ] = None,
    n_factors: Annotated[int | None, typer.Option("--factors", help="For recommend. By default 64.")] = None,
    ridge: Annotated[float | None, typer.Option(help="For item-to-item. By default 300.")] = None,
    half_life: Annotated[
        float | None, typer.Option(metavar="ITEMS", help="With --time: how fast old items fade. By default 5.")
    ] = None,
    option: Annotated[str | None, column_option("--option", "The name of each option, for its constant.")] = None,
    person: Annotated[str | None, column_option("--person", "Who chose. Errors are clustered by it.")] = None,
    available: Annotated[str | None, column_option("--available", "Whether the option was on offer.")] = None,
    answers: Annotated[
        Literal["chosen", "ranks", "best-worst"] | None, typer.Option(help="What the target holds.")
    ] = None,
    by_option: Annotated[
        list[str] | None, column_option("--by-option", "Give it a coefficient per option. May be repeated.")
    ] = None,
    no_constants: Annotated[bool, typer.Option("--no-constants", help="Give the options no constants.")] = False,
    reference: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="The option, or COL=LEVEL, held at 0. May be repeated.")
    ] = None,
    segments: Annotated[str | None, typer.Option(metavar="N|auto", help="Latent classes of people.")] = None,
    price: Annotated[str | None, column_option("--price", "Also show willingness to pay, in its units.")] = None,
    alpha: Annotated[float | None, typer.Option(min=0, help="A ridge penalty. By default 0.")] = None,
    model: Annotated[
        Literal["auto", "margin", "trees", "gp", "factors", "item-to-item"] | None,
        typer.Option(
            help="auto finds the best. margin, the default, is linear or a kernel. gp gives deviations. "
            "The last two are for recommend."
        ),
    ] = None,
    metric: Annotated[str | None, typer.Option(metavar="NAME", help="What to aim at, such as ndcg@10 or mae.")] = None,
    cv: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="The folds to tune and test on; 0 to hold nothing out.")
    ] = None,
    valid: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Tune and test on these rows. The last fit takes them too.")
    ] = None,
    time_limit: Annotated[float | None, typer.Option(metavar="SECONDS", help="For auto.")] = None,
    n_trees: Annotated[
        int | None, typer.Option("--trees", min=1, help="For trees. By default they stop early.")
    ] = None,
    increasing: Annotated[
        list[str] | None, column_option("--increasing", "For trees: more never lowers the score. May be repeated.")
    ] = None,
    decreasing: Annotated[list[str] | None, column_option("--decreasing", "The reverse. May be repeated.")] = None,
    ard: Annotated[bool, typer.Option("--ard", help="For gp: one length scale per feature.")] = False,
    n_inducing: Annotated[int | None, typer.Option("--inducing", help="For gp: the inducing points.")] = None,
    C: Annotated[float | None, typer.Option("-C", "--C", help="The weight of the loss. Tuned if not given.")] = None,
    loss: Annotated[LossName | None, typer.Option(help="The loss of a preference's margin.")] = None,
    mapping: Annotated[MappingName | None, typer.Option(help="Which mistakes count.")] = None,
    kernel: shared.Kernel = None,
    gamma: shared.Gamma = None,
    degree: Annotated[int | None, typer.Option(help="The polynomial kernel's degree.")] = None,
    n_components: Annotated[int | None, typer.Option("--components", help="The kernel's most support rows.")] = None,
    solver: Annotated[Literal["auto", "newton", "dual", "online"] | None, typer.Option(help="By default auto.")] = None,
    tol: Annotated[float | None, typer.Option(help="The relative duality gap to stop at.")] = None,
    max_iter: Annotated[int | None, typer.Option(help="The solver's most iterations.")] = None,
    n_jobs: Annotated[int | None, typer.Option("--jobs", help="Threads; -1 for all cores.")] = None,
    random_state: Annotated[int | None, typer.Option("--seed", help="By default 0.")] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Train on this Dask cluster.")] = None,
    workers: Annotated[int | None, typer.Option(min=1, metavar="N", help="Start a local cluster of N workers.")] = None,
    worker_memory: Annotated[str | None, typer.Option(metavar="SIZE", help="Each one's limit, such as 4GB.")] = None,
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
    sheet: shared.Sheet = None,
    na: shared.Na = None,
    header_rows: shared.HeaderRows = None,
    joined_by: shared.JoinedBy = None,
    labels: shared.Labels = None,
    dates: shared.Dates = None,
    index_base: shared.IndexBase = None,
) -> None:
    """Learn a model from data files.

    Numbers are scaled, categories encoded, gaps filled and C tuned; the model file keeps all of that.

    \b
    TASK:
      rank        rows with grades, in queries
      select      rows that were selected or not, in pools
      pairs       comparisons of two items
      label-rank  a column of ranks per label, or one column such as a>b=c>d or a|b
      classify    one label per row, or a fixed number joined by |
      multilabel  any number of labels joined by |, or a yes/no column per label
      ordinal     grades on a scale
      regress     numbers
      layered     a primary category, and secondary ones joined by |
      recommend   users and the items that they saw or rated
      choice      options that were chosen from sets; prints part-worths with standard errors
      ordered-logit  grades on a scale; prints odds ratios with standard errors

    \b
    Examples:
      preflearn train rank train.txt --model auto --metric ndcg@10 -o model.plm
      preflearn train select hires.csv --target hired --group vacancy --id person -o model.plm
      preflearn train pairs votes.csv --items wines.csv --id name -o model.plm
      preflearn train ordinal reviews.csv --text review --target verdict --order poor,fair,good -o model.plm
      preflearn train rank 'parts/*.parquet' --workers 4 -o model.plm
    """
    from preflearn.distributed import cluster
    from preflearn.io import pieces_of, read_table
    from preflearn.jobs import JOBS, check_job, last_step, note_training, train_on_cluster
    from preflearn.persistence import write_model

    own = ("task", "data", "output", "scheduler", "workers", "worker_memory")
    options, settings = shared.split_options(context.params, *own)
    shared.check_output(output, [*data, items, valid], "a model")
    if scheduler is not None and workers is not None:
        raise InputError("--scheduler uses a running cluster, and --workers starts a new one. Drop one of them.")
    if worker_memory is not None and workers is None:
        raise InputError("--worker-memory needs --workers. Add that, or drop it.")
    if valid is not None:
        settings["valid"] = valid.name
    if model in ("factors", "item-to-item") and task != "recommend":
        raise InputError(f"--model {model} is for the task recommend. Leave it out.")
    job, table = JOBS[task](task), None
    with progress_bars():
        options = shared.prepare_job(context, job, settings, options)
        if scheduler is None and workers is None:
            table = read_table(data if valid is None else [*data, valid], options, multilabel=job.has_label_sets)
            job.begin(table)
            fitted, n_rows = job.train(table), len(table)
        else:
            check_job(job)
            pieces = pieces_of(data)
            with cluster(scheduler, workers, worker_memory):
                fitted, n_rows = train_on_cluster(job, pieces, options), sum(len(piece.rows) for piece in pieces)
    note_training(job, fitted, [*data, valid] if valid else data, n_rows, table if job.items is None else job.items)
    write_model(fitted, output, job.header())
    if job.settings.model == "auto" and (search := getattr(last_step(fitted), "search_", None)) is not None:
        _show_search(search, job.settings.metric)
    tell(f"Trained on {n_rows:,} rows: {job.describe(fitted)}. Saved {output}.")
    for line in (quality := job.quality(fitted)):
        tell(line)
    if quality and model is None:
        tell("--model auto also tries kernels and trees, and may do better.")
    if (summary := job.summary(fitted)) is not None:
        show_table(summary)


def _show_search(search: "pl.DataFrame", metric: str | None) -> None:
    import polars as pl

    tell(f"Held-out {metric or 'scores'}, higher is better (errors are negated). Noise is that of the gap to the best.")
    print_aligned(search.with_columns(chosen=pl.when("chosen").then(pl.lit("yes"))), stderr=True)
