"""What every result has. The terminal, the JSON and the page are three views of it."""

import functools
import html
import inspect
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import polars as pl

from preflearn._utils.options import Options
from preflearn.io import aligned, paths_of, printable, to_pandas

_SHOWN_ROWS = 30
_Function = TypeVar("_Function", bound=Callable[..., "Result"])
_recording = threading.RLock()  # The state of `warnings` belongs to the whole process.


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Result:
    rows: pl.DataFrame
    """The main table, as a Polars frame."""
    notes: Sequence[str] = ()
    """What the command says beside the table."""
    read_as: Sequence[str] = ()
    """What each column of the data was taken for."""
    facts: dict[str, Any] = field(default_factory=dict)
    is_of_pandas: bool = False
    files: Sequence[str] = ()
    """The names of the files that it is about."""
    settings: Sequence[str] = ()
    """The options that were given."""
    warnings: Sequence[str] = ()

    @property
    def table(self) -> Any:
        """The main table: a pandas frame if the data was one, and otherwise a Polars frame."""
        return to_pandas(self.rows) if self.is_of_pandas else self.rows

    def to_dict(self) -> dict[str, Any]:
        """Return what the command prints as JSON."""
        return self.facts | {"rows": self.rows.with_columns(pl.selectors.temporal().cast(pl.String)).to_dicts()}

    def summary(self) -> str:
        """Return what the command prints, with the first rows of a long table."""
        lines = [printable(note) for note in (*self.read_as, *self.notes)]
        if len(self.rows):
            lines.append(aligned(self.rows.head(_SHOWN_ROWS)))
        if len(self.rows) > _SHOWN_ROWS:
            lines.append(f"and {len(self.rows) - _SHOWN_ROWS:,} more")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return f'<pre style="white-space: pre-wrap">{html.escape(self.summary())}</pre>'


@contextmanager
def recorded_warnings() -> Iterator[list[warnings.WarningMessage]]:
    with _recording, warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        yield caught


def with_origin(function: _Function) -> _Function:
    """Let the result know its files, its options and its warnings, which its page shows."""

    @functools.wraps(function)
    def noting(*arguments: Any, **options: Any) -> Result:
        caught: list[warnings.WarningMessage] = []
        try:
            with recorded_warnings() as caught:
                result = function(*arguments, **options)
        finally:
            for one in caught:
                warnings.warn(one.message, stacklevel=2)
        given = inspect.signature(function).bind(*arguments, **options).arguments
        is_text = "self" in given and given["self"]._holds_texts(given["data"])
        for name, value in list(options.items()):
            if isinstance(value, Options):
                options |= options.pop(name).given()
        settings = [setting(name, value) for name, value in options.items() if name != "data"]
        return replace(
            result,
            files=[] if is_text else [Path(path).name for path in paths_of(given["data"])],
            settings=[*result.settings, *filter(None, settings)],
            warnings=list(dict.fromkeys(str(one.message) for one in caught)),
        )

    return noting  # type: ignore[return-value]


def setting(name: str, value: Any) -> str | None:
    """Write an option as messages do. Data has no such form."""
    if isinstance(value, list | tuple) and all(isinstance(one, str) for one in value):
        value = ",".join(value) or None
    if value is True:
        return f"`{name}`"
    return f"`{name}={value!r}`" if isinstance(value, str | int | float) and value is not False else None


def listed_facts(facts: dict[str, Any]) -> str:
    values = {name: value if isinstance(value, str | bool) else f"{value:,.12g}" for name, value in facts.items()}
    return ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in values.items())
