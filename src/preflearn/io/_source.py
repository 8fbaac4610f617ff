"""One file's rows, and what its cells mean under the options that it was read with."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NoReturn

import numpy as np
import polars as pl

from preflearn._utils.ids import are_bare, fold_spaces
from preflearn._utils.types import Floats, Ints, Mask
from preflearn.io._cells import (
    count_decimal_marks,
    nested_text,
    parse_dates,
    parse_flags,
    parse_numbers,
    plain_numbers,
    without_missing,
)
from preflearn.io._files import FileError, UnsettledError
from preflearn.io._names import column_key, telling_columns
from preflearn.io._options import Reading

_MIXED = pl.Struct({"written": pl.String, "declared number": pl.Float64})
_DAY_OR_MONTH_FIRST = r"^\d\d?[-/., ]+\d\d?[-/., ]"
_MICROSECONDS_A_DAY = 86_400e6
_QUICK_ROWS = 200
_SEARCHED_ROWS = 50_000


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
    options: Reading = field(default_factory=Reading)
    unit: Literal["line", "row"] = "line"
    roles: dict[str, Any] = field(default_factory=dict)
    captions: dict[str, str] = field(default_factory=dict)
    """What a second header row calls each column."""
    has_fixed_columns: bool = True
    wholes: Sequence[str] = ()
    """Columns of nested records, whose fields are columns too."""

    @property
    def columns(self) -> list[str]:
        return [name for name in self.frame.columns if name not in self.wholes]

    def is_mixed(self, name: str) -> bool:
        return self.frame.get_column(name).dtype == _MIXED

    def fail(self, row: int, message: str, error: type[FileError] = FileError) -> NoReturn:
        raise error(self.path, message, int(self.lines[row]), self.unit)

    def find(self, name: str) -> str | None:
        if name in self._names:
            return name
        alike = self._columns_by_key.get(column_key(name), [])
        return alike[0] if len(alike) == 1 else None

    def column(self, name: str) -> pl.Series:
        found = self.find(name)
        if found is None:
            keys = self._columns_by_key
            close = difflib.get_close_matches(column_key(name), keys, 1)
            nested = [other for other in self.columns if self.wholes and column_key(other).endswith(column_key(name))]
            remedy = telling_columns(self.columns)
            if nested or close:
                remedy = f"Did you mean {(nested or keys[close[0]])[0]!r}?"
            error = FileError if self.has_fixed_columns else UnsettledError
            raise error(self.path, f"there is no column {name!r}. {remedy}")
        column = self.frame.get_column(found)
        dtype = column.dtype
        if isinstance(dtype, pl.Duration):
            column = column.dt.total_microseconds() / 1e6
        elif isinstance(dtype, pl.Array):
            column = column.arr.to_list()
        if (na := self._missing_words(found)) and (column.dtype == _MIXED or not column.dtype.is_nested()):
            cells = self._as_text(column)
            words = pl.Series(na).str.strip_chars()
            is_word = fold_spaces(cells).str.to_lowercase().is_in(words.str.to_lowercase().to_list())
            is_code = cells.cast(pl.Float64, strict=False).is_in(words.cast(pl.Float64, strict=False).to_list())
            column = pl.select(pl.when(~(is_word | is_code.fill_null(False))).then(column)).to_series().alias(found)
        return column

    def text(self, name: str) -> pl.Series:
        return self._as_text(self.column(name))

    def cells(self, name: str) -> list[str | None]:
        column = self.column(name)
        is_plain = column.dtype == pl.String or column.dtype.is_integer()
        return (column.cast(pl.String) if is_plain else self._as_text(column)).to_list()

    def _missing_words(self, name: str) -> list[str]:
        """Return the user's words for a missing value. COL=WORD holds for that column alone."""
        parted = (word.rpartition("=") for word in self.options.na)
        return [*self.options.na, *(word for column, _, word in parted if column and self.find(column) == name)]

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
                self.path, f"the column {column.name!r} holds {column.dtype}, not values. Leave it out with `ignore`."
            )
        if column.dtype.is_float():  # Whole numbers read the same whether a file stores 7 or 7.0.
            return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        cells = column.cast(pl.String)
        if not are_bare(cells):
            cells = cells.str.strip_chars()
            if cells.str.contains(r"[^\x00-\x7f]").any():
                cells = cells.str.normalize("NFC")
        return cells.replace("", None)

    def numbers(self, name: str) -> tuple[Floats, Mask]:
        """Return numbers, from yes and no too, and a mask of the cells that hold something else."""
        column = self.column(name)
        if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
            values = column.cast(pl.Float64).to_numpy()
            return values, np.isinf(values)
        numbers, is_bad = self._parsed_numbers(column, name)
        return numbers.to_numpy(), np.zeros(len(numbers), dtype=bool) if is_bad is None else is_bad.to_numpy()

    def _parsed_numbers(self, column: pl.Series, name: str) -> tuple[pl.Series, pl.Series | None]:
        if column.dtype == pl.String and self.options.decimal != ",":
            plain = plain_numbers(column, has_points=self.options.decimal == ".")
            if plain is not None:
                return plain, None
        cells, declared = self._as_text(column), column.struct[1] if column.dtype == _MIXED else None
        if declared is not None:
            if declared.count() == cells.count():
                return declared, None
            cells = cells.set(declared.is_not_null(), None)
        decimal = self.options.decimal or _usual_mark([cells]) or self._decimal or self.options.decimal_
        numbers = parse_numbers(cells, decimal or ".")
        if decimal is None:
            differs = (numbers != parse_numbers(cells, ",")).fill_null(False) & cells.str.contains(self._doubtful_mark)
            if differs.any():
                row = differs.arg_true()[0]
                message = f"{cells[row]!r} in {name!r} can be read two ways. Pass `decimal='.'` or `decimal=','`"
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

    def dates(self, name: str) -> tuple[Floats, Mask]:
        """Return days since 1970, and a mask of the cells that hold something else."""
        column = self.column(name)
        if column.dtype in (pl.Date, pl.Datetime):
            return (column.dt.epoch("us") / _MICROSECONDS_A_DAY).to_numpy(), np.zeros(len(column), dtype=bool)
        cells = without_missing(self._as_text(column))
        dates = parse_dates(cells, day_first=self._date_order(cells) != "month-first")
        return dates.to_numpy(), (dates.is_null() & cells.is_not_null()).to_numpy()

    def shown_date_order(self, name: str) -> str | None:
        """Return the order of day and month in a column, if it matters there."""
        return self._date_order(without_missing(self.text(name)))

    def shown_decimal_mark(self) -> str | None:
        return self.options.decimal or _usual_mark(_texts_of(self.frame.head(_QUICK_ROWS))) or self._decimal

    def _date_order(self, cells: pl.Series) -> str | None:
        if self.options.dates is not None:
            return self.options.dates
        distinct = cells.filter(cells.str.contains(_DAY_OR_MONTH_FIRST)).unique(maintain_order=True)
        if distinct.is_empty():
            return None
        day_first = parse_dates(distinct, day_first=True)
        month_first = parse_dates(distinct, day_first=False)
        if day_first.count() != month_first.count():
            return "day-first" if day_first.count() > month_first.count() else "month-first"
        doubtful = distinct.filter(day_first != month_first)
        if len(doubtful) and self.options.dates_ is None:
            message = (
                f"the date {doubtful[0]!r} can be read two ways. Pass `dates='day-first'` or `dates='month-first'`."
            )
            self.fail((cells == doubtful[0]).arg_true()[0], message, UnsettledError)
        return self.options.dates_

    @cached_property
    def _names(self) -> set[str]:
        return set(self.frame.columns)

    @cached_property
    def _columns_by_key(self) -> dict[str, list[str]]:
        columns: dict[str, list[str]] = {}
        for name in self.frame.columns:
            columns.setdefault(column_key(name), []).append(name)
        return columns

    @property
    def _doubtful_mark(self) -> str:
        # Semicolons come from countries where 1.234 is over a thousand.
        return "[.,]" if self.options.separator == ";" else ","

    @cached_property
    def _decimal(self) -> str | None:
        """The file's decimal mark, for columns that do not settle their own."""
        return _usual_mark(_texts_of(self.frame.head(_SEARCHED_ROWS)))


def _texts_of(frame: pl.DataFrame) -> list[pl.Series]:
    texts = [column for column in frame if column.dtype == pl.String]
    texts += [cells.struct[0].filter(cells.struct[1].is_null()) for cells in frame if cells.dtype == _MIXED]
    return [cells.str.strip_chars() for cells in texts]


def _usual_mark(columns: list[pl.Series]) -> str | None:
    counts = [count_decimal_marks(column) for column in columns]
    points, commas = sum(count[0] for count in counts), sum(count[1] for count in counts)
    if points == commas == 0:
        return None
    return "," if commas > points else "."
