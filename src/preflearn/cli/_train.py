"""`preflearn train`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

import typer

from preflearn._utils.errors import InputError, counted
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


def _any_of(names: Any) -> str:
    return ", ".join(get_args(names))


def train(
    context: typer.Context,
    task: Annotated[Task, typer.Argument(metavar="TASK", help="One of those above.")],
    data: shared.Data,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="MODEL", help="The model file to write.")],
    target: shared.Target = None,
    group: shared.Group = None,
    id: shared.Id = None,
    weight: Annotated[str | None, column_option("--weight", "The weight of each row or comparison.")] = None,
    count: Annotated[
        str | None, column_option("--count", "How often the row or set occurred. For sampling weights use --weight.")
    ] = None,
    group_weight: Annotated[str | None, column_option("--group-weight", "The weight of each row's group.")] = None,
    text: shared.Text = None,
    words: Annotated[
        Literal["stems", "phrases"] | None,
        typer.Option(
            help="phrases adds negations, numbers, word pairs and length. By default phrases for pairs, else stems."
        ),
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
        Literal["unit", "gain", "ndcg"] | None,
        typer.Option(help="What a wrong pair costs. gain and ndcg weigh the top of a list. By default unit."),
    ] = None,
    negative: shared.Negative = None,
    items: shared.Items = None,
    first: shared.First = None,
    second: shared.Second = None,
    scores: shared.Scores = None,
    arcs: Annotated[
        Literal["all", "adjacent"] | None,
        typer.Option(help="Which thresholds or layers to compare. By default all in ordinal, adjacent in layered."),
    ] = None,
    scheme: Annotated[
        Literal["one_threshold", "ordinal"] | None,
        typer.Option(help="One threshold for all layers, the default, or one between each two."),
    ] = None,
    coding: Annotated[
        Literal["one_vs_all", "one_vs_one", "random"] | None,
        typer.Option(help="How labels, or several targets, share their weights. By default one_vs_all."),
    ] = None,
    epsilon: Annotated[
        float | None,
        typer.Option(
            metavar="X",
            help="Errors up to this size, in the target's units, are free. By default 0.1 of its standard deviation.",
        ),
    ] = None,
    time: Annotated[
        str | None,
        column_option("--time", "When each row took place. Later rows are held out; in recommend they weigh more."),
    ] = None,
    committee: shared.UseCommittee = False,
    chunk_size: shared.ChunkSize = None,
    n_experts: shared.Experts = None,
    rule: shared.Rule = None,
    selection: shared.Selection = None,
    position: Annotated[
        str | None, column_option("--position", "The place at which each row was shown. The target is then its click.")
    ] = None,
    click_rule: Annotated[
        Literal["unclicked", "skip_above"] | None,
        typer.Option(help="A click beats all unclicked rows, the default, or only those above it."),
    ] = None,
    position_bias: Annotated[
        float | None, typer.Option(metavar="X", help="A row is seen with the chance 1 / position^X. By default 1.")
    ] = None,
    user: Annotated[str | None, column_option("--user", "The user.")] = None,
    item: Annotated[str | None, column_option("--item", "The item.")] = None,
    feedback: Annotated[
        Literal["implicit", "graded", "pairwise", "ordinal"] | None,
        typer.Option(help="By default graded if there are ratings, else implicit."),
    ] = None,
    n_factors: Annotated[
        int | None, typer.Option("--factors", metavar="N", help="For --model factors: how many. By default 64.")
    ] = None,
    ridge: Annotated[
        float | None, typer.Option(metavar="X", help="For --model item-to-item: the penalty. By default 300.")
    ] = None,
    half_life: Annotated[
        float | None,
        typer.Option(
            metavar="ITEMS", help="With --time: an item's weight halves after this many later ones. By default 5."
        ),
    ] = None,
    option: Annotated[str | None, column_option("--option", "The name of each option, for its constant.")] = None,
    person: Annotated[str | None, column_option("--person", "Who chose. Errors are clustered by it.")] = None,
    available: Annotated[str | None, column_option("--available", "Whether the option was on offer.")] = None,
    answers: Annotated[
        Literal["chosen", "ranks", "best-worst"] | None, typer.Option(help="What the target holds. By default chosen.")
    ] = None,
    by_option: Annotated[
        list[str] | None, column_option("--by-option", "Give this column a coefficient per option. May be repeated.")
    ] = None,
    no_constants: Annotated[bool, typer.Option("--no-constants", help="Give the options no constants.")] = False,
    reference: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="The option, or COL=LEVEL, held at 0. May be repeated.")
    ] = None,
    segments: Annotated[
        str | None, typer.Option(metavar="N|auto", help="Split the people into latent classes.")
    ] = None,
    price: Annotated[str | None, column_option("--price", "Also show willingness to pay, in its units.")] = None,
    alpha: Annotated[float | None, typer.Option(min=0, metavar="X", help="A ridge penalty. By default 0.")] = None,
    model: Annotated[
        Literal["auto", "margin", "trees", "gp", "factors", "item-to-item"] | None,
        typer.Option(
            metavar="KIND",
            help="auto tries several kinds and keeps the best. margin, the default, is linear or follows --kernel. "
            "trees are boosted. gp gives deviations, for pairs, label-rank and classify. "
            "recommend takes auto, factors (its default) or item-to-item.",
        ),
    ] = None,
    metric: Annotated[
        str | None, typer.Option(metavar="NAME", help="What to tune for and report, such as ndcg@10 or mae.")
    ] = None,
    cv: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="The folds to tune and test on; 0 to hold nothing out.")
    ] = None,
    valid: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Tune and test on these rows. The last fit takes them too.")
    ] = None,
    time_limit: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="For --model auto: cut the search short, to end at about this time."),
    ] = None,
    n_trees: Annotated[
        int | None,
        typer.Option("--trees", min=1, metavar="N", help="For --model trees: how many. By default they stop early."),
    ] = None,
    increasing: Annotated[
        list[str] | None,
        column_option("--increasing", "For --model trees or auto: more of it never lowers the score. May be repeated."),
    ] = None,
    decreasing: Annotated[
        list[str] | None, column_option("--decreasing", "Likewise: more never raises it. May be repeated.")
    ] = None,
    ard: Annotated[bool, typer.Option("--ard", help="For --model gp: one length scale per feature.")] = False,
    n_inducing: Annotated[
        int | None, typer.Option("--inducing", metavar="N", help="For --model gp: the inducing points.")
    ] = None,
    C: Annotated[
        float | None,
        typer.Option(
            "-C", "--C", metavar="X", help="The weight of the loss. If not given it is tuned, and --gamma with it."
        ),
    ] = None,
    loss: Annotated[
        LossName | None, typer.Option(metavar="NAME", help=f"The loss of a preference's margin: {_any_of(LossName)}.")
    ] = None,
    mapping: Annotated[
        MappingName | None, typer.Option(metavar="NAME", help=f"Which mistakes count: {_any_of(MappingName)}.")
    ] = None,
    kernel: shared.Kernel = None,
    gamma: shared.Gamma = None,
    degree: Annotated[int | None, typer.Option(metavar="N", help="For poly. By default 3.")] = None,
    n_components: Annotated[
        int | None, typer.Option("--components", metavar="N", help="The most rows that a kernel keeps.")
    ] = None,
    solver: Annotated[Literal["auto", "newton", "dual", "online"] | None, typer.Option(help="By default auto.")] = None,
    tol: Annotated[
        float | None, typer.Option(metavar="X", help="The relative duality gap to stop at. By default 0.001.")
    ] = None,
    max_iter: Annotated[int | None, typer.Option(metavar="N", help="The most iterations. By default 300.")] = None,
    n_jobs: Annotated[int | None, typer.Option("--jobs", metavar="N", help="Threads; -1 for all cores.")] = None,
    random_state: Annotated[
        int | None, typer.Option("--seed", metavar="N", help="The random seed. By default 0.")
    ] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Train on this Dask cluster.")] = None,
    workers: Annotated[int | None, typer.Option(min=1, metavar="N", help="Start a local cluster of N workers.")] = None,
    worker_memory: Annotated[str | None, typer.Option(metavar="SIZE", help="Each worker's limit, such as 4GB.")] = None,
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

    Start with --model auto; by default a model is linear, with a tuned C. The model file keeps how numbers were
    scaled, categories encoded and gaps filled, so predict takes raw rows.

    \b
    Tasks:
      rank           rows with grades, in queries
      select         rows that were selected or not, in pools
      pairs          comparisons of two items, or of two texts
      label-rank     a column of ranks per label, or one such as a>b=c>d or a|b
      classify       one label per row, or a fixed number joined by |
      multilabel     any number of labels joined by |, or a yes/no column each
      ordinal        grades on a scale
      regress        numbers
      layered        a primary category, and secondary ones joined by |
      recommend      users, and the items that they saw or rated
      choice         options chosen from sets; prints part-worths
      ordered-logit  grades on a scale; prints odds ratios

    \b
    Examples:
      preflearn train rank train.txt --model auto --metric ndcg@10 -o model.plm
      preflearn train select hires.csv --target hired --group job -o model.plm
      preflearn train pairs votes.csv --items wines.csv --id name -o model.plm
      preflearn train ordinal notes.csv --text note --order bad,good -o m.plm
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
    tell(f"Trained on {counted(n_rows, 'rows')}: {job.describe(fitted)}. Saved {output}.")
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
