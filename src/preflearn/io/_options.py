"""What a user may settle when a file alone does not."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from preflearn._utils.errors import InputError
from preflearn._utils.options import Options, Value

USUAL_SEPARATORS = ("\t", ";", ",", "|")
OF_SOME_TASKS = ("joined_by", "skip_incomplete", "first_wins", "second_wins")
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
    """A word or code that means no value; COL=WORD for one column."""
    skip_incomplete: bool = False
    """Leave out the rows that lack a value which the task needs."""
    first_wins: Annotated[str | int | None, Value("VALUE")] = None
    """What the winner's column holds where the first side won."""
    second_wins: Annotated[str | int | None, Value("VALUE")] = None
    """Likewise for the second side. A third value is then a tie."""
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

    # These are as in the training data, and serve where a file does not show its own.
    decimal_: str | None = None
    dates_: str | None = None
    separator_: str | None = None
    encoding_: str | None = None
    sheet_: str | None = None
    header_rows_: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, written in self.given("separator", "joined_by").items():
            mark = _SPELLED_MARKS.get(written, written)
            if not mark or set(mark) & set('"\r\n') or (name == "separator" and len(mark) > 1 and mark.isalnum()):
                raise InputError(f"`{name}` must be one character or a few signs, tab or space; got {mark!r}.")
            object.__setattr__(self, name, mark)
        for name, code in self.given("first_wins", "second_wins").items():
            object.__setattr__(self, name, str(code))
        if self.second_wins is not None and self.first_wins in (None, self.second_wins):
            raise InputError("`second_wins` needs another value for `first_wins`. Add that, or drop it.")
        for name, most in (("header_rows", 50), ("index_base", 1)):
            if (getattr(self, name) or 0) > most:
                raise InputError(f"`{name}` must be at most {most}; got {getattr(self, name)}.")

    def of_tasks(self) -> dict[str, Any]:
        """Return the given options that only some tasks take."""
        return self.given(*OF_SOME_TASKS)

    def remembered(self, decimal: str | None, dates: str | None) -> "Reading":
        """Return what holds for later files of the same kind."""
        given = self.given("separator", "encoding", "sheet", "header_rows")
        defaults = {f"{name}_": value for name, value in given.items() if value not in USUAL_SEPARATORS}
        return Reading(na=self.na, decimal_=decimal, dates_=dates, **self.of_tasks(), **defaults)

    def after(self, trained: "Reading") -> "Reading":
        """Add what a model remembers of reading its training data."""
        given = self.given()
        given["na"] = tuple(dict.fromkeys([*trained.na, *self.na]))
        if self.first_wins is not None:  # The two values go together.
            given["second_wins"] = self.second_wins
        return replace(trained, **given)
