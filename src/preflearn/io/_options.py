"""What a user may settle when a file alone does not."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal, Self

from preflearn._utils.errors import InputError
from preflearn._utils.options import Options, Value

_SPELLED_MARKS = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclass(frozen=True, kw_only=True, repr=False)
class Reading(Options):
    """How to read a table, where its content leaves that open."""

    title = "Reading files"

    separator: Annotated[str | None, Value("CHAR")] = None
    """The separator of a table's cells, or tab."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark."""
    encoding: str | None = None
    """The text encoding, such as cp1250."""
    sheet: str | None = None
    """The sheet of a workbook."""
    na: Annotated[Sequence[str], Value("WORD")] = ()
    """A word or code that means no value."""
    header_rows: Annotated[int | None, Value("N", least=0)] = None
    """The rows above the data; 0 for no header."""
    joined_by: Annotated[str | None, Value("CHAR")] = None
    """What joins several names in one cell, or space."""
    labels: Annotated[str | None, Value("FILE.xml")] = None
    """Mulan's list of an ARFF file's labels."""
    dates: Literal["day-first", "month-first"] | None = None
    """How to read 01/02/2024."""
    index_base: Annotated[int | None, Value("0|1", least=0)] = None
    """SVMlight's first feature index."""

    decimal_: str | None = None
    """The decimal mark of the training data. It serves where a file does not show its own."""
    dates_: str | None = None
    """Likewise, the order of its dates."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, written in self.given("separator", "joined_by").items():
            mark = _SPELLED_MARKS.get(written, written)
            if len(mark) != 1 or mark in '"\r\n':
                raise InputError(f"`{name}` must be one character, tab or space; got {mark!r}.")
            object.__setattr__(self, name, mark)
        for name, most in (("header_rows", 50), ("index_base", 1)):
            if (getattr(self, name) or 0) > most:
                raise InputError(f"`{name}` must be at most {most}; got {getattr(self, name)}.")

    def after(self, trained: "Reading") -> Self:
        """Add what a model remembers of reading its training data."""
        return replace(
            self,
            na=tuple(dict.fromkeys([*trained.na, *self.na])),
            joined_by=self.joined_by or trained.joined_by,
            decimal_=trained.decimal_,
            dates_=trained.dates_,
        )
