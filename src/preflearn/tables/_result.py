"""What every result has. The terminal, the JSON and the page are three views of it."""

import html
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from preflearn.io import aligned, printable, to_pandas

_SHOWN_ROWS = 30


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


def listed_facts(facts: dict[str, Any]) -> str:
    values = {name: value if isinstance(value, str | bool) else f"{value:,.12g}" for name, value in facts.items()}
    return ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in values.items())
