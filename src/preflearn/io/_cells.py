"""What the text in a cell means: nothing, a number, yes or no, or a date."""

import json
import math
import re
from typing import Any

import polars as pl

MISSING_WORDS = ("", *r"na n/a n.a. #n/a <na> nan nat null none nil missing ? - -- — – . \n".split())
_FLAGS = dict.fromkeys(("true", "t", "yes", "y", "1"), 1.0) | dict.fromkeys(("false", "f", "no", "n", "0"), 0.0)
_DECIMAL_POINT = re.compile(r"\.(\d{0,2}|\d{4,})$|^-?0\.")  # No thousands mark stands so.
_MONTH_NAME_FORMATS = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")
_TIME = r"(?:[T ]+(\d{1,2}):(\d{2})(?::(\d{2}(?:\.\d+)?))? ?([AaPp][Mm])? ?(Z|UTC|[+-]\d{2}:?\d{2})?)?$"


def without_missing(cells: pl.Series) -> pl.Series:
    """Turn the usual spellings of a missing value into null."""
    return cells.set(cells.str.to_lowercase().is_in(MISSING_WORDS).fill_null(False), None)


def nested_text(value: Any) -> str | None:
    """Return the text of a JSON or Parquet value. Labels are joined by |, and a conversation's messages by lines."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "|".join(value)
    if isinstance(value, list) and is_conversation(value):
        return "\n\n".join(filter(None, map(nested_text, value)))
    if not _is_message(value):
        return json.dumps(value, default=str)
    calls = value.get("tool_calls") or []
    parts = [nested_text(value.get(key)) for key in ("content", "text", "value")]
    parts += [nested_text(call.get("function", call)) for call in calls if isinstance(call, dict)]
    return "\n\n".join(filter(None, parts))


def is_conversation(values: list[Any]) -> bool:
    return all(map(_is_message, values))


def encodable(text: str) -> str:
    """JSON can hold half of a surrogate pair, and UTF-8 cannot."""
    return text.encode(errors="replace").decode()


def _is_message(value: Any) -> bool:
    """A message, or one of its parts."""
    return isinstance(value, dict) and (
        bool(value.keys() & {"role", "content"})
        or value.keys() >= {"from", "value"}
        or value.get("type") in ("text", "input_text", "output_text", "image", "image_url")
    )


def plain_numbers(cells: pl.Series, *, has_points: bool) -> pl.Series | None:
    """Return a column that needs no cleaning as floats. Unless `has_points`, its cells must show that mark."""
    numbers = cells.cast(pl.Float64, strict=False)
    if numbers.null_count() > cells.null_count() or not math.isfinite(numbers.sum()):
        return None
    is_settled = has_points or any(_DECIMAL_POINT.search(cell or "") for cell in cells.head(100).to_list())
    return numbers if is_settled or not cells.str.contains(".", literal=True).any() else None


def parse_numbers(cells: pl.Series, decimal: str) -> pl.Series:
    """Return floats, with null where a cell is no finite number under this decimal mark."""
    thousands = "," if decimal == "." else r"\."
    tidy = (
        cells.str.replace("−", "-").str.replace(r"^([-+]?)[$€£]\s?|\s?[$€£]$", "$1").str.replace(r"^\((.*)\)$", "-$1")
    )
    is_percent = tidy.str.ends_with("%").fill_null(False)
    tidy = tidy.str.replace(r"\s?%$", "")
    mark = rf"[{thousands}\s'’]"
    is_grouped = tidy.str.contains(rf"^[-+]?[1-9]\d{{0,2}}({mark}\d{{3}})+([{decimal}]\d*)?$").fill_null(False)
    tidy = tidy.str.replace_all(mark, "").zip_with(is_grouped, tidy)
    if decimal == ",":
        tidy = tidy.str.replace(".", "!", literal=True).str.replace(",", ".", literal=True)
    numbers = finite_or_null(tidy.cast(pl.Float64, strict=False))
    return (numbers / 100).zip_with(is_percent, numbers)


def finite_or_null(numbers: pl.Series) -> pl.Series:
    return numbers.set((~numbers.is_finite()).fill_null(False), None)


def count_decimal_marks(cells: pl.Series) -> tuple[int, int]:
    """Count the cells that are numbers only with a decimal point, and only with a decimal comma."""
    marked = cells.filter(cells.str.contains(r"^[^a-zA-Z]{0,24}[.,][^a-df-zA-DF-Z]{1,30}$")).head(10_000)
    if marked.is_empty():
        return 0, 0
    with_point, with_comma = (parse_numbers(marked, ".").is_not_null(), parse_numbers(marked, ",").is_not_null())
    return int((with_point & ~with_comma).sum()), int((with_comma & ~with_point).sum())


def parse_flags(cells: pl.Series) -> pl.Series:
    """Return 1 for yes, 0 for no, and null for anything else."""
    return cells.str.to_lowercase().replace_strict(_FLAGS, default=None, return_dtype=pl.Float64)


def parse_dates(cells: pl.Series, *, day_first: bool) -> pl.Series:
    """Return days since 1970, with null where a cell is no date. `day_first` settles 01/02/2024."""
    clock = cells.str.extract_groups(_TIME).struct.unnest()
    hour, minute, second, half, zone = clock.iter_columns()
    hours = hour.cast(pl.Float64)
    hours = hours.zip_with(half.is_null(), hours % 12 + 12 * (half.str.to_lowercase() == "pm").cast(pl.Float64))
    shift = zone.str.replace(":", "").cast(pl.Float64, strict=False).fill_null(0)
    minutes = minute.cast(pl.Float64) - shift.sign() * (shift.abs() // 100 * 60 + shift.abs() % 100)
    seconds = ((hours * 60 + minutes) * 60).fill_null(0) + second.cast(pl.Float64).fill_null(0)

    day = cells.str.replace(_TIME, "").str.replace_all(r"[-/., ]+", " ")
    order = "%d %m" if day_first else "%m %d"
    shapes = [
        (r"^\d{4} \d\d? \d\d?$", "%Y %m %d"),
        (r"^\d\d? \d\d? \d{4}$", f"{order} %Y"),
        (r"^\d\d? \d\d? \d\d$", f"{order} %y"),
    ]
    shapes += [(r"[a-zA-Z].* \d{4}$" if "%Y" in form else r"[a-zA-Z].* \d\d$", form) for form in _MONTH_NAME_FORMATS]
    dates = pl.select(
        pl.coalesce(
            pl.when(day.str.contains(shape)).then(day).str.to_date(form, strict=False) for shape, form in shapes
        )
    ).to_series()
    return (dates.cast(pl.Int32).cast(pl.Float64) * 86_400 + seconds) * 1e6 / 86_400e6  # Rounds as a Datetime does.
