"""Arguments that several commands take."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import preflearn
from preflearn import io, tables
from preflearn._utils.errors import InputError
from preflearn._utils.options import Column, Options, Value
from preflearn.cli._flags import Flags

_SUFFIXES = {
    "a table": (".csv", ".tsv", ".parquet"),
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


@dataclass(frozen=True, kw_only=True, repr=False)
class Roles(Options):
    title = "Columns, if not as in training"
    common = ("target", "group", "id")

    target: Column = None
    """The true answers."""
    group: Column = None
    """The query, pool or set of each row."""
    id: Column = None
    """The name of each row."""
    weight: Column = None
    """How much each row counts."""
    time: Column = None
    """When each row arose."""
    person: Column = None
    """For choices: who chose."""
    user: Column = None
    """For recommendations: the user of each row."""
    item: Column = None
    """For recommendations and races: the item of each row."""
    position: Column = None
    """For clicks: the place at which each row was shown."""
    query: Column = None
    """For clicks: the query of each showing."""
    propensity: Column = None
    """For clicks: each row's chance of being seen."""
    impressions: Column = None
    """For clicks that are summed already: how often each row was shown."""
    secondary: Column = None
    """The secondary categories."""
    first: Column = None
    """The first item of each comparison."""
    second: Column = None
    """The second item of each comparison."""
    scores: Annotated[str | None, Value("COL,COL")] = None
    """The two sides' points, or one column such as 2-0."""
    negative: Literal["grade", "unjudged"] | None = None
    """Take a negative target as a grade, or skip it and blank ones."""


Given = dict[str, Any]
Data = Annotated[
    list[Path],
    typer.Argument(
        metavar="DATA...",
        callback=lambda paths: io.paths_of(paths),
        help="Files, patterns, Parquet folders, or - for standard input.",
    ),
]
Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")]
ModelOutput = Annotated[Path, typer.Option("-o", "--output", metavar="MODEL", help="The model file to write.")]
Output = Annotated[Path | None, typer.Option("-o", "--output", metavar="FILE", help="Write CSV, TSV or Parquet here.")]
Report = Annotated[Path | None, typer.Option(metavar="FILE.html", help="Also write a page with plots.")]
PerQuery = Annotated[
    Path | None,
    typer.Option("--per-query", "--per-row", metavar="FILE", help="Write the results of each query or row."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Items = Annotated[Path | None, typer.Option(metavar="FILE", help="A table with a row per item.")]
Valid = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Tune and test on these rows. The last fit takes them too.")
]
Names = Annotated[Path | None, typer.Option(metavar="FILE", help="SVMlight features' names, a line each.")]
ReadingFlags = Annotated[Given, Flags(io.Reading)]
NewRowReadingFlags = Annotated[Given, Flags(io.Reading, without=("skip_incomplete", "first_wins", "second_wins"))]
PlainReadingFlags = Annotated[Given, Flags(io.Reading, without=("labels", "index_base", *io.OF_SOME_TASKS))]
RoleFlags = Annotated[Given, Flags(Roles)]
RowNameFlags = Annotated[Given, Flags(Roles, only=("group", "id", "time", "person", "user", "item", "first", "second"))]


def open_model(path: Path) -> "tables.TableModel":
    """Load a model. An estimator that was saved from Python gets the task that suits its class."""
    io.refuse_url(path)
    if path.is_file():
        with path.open("rb") as stream:
            if stream.read(2) != b"PK":
                raise io.FileError(path, "this is not a preflearn model. Check the order of the arguments.")
    model = preflearn.load(path)
    try:
        return tables.TableModel.of(model)
    except InputError as error:
        raise io.FileError(path, str(error)) from None


def read_names(path: Path | None) -> list[str] | None:
    return None if path is None else [line.strip() for line in io.read_text(path).decode().rstrip().splitlines()]


def check_place(output: Path) -> None:
    io.refuse_url(output)
    if output.is_dir() or not output.parent.is_dir():
        raise InputError(
            f"{output}: this is a folder, or its folder does not exist. Name a file in an existing folder."
        )


def check_output(output: Path | None, kind: str = "a table") -> None:
    """Fail before the long work, not after it. Warn if the name promises another format than `kind`."""
    if output is None or str(output) == "-":
        return
    check_place(output)
    if kind == "a table":
        io.check_table_name(output)
    suffix = Path(output.name.lower().removesuffix("" if kind == "a model" else ".gz")).suffix
    if suffix in _KNOWN_SUFFIXES and suffix not in _SUFFIXES[kind]:
        usual = _SUFFIXES[kind][0]
        warnings.warn(f"{output} will hold {kind} as in a {usual} file, whatever its name says.", stacklevel=2)
