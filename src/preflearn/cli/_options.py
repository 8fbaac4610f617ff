"""Options that several commands take."""

import glob
import warnings
from collections.abc import Iterable
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from preflearn._utils.errors import InputError

if TYPE_CHECKING:
    from preflearn.io import ReadOptions
    from preflearn.jobs import Job

_SUFFIXES = {
    "a table": (".csv", ".tsv", ".parquet", ".xlsx", ".xls", ".json", ".jsonl"),  # The last four are refused.
    "a model": (".plm", ".zip"),
    "a page": (".html", ".htm"),
    "a TREC run": (".txt",),
    "ONNX": (".onnx",),
    "SQL": (".sql",),
    "JSON": (".json",),
}
_KNOWN_SUFFIXES = (
    ".csv .tsv .parquet .xlsx .xls .ods .json .jsonl .arff .arrow .feather .xml .yaml .sql .db .sqlite .plm .onnx "
    ".pmml .pkl .pickle .joblib .skops .pt .pth .h5 .safetensors .npy .npz .html .htm .md .pdf .png .svg .zip .gz "
    ".bz2 .xz .zst"
).split()


def column_option(flag: str, help: str) -> Any:
    return typer.Option(flag, metavar="COL", help=help, show_default=False)


def expand_patterns(paths: list[Path]) -> list[Path]:
    found = []
    for path in paths:
        is_pattern = not path.exists() and any(mark in str(path) for mark in "*?[")
        matches = sorted(map(Path, glob.glob(str(path), recursive=True))) if is_pattern else [path]  # noqa: PTH207
        for match in matches or [path]:
            found += _parquet_files(match) or [match]
    return found


def _parquet_files(folder: Path) -> list[Path]:
    """Spark and Hive begin the names of their notes and drafts with _ or a dot."""
    files = sorted(folder.rglob("*.parquet")) if folder.is_dir() else []
    return [file for file in files if not any(part[0] in "_." for part in file.relative_to(folder).parts)]


Data = Annotated[
    list[Path],
    typer.Argument(
        metavar="DATA...", callback=expand_patterns, help="Files, patterns, Parquet folders, or - for standard input."
    ),
]
Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")]
Output = Annotated[Path | None, typer.Option("-o", "--output", metavar="FILE", help="Write CSV, TSV or Parquet here.")]
Report = Annotated[Path | None, typer.Option(metavar="FILE.html", help="Also write a page with plots.")]
PerQuery = Annotated[
    Path | None,
    typer.Option("--per-query", "--per-row", metavar="FILE", help="Write the results of each query or row."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]

Target = Annotated[str | None, column_option("--target", "The answers to learn. Several columns: a,b,c or 'L*'.")]
Secondary = Annotated[str | None, column_option("--secondary", "The secondary categories.")]
Group = Annotated[str | None, column_option("--group", "The query, pool or set of each row.")]
Id = Annotated[str | None, column_option("--id", "The name of each row. It is no feature.")]
First = Annotated[str | None, column_option("--first", "The first item of each comparison.")]
Second = Annotated[str | None, column_option("--second", "The second item of each comparison.")]
Text = Annotated[list[str] | None, column_option("--text", "Prose, to be read as words. May be repeated.")]
Ignore = Annotated[list[str] | None, column_option("--ignore", "Leave out a column, or a pattern. May be repeated.")]
Columns = Annotated[
    list[str] | None, typer.Option(metavar="PATTERN", help="Use only these columns, such as 'Chair*'. May be repeated.")
]
Scores = Annotated[
    str | None, typer.Option(metavar="COL,COL", help="The two sides' points, or one column such as 2-0.")
]
Category = Annotated[
    list[str] | None, column_option("--category", "Its numbers are codes, not amounts. May be repeated.")
]
Items = Annotated[Path | None, typer.Option(metavar="FILE", help="A table with a row per item.")]
Negative = Annotated[
    Literal["grade", "unjudged"] | None,
    typer.Option(help="Take a negative target as a grade, or skip it and blank ones."),
]

UseCommittee = Annotated[
    bool, typer.Option("--committee", help="Train an expert per chunk of pools, and let the most suitable vote.")
]
ChunkSize = Annotated[int | None, typer.Option(metavar="N", help="Pools per expert. By default 5.")]
Experts = Annotated[int | None, typer.Option("--experts", metavar="N", help="How many experts vote. By default 3.")]
Rule = Annotated[
    Literal["sum", "max", "min_position", "sum_position"] | None, typer.Option(help="How experts vote. By default sum.")
]
Selection = Annotated[
    Literal["accuracy", "closest", "window"] | None,
    typer.Option(help="Which experts vote. By default those of best accuracy on the latest pools."),
]

Kernel = Annotated[Literal["linear", "rbf", "poly"] | None, typer.Option(help="By default linear.")]
Gamma = Annotated[float | None, typer.Option(metavar="X", help="For rbf and poly: higher is less smooth.")]
Separator = Annotated[str | None, typer.Option(metavar="CHAR", help="The separator of a table's cells, or tab.")]
Decimal = Annotated[Literal[".", ","] | None, typer.Option(help="The decimal mark.")]
Encoding = Annotated[str | None, typer.Option(metavar="NAME", help="The text encoding, such as cp1250.")]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="The sheet of a workbook.")]
Labels = Annotated[str | None, typer.Option(metavar="FILE.xml", help="Mulan's list of an ARFF file's labels.")]
Dates = Annotated[Literal["day-first", "month-first"] | None, typer.Option(help="How to read 01/02/2024.")]
Na = Annotated[list[str] | None, typer.Option("--na", metavar="WORD", help="This means no value. May be repeated.")]
JoinedBy = Annotated[str | None, typer.Option(metavar="CHAR", help="What joins several names in one cell, or space.")]
HeaderRows = Annotated[
    int | None, typer.Option(min=0, max=50, metavar="N", help="The rows above the data; 0 for no header.")
]
IndexBase = Annotated[int | None, typer.Option(min=0, max=1, metavar="0|1", help="SVMlight's first feature index.")]


def split_options(parameters: dict[str, Any], *own: str) -> tuple["ReadOptions", dict[str, Any]]:
    """Part a command's options into those for reading files, and the job's settings that were given."""
    from preflearn.io import ReadOptions
    from preflearn.jobs import without_unset

    given = without_unset({name: value for name, value in parameters.items() if name not in own})
    reading = {field.name: given.pop(field.name) for field in fields(ReadOptions) if field.name in given}
    for name in reading.keys() & {"separator", "joined_by"}:
        mark = reading[name] = {"tab": "\t", "\\t": "\t", "space": " "}.get(reading[name], reading[name])
        if len(mark) != 1 or mark in '"\r\n':
            raise InputError(f"--{name.replace('_', '-')} must be one character, tab or space; got {mark!r}.")
    return ReadOptions(**reading), given


def prepare_job(context: typer.Context, job: "Job", given: dict[str, Any], options: "ReadOptions") -> "ReadOptions":
    """Give the job its options and its table of items. Refuse options that the task would ignore.

    Return the options for reading, with those that the job's model was trained with.
    """
    from preflearn.io import read_table

    for name in [*given, "joined_by"] if options.joined_by else given:
        if name not in job.accepts:
            flag = next(parameter.opts[-1] for parameter in context.command.params if parameter.name == name)
            raise InputError(f"{flag} does not apply to the task {job.task}. Leave it out.")
    na = list(dict.fromkeys([*job.settings.na, *options.na]))
    options = replace(options, na=na, joined_by=options.joined_by or job.settings.joined_by)
    settings: dict[str, Any] = given | {"na": na, "joined_by": options.joined_by}
    if items := settings.pop("items", None):
        job.items = read_table([items], options)
    job.settings = replace(job.settings, **settings)
    return options


def check_output(output: Path | None, inputs: Iterable[Path | None], kind: str = "a table") -> None:
    """Fail before the long work, not after it. Warn if the name promises another format than `kind`."""
    from preflearn.io import refuse_url

    if output is None or str(output) == "-":
        return
    refuse_url(output)
    if output.is_dir() or not output.parent.is_dir():
        raise InputError(
            f"{output}: this is a folder, or its folder does not exist. Name a file in an existing folder."
        )
    if output.is_file() and any(path is not None and path.exists() and output.samefile(path) for path in inputs):
        raise InputError(f"{output}: this is also an input, and would be lost. Choose another name.")
    suffix = Path(output.name.lower().removesuffix("" if kind == "a model" else ".gz")).suffix
    if suffix in _KNOWN_SUFFIXES and suffix not in _SUFFIXES[kind]:
        usual = _SUFFIXES[kind][0]
        warnings.warn(f"{output} will hold {kind} as in a {usual} file, whatever its name says.", stacklevel=2)
