"""What a section of a page may show. All but the charts are plain HTML, so their text wraps and stays readable."""

import io
import warnings
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from preflearn._utils.types import Floats

MOST_MATRIX_NAMES = 11
_MOST_ROWS = 500
# How many characters of a table fit on a phone, and on paper.
_NARROW = 44
_WIDE = 88
_WRAPS_AT = 14
_INK = "#010203"  # It stands for the colour of the page's text.


def figure(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.3f}" if abs(value) < 100 else f"{value:,.1f}".removesuffix(".0")
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return "" if value is None else str(value)


def percent(share: float) -> str:
    """A chance is never rounded to a certainty.

    >>> percent(0.9991), percent(0.004), percent(0.5), percent(1.0)
    ('over 99%', 'under 1%', '50%', '100%')
    """
    return "over 99%" if 0.99 < share < 1 else "under 1%" if 0 < share < 0.01 else f"{share:.0%}"


@dataclass(frozen=True)
class Rows:
    """A table. Where it does not fit, each row becomes a block of named values."""

    table: pl.DataFrame
    cut_after: int | None = None
    kind: ClassVar = "rows"

    @property
    def headers(self) -> list[str]:
        return [name.replace("_", " ") for name in self.table.columns]

    @property
    def cells(self) -> list[list[str]]:
        return [list(map(figure, row)) for row in self.table.head(_MOST_ROWS).iter_rows()]

    @property
    def n_left_out(self) -> int:
        return max(len(self.table) - _MOST_ROWS, 0)

    @property
    def layout(self) -> str:
        width = 0
        for header, *cells in zip(self.headers, *self.cells, strict=True):
            longest = max(map(len, cells), default=0)
            width += 2 + max(*map(len, header.split() or [""]), min(longest, max(_WRAPS_AT, min(longest // 3, 30))))
        return "" if width <= _NARROW else "wide" if width <= _WIDE else "wide stacked"


@dataclass(frozen=True)
class Ranges:
    """A line per name, with a value and perhaps its interval. Without intervals, values are bars from 0."""

    names: Sequence[Any]
    values: Sequence[float] | Any
    lower: Sequence[float | None] | Any = None
    upper: Sequence[float | None] | Any = None
    marks: Sequence[float | None] | Any = None
    """What each value is set against."""
    _: KW_ONLY
    remarks: Sequence[str] = ()
    zero: float = 0.0
    written: Callable[[float], str] = figure
    kind: ClassVar = "ranges"

    @property
    def lines(self) -> list[dict[str, Any]]:
        given = {name: getattr(self, name) for name in ("values", "lower", "upper", "marks")}
        columns = {name: np.array(list(own), dtype=float) for name, own in given.items() if own is not None}
        columns["zero"] = np.full(len(self.names), self.zero)
        points = np.concatenate(list(columns.values()))
        span = (np.nanmax(points) - np.nanmin(points)) or 1
        lines = []
        for row, name in enumerate(self.names):
            own = {key: float(column[row]) for key, column in columns.items() if np.isfinite(column[row])}
            line: dict[str, Any] = {"name": name, "remark": self.remarks[row] if self.remarks else ""}
            line["text"] = {key: self.written(value) for key, value in own.items()}
            line["at"] = {key: round(2 + 96 * (value - np.nanmin(points)) / span, 1) for key, value in own.items()}
            lines.append(line)
        return lines


@dataclass(frozen=True)
class Matrix:
    """Shares between few names. NaN stays blank."""

    names: Sequence[str]
    shares: Floats
    counts: Floats
    """What each share is of: for each cell, or for each row."""
    kind: ClassVar = "matrix"

    @property
    def heads(self) -> Sequence[str]:
        """Long names are numbered."""
        return self.names if max(map(len, self.names)) <= 3 else [str(n + 1) for n in range(len(self.names))]


@dataclass(frozen=True)
class Chart:
    svg: str
    legend: Sequence[tuple[str, str]] = field(default_factory=list)
    kind: ClassVar = "chart"

    @classmethod
    def drawn(cls, draw: Callable[[Any], Any]) -> Self:
        """Draw at a phone's width, so that no screen shrinks the text. The legend goes to the page, where it wraps."""
        import matplotlib
        from matplotlib.colors import to_hex
        from matplotlib.figure import Figure

        style: Any = {"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 12}
        style |= dict.fromkeys(("text.color", "axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color"), _INK)
        drawing = io.StringIO()
        with matplotlib.rc_context(style), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
            canvas = Figure(figsize=(356 / 72, 3.4), layout="constrained")
            ax = canvas.subplots()
            draw(ax)
            legend = []
            if (shown := ax.get_legend()) is not None:
                entries = zip(shown.get_texts(), shown.get_lines(), strict=True)
                legend = [(text.get_text(), to_hex(line.get_color())) for text, line in entries]
                shown.remove()
            canvas.savefig(
                drawing, format="svg", transparent=True, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
            )
        svg = drawing.getvalue()
        return cls(svg[svg.index("<svg") :].replace(_INK, "currentColor"), legend)
