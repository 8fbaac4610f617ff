"""Rows read from files, which remember where they came from."""

import fnmatch
import shlex
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import numpy as np
import polars as pl

from preflearn._utils.types import Array, Floats, Matrix
from preflearn.io._cells import fold_spaces
from preflearn.io._source import ReadOptions, Source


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
