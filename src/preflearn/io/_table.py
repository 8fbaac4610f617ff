"""Rows read from files, which remember where they came from."""

import difflib
import fnmatch
import re
import shlex
import unicodedata
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NoReturn

import numpy as np
import polars as pl

from preflearn._utils.errors import some_names
from preflearn._utils.types import Array, Floats, Ints, Matrix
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
        return name if name in alike else alike[0] if len(alike) == 1 else None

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
    return None if points == commas == 0 else "," if commas > points else "."


@dataclass(frozen=True)
class Table:
    """The rows of one or more files, with columns matched by name."""

    sources: tuple[Source, ...]
    matrix: Matrix | None = None
    """Numbered features, from SVMlight files."""
    index_base: int = 0
    """The feature number of the matrix's first column."""
    roles: dict[str, Any] = field(default_factory=dict)
    """The columns that the format itself marks as the target, the group and so on."""
    is_sample: bool = False
    first_row: int = 0
    """How many rows came before, if this is one part of the data."""

    @classmethod
    def of_frame(cls, frame: pl.DataFrame, name: str = "the table") -> "Table":
        return cls((Source(name, frame, np.arange(len(frame)), unit="row"),))

    def __len__(self) -> int:
        return sum(len(source.frame) for source in self.sources)

    @property
    def path(self) -> str:
        return self.sources[0].path

    @property
    def columns(self) -> list[str]:
        return self.sources[0].frame.columns

    @property
    def options(self) -> ReadOptions:
        return self.sources[0].options

    def find(self, *names: str | None) -> str | None:
        """Return the first of these columns that exists, as the first file spells it. None names no column."""
        found = (self.sources[0].find(name) for name in names if name is not None)
        return next(filter(None, found), None)

    def require(self, name: str) -> str:
        return self.sources[0].column(name).name

    def expand(self, *patterns: str) -> list[str]:
        """Return the columns meant by names, by several joined with commas, or by patterns such as L*."""
        columns = []
        for pattern in patterns:
            for name in [pattern] if self._matching(pattern) else pattern.split(","):
                columns += self._matching(name.strip()) or [self.require(name)]
        return list(dict.fromkeys(columns))

    def _matching(self, pattern: str) -> list[str]:
        if found := self.find(pattern):
            return [found]
        literal = pattern.replace("[", "[[]").casefold()  # Forms put brackets in their headers.
        return fnmatch.filter(self.columns, pattern) or [
            name for name in self.columns if fnmatch.fnmatchcase(name.casefold(), literal)
        ]

    def fail(self, row: int, message: str) -> NoReturn:
        for source in self.sources:
            if row < len(source.frame):
                source.fail(row, message)
            row -= len(source.frame)
        raise IndexError(row)

    def refuse(self, is_bad: Any, message: str, values: Any = None) -> None:
        """Fail at the first flagged row, with `{}` in the message standing for its value."""
        if is_bad.any():
            row = int(np.argmax(np.asarray(is_bad)))
            self.fail(row, message if values is None else message.replace("{}", repr(str(values[row])[:60]), 1))

    def text(self, name: str) -> pl.Series:
        return pl.concat([source.text(name).alias(name) for source in self.sources])

    def ids(self, name: str) -> Array:
        """Return a column as text that is never empty. "007" and "NA" stay as they are."""
        return self._filled(name).to_numpy()

    def is_categorical(self, name: str) -> bool:
        """Say whether the file declares a column as names, so that its values count exactly as written."""
        return self.sources[0].column(name).dtype in (pl.Categorical, pl.Enum)

    def names(self, name: str) -> pl.Series:
        """Return ids as people type them, whose spacing means nothing."""
        return fold_spaces(self._filled(name))

    def _filled(self, name: str) -> pl.Series:
        cells = self.text(name)
        self.refuse(cells.is_null(), f"{name!r} is empty. Fill it in, or remove the row.")
        return cells

    def parse(self, name: str, kind: str) -> tuple[Floats, Array]:
        """Read "numbers" or "dates". Return values with NaN for gaps, and a mask of the cells that are neither."""
        parts = [getattr(source, kind)(name) for source in self.sources]
        masks = [np.zeros(len(values), dtype=bool) if is_bad is None else is_bad.to_numpy() for values, is_bad in parts]
        return np.concatenate([values.to_numpy() for values, _ in parts]), np.concatenate(masks)

    def numbers(
        self, name: str, *, allow_gaps: bool = False, kind: str = "numbers", remedy: str = "Correct it."
    ) -> Floats:
        values, is_bad = self.parse(name, kind)
        if is_bad.any():
            cells = self.text(name)
            if allow_gaps and not np.isnan(values).all():
                remedy = f"If it means no value, pass --na {shlex.quote(cells[int(is_bad.argmax())][:60])}. {remedy}"
            self.refuse(is_bad, f"{{}} in the column {name!r} is not a {kind[:-1]}. {remedy}", cells)
        if not allow_gaps:
            self.refuse(np.isnan(values), f"{name!r} has no value. Fill it in, or remove the row.")
        return values

    def holds_dates(self, name: str) -> bool:
        """Tell a column of dates from one of numbers, whichever has a slip in it."""
        return bool(self.parse(name, "numbers")[1].mean() >= 0.5)

    def times(self, name: str) -> Floats:
        """Read numbers, or dates as days since 1970."""
        return self.numbers(name, kind="dates" if self.holds_dates(name) else "numbers")

    def weights(self, name: str | None) -> Floats | None:
        if name is None:
            return None
        weights = self.numbers(name)
        self.refuse(weights < 0, f"the weight in {name!r} is negative. Use 0 or more.")
        return weights

    def filter(self, keep: Array) -> "Table":
        masks = np.split(keep, np.cumsum([len(source.frame) for source in self.sources])[:-1])
        sources = tuple(
            replace(source, frame=source.frame.filter(mask), lines=source.lines[mask])
            for source, mask in zip(self.sources, masks, strict=True)
        )
        return replace(self, sources=sources, matrix=None if self.matrix is None else self.matrix[keep])


def name_key(name: str) -> str:
    """Column names match whatever their letter case, and whether words are parted by space, - or _."""
    return re.sub(r"[\s_-]+", " ", name).strip().casefold()


def warn_of_case(names: Iterable[str]) -> None:
    spellings: dict[str, list[str]] = {}
    for name in sorted(set(names)):
        spellings.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), []).append(name)
    if alike := [name for group in spellings.values() if len(group) > 1 for name in group]:
        warnings.warn(
            f"Names that differ only in case, width or a final stop stay apart: {listed(alike, 6)}. Respell any slips.",
            stacklevel=2,
        )


def as_written(values: Array) -> list[str]:
    """Spell a model's labels or ids as `Table.text` would: 7, not 7.0."""
    return [str(value).removesuffix(".0") if isinstance(value, float) else str(value) for value in values.tolist()]


def listed(names: Iterable[Any], at_most: int = 12) -> str:
    return some_names((str(name)[:40] for name in names), at_most)
