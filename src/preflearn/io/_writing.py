"""Tables of results as CSV or Parquet."""

import io

import polars as pl

from preflearn._utils.errors import InputError
from preflearn.io._files import PathLike, without_compression_suffix, write_bytes


def write_table(frame: pl.DataFrame, path: PathLike) -> None:
    """Write Parquet, TSV or CSV as the file's name says, gzipped if it ends in .gz."""
    suffix = without_compression_suffix(path).suffix.lower()
    if suffix in (".xlsx", ".xls", ".json", ".jsonl"):
        raise InputError(f"{path}: results are written as .csv, .tsv or .parquet. Choose one of those.")
    if suffix == ".parquet":
        buffer = io.BytesIO()
        frame.write_parquet(buffer)
        write_bytes(path, buffer.getvalue())
    else:
        write_bytes(path, as_csv(frame, "\t" if suffix == ".tsv" else ",").encode())


def as_csv(frame: pl.DataFrame, separator: str = ",") -> str:
    """Put an apostrophe before any text that a spreadsheet would run as a formula."""
    columns = [_defused(column) if column.dtype == pl.String else column for column in frame]
    names = _defused(pl.Series(frame.columns))
    return pl.DataFrame(dict(zip(names, columns, strict=True))).write_csv(separator=separator)


def _defused(cells: pl.Series) -> pl.Series:
    is_formula = cells.str.contains(r"^\s*[-=+@]") & cells.cast(pl.Float64, strict=False).is_null()
    return ("'" + cells).zip_with(is_formula.fill_null(False), cells)
