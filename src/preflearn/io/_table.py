"""Rows read from files, which remember where they came from."""

import fnmatch
import re
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NoReturn

import numpy as np
import polars as pl

from preflearn._utils.errors import RowError, counted
from preflearn._utils.ids import one_spelling
from preflearn._utils.types import Array, Floats, Ints, Matrix
from preflearn.io._cells import without_missing
from preflearn.io._nested import with_nested_fields
from preflearn.io._options import Reading
from preflearn.io._source import Source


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
    items: "Table | None" = None
    """A second table, whose rows these refer to by id."""
    origin: Literal["files", "memory", "pandas"] = "files"
    ends_with_validation: bool = False
    """Whether the last source is to be held out."""
    is_part: bool = False
    """Whether these are only some of the rows, which may lack what the others have."""
    first_row: int = 0
    """How many rows came before, if this is one part of the data."""
    ignored: frozenset[str] = frozenset()
    """The columns that the user has ruled out, so that no guess takes them."""
    skipped: tuple[str, ...] = ()
    """How many rows were left out, and why."""

    @classmethod
    def of_frame(cls, frame: pl.DataFrame, name: str = "the table", options: Reading | None = None) -> "Table":
        source = Source(name, frame, np.arange(len(frame)), options or Reading(), "row")
        return cls((with_nested_fields(source),), origin="memory")

    def __len__(self) -> int:
        return sum(len(source.frame) for source in self.sources)

    @property
    def path(self) -> str:
        return self.sources[0].path

    @property
    def columns(self) -> list[str]:
        return self.sources[0].columns

    @property
    def options(self) -> Reading:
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

    def matching(self, *patterns: str) -> list[str]:
        """Like `expand`, for patterns that may be meant for another table."""
        parts = (part for one in patterns for part in ([one] if self._matching(one) else one.split(",")))
        return list(dict.fromkeys(name for part in parts for name in self._matching(part.strip())))

    def ignoring(self, patterns: Iterable[str]) -> "Table":
        return replace(self, ignored=self.ignored.union(self.matching(*patterns))) if patterns else self

    def free_columns(self, taken: Iterable[str | None] = ()) -> list[str]:
        """Return the columns that a guess may take."""
        others = {*self.ignored, *map(self.find, taken)}
        return [name for name in self.columns if name not in others and not self.is_within(name, others)]

    def is_within(self, name: str, others: Container[str | None]) -> bool:
        """Say whether a column is a nested field of one of the others."""
        return any(whole in others and name.startswith((f"{whole}.", f"{whole}[")) for whole in self.sources[0].wholes)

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

    @contextmanager
    def naming_lines(self) -> Iterator[None]:
        """Name a row that an estimator refuses by its line in the file."""
        try:
            yield
        except RowError as error:
            self.fail(error.row, error.fault)

    def text(self, name: str) -> pl.Series:
        return pl.concat([source.text(name).alias(name) for source in self.sources])

    def cells(self, name: str) -> list[str | None]:
        """Like `text`, but far quicker for a few rows, since spaces and accents are left untidy."""
        return [cell for source in self.sources for cell in source.cells(name)]

    def ids(self, name: str) -> Array:
        """Return a column as text that is never empty. "007" and "NA" stay as they are."""
        return self._filled(name).to_numpy()

    def is_categorical(self, name: str) -> bool:
        """Say whether the file declares a column as names, so that its values count exactly as written."""
        return self.sources[0].column(name).dtype in (pl.Categorical, pl.Enum)

    def names(self, name: str) -> pl.Series:
        """Return ids as people type them, in one spelling each."""
        return one_spelling(self._filled(name))

    def with_codes(self) -> "Table":
        """Return the table for reading ids. Where 99 means no answer, there may well be a respondent 99."""
        words = [word for word in self.options.na if not re.fullmatch(r"-?[\d.]+", word)]
        if len(words) == len(self.options.na):
            return self
        sources = (replace(source, options=replace(source.options, na=words)) for source in self.sources)
        return replace(self, sources=tuple(sources))

    def remembered_reading(self, date_columns: Iterable[str]) -> Reading:
        """Return what holds for later files of the same kind."""
        source = self.sources[0]
        orders = (source.shown_date_order(name) for name in date_columns if source.find(name))
        return self.options.remembered(source.shown_decimal_mark(), next(filter(None, orders), None))

    def _filled(self, name: str) -> pl.Series:
        cells = self.with_codes().text(name)
        self.refuse(cells.is_null(), f"{name!r} is empty. Fill it in, or remove the row.")
        return cells

    def parse(self, name: str, kind: str) -> tuple[Floats, Array]:
        """Read "numbers" or "dates". Return values with NaN where one is missing, and a mask of other cells."""
        parts = [source.numbers(name) if kind == "numbers" else source.dates(name) for source in self.sources]
        values, is_bad = zip(*parts, strict=True)
        return np.concatenate(values), np.concatenate(is_bad)

    def numbers(
        self,
        name: str,
        *,
        allow_missing: bool = False,
        may_be_word: bool = False,
        kind: str = "numbers",
        remedy: str = "Correct it.",
    ) -> Floats:
        """With `may_be_word`, rows with a missing value were skipped before, so a stray cell may stand for one."""
        values, is_bad = self.parse(name, kind)
        if is_bad.any():
            cells = self.text(name)
            if (allow_missing or may_be_word) and not np.isnan(values).all():
                remedy = f"If it means no value, pass `na={cells[int(is_bad.argmax())][:60]!r}`. {remedy}"
            self.refuse(is_bad, f"{{}} in the column {name!r} is not a {kind[:-1]}. {remedy}", cells)
        if not allow_missing:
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

    def sorted_by(self, *names: str) -> tuple["Table", Ints]:
        """Sort the rows of each file by the text of these columns. Return each row's new place too."""
        keys = [pl.DataFrame([source.text(name) for name in names]) for source in self.sources]
        orders = [key.to_struct().arg_sort().cast(pl.Int64).to_numpy() for key in keys]
        sources = tuple(
            replace(source, frame=source.frame[order], lines=source.lines[order])
            for source, order in zip(self.sources, orders, strict=True)
        )
        starts = np.cumsum([0, *map(len, orders[:-1])])
        rows = np.concatenate([start + order for start, order in zip(starts, orders, strict=True)])
        return replace(self, sources=sources, matrix=None if self.matrix is None else self.matrix[rows]), rows.argsort()

    def blanked(self, name: str, is_blank: Array) -> "Table":
        """Empty those of a column's marked cells that hold a word for a missing value."""
        sources = []
        for source, mask in zip(self.sources, self._by_source(is_blank), strict=True):
            if (found := source.find(name)) is not None and source.frame[found].dtype == pl.String:
                is_word = without_missing(source.text(found)).is_null() & pl.Series(mask)
                source = replace(source, frame=source.frame.with_columns(source.frame[found].set(is_word, None)))
            sources.append(source)
        return replace(self, sources=tuple(sources))

    def _by_source(self, values: Array) -> list[Array]:
        return np.split(values, np.cumsum([len(source.frame) for source in self.sources])[:-1])

    def head(self, count: int) -> "Table":
        return self if len(self) <= count else self.filter(np.arange(len(self)) < count)

    def skipping(self, is_skipped: Array, reason: str) -> "Table":
        """Leave out rows, and count them for `read_as`."""
        if not is_skipped.any():
            return self
        note = f"{counted(int(is_skipped.sum()), 'rows')} {reason}"
        return replace(self.filter(~is_skipped), skipped=(*self.skipped, note))

    def filter(self, keep: Array) -> "Table":
        sources = tuple(
            replace(source, frame=source.frame.filter(mask), lines=source.lines[mask])
            for source, mask in zip(self.sources, self._by_source(keep), strict=True)
        )
        return replace(self, sources=sources, matrix=None if self.matrix is None else self.matrix[keep])
