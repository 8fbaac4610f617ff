"""Rows read from files, which remember where they came from."""

import difflib
import fnmatch
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NoReturn

import numpy as np
import polars as pl

from preflearn._utils.types import Array, Floats, Ints, Matrix
from preflearn.io._cells import count_decimal_marks, parse_dates, parse_flags, parse_numbers, without_missing
from preflearn.io._files import FileError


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


@dataclass(frozen=True)
class Source:
    """One file's part of a table. Text cells are interpreted only when asked for, under its own rules."""

    path: str
    frame: pl.DataFrame
    lines: Ints
    options: ReadOptions = field(default_factory=ReadOptions)
    unit: Literal["line", "row"] = "line"
    roles: dict[str, Any] = field(default_factory=dict)

    def fail(self, row: int, message: str) -> NoReturn:
        raise FileError(self.path, message, int(self.lines[row]), self.unit)

    def find(self, name: str) -> str | None:
        if name in self.frame.columns:
            return name
        alike = [column for column in self.frame.columns if name_key(column) == name_key(name)]
        return alike[0] if len(alike) == 1 else None

    def column(self, name: str) -> pl.Series:
        found = self.find(name)
        if found is None:
            keys = {name_key(column): column for column in self.frame.columns}
            close = difflib.get_close_matches(name_key(name), keys, 1)
            remedy = f"Did you mean {keys[close[0]]!r}?" if close else f"Its columns are {listed(self.frame.columns)}."
            raise FileError(self.path, f"there is no column {name!r}. {remedy}")
        return self.frame[found]

    def text(self, name: str) -> pl.Series:
        column = self.column(name)
        if column.dtype == pl.List:
            return column.cast(pl.List(pl.String)).list.join("|")
        if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object):
            raise FileError(
                self.path, f"the column {name!r} holds {column.dtype}, not plain values. Leave it out with --ignore."
            )
        if column.dtype.is_float():  # Whole numbers read the same whether a file stores 7 or 7.0.
            return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        return column.cast(pl.String).str.strip_chars().str.normalize("NFC").replace("", None)

    def numbers(self, name: str) -> tuple[pl.Series, pl.Series]:
        """Return numbers, from yes and no too, and a mask of the cells that hold something else."""
        column = self.column(name)
        if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
            numbers = column.cast(pl.Float64).fill_nan(None)
            return numbers, numbers.is_infinite().fill_null(False)
        cells = self.text(name)
        decimal = self.options.decimal or _usual_mark([cells]) or self._decimal
        numbers = parse_numbers(cells, decimal or ".")
        if decimal is None:
            differs = (numbers != parse_numbers(cells, ",")).fill_null(False) & cells.str.contains(self._doubtful_mark)
            if differs.any():
                row = differs.arg_true()[0]
                self.fail(row, f"{cells[row]!r} in {name!r} can be read two ways. Pass --decimal . or --decimal ,")
        if numbers.null_count() == cells.null_count():
            return numbers, pl.zeros(len(cells), pl.Boolean, eager=True)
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
                self.fail(row, f"the date {cells[row]!r} can be read two ways. Pass --dates day-first or month-first.")
        return dates, dates.is_null() & cells.is_not_null()

    @property
    def _doubtful_mark(self) -> str:
        # Semicolons come from countries where 1.234 is over a thousand.
        return "[.,]" if self.options.separator == ";" else ","

    @cached_property
    def _decimal(self) -> str | None:
        """The file's decimal mark, for columns that do not settle their own."""
        return _usual_mark([column for column in self.frame.head(50_000) if column.dtype == pl.String])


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

    def find(self, *names: str) -> str | None:
        """Return the first of these columns that exists, as the first file spells it."""
        return next(filter(None, map(self.sources[0].find, names)), None)

    def require(self, name: str) -> str:
        return self.sources[0].column(name).name

    def expand(self, names: str) -> list[str]:
        """Return the columns meant by one name, by several joined with commas, or by a pattern such as L*."""
        columns = []
        for name in [names] if self.find(names) else names.split(","):
            matches = [] if self.find(name) else fnmatch.filter(self.columns, name.strip())
            columns += matches or [self.require(name)]
        return list(dict.fromkeys(columns))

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
        cells = self.text(name)
        self.refuse(cells.is_null(), f"{name!r} is empty. Fill it in, or remove the row.")
        return cells.to_numpy()

    def parse(self, name: str, kind: str) -> tuple[Floats, Array]:
        """Read "numbers" or "dates". Return values with NaN for gaps, and a mask of the cells that are neither."""
        parts = [getattr(source, kind)(name) for source in self.sources]
        return np.concatenate([part[0].to_numpy() for part in parts]), np.concatenate(
            [part[1].to_numpy() for part in parts]
        )

    def numbers(
        self, name: str, *, allow_gaps: bool = False, kind: str = "numbers", remedy: str = "Correct it."
    ) -> Floats:
        values, is_bad = self.parse(name, kind)
        if is_bad.any():
            self.refuse(is_bad, f"{{}} in the column {name!r} is not a {kind[:-1]}. {remedy}", self.text(name))
        if not allow_gaps:
            self.refuse(np.isnan(values), f"{name!r} has no value. Fill it in, or remove the row.")
        return values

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


def as_written(values: Array) -> list[str]:
    """Spell a model's labels or ids as `Table.text` would: 7, not 7.0."""
    return [str(value).removesuffix(".0") if isinstance(value, float) else str(value) for value in values.tolist()]


def listed(names: Iterable[Any], at_most: int = 12) -> str:
    names = [repr(str(name)[:40]) for name in names]
    return ", ".join(names[:at_most]) + (f" and {len(names) - at_most} more" if len(names) > at_most else "")
