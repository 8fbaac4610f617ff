"""One file's rows, and what its cells mean under the options that it was read with."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NoReturn

import polars as pl

from preflearn._utils.types import Ints
from preflearn.io._cells import (
    count_decimal_marks,
    fold_spaces,
    nested_text,
    parse_dates,
    parse_flags,
    parse_numbers,
    plain_numbers,
    without_missing,
)
from preflearn.io._files import FileError, UnsettledError
from preflearn.io._names import listed, name_key

_MIXED = pl.Struct({"written": pl.String, "declared number": pl.Float64})


@dataclass(frozen=True)
class ReadOptions:
    """What a user may settle when a file alone does not."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    dates: str | None = None
    sheet: str | None = None
    labels: str | None = None
    index_base: int | None = None
    na: Sequence[str] = ()
    joined_by: str | None = None
    header_rows: int | None = None


def mixed_column(written: pl.Series, numbers: pl.Series) -> pl.Series:
    """Keep the cells that a workbook or JSON declares as numbers beside the text, so that they are never parsed."""
    if numbers.null_count() == len(numbers):
        return written
    return pl.DataFrame([written, numbers], schema=_MIXED.to_schema()).to_struct(written.name)


@dataclass(frozen=True)
class Source:
    """One file's part of a table. Text cells are interpreted only when asked for, under its own rules."""

    path: str
    frame: pl.DataFrame
    lines: Ints
    options: ReadOptions = field(default_factory=ReadOptions)
    unit: Literal["line", "row"] = "line"
    roles: dict[str, Any] = field(default_factory=dict)
    captions: dict[str, str] = field(default_factory=dict)
    """What a second header row calls each column."""
    has_fixed_columns: bool = True

    def fail(self, row: int, message: str, error: type[FileError] = FileError) -> NoReturn:
        raise error(self.path, message, int(self.lines[row]), self.unit)

    def find(self, name: str) -> str | None:
        alike = self._columns_by_key.get(name_key(name), [])
        if name in alike:
            return name
        return alike[0] if len(alike) == 1 else None

    def column(self, name: str) -> pl.Series:
        found = self.find(name)
        if found is None:
            keys = self._columns_by_key
            close = difflib.get_close_matches(name_key(name), keys, 1)
            remedy = (
                f"Did you mean {keys[close[0]][0]!r}?" if close else f"Its columns are {listed(self.frame.columns)}."
            )
            error = FileError if self.has_fixed_columns else UnsettledError
            raise error(self.path, f"there is no column {name!r}. {remedy}")
        column = self.frame.get_column(found)
        if column.dtype == pl.Duration:
            column = column.dt.total_microseconds() / 1e6
        elif column.dtype == pl.Array:
            column = column.arr.to_list()
        if self.options.na and (column.dtype == _MIXED or not column.dtype.is_nested()):
            cells, words = self._as_text(column), pl.Series(self.options.na).str.strip_chars()
            is_word = fold_spaces(cells).str.to_lowercase().is_in(words.str.to_lowercase().to_list())
            is_code = cells.cast(pl.Float64, strict=False).is_in(words.cast(pl.Float64, strict=False).to_list())
            column = pl.select(pl.when(~(is_word | is_code.fill_null(False))).then(column)).to_series().alias(found)
        return column

    def text(self, name: str) -> pl.Series:
        return self._as_text(self.column(name))

    def _as_text(self, column: pl.Series) -> pl.Series:
        if column.dtype == _MIXED:
            column = column.struct[0].alias(column.name)
        elif isinstance(column.dtype, pl.List) and not column.dtype.inner.is_nested():
            items = column.cast(pl.List(pl.String))
            if column.dtype.inner.is_float():
                items = items.list.eval(pl.element().str.strip_suffix(".0"))
            return items.list.join("|")
        elif column.dtype.is_nested():
            column = pl.Series(column.name, [nested_text(value) for value in column.to_list()], pl.String)
        elif column.dtype in (pl.Binary, pl.Object):
            raise FileError(
                self.path, f"the column {column.name!r} holds {column.dtype}, not values. Leave it out with --ignore."
            )
        if column.dtype.is_float():  # Whole numbers read the same whether a file stores 7 or 7.0.
            return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        cells = column.cast(pl.String).str.strip_chars()
        if cells.str.contains(r"[^\x00-\x7f]").any():
            cells = cells.str.normalize("NFC")
        return cells.replace("", None)

    def numbers(self, name: str) -> tuple[pl.Series, pl.Series | None]:
        """Return numbers, from yes and no too, and a mask of the cells that hold something else, if any may."""
        column = self.column(name)
        if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
            numbers = column.cast(pl.Float64).fill_nan(None)
            return numbers, numbers.is_infinite().fill_null(False)
        if column.dtype == pl.String and self.options.decimal != ",":
            plain = plain_numbers(column, has_points=self.options.decimal == ".")
            if plain is not None:
                return plain, None
        cells, declared = self._as_text(column), column.struct[1] if column.dtype == _MIXED else None
        if declared is not None:
            if declared.count() == cells.count():
                return declared, None
            cells = cells.set(declared.is_not_null(), None)
        decimal = self.options.decimal or _usual_mark([cells]) or self._decimal
        numbers = parse_numbers(cells, decimal or ".")
        if decimal is None:
            differs = (numbers != parse_numbers(cells, ",")).fill_null(False) & cells.str.contains(self._doubtful_mark)
            if differs.any():
                row = differs.arg_true()[0]
                message = f"{cells[row]!r} in {name!r} can be read two ways. Pass --decimal . or --decimal ,"
                self.fail(row, message, UnsettledError)
        if declared is not None:
            numbers, cells = declared.fill_null(numbers), self._as_text(column)
        if numbers.null_count() == cells.null_count():
            return numbers, None
        is_filled, flags = without_missing(cells).is_not_null(), parse_flags(cells)
        # Among measurements "n" is a slip, and beside "m" an "f" is no falsehood.
        if numbers.count() <= flags.count() and (
            flags.drop_nulls().n_unique() == 2 or flags.count() == is_filled.sum()
        ):
            numbers = numbers.fill_null(flags)
        return numbers, numbers.is_null() & is_filled

    def dates(self, name: str) -> tuple[pl.Series, pl.Series]:
        """Return days since 1970, and a mask of the cells that hold something else."""
        cells = without_missing(self.text(name))
        dates = parse_dates(cells, day_first=self.options.dates != "month-first")
        if self.options.dates is None:
            other = parse_dates(cells, day_first=False)
            differs = (dates != other).fill_null(False)
            if other.count() > dates.count():
                dates = other
            elif other.count() == dates.count() and differs.any():
                row = differs.arg_true()[0]
                message = f"the date {cells[row]!r} can be read two ways. Pass --dates day-first or month-first."
                self.fail(row, message, UnsettledError)
        return dates, dates.is_null() & cells.is_not_null()

    @cached_property
    def _columns_by_key(self) -> dict[str, list[str]]:
        columns: dict[str, list[str]] = {}
        for name in self.frame.columns:
            columns.setdefault(name_key(name), []).append(name)
        return columns

    @property
    def _doubtful_mark(self) -> str:
        # Semicolons come from countries where 1.234 is over a thousand.
        return "[.,]" if self.options.separator == ";" else ","

    @cached_property
    def _decimal(self) -> str | None:
        """The file's decimal mark, for columns that do not settle their own."""
        head = self.frame.head(50_000)
        texts = [column for column in head if column.dtype == pl.String]
        texts += [cells.struct[0].filter(cells.struct[1].is_null()) for cells in head if cells.dtype == _MIXED]
        return _usual_mark([cells.str.strip_chars() for cells in texts])


def _usual_mark(columns: list[pl.Series]) -> str | None:
    counts = [count_decimal_marks(column) for column in columns]
    points, commas = sum(count[0] for count in counts), sum(count[1] for count in counts)
    if points == commas == 0:
        return None
    return "," if commas > points else "."
